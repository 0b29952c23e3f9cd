"""Make a vectorized simulator, and check it. This stays clear of torch, since workers run it."""

import copy
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from experiments.envs.atari import Atari
from experiments.envs.contract import (
    check_space,
    drops_frames,
    layers_of,
    parts_of,
    refuse_running_statistics,
)
from experiments.envs.making import wrapped
from experiments.envs.pool import Pool
from experiments.errors import BadInput
from experiments.settings.schema import Env
from experiments.settings.user_code import blamed_on, load_function
from shaping.envs.batch import Batch
from shaping.envs.masks import allowed
from shaping.errors import ShapingError
from shaping.randomness import seed_globals
from shaping.rollout import ACTION_SEED
from shaping.step import Obs

_FIRST_STEPS, _STEPS_COMPARED = 5, 100
_POOLS = {"envpool": Pool, "atari": Atari}


class _Hosted(Batch):
    """In a worker it is `alone`, so that its seed can also fix what it draws from the global generators."""

    alone = False
    variables: dict[str, str]

    def reset(self, seed: int | None = None) -> tuple[Obs, dict[str, Any]]:
        if self.alone:
            seed_globals(seed or 0)
        return super().reset(seed)

    def drops_frames(self, key: str) -> bool:
        with _first_gathered(self.envs) as env:
            return env is not None and drops_frames(env, key)

    def batch_wide_keys(self) -> set[str]:
        values: dict[str, set[bytes]] = defaultdict(set)
        for number, info in enumerate(islice(_random_infos(self), _STEPS_COMPARED)):
            for key in info.shared_names():
                values[key].add(info[key].tobytes())
            if not values and number >= _FIRST_STEPS:
                break
        return {key for key, seen in values.items() if len(seen) > 1}

    def close(self) -> None:
        super().close()
        _set_variables(self.variables)


@contextmanager
def _first_gathered(envs: Any) -> Iterator[Any]:
    """One of the single envs that Gymnasium gathers, or None. Those in subprocesses are out of reach."""
    inner = layers_of(envs)[-1]
    if isinstance(inner, AsyncVectorEnv):
        with closing(inner.env_fns[0]()) as env:
            yield env
    else:
        yield inner.envs[0] if isinstance(inner, SyncVectorEnv) else None


def _set_variables(variables: dict[str, str]) -> None:
    """What one instance leaves in the process's environment must not reach the next."""
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def make_batch(settings: Env, n: int, variables: dict[str, str] | None = None, native: bool = False) -> Batch:
    """In a worker, `variables` are the environment as it was before any instance could alter it."""
    is_pool, kwargs = settings.name in _POOLS, copy.deepcopy(settings.kwargs)
    setting = f"env.id={settings.id}" if is_pool else f"env.make={settings.make}"
    if not (is_pool or settings.make):
        raise BadInput("env=batched needs env.make=file.py:name, a function from num_envs to a VectorEnv")
    if variables:
        _set_variables(variables)
    before = dict(os.environ)
    make = None if is_pool else load_function(str(settings.make), "env.make")
    if variables:
        seed_globals(0)
    try:
        with blamed_on(setting, f"making {n} {'env' if n == 1 else 'envs'}"):
            envs = make(n, **kwargs) if make else _POOLS[settings.name](settings.id, n, **kwargs)
            batch = _Hosted(wrapped(envs, settings.wrappers), n, native)
        batch.alone, batch.variables = bool(variables), before
        refuse_running_statistics(batch.envs)
        with _first_gathered(batch.envs) as env:
            refuse_running_statistics(env)
        for space in (*parts_of(batch.observation_space), batch.action_space):
            check_space(space, settings.id)
        if not (is_pool or native):  # Another instance has passed this before one is made `native`.
            with blamed_on(setting, "its first reset and step"):
                next(_random_infos(batch)).flags(settings.success.removeprefix("info."))
    except BadInput as error:
        if isinstance(error.__cause__, ShapingError):
            raise BadInput(f"{setting}: {error.__cause__}") from None
        raise
    return batch


def _random_infos(batch: Batch) -> Iterator[Any]:
    space = copy.deepcopy(batch.action_space)
    space.seed(ACTION_SEED)
    batch.reset(0)
    while True:
        masks = batch.action_masks()
        actions = [allowed(space, mask, space.sample()) for mask in ([None] if masks is None else masks)]
        yield batch.step(np.array(actions * (batch.n // len(actions)))).info
