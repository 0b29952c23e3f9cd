"""Any Gymnasium environment."""

import warnings
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

from experiments.envs.engine import Engine, GymEngine
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Env, Settings
from shaping.exact.mdp import FiniteMDP
from shaping.exact.tables import table_of, time_limit_of
from shaping.step import Array, Obs
from shaping.term import View

_SMALLEST_CNN_INPUT = 36  # Stable-Baselines3's convolutions do not fit anything smaller.


def make(settings: Env, **more: Any) -> gym.Env[Any, Any]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")  # Published figures use the old versions.
            return gym.make(settings.id, disable_env_checker=True, **{**settings.kwargs, **more})
    except (gym.error.Error, ImportError) as error:
        raise BadInput(f"env.id={settings.id}: {error}") from error
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        raise BadInput(f"env.id={settings.id} with env.kwargs={settings.kwargs}: {error}") from error


class GymTask(Task):
    evaluation_copies = 10  # A simulator can be heavy.
    has_compiled = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.choose_engine(self.has_compiled and set(self.settings.kwargs) <= {"max_episode_steps"})
        with self._make() as env:
            self.horizon = time_limit_of(env)
            self._draws = "rgb_array" in env.metadata.get("render_modes", ())
            space = env.observation_space
            for part in (*_parts(space), env.action_space):
                _check_space(part, self.settings.id)
        if any(map(_is_small_image, _parts(space))):
            self.view = View(_visible_space(space), partial(_visible, space))

    def _make(self, **more: Any) -> gym.Env[Any, Any]:
        env = make(self.settings, **more)
        space = env.observation_space
        if isinstance(space, spaces.Tuple) and all(isinstance(part, spaces.Discrete) for part in space):
            flat = spaces.MultiDiscrete([part.n for part in space], start=[part.start for part in space])
            return gym.wrappers.TransformObservation(env, np.array, flat)
        return env

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return GymEngine(self._make, n, reseed=not training)

    def drawing_engine(self) -> Engine:
        return GymEngine(partial(self._make, render_mode="rgb_array") if self._draws else self._make, 1)

    def picture_of(self, engine: Any, state: int) -> Array | None:
        world = engine.envs[0].unwrapped
        if not hasattr(world, "s"):  # Where Gymnasium's table environments keep their state.
            return None
        world.s = state
        picture: Array | None = engine.picture(0)
        return picture

    def enumerate(self, seeds: list[int], max_states: int) -> Iterator[FiniteMDP]:
        with self._make() as env:
            table = table_of(env, max_states)
        return iter([table] if table else [])


def _parts(space: gym.Space[Any]) -> list[gym.Space[Any]]:
    return list(space.values()) if isinstance(space, spaces.Dict) else [space]


def _check_space(space: gym.Space[Any], env_id: str) -> None:
    if type(space).__name__ == "MissionSpace":
        raise BadInput(f"{env_id} is a MiniGrid task: use env=minigrid")
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        choices = "Box, Discrete, MultiDiscrete, MultiBinary, or a flat Dict of those to observe"
        raise BadInput(f"env.id={env_id} has a {type(space).__name__} space; the agents take {choices}")
    if np.any(getattr(space, "start", 0)):
        raise BadInput(f"env.id={env_id} has the space {space}; the agents need one that starts at 0")


def _is_small_image(space: gym.Space[Any]) -> bool:
    return is_image_space(space) and sorted(space.shape or ())[1] < _SMALLEST_CNN_INPUT


def _visible_space(space: gym.Space[Any]) -> gym.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _visible_space(part) for key, part in space.items()})
    return spaces.Box(0, 1, (spaces.flatdim(space),)) if _is_small_image(space) else space


def _visible(space: gym.Space[Any], obs: Obs) -> Array | dict[str, Any]:
    """Images too small for convolutions become vectors."""
    if isinstance(space, spaces.Dict):
        return {key: _visible(part, obs[key]) for key, part in space.items()}
    return np.asarray(obs.reshape(len(obs), -1) / np.float32(255) if _is_small_image(space) else obs)
