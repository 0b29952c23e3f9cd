"""MountainCar: a compiled engine equal to Gymnasium's, and its built-in functions."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from gymnasium import spaces

from experiments.envs.gym import GymTask
from experiments.errors import BadInput
from experiments.settings.schema import SUCCESS, Settings
from shaping.envs.engine import Engine, Outcome
from shaping.numba_cache import njit
from shaping.step import Array, Floats, Obs, Step

_GRAVITY, _FORCE, _TOP_SPEED = 0.0025, 0.001, 0.07
_LEFT, _GOAL, _RIGHT = -1.2, 0.5, 0.6
_BOTTOM = -math.pi / 6


def energy(obs: Array) -> Floats:
    """Mechanical energy: 0 at rest in the valley, 1 at rest on the hilltop."""
    position, velocity = obs.astype(float).T
    return np.asarray((np.sin(3 * position) + 1) / 2 + velocity**2 * (3 / (4 * _GRAVITY)))


def displacement(obs: Array) -> Floats:
    """The distance from the bottom of the valley."""
    return np.asarray(np.abs(obs[:, 0].astype(float) - _BOTTOM))


def subgoals(obs: Array) -> Floats:
    """How many quarters of the hilltop's energy the car has."""
    return np.minimum(np.floor(4 * energy(obs)), 4)


def displaced(step: Step) -> Floats:
    return displacement(step.next_obs)


class MountainCarTask(GymTask):
    evaluation_envs = 128
    has_compiled = True

    def __init__(self, settings: Settings) -> None:
        if settings.env.id != "MountainCar-v0":
            raise BadInput(f"env=mountaincar is MountainCar-v0; for env.id={settings.env.id} use env=gym")
        super().__init__(settings)
        if not settings.env.wrappers:
            self.position, self.axes = ("0", "1"), ("position", "velocity")

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return _Compiled(n, self.horizon) if self.compiled else super().make_engine(n, reads, False)

    def spread_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return super().spread_engine(n, reads, False)  # Each episode is seeded, as on the compiled engine.

    def _success_key(self) -> str | None:
        return None if self.settings.success == SUCCESS else super()._success_key()

    def functions(self) -> dict[str, Callable[[Any], Array]]:
        if self.settings.privileged or self.settings.wrappers:  # These may change what is observed.
            return {}
        return {"energy": energy, "displacement": displacement, "subgoals": subgoals, "displaced": displaced}

    def default_function(self, role: str) -> str | None:
        names = {"potential": "energy", "bonus": "displaced", "statistic": "displacement"}
        return names[role] if self.functions() else None


class _Compiled(Engine):
    def __init__(self, n: int, horizon: int | None) -> None:
        low, high = np.array([[_LEFT, -_TOP_SPEED], [_RIGHT, _TOP_SPEED]], dtype=np.float32)
        super().__init__(n, spaces.Box(low, high), spaces.Discrete(3))
        self._cars = np.zeros((n, 2))
        self._clocks = np.zeros(n, dtype=np.int64)
        self._horizon = horizon or np.iinfo(np.int64).max

    def start(self, index: int, seed: int) -> None:
        self._cars[index] = np.random.default_rng(seed).uniform(-0.6, -0.4), 0.0
        self._clocks[index] = 0

    def advance(self, actions: Array) -> Outcome:
        return _drive(self._cars, self._clocks, actions, self._horizon)

    def observe(self) -> Obs:
        return self._cars.astype(np.float32)

    def succeeded(self, index: int, reward: float, terminated: bool) -> bool:
        return terminated


@njit(cache=True)
def _drive(cars: Floats, clocks: Array, actions: Array, horizon: int) -> Outcome:
    for index in range(len(cars)):
        position, velocity = cars[index]
        velocity += (actions[index] - 1) * _FORCE + math.cos(3 * position) * -_GRAVITY
        velocity = min(max(velocity, -_TOP_SPEED), _TOP_SPEED)
        position = min(max(position + velocity, _LEFT), _RIGHT)
        cars[index, 0] = position
        cars[index, 1] = 0.0 if position == _LEFT and velocity < 0 else velocity
        clocks[index] += 1
    return np.full(len(cars), -1.0), (cars[:, 0] >= _GOAL) & (cars[:, 1] >= 0), clocks >= horizon
