"""The environment that a script hands to the audit, on the engines that the command uses."""

import copy
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium as gym

from shaping.envs.batch import Batch
from shaping.envs.env import Env
from shaping.envs.group import EnvGroup
from shaping.envs.masks import masks_of
from shaping.envs.simulator import SUCCESS_KEY, BatchedEngine, SimulatorEngine
from shaping.exact.tables import wrappers_of
from shaping.rollout import random_episode
from shaping.step import Step, each

Objective = Callable[[Step], Any] | None
_COMPARED = 30


def of_batch(batch: Batch, objective: Objective) -> Env:
    batch.reset(0)
    engine = BatchedEngine(EnvGroup([batch]), batch.n)
    return engine.score(objective, SUCCESS_KEY, (), batch.action_masks() is not None, training=False)


def of_single(env: gym.Env[Any, Any], n: int, objective: Objective) -> Env:
    """`n` envs if deep copies of it play as it does, each by itself; or else only `env`.

    They are never closed, since a deep copy may hold the very handle that `env` does.
    """
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # It may hold a socket.
        if n > 1 and _plays_alike(env, twin := copy.deepcopy(env)):
            return _engine([env, twin, *(copy.deepcopy(env) for _ in range(n - 2))], objective)
    return _engine([env], objective)


def _engine(envs: list[gym.Env[Any, Any]], objective: Objective) -> Env:
    if masked := envs[0].has_wrapper_attr("action_masks"):
        envs[0].reset(seed=0)
        masked = masks_of(envs[0]) is not None
    return SimulatorEngine(EnvGroup(envs), len(envs)).score(
        objective, SUCCESS_KEY, (), masked, training=False
    )


def _plays_alike(env: gym.Env[Any, Any], twin: gym.Env[Any, Any]) -> bool:
    """Also while the other is stepped beside it. A twin that was made anew may lack later changes."""

    def numbers(step: Step) -> list[Any]:
        found = [step.base_reward, step.terminated, step.truncated]
        each(found.append, step.next_obs)
        return [part.tolist() for part in found]

    def attributes(one: gym.Env[Any, Any]) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in vars(layer).items() if type(value) in (bool, int, float, str)}
            for layer in (*wrappers_of(one), one.unwrapped)
        ]

    first, second = _engine([env], None), _engine([twin], None)
    alone = list(map(numbers, random_episode(first, 0, 0, _COMPARED)))
    beside, again = random_episode(first, 1, 1, _COMPARED), []
    for step in random_episode(second, 0, 0, _COMPARED):
        again.append(numbers(step))
        next(beside, None)
    for engine in (first, second):
        list(random_episode(engine, 0, 0, 1))
    return again == alone and attributes(env) == attributes(twin)
