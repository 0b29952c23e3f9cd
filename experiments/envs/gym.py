"""Any Gymnasium environment."""

import ctypes.util
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

from experiments.envs import contract
from experiments.envs.actions import flat
from experiments.envs.copies import Copies, Workers
from experiments.envs.engine import Engine
from experiments.envs.making import Maker, privileged_space
from experiments.envs.making import make as make
from experiments.envs.sharing import Sharing, sharing_of
from experiments.envs.simulator import SimulatorEngine
from experiments.envs.task import Task
from experiments.errors import BadInput, unknown
from experiments.settings.schema import SUCCESS, Settings
from experiments.settings.user_code import blamed_on, load_function
from shaping.exact.mdp import FiniteMDP
from shaping.exact.tables import table_of, time_limit_of
from shaping.info import InfoKey, Infos
from shaping.masks import masks_of
from shaping.randomness import private_randomness
from shaping.step import Array, Obs, Step
from shaping.term import View

_SMALLEST_CNN_INPUT = 36  # Stable-Baselines3's convolutions do not fit anything smaller.
_PYGAME_FAMILIES = tuple(f"gymnasium.envs.{name}" for name in ("classic_control", "box2d", "toy_text"))
_FIRST_STEPS, _STEPS_SEARCHED = 5, 2000


class GymTask(Task):
    evaluation_copies = 10  # A simulator can be heavy.
    has_compiled = False
    is_simulator = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        own = self.settings
        plain = (
            not (own.objective or own.privileged or own.wrappers or own.processes) and own.success == SUCCESS
        )
        self.choose_engine(self.has_compiled and plain and set(own.kwargs) <= {"max_episode_steps"})
        with private_randomness(0), closing(Maker(own).plain()) as env:
            contract.check_contract(env, own.id, own.success)
            self.masked = masks_of(env) is not None
            self.horizon = time_limit_of(env)
            self._draws = "rgb_array" in env.metadata.get("render_modes", ())
            self._module = type(env.unwrapped).__module__
            space = env.observation_space
            self._space = privileged_space(env, own.privileged) if own.privileged else None
        visible = space.keys() if isinstance(space, spaces.Dict) else {"observation"}
        self._hidden = (self._space or {}).keys() - visible
        if own.privileged or any(_visible_space(part) is not part for part in contract.parts_of(space)):
            self.view = View(_visible_space(space), partial(_visible, space))
        self._info_keys: dict[str, InfoKey] = {}

    def _maker(self, **more: Any) -> Maker:
        return Maker(self.settings, self._space, **more)

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return self._engine(Copies(self._maker(), n), n, training)

    def spread_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        """Copies that may share a simulator get a process each. One that trains alone can stay here."""
        processes = self.settings.processes
        if self.sharing == "machine" and n > 1:
            raise BadInput(
                f"two instances of {self.settings.id} disturb each other even in separate processes, as when "
                "both use one port or file: give each its own, or set n_envs=1"
            )
        if self.sharing == "process" and (n > 1 or not training):
            processes = n
        if not processes:
            return self.make_engine(n, reads, training)
        return self._engine(Workers(self._maker(), n, processes), n, training)

    def trial_engine(self) -> Engine:
        return SimulatorEngine(Copies(self._maker(), 1), 1, True, None, None, self._hidden, self.masked)

    def _engine(self, copies: Copies, n: int, training: bool = False) -> Engine:
        objective, success = self.objective(), self._success_key()
        return SimulatorEngine(copies, n, not training, objective, success, self._hidden, self.masked)

    def _success_key(self) -> str | None:
        return self.settings.success.removeprefix("info.")

    def objective(self) -> Callable[[Step], Any] | None:
        reference = self.settings.objective
        if reference is None or ":" in reference:
            return None if reference is None else load_function(reference, "env.objective")
        if not reference.startswith("info."):
            raise BadInput(f"env.objective={reference}: write info.KEY or file.py:name")
        return self.info_key(reference, "env.objective")

    def info_key(self, reference: str, setting: str) -> InfoKey:
        """A key that the first steps all have must stay. One that comes only now and then is 0 meanwhile."""
        key, seen = reference.removeprefix("info."), set[str]()
        if key in self._info_keys:
            return self._info_keys[key]
        present = []
        with (
            private_randomness(0),
            closing(self._maker()()) as env,
            blamed_on(f"env.id={self.settings.id}", "step"),
        ):
            for *_, info in islice(contract.random_steps(env), _STEPS_SEARCHED):
                seen.update(_dotted_keys(info))
                present.append(Infos([info]).values_of(key, None)[0] is not None)
                if any(present) and len(present) >= _FIRST_STEPS:
                    return self._info_keys.setdefault(key, InfoKey(key, optional=not all(present)))
        advice = f" If it is too rare for that, write a function that returns step.info.get({key!r}, 0)"
        raise unknown(
            f"key in {setting}={reference}: {_STEPS_SEARCHED:,} random steps never had it", key, seen, advice
        )

    @cached_property
    def takes_large_seeds(self) -> bool:
        return self._module.startswith("gymnasium") or contract.takes_large_seeds(self._maker())

    @cached_property
    def sharing(self) -> Sharing:
        is_known = self._module.startswith(("gymnasium.", "gymnasium_robotics.", "highway_env."))
        own_wrappers = any("gymnasium." not in str(entry) for entry in self.settings.wrappers)
        return "nothing" if is_known and not own_wrappers else sharing_of(self._maker())

    def drawing_engine(self) -> Engine:
        """A renderer that may crash, as OpenGL does with no display, gets a process of its own."""
        make = self._maker(render_mode="rgb_array") if self._draws else self._maker()
        apart = self._draws and not self._module.startswith(_PYGAME_FAMILIES)
        return self._engine(Workers(make, 1, 1, _headless()) if apart else Copies(make, 1), 1)

    def picture_of(self, engine: Any, state: int) -> Array | None:
        world: Any = engine.envs[0].unwrapped if self._module.startswith(_PYGAME_FAMILIES) else None
        if not hasattr(world, "s"):  # Where Gymnasium's table environments keep their state.
            return None
        world.s = state
        picture: Array | None = engine.picture(0)
        return picture

    def enumerate(self, seeds: list[int], max_states: int) -> Iterator[FiniteMDP]:
        if self.settings.objective or self.settings.privileged or self.masked:  # A table holds none.
            return iter(())
        with closing(self._maker()()) as env:
            table = table_of(env, max_states)
        return iter([table] if table else [])


def _dotted_keys(info: dict[str, Any]) -> Iterator[str]:
    for key, value in info.items():
        yield from (
            (f"{key}.{inner}" for inner in _dotted_keys(value)) if isinstance(value, dict) else [str(key)]
        )


def _headless() -> dict[str, str]:
    """The OpenGL library with which MuJoCo can draw where there is no display."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"}:
        return {}
    library = next(filter(ctypes.util.find_library, ("OSMesa", "EGL")), None)
    return {"MUJOCO_GL": library.lower()} if library else {}


def _is_small_image(space: gym.Space[Any]) -> bool:
    return is_image_space(space) and sorted(space.shape or ())[1] < _SMALLEST_CNN_INPUT


def _visible_space(space: gym.Space[Any]) -> gym.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _visible_space(part) for key, part in space.items()})
    return spaces.Box(0, 1, (spaces.flatdim(space),)) if _is_small_image(space) else flat(space)


def _visible(space: gym.Space[Any], obs: Obs) -> Array | dict[str, Any]:
    """Only the keys of `space`. Images too small for convolutions become vectors."""
    if isinstance(space, spaces.Dict):
        return {key: _visible(part, obs[key]) for key, part in space.items()}
    obs = obs["observation"] if isinstance(obs, dict) else obs
    if _is_small_image(space):
        return np.asarray(obs.reshape(len(obs), -1) / np.float32(255))
    return np.asarray(obs if flat(space) is space else obs.reshape(len(obs), -1))
