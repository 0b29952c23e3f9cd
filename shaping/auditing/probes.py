"""Episodes from one start with varied actions, and the terms' rewards along them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from shaping.auditing.blackbox import BlackBox, Trial
from shaping.envs.env import Env
from shaping.randomness import private_randomness
from shaping.rollout import random_episode
from shaping.step import Floats, Step

Ending = Literal["terminated", "truncated", "open"]
SHORT = 12
_WATCHED_STEPS, _WATCHED_EPISODES = 50, 8


@dataclass(frozen=True)
class Probe:
    """The terms see it as it is played, so that no more than its first observations are kept."""

    seed: int
    actions: list[Any]
    base_rewards: Floats
    rewards: dict[Ending, Floats]
    """The terms' reward on each step, for each flag that they may be shown on the last."""
    potentials: dict[str, list[float]]
    head: list[Step]
    """The first `SHORT` steps, and one more."""
    terminated: bool
    """Whether the environment itself ended it."""

    def __len__(self) -> int:
        return len(self.actions)

    def first(self, box: BlackBox, length: int) -> "Probe":
        """`length` is at most `SHORT`."""
        return self if length >= len(self) else replay(box, self.head[:length], self.seed)


def play(box: BlackBox, env: Env, seed: int, count: int, length: int) -> list[Probe]:
    return [_paid(box, random_episode(env, seed, number, length), length, seed) for number in range(count)]


def replay(box: BlackBox, steps: Sequence[Step], seed: int) -> Probe:
    return _paid(box, iter(steps), len(steps), seed)


def _paid(box: BlackBox, steps: Iterator[Step], length: int, seed: int) -> Probe:
    """By a fresh copy of the terms."""
    head, actions, base, rewards = [], [], [], []
    potentials: dict[str, list[float]] = {}
    with private_randomness(seed):
        terms = box.fresh(1)
        for number, step in enumerate(steps, start=1):
            if number == 1:
                terms.reset(step.obs, np.ones(1, bool))
            if number <= SHORT + 1:
                head.append(step)
            actions.append(step.action[0].tolist())
            base.append(step.base_reward[0])
            if step.terminated[0] or step.truncated[0] or number == length:
                break
            rewards.append(terms(step)[0])
            for name, phi in terms.potentials().items():
                potentials.setdefault(name, []).append(float(phi[0]))
    lasts = {
        ending: np.array([*rewards, _last(box.copy_of(terms), step, ending)]) for ending in get_args(Ending)
    }
    return Probe(seed, actions, np.array(base), lasts, potentials, head, bool(step.terminated[0]))


def _last(terms: Trial, step: Step, ending: Ending) -> float:
    terminated = step.terminated | (ending == "terminated")
    with private_randomness(0):
        flagged = replace(step, terminated=terminated, truncated=~terminated & (ending == "truncated"))
        return float(terms(flagged)[0])


def follows_the_simulator(box: BlackBox, env: Env) -> bool:
    """Whether the reward of one and the same step changes while the live environment moves on."""
    single = list(random_episode(env, 0, 0, 1))

    def reward() -> float:
        return float(replay(box, single, 0).rewards["open"][0])

    if (before := reward()) != reward():
        return False  # It keeps state, which other checks find.
    episodes = (random_episode(env, 0, number, _WATCHED_STEPS) for number in range(_WATCHED_EPISODES))
    return any(reward() != before for episode in episodes for _ in episode)
