"""Episodes from one start with varied actions, and what terms pay along them."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.exact.tables import time_limit_of
from shaping.randomness import private_randomness
from shaping.step import Floats, Step, copy_obs, copy_step, stack

Ending = Literal["terminated", "truncated", "open"]
_REPEAT_CHANCES = (0.0, 0.95, 0.6, 0.85)


@dataclass(frozen=True)
class Probe:
    seed: int
    steps: list[Step]
    """Batches of one, with no flag set."""
    terminated: bool
    """Whether the environment itself ended it."""

    def first(self, length: int | None) -> "Probe":
        whole = length is None or length >= len(self.steps)
        return self if whole else Probe(self.seed, self.steps[:length], False)

    @property
    def actions(self) -> list[Any]:
        return [step.action[0].tolist() for step in self.steps]


def play(env: gym.Env[Any, Any], seed: int, count: int, length: int) -> Iterator[Probe]:
    """Random actions, some held for long. A Gymnasium `TimeLimit` is overrun; any other cut ends a probe."""
    limit = time_limit_of(env)
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    rng = np.random.default_rng(seed)
    for number in range(count):
        with private_randomness(seed):
            obs, steps, action = _batch(env, env.reset(seed=seed)[0]), [], space.sample()
            for step in range(1, length + 1):
                if rng.random() >= _REPEAT_CHANCES[number % len(_REPEAT_CHANCES)]:
                    action = space.sample()
                seen, reward, terminated, truncated, _ = env.step(action)
                next_obs, no = _batch(env, seen), np.zeros(1, bool)
                steps.append(
                    Step(obs, np.array([action]), np.array(reward, float).reshape(1), next_obs, no, no)
                )
                obs = next_obs
                if terminated or (truncated and (limit is None or step < limit)):
                    break
        yield Probe(seed, steps, bool(terminated))


def _batch(env: gym.Env[Any, Any], obs: Any) -> Any:
    batch, space = stack([obs]), env.observation_space
    return batch.astype(space.dtype) if space.dtype is not None else batch


def pay(box: BlackBox, probe: Probe, ending: Ending) -> tuple[Floats, dict[str, list[float]]]:
    """The reward at each step, and the potentials, from a fresh copy of the terms."""
    flag = "terminated" if probe.terminated else ending
    last = probe.steps[-1]
    last = replace(
        last, terminated=np.array([flag == "terminated"]), truncated=np.array([flag == "truncated"])
    )
    rewards: list[float] = []
    potentials: dict[str, list[float]] = {}
    with private_randomness(probe.seed):
        terms = box.fresh(1)
        terms.reset(copy_obs(probe.steps[0].obs), np.ones(1, bool))
        for step in [*probe.steps[:-1], last]:
            rewards.append(terms(copy_step(step))[0])
            for name, term in terms.terms.items():
                if term.phi is not None and not step.terminated[0]:
                    potentials.setdefault(name, []).append(float(term.phi[0]))
    return np.array(rewards), potentials
