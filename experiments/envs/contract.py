"""A short check of what a user's environment does, before anything is written."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from experiments.envs.copies import Make
from experiments.errors import BadInput
from experiments.settings.user_code import blamed_on
from shaping.randomness import private_randomness

_API = "Gymnasium's interface: reset(seed=…) → obs, info; step → obs, reward, terminated, truncated, info"
_STEPS_COMPARED = 40


def parts_of(space: gym.Space[Any]) -> list[gym.Space[Any]]:
    return list(space.values()) if isinstance(space, spaces.Dict) else [space]


def check_contract(env: gym.Env[Any, Any], env_id: str) -> None:
    """Its spaces, one reset and one step. It asks only what Stable-Baselines3 needs, and not for bounds."""
    setting = f"env.id={env_id}"
    with blamed_on(setting, "reading its spaces"):
        observed, actions = env.observation_space, copy.deepcopy(env.action_space)
    for space in (*parts_of(observed), actions):
        _check_space(space, env_id)
    actions.seed(0)
    try:
        with blamed_on(setting, "reset(seed=0)"):
            first = env.reset(seed=0)
        if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], Mapping)):
            raise BadInput(f"{setting}: reset returned {first!r:.60}")
        _check_observation(first[0], observed, f"{setting}: reset")
        with blamed_on(setting, "step"):
            obs, reward, terminated, truncated, info = env.step(actions.sample())
    except BadInput as error:
        is_old = any(sign in str(error) for sign in ("unpack", "'seed'", "'options'", "reset returned"))
        raise BadInput(f"{' '.join(str(error).split())}\n{_API}") if is_old else error from None
    _check_observation(obs, observed, f"{setting}: step")
    for name, value in (("reward", reward), ("terminated", terminated), ("truncated", truncated)):
        if np.asarray(value).size != 1 or np.asarray(value).dtype.kind not in "biuf":
            kind = "one number" if name == "reward" else "one flag"
            raise BadInput(f"{setting}: its {name} must be {kind}, and step returned {value!r:.60}")
    if not isinstance(info, Mapping):
        raise BadInput(f"{setting}: its info must be a dict, and step returned {info!r:.60}")


def _check_space(space: gym.Space[Any], env_id: str) -> None:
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


def random_steps(env: gym.Env[Any, Any], seed: int = 0) -> Iterator[Any]:
    """What `step` returns under random play, through one episode after another."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(seed)
    env.reset(seed=seed)
    while True:
        yield (outcome := env.step(actions.sample()))
        if outcome[2] or outcome[3]:
            env.reset()


def takes_large_seeds(make: Make) -> bool:
    """Native code may take a seed as a signed 32-bit number."""
    with closing(make()) as env, private_randomness(0), suppress(Exception):
        env.reset(seed=2**32 - 1)
        return True
    return False


def instances_interfere(make: Make) -> bool:
    """Whether play goes otherwise beside a second instance, as when both drive one simulator.

    False where that cannot be told, since the environment does not repeat itself even alone.
    """

    def play(beside: Iterator[Any]) -> list[Any]:
        outcomes = []
        with private_randomness(0):
            for outcome in islice(random_steps(env), _STEPS_COMPARED):
                outcomes.append(copy.deepcopy(outcome[:4]))
                with private_randomness(1):
                    next(beside, None)
        return outcomes

    with closing(make()) as env:
        try:
            alone, again = play(iter(())), play(iter(()))
        except (Exception, SystemExit):  # Training will meet that, and report it.
            return False
        try:
            with closing(make()) as other:
                together = play(random_steps(other, 1))
        except (Exception, SystemExit):
            return True
    return data_equivalence(alone, again, exact=True) and not data_equivalence(alone, together, exact=True)
