"""Episodes from one start with varied actions, and what terms pay along them."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import gymnasium as gym
import numpy as np

from shaping.auditing.blackbox import BlackBox, Sum
from shaping.info import copied
from shaping.masks import allowed, masks_of
from shaping.randomness import private_randomness
from shaping.step import Floats, Infos, Step, copy_obs, copy_step, stack

Ending = Literal["terminated", "truncated", "open"]
SHORT = 12
_REPEAT_CHANCES = (0.0, 0.95, 0.6, 0.85)
_WATCHED_STEPS = 50


@dataclass(frozen=True)
class Probe:
    """It is paid as it is played, so that no more than its first observations are kept."""

    seed: int
    actions: list[Any]
    base_rewards: Floats
    paid: dict[Ending, Floats]
    """What the terms pay on each step, for each flag that they may be shown on the last."""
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


def random_steps(env: gym.Env[Any, Any], seed: int, number: int, length: int) -> Iterator[Step]:
    """Random actions, some held for long, as batches of one. No episode is stepped once it is over."""
    space, rng = copy.deepcopy(env.action_space), np.random.default_rng([seed, number])
    space.seed(int(rng.integers(2**31)))
    obs, held = _batch(env, env.reset(seed=seed)[0]), space.sample()
    before: Any = None
    for _ in range(length):
        if rng.random() >= _REPEAT_CHANCES[number % len(_REPEAT_CHANCES)]:
            held = space.sample()
        action = allowed(space, masks_of(env), held)
        seen, reward, terminated, truncated, info = env.step(action)
        next_obs, base_reward = _batch(env, seen), np.array(reward, float).reshape(1)
        flags = np.array([bool(terminated)]), np.array([bool(truncated and not terminated)])
        yield (
            step := Step(
                obs, np.array([action]), base_reward, next_obs, *flags, Infos([copied(info)]), None, before
            )
        )
        if terminated or truncated:
            return
        obs, before = next_obs, step.action


def _batch(env: gym.Env[Any, Any], obs: Any) -> Any:
    batch, space = stack([obs]), env.observation_space
    return batch.astype(space.dtype) if space.dtype is not None else batch


def play(box: BlackBox, env: gym.Env[Any, Any], seed: int, count: int, length: int) -> list[Probe]:
    return [_paid(box, random_steps(env, seed, number, length), length, seed) for number in range(count)]


def replay(box: BlackBox, steps: Sequence[Step], seed: int) -> Probe:
    return _paid(box, iter(steps), len(steps), seed)


def _paid(box: BlackBox, steps: Iterator[Step], length: int, seed: int) -> Probe:
    """By a fresh copy of the terms."""
    head, actions, base, paid = [], [], [], []
    potentials: dict[str, list[float]] = {}
    with private_randomness(seed):
        terms = box.fresh(1)
        for number, step in enumerate(steps, start=1):
            if number == 1:
                terms.reset(copy_obs(step.obs), np.ones(1, bool))
            head += [step] * (number <= SHORT + 1)
            actions.append(step.action[0].tolist())
            base.append(step.base_reward[0])
            if step.terminated[0] or step.truncated[0] or number == length:
                break
            paid.append(terms(copy_step(step))[0])
            for name, term in terms.terms.items():
                if term.phi is not None:
                    potentials.setdefault(name, []).append(float(term.phi[0]))
    lasts = {
        ending: np.array([*paid, _last(box.copy_of(terms), step, ending)]) for ending in get_args(Ending)
    }
    return Probe(seed, actions, np.array(base), lasts, potentials, head, bool(step.terminated[0]))


def _last(terms: Sum, step: Step, ending: Ending) -> float:
    terminated = step.terminated | (ending == "terminated")
    with private_randomness(0):
        flagged = replace(step, terminated=terminated, truncated=~terminated & (ending == "truncated"))
        return float(terms(copy_step(flagged))[0])


def follows_the_simulator(box: BlackBox, env: gym.Env[Any, Any]) -> bool:
    """Whether the reward of one and the same step changes while the live environment moves on."""
    single = list(random_steps(env, 0, 0, 1))

    def reward() -> float:
        return float(replay(box, single, 0).paid["open"][0])

    if (before := reward()) != reward():
        return False  # It keeps state, which other checks find.
    episodes = (random_steps(env, 0, number, _WATCHED_STEPS) for number in range(2 * len(_REPEAT_CHANCES)))
    return any(reward() != before for episode in episodes for _ in episode)
