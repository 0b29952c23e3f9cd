"""The one loop in which a policy acts in an `Env`: for evaluation, the audit's probes and its search."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Space

from shaping.arrays import like
from shaping.envs.env import Env
from shaping.envs.masks import allowed
from shaping.step import Array, Flags, Obs, Step

Act: TypeAlias = Callable[[Obs, Array | None], Array]
"""From a batch of observations, and the action masks if there are any, to actions."""
Policy: TypeAlias = Callable[[Sequence[int]], Act]
"""It begins one episode for each seed, with an empty memory."""

ACTION_SEED = 2**40
"""No episode has it, so that random actions and the simulator draw other numbers."""
_REPEAT_CHANCES = (0.0, 0.95, 0.6, 0.85)


def play(env: Env, act: Act) -> Iterator[Step]:
    """From where `env` stands, through one episode after another."""
    while True:
        yield env.step(act(env.obs, env.masks()))[0]


def rollout(env: Env, act: Act, seeds: Iterator[int], max_steps: int) -> Iterator[tuple[Step, Flags]]:
    """One episode in each env. Each step comes with the envs that were still in theirs as it began."""
    env.reset(seeds)
    running = np.ones(env.num_envs, bool)
    for step in itertools.islice(play(env, act), max_steps):
        yield step, running
        running = running & ~like(running, env.done)
        if not running.any():
            return


def random_steps(env: Env) -> Iterator[Step]:
    """Of a single env, without end."""
    env.reset(itertools.count())
    return play(env, _random_actions(env.action_space, [ACTION_SEED], 0.0))


def random_episode(env: Env, seed: int, number: int, max_steps: int) -> Iterator[Step]:
    """Of a single env. Each `number` gives other actions, and most hold each action for a while."""
    act = _random_actions(env.action_space, [seed, number], _REPEAT_CHANCES[number % len(_REPEAT_CHANCES)])
    return (step for step, _ in rollout(env, act, itertools.repeat(seed), max_steps))


def _random_actions(space: Space[Any], seed: list[int], repeat_chance: float) -> Act:
    space, rng = copy.deepcopy(space), np.random.default_rng(seed)
    space.seed(int(rng.integers(2**31)))
    held = space.sample()

    def act(obs: Obs, masks: Array | None) -> Array:
        nonlocal held
        if rng.random() >= repeat_chance:
            held = space.sample()
        return np.array([allowed(space, None if masks is None else masks[0], held)])

    return act
