"""Copies of a simulator that a script hands to the audit, in the form that the search steps."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from shaping.auditing.probes import random_steps
from shaping.batch import Batch
from shaping.exact.tables import time_limit_of, wrappers_of
from shaping.info import Infos, copied
from shaping.masks import masks_of
from shaping.outcomes import Outcomes
from shaping.step import Array, Floats, Obs, Step, copy_obs, copy_step, each, put, stack
from shaping.term import one_each
from shaping.wrapper import transition

_SUCCESS = ("is_success", "success")
_COMPARED = 30


class Gathered:
    """Single environments with the methods of a `Batch`, at half the cost of Gymnasium's SyncVectorEnv."""

    def __init__(self, envs: list[gym.Env[Any, Any]]) -> None:
        self._envs, self.n = envs, len(envs)
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space

    def horizon(self) -> int | None:
        return time_limit_of(self._envs[0])

    def _joined(self, observations: Any) -> Obs:
        dtype = self.observation_space.dtype
        return stack(list(observations)) if dtype is None else np.array(observations, dtype)

    def reset(self, seed: int | None) -> tuple[Obs, dict[str, Any]]:
        return self._joined([env.reset(seed=(seed or 0) + row)[0] for row, env in enumerate(self._envs)]), {}

    def step(self, actions: Array) -> tuple[Obs, Floats, Outcomes, bool]:
        results = [env.step(it) for env, it in zip(self._envs, actions, strict=True)]
        seen, rewards, *flags, infos = zip(*results, strict=True)
        (terminated, truncated), info = np.array(flags, bool).reshape(2, -1), Infos(list(map(copied, infos)))
        after, done = self._joined(seen), terminated | truncated
        obs = copy_obs(after)
        for row in np.flatnonzero(done).tolist():
            put(obs, row, self._envs[row].reset()[0])
        moved = Outcomes(after, terminated, truncated & ~terminated, info, done, done)
        return obs, np.array(rewards, float).reshape(self.n), moved, False

    def action_masks(self) -> Array | None:
        masks = list(map(masks_of, self._envs))
        return None if masks[0] is None else np.array(masks)


class Scored:
    """A batch that pays the `objective`, where one is given, as its base reward."""

    def __init__(self, batch: Batch | Gathered, objective: Callable[[Step], Any] | None) -> None:
        self._batch, self._objective, self.n = batch, objective, batch.n
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self._before: Any = None
        self.horizon, self.action_masks = batch.horizon, batch.action_masks

    def reset(self, seed: int | None) -> tuple[Obs, dict[str, Any]]:
        self._obs, self._before = self._batch.reset(seed)[0], None
        return copy_obs(self._obs), {}

    def step(self, actions: Array) -> tuple[Obs, Floats, Outcomes, bool]:
        obs, rewards, moved, lost = self._batch.step(actions)
        if moved.done.any():
            flags = np.fmax(*(moved.info.flags(key) for key in _SUCCESS))
            moved.success = flags, flags == 1
        if self._objective:
            outcome: Any = obs, rewards, moved.done, moved
            step = copy_step(transition(self._obs, actions.copy(), outcome, self._before))
            real = moved.done <= (moved.terminated | moved.truncated)
            rewards = real * one_each(self._objective(step), self.n, self._objective)
            self._obs, self._before = copy_obs(obs), actions.copy()
            self._before[moved.done] = 0
        return obs, rewards, moved, lost


class OfBatch:
    """A batch as `Copies`."""

    seeds: Iterator[int]

    def __init__(self, batch: Scored) -> None:
        self._batch, self.num_envs = batch, batch.n
        self.observation_space, self.action_space = batch.observation_space, batch.action_space

    def reset(self) -> Obs:
        obs = self._batch.reset(next(self.seeds))[0]
        self._is_masked = self._batch.action_masks() is not None
        return obs

    def masks(self) -> Array | None:
        return self._batch.action_masks() if self._is_masked else None

    def step(self, actions: Array) -> tuple[Obs, Floats, Any, Outcomes]:
        obs, rewards, moved, _ = self._batch.step(actions)
        return obs, rewards, moved.done, moved


def copies_of(env: gym.Env[Any, Any], n: int) -> Gathered:
    """`n` if copies of it play as it does, each by itself; or else only `env`.

    They are not closed, since a copy may hold the very handle that `env` does.
    """
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # It may hold a socket.
        if n > 1 and _plays_alike(env, twin := copy.deepcopy(env)):
            return Gathered([env, twin, *(copy.deepcopy(env) for _ in range(n - 2))])
    return Gathered([env])


def _plays_alike(env: gym.Env[Any, Any], twin: gym.Env[Any, Any]) -> bool:
    """Also while the other is stepped beside it. A copy that was made anew may lack later changes."""

    def numbers(step: Step) -> list[Any]:
        found = [step.base_reward, step.terminated, step.truncated]
        each(found.append, step.next_obs)
        return [part.tolist() for part in found]

    def plain(one: gym.Env[Any, Any]) -> list[dict[str, Any]]:
        layers = (*wrappers_of(one), one.unwrapped)
        return [
            {key: it for key, it in vars(layer).items() if type(it) in (bool, int, float, str)}
            for layer in layers
        ]

    alone = list(map(numbers, random_steps(env, 0, 0, _COMPARED)))
    beside, again = random_steps(env, 1, 1, _COMPARED), []
    for step in random_steps(twin, 0, 0, _COMPARED):
        again.append(numbers(step))
        next(beside, None)
    for one in (env, twin):
        list(random_steps(one, 0, 0, 1))
    return again == alone and plain(env) == plain(twin)
