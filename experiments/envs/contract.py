"""A short check of what a user's environment does, before anything is written."""

import copy
from collections.abc import Mapping
from contextlib import closing, suppress
from itertools import repeat
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from experiments.errors import BadInput
from experiments.settings.user_code import blamed_on
from shaping.envs.env import Env
from shaping.envs.group import Make
from shaping.envs.info import Infos, as_flag
from shaping.envs.masks import allowed, masks_of
from shaping.errors import ShapingError
from shaping.randomness import private_randomness
from shaping.rollout import ACTION_SEED, random_episode

_NORMALIZERS = {"NormalizeObservation": "env.normalize_obs", "NormalizeReward": "env.normalize_reward"}
_SEEDS_TRIED, _STEPS_REPLAYED = 4, 200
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
    actions.seed(ACTION_SEED)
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
        raise BadInput(
            f"env.id={env_id} has a {type(space).__name__} space; the agents take {choices}. "
            "env.wrappers=[gymnasium.wrappers.FlattenObservation] makes one Box of a Tuple or a nested Dict"
        )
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


def seed_decides_the_start(env: Env) -> bool:
    starts = [env.reset(repeat(seed)) for seed in range(_SEEDS_TRIED)]
    return not all(data_equivalence(start, starts[0], exact=True) for start in starts)


def seed_repeats_the_episode(env: Env) -> bool:
    """It does not in a simulator that keeps state between episodes, such as its place in recorded data."""

    def episode() -> list[Any]:
        steps = list(random_episode(env, 0, 0, _STEPS_REPLAYED))
        return [steps[0].obs, np.concatenate([step.base_reward for step in steps]), steps[-1].next_obs]

    return bool(data_equivalence(episode(), episode(), exact=True))


def layers_of(env: Any) -> list[Any]:
    """A single or a vectorized env's wrappers, from the outermost, and then the env itself."""
    is_wrapper = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper)
    return [env, *layers_of(env.env)] if is_wrapper else [env]


def refuse_running_statistics(env: Any) -> None:
    """Each instance would have statistics of its own, and evaluation's would start empty."""
    for layer in layers_of(env):
        for name, setting in _NORMALIZERS.items():
            kinds = getattr(gym.wrappers, name), getattr(gym.wrappers.vector, name)
            if isinstance(layer, kinds) and layer.update_running_mean:
                raise BadInput(
                    f"the wrapper {name} keeps running statistics, so evaluation would not play or score "
                    f"the task that was trained. Remove it, and set {setting}=true"
                )


def drops_frames(env: gym.Env[Any, Any], key: str) -> bool:
    """Whether a wrapper repeats each action, and passes on only the last frame's `info[key]`."""
    inner, frames = env.unwrapped, list[float]()
    step = inner.step

    def marking(action: Any) -> Any:
        *outcome, info = step(action)
        frames.append(1 / (2 + len(frames)))  # The last is neither their sum, their mean nor the greatest.
        return *outcome, _with_value(info, key, frames[-1])

    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    with suppress(Exception), mock.patch.object(inner, "step", marking):
        env.reset(seed=0)
        frames.clear()
        info = env.step(allowed(actions, masks_of(env), actions.sample()))[4]
        return len(frames) > 1 and bool(Infos([info]).values_of(key, None)[0] == frames[-1])
    return False


def _with_value(info: Mapping[str, Any], key: str, value: float) -> dict[str, Any]:
    first, _, rest = key.partition(".")
    if key not in info and isinstance(info.get(first), Mapping):
        return {**info, first: _with_value(info[first], rest, value)}
    return {**info, key: value}
