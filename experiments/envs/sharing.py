"""Whether two instances of an environment drive one simulator, as pybullet's default client does."""

import copy
import pickle
import sys
from contextlib import closing, suppress
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces

from experiments.envs.workers import Workers
from shaping.envs.group import EnvGroup, Make
from shaping.envs.masks import allowed
from shaping.randomness import private_randomness
from shaping.step import Floats
from shaping.user_files import is_users

Sharing: TypeAlias = Literal["nothing", "process", "machine"]
"""What instances share: nothing, perhaps a process, or something outside it, such as a port."""

_STEPS = 40
_BEYOND_NOISE = 10


def sharing_of(make: Make) -> Sharing:
    """Play must go the same beside a second instance. Play that never repeats cannot tell."""
    try:
        with closing(EnvGroup.of(make, 1)) as num_envs:
            kept = [_globals_after(num_envs, seed) for seed in (0, 1, 0, 1)]
        alone, again = (_played(EnvGroup.of(make, 1), 1) for _ in range(2))
    except (Exception, SystemExit):  # Training will meet that, and report it.
        return "process"
    noise = _gap(alone, again)
    # A global that follows the episode is the simulator's state. A cache or a counter does not come back.
    in_globals = any(
        digest == kept[2].get(name) != kept[1].get(name) == kept[3].get(name)
        for name, digest in kept[0].items()
    )
    with suppress(Exception, SystemExit):
        if not (noise or in_globals or _gap(alone, _played(EnvGroup.of(make, 2), 2))):
            return "nothing"
    with suppress(Exception):
        # Another process has other global generators, so it is compared with itself.
        alone, again = (_played(Workers(make, 1, 1), 1) for _ in range(2))
        if _gap(alone, _played(Workers(make, 2, 2), 2)) <= _BEYOND_NOISE * max(noise, _gap(alone, again)):
            return "process"
    return "machine"


def _played(num_envs: EnvGroup, n: int) -> Floats:
    """The first env's observations, rewards and ends under random play, a row for each step."""
    with closing(num_envs):
        return _play(num_envs, n, 0, _STEPS)


def _play(num_envs: EnvGroup, n: int, first_seed: int, steps: int) -> Floats:
    observed, own = num_envs.spaces()
    actions, rows = [copy.deepcopy(own) for _ in range(n)], list[Any]()

    def step(index: int) -> Any:
        action = allowed(own, num_envs.masks_of(index), actions[index].sample())
        obs, reward, terminated, truncated, _ = num_envs.step_one(index, action)
        row = np.hstack([_numbers(observed, obs), np.ravel(reward), np.ravel(terminated or truncated)])
        if terminated or truncated:
            num_envs.reset(index, first_seed + index + 2 * len(rows))
        return row

    with private_randomness(first_seed):
        actions[0].seed(first_seed)
        num_envs.reset(0, first_seed)
        for number in range(steps):
            rows.append(step(0))
            for other in range(1, n):
                with private_randomness(1):
                    if number == 0:
                        actions[other].seed(first_seed + other)
                        num_envs.reset(other, first_seed + other)
                    step(other)
    return np.array(rows, float)


def _numbers(space: spaces.Space[Any], obs: Any) -> Any:
    """Of a picture, a sample."""
    parts = [obs[key] for key in space] if isinstance(space, spaces.Dict) else [obs]
    return np.hstack([np.ravel(part)[:: 1 + np.size(part) // 10_007] for part in parts])


def _gap(one: Floats, other: Floats) -> float:
    return float(np.abs(np.nan_to_num(one) - np.nan_to_num(other)).max())


def _globals_after(num_envs: EnvGroup, seed: int) -> dict[tuple[str, ...], int]:
    """A hash of each variable of the user's modules and classes, after a few steps."""
    _play(num_envs, 1, seed, 3 + seed)
    files = (
        (name, getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items())
    )
    owners = {(name,): sys.modules[name] for name, file in files if file and is_users(file)}
    for (name,), module in list(owners.items()):
        own = (
            value for value in vars(module).values() if isinstance(value, type) and value.__module__ == name
        )
        owners |= {(name, kind.__name__): kind for kind in own}  # type: ignore[misc]
    hashes: dict[tuple[str, ...], int] = {}
    for path, owner in owners.items():
        for name, value in list(vars(owner).items()):
            if not (name.startswith("__") or callable(value) or isinstance(value, spaces.Space)):
                with suppress(Exception):
                    hashes[*path, name] = hash(pickle.dumps(value))
    return hashes
