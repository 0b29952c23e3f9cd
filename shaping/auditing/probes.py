"""Episodes from one start with varied actions, and what terms pay along them."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, SupportsFloat

import gymnasium as gym
import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.randomness import private_randomness
from shaping.step import Floats, Infos, Step, copy_obs, copy_step, stack

Ending = Literal["terminated", "truncated", "open"]
_REPEAT_CHANCES = (0.0, 0.95, 0.6, 0.85)
_WATCHED_STEPS = 50


@dataclass(frozen=True)
class Probe:
    seed: int
    steps: list[Step]
    """Batches of one, with no flag set."""
    terminated: bool
    """Whether the environment itself ended it."""
    truncated: bool = False

    def first(self, length: int | None) -> "Probe":
        whole = length is None or length >= len(self.steps)
        return self if whole else Probe(self.seed, self.steps[:length], False)

    @property
    def actions(self) -> list[Any]:
        return [step.action[0].tolist() for step in self.steps]


def play(env: gym.Env[Any, Any], seed: int, count: int, length: int) -> Iterator[Probe]:
    """Random actions, some held for long. No environment is stepped once its episode is over."""
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    rng = np.random.default_rng(seed)
    for number in range(count):
        with private_randomness(seed):
            obs, steps, action = _batch(env, env.reset(seed=seed)[0]), [], space.sample()
            for _ in range(length):
                if rng.random() >= _REPEAT_CHANCES[number % len(_REPEAT_CHANCES)]:
                    action = space.sample()
                seen, reward, terminated, truncated, info = env.step(action)
                next_obs, no = _batch(env, seen), np.zeros(1, bool)
                base_reward, infos = np.array(reward, float).reshape(1), Infos([copied(info)])
                steps.append(Step(obs, np.array([action]), base_reward, next_obs, no, no, infos))
                obs = next_obs
                if terminated or truncated:
                    break
        yield Probe(seed, steps, bool(terminated), bool(truncated and not terminated))


def follows_the_simulator(box: BlackBox, env: gym.Env[Any, Any], probe: Probe) -> bool:
    """Whether the reward of one and the same step changes while the live environment moves on."""
    single = probe.first(1)
    before = pay(box, single, "open")[0]
    if not np.array_equal(before, pay(box, single, "open")[0]):
        return False  # It keeps state, which other checks find.
    watched = _Watched(env, lambda: not np.array_equal(before, pay(box, single, "open")[0]))
    return any(watched.noticed for _ in play(watched, probe.seed, 2 * len(_REPEAT_CHANCES), _WATCHED_STEPS))


class _Watched(gym.Wrapper[Any, Any, Any, Any]):
    noticed = False

    def __init__(self, env: gym.Env[Any, Any], changed: Callable[[], bool]) -> None:
        super().__init__(env)
        self._changed = changed

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        outcome = self.env.step(action)
        self.noticed = self.noticed or self._changed()
        return outcome


def copied(info: Mapping[str, Any]) -> dict[str, Any]:
    """An environment may reuse the dicts and arrays in its `info`."""
    return {
        key: value.copy() if type(value) is np.ndarray else copied(value) if type(value) is dict else value
        for key, value in info.items()
    }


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
