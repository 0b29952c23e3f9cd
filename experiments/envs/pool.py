"""An EnvPool task, as a vectorized simulator that takes a seed and resets on request."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from experiments.errors import BadInput, unknown
from shaping.step import each, put


class Pool(VectorEnv[Any, Any, Any]):
    """A pool is seeded only as it is made, so a reset with a seed makes another."""

    def __init__(self, task: str, num_envs: int, render_mode: str | None = None, **kwargs: Any) -> None:
        if not find_spec("envpool"):
            raise BadInput("env=envpool needs the extra: pip install 'shaping-lab[envpool]'")
        self._envpool = import_module("envpool")
        if task not in (known := self._envpool.list_all_envs()):
            close = [name for name in known if name.lower().startswith(task.lower()[:4])]
            raise unknown(f"EnvPool task env.id={task}", task, close, " envpool.list_all_envs() names all")
        for key in kwargs.keys() & {"seed", "batch_size", "max_num_players"}:
            raise BadInput(f"env.kwargs.{key} is set for you: use seed= and n_envs=")
        self._task, self._options = task, {"num_envs": num_envs, "num_threads": 1} | kwargs
        with warnings.catch_warnings(action="ignore"):  # Of the precision of its bounds.
            spec = self._envpool.make_spec(task, **self._options)
            self._own = spec.gymnasium_observation_space
            self.single_observation_space, self.single_action_space = (
                _usable(self._own),
                spec.gymnasium_action_space,
            )
            self.observation_space = batch_space(self.single_observation_space, num_envs)
            self.action_space = batch_space(self.single_action_space, num_envs)
        if spec.config.max_num_players > 1:
            raise BadInput(f"env.id={task} has several players, and the agents play alone")
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = {"autoreset_mode": AutoresetMode.DISABLED}
        self.max_episode_steps = limit if 0 < (limit := spec.config.max_episode_steps) < 2**31 - 1 else None
        self._pool: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if options:
            obs, info = self._pool.reset(np.flatnonzero(options["reset_mask"]).astype(np.int32))
            put(self._obs, info["env_id"], _flat(obs))
            return self._obs, {}
        self.close_extras()
        drawing = {"render_mode": self.render_mode} if self.render_mode else {}
        with warnings.catch_warnings(action="ignore"):
            self._pool = self._envpool.make_gymnasium(self._task, seed=seed or 0, **self._options, **drawing)
            return _flat(self._pool.reset()[0]), {}

    def step(self, actions: Any) -> Any:
        obs, *rest = self._pool.step(actions)
        self._obs = each(np.array, _flat(obs))
        return self._obs, *rest

    def render(self) -> Any:
        return self._pool.render()

    def close_extras(self, **kwargs: Any) -> None:
        self._pool = None


def _flat(tree: Any) -> Any:
    """Nested keys are joined by _, since torch takes no dots in them."""
    if not isinstance(tree, Mapping):
        return tree
    parts = {key: _flat(part) for key, part in tree.items()}
    inner = {
        f"{key}_{name}": array
        for key, part in parts.items()
        if isinstance(part, dict)
        for name, array in part.items()
    }
    return {key: part for key, part in parts.items() if not isinstance(part, dict)} | inner


def _usable(space: gym.Space[Any]) -> gym.Space[Any]:
    """The agents need a flat Dict, and single numbers in rows of one."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _usable(part) for key, part in _flat(space).items()})
    if isinstance(space, spaces.Box) and space.shape == ():
        return spaces.Box(space.low[None], space.high[None], dtype=space.dtype)
    return space
