"""A short check of what a user's environment does, before anything is written."""

import copy
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from experiments.envs.copies import Make
from experiments.errors import BadInput
from experiments.settings.user_code import blamed_on
from shaping.errors import ShapingError
from shaping.info import Infos, as_flag
from shaping.masks import allowed, masks_of
from shaping.randomness import private_randomness

_API = "Gymnasium's interface: reset(seed=…) → obs, info; step → obs, reward, terminated, truncated, info"


def parts_of(space: gym.Space[Any]) -> list[gym.Space[Any]]:
    return list(space.values()) if isinstance(space, spaces.Dict) else [space]


def check_contract(env: gym.Env[Any, Any], env_id: str, success: str) -> None:
    """Its spaces, one reset and one step. It asks only what Stable-Baselines3 needs, and not for bounds."""
    setting = f"env.id={env_id}"
    with blamed_on(setting, "reading its spaces"):
        observed, actions = env.observation_space, copy.deepcopy(env.action_space)
    for space in (*parts_of(observed), actions):
        check_space(space, env_id)
    actions.seed(0)
    with blamed_on(setting, "reset(seed=0)", _API):
        first = env.reset(seed=0)
    if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], Mapping)):
        raise BadInput(f"{setting}: reset returned {first!r:.60}\n{_API}")
    _check_observation(first[0], observed, f"{setting}: reset")
    masks = _checked_masks(env, setting)
    with blamed_on(setting, "step", _API):
        obs, reward, terminated, truncated, info = env.step(allowed(actions, masks, actions.sample()))
    _check_observation(obs, observed, f"{setting}: step")
    for name, value in (("reward", reward), ("terminated", terminated), ("truncated", truncated)):
        if np.asarray(value).size != 1 or np.asarray(value).dtype.kind not in "biuf":
            kind = "one number" if name == "reward" else "one flag"
            raise BadInput(f"{setting}: its {name} must be {kind}, and step returned {value!r:.60}")
    if not isinstance(info, Mapping):
        raise BadInput(f"{setting}: its info must be a dict, and step returned {info!r:.60}")
    try:
        as_flag(Infos([info]).values_of(key := success.removeprefix("info."), None)[0], key)
    except ShapingError as error:
        raise BadInput(f"env.success: {error}") from None


def _checked_masks(env: gym.Env[Any, Any], setting: str) -> Any:
    with blamed_on(setting, "action_masks()"):
        masks, space = masks_of(env), env.action_space
    size = int(spaces.flatdim(space)) * (1 + isinstance(space, spaces.MultiBinary))
    if masks is not None and (isinstance(space, spaces.Box) or len(masks) != size):
        raise BadInput(f"{setting}: action_masks() gave {len(masks)} flags, which do not fit {space}")
    return masks


def check_space(space: gym.Space[Any], env_id: str) -> None:
    if type(space).__name__ == "MissionSpace":
        raise BadInput(f"{env_id} is a MiniGrid task: use env=minigrid")
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        choices = "Gymnasium's Box, Discrete, MultiDiscrete, MultiBinary, or a flat Dict of those to observe"
        raise BadInput(f"env.id={env_id} has a {type(space).__name__} space; the agents take {choices}")
    if isinstance(space, spaces.Box) and space.shape == ():
        raise BadInput(f"env.id={env_id} has the space {space}, of shape (); the agents need shape (1,)")
    if np.any(getattr(space, "start", 0)):
        raise BadInput(f"env.id={env_id} has the space {space}; the agents need one that starts at 0")


def _check_observation(obs: Any, space: gym.Space[Any], source: str) -> None:
    if isinstance(space, spaces.Dict):
        if not (isinstance(obs, Mapping) and space.keys() <= obs.keys()):
            raise BadInput(f"{source} must give a dict of {', '.join(space)}, and gave {obs!r:.60}")
        for key, part in space.items():
            _check_observation(obs[key], part, f"{source}, for {key!r},")
        return
    with blamed_on(source, f"reading its observation as {space}"):
        shape = np.array(obs, dtype=space.dtype).shape
    if [size for size in shape if size != 1] != [size for size in space.shape or () if size != 1]:
        raise BadInput(f"{source} gave an observation of shape {shape}, and its space is {space}")


def takes_large_seeds(make: Make) -> bool:
    """Native code may take a seed as a signed 32-bit number."""
    with closing(make()) as env, private_randomness(0), suppress(Exception):
        env.reset(seed=2**32 - 1)
        return True
    return False
