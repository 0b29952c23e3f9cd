"""What tasks on a user's simulator have in common: an objective, keys of `info`, and the policy's view."""

import copy
import math
import re
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property, partial
from itertools import islice
from typing import Any, Self, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

from experiments.envs.actions import flat
from experiments.envs.atari import without_training_aids
from experiments.envs.contract import parts_of
from experiments.envs.task import Task
from experiments.errors import BadInput, RunFailed, unknown
from experiments.settings.schema import Settings
from experiments.settings.user_code import blamed_on, load_function
from shaping.envs.info import InfoKey, Infos
from shaping.envs.simulator import BUILTIN, Scored
from shaping.randomness import private_randomness
from shaping.rollout import random_steps
from shaping.step import Array, Obs, Step
from shaping.terms.base import View

_SMALLEST_CNN_INPUT = 36  # Stable-Baselines3's convolutions do not fit anything smaller.
_FIRST_STEPS, _STEPS_SEARCHED = 5, 2000
E = TypeVar("E", bound=Scored)


class UsersTask(Task):
    is_simulator = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._info_keys: dict[str, InfoKey] = {}
        self._pattern, self._paid = settings.reward.terms, {*settings.shaping, self.settings.objective}
        self._spelt: dict[str, str] = {}  # A term's name has _ where its key may have a dot.
        self._seen: list[set[str]] = []

    def show(self, own: gym.Space[Any], observed: gym.Space[Any]) -> None:
        """Set the view of the simulator's `own` space. Terms see `observed`, which may hold more."""
        keys, seen, single = self.settings.observe, own, "observation"
        if keys and not isinstance(own, spaces.Dict):
            raise BadInput(f"env.observe picks keys of a Dict observation, and this one is a {own}")
        if isinstance(own, spaces.Dict) and keys:
            for key in set(keys) - own.keys():
                raise unknown(f"key env.observe={key}", key, own)
            single = keys[0]
            seen = own[single] if len(set(keys)) == 1 else spaces.Dict({key: own[key] for key in keys})
        shown = seen.keys() if isinstance(seen, spaces.Dict) else {single}
        self._hidden = observed.keys() - shown if isinstance(observed, spaces.Dict) else set()
        flatten, self.has_frames = self.settings.flatten_frames, any(map(_frame_axes, parts_of(seen)))
        self.seen = _visible_space(seen, flatten)
        if seen is not observed or any(_visible_space(part, flatten) is not part for part in parts_of(seen)):
            self.view = View(self.seen, partial(_visible, seen, single, flatten))

    def scored(self, engine: E, training: bool = False) -> E:
        engine.check_info = self.check_info() if training else None
        return engine.score(self.objective(), self._success_key(), self._hidden, self.masked, training)

    def unscored(self, engine: E) -> E:
        return engine.score(None, None, self._hidden, self.masked, True)

    def _success_key(self) -> str | None:
        return self.settings.success.removeprefix("info.")

    def objective(self) -> Callable[[Step], Any] | None:
        reference = self.settings.objective
        if reference is None or ":" in reference:
            return None if reference is None else self.users(load_function(reference, "env.objective"))
        if not reference.startswith("info."):
            raise BadInput(f"env.objective={reference}: write info.KEY or file.py:name")
        return self.info_key(reference, "env.objective")

    def info_key(self, reference: str, setting: str) -> InfoKey:
        """A key that the first steps all have must stay. One that comes only now and then is 0 meanwhile."""
        key = self._spelt.get(reference, reference).removeprefix("info.")
        if key not in self._info_keys:
            present = [_holds(names, key) for names in self.info_names(lambda names: _holds(names, key))]
            if not any(present):
                advice = (
                    f" If it is too rare for that, write a function that returns step.info.get({key!r}, 0)"
                )
                what = f"key in {setting}={reference}: {_STEPS_SEARCHED:,} random steps never had it"
                raise unknown(what, key, set().union(*self._seen), advice)
            self._refuse_misreading(key, f"{setting}={reference}")
            self._info_keys[key] = InfoKey(key, optional=not all(present))
        return self._info_keys[key]

    def _refuse_misreading(self, key: str, setting: str) -> None:
        way_out = f"If you mean just that value, write a function that returns step.info[{key!r}]"
        if self._drops_frames(key):
            raise BadInput(
                f"{setting}: a wrapper repeats each action, and its info holds only the last frame's {key}. "
                f"Have the wrapper sum it, as it does the reward. {way_out}"
            )
        if key in self.batch_wide_keys:
            raise BadInput(
                f"{setting}: it is one number for all envs together, such as their mean, so it says nothing "
                f"about what one env did. Give an array with a row for each env. {way_out}"
            )

    def _drops_frames(self, key: str) -> bool:
        raise NotImplementedError

    @cached_property
    def batch_wide_keys(self) -> set[str]:
        """The keys of `info` that hold one number for all envs, which changes from step to step."""
        return set()

    def as_evaluated(self) -> Self:
        evaluated = copy.copy(self)
        evaluated.settings = without_training_aids(self.settings, self.action_space)
        return self if evaluated.settings == self.settings else evaluated

    def info_matches(self, pattern: str) -> dict[str, str]:
        """All the steps are played, since a key may come only now and then."""
        keys = sorted(set().union(*self.info_names(lambda names: False)))
        found = _matches(pattern, keys)
        self._paid |= set(found.values())
        self._spelt = {pattern.replace("*", name): fn for name, fn in found.items()}
        if not found:
            raise BadInput(
                f"reward.terms={pattern} matches no key of info, which has {', '.join(keys) or 'none'}"
            )
        return found

    def check_info(self) -> Callable[[Infos], None] | None:
        return self._unmatched if self._pattern else None

    def _unmatched(self, info: Infos) -> None:
        """A term that random play never met would be left out without a word."""
        for name, fn in _matches(self._pattern or "", info.names()).items():
            if fn not in self._paid and name not in self._paid:
                raise RunFailed(
                    f"{fn} matches reward.terms, but random play never met it, so it has no term. Give "
                    f"shaping.{name}.fn a function that returns step.info.get({fn[5:]!r}, 0)"
                )

    def info_names(self, is_enough: Callable[[set[str]], bool]) -> list[set[str]]:
        """The keys of `info` on each step of random play, which goes on until one step `is_enough`."""
        if not any(map(is_enough, self._seen)) and len(self._seen) < _STEPS_SEARCHED:
            self._seen, found = [], False
            blame = blamed_on(f"env.id={self.settings.id}", "step")
            with private_randomness(0), closing(self.trial_engine()) as engine, blame:
                for step in islice(random_steps(engine), _STEPS_SEARCHED):
                    self._seen.append(step.info.names())
                    if (found := found or is_enough(self._seen[-1])) and len(self._seen) >= _FIRST_STEPS:
                        break
        return self._seen


def _matches(pattern: str, keys: Iterable[str]) -> dict[str, str]:
    form = re.compile("(.+)".join(map(re.escape, pattern.removeprefix("info.").split("*"))))
    found = (match for match in map(form.fullmatch, keys) if match and match[0] != BUILTIN)
    terms: dict[str, str] = {}
    for match in found:
        if (
            fn := terms.setdefault(name := re.sub(r"[^\w-]", "_", match[1]), f"info.{match[0]}")
        ) != f"info.{match[0]}":
            raise BadInput(f"reward.terms={pattern}: {fn} and info.{match[0]} would both be named {name}")
    return terms


def _holds(names: set[str], key: str) -> bool:
    return key in names or any(name.startswith(f"{key}.") for name in names)


def _is_small_image(space: gym.Space[Any]) -> bool:
    return is_image_space(space) and sorted(space.shape or ())[1] < _SMALLEST_CNN_INPUT


def _frame_axes(space: gym.Space[Any]) -> tuple[int, ...] | None:
    """For a grey picture or a stack of colour ones: the order of its axes that puts height and width last."""
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8 and (space.high == 255).all()
    shape = space.shape or ()
    if not is_bytes or len(shape) not in (2, 4):
        return None
    axes = (0, 3, 1, 2) if len(shape) == 4 and shape[3] < shape[1] else tuple(range(len(shape)))
    return axes if min(shape[axis] for axis in axes[-2:]) >= _SMALLEST_CNN_INPUT else None


def _visible_space(space: gym.Space[Any], flatten_frames: bool) -> gym.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _visible_space(part, flatten_frames) for key, part in space.items()})
    if not flatten_frames and (axes := _frame_axes(space)):
        *channels, height, width = ((space.shape or ())[axis] for axis in axes)
        return spaces.Box(0, 255, (math.prod(channels), height, width), np.uint8)
    return spaces.Box(0, 1, (spaces.flatdim(space),)) if _is_small_image(space) else flat(space)


def _visible(space: gym.Space[Any], single: str, flatten_frames: bool, obs: Obs) -> Array | dict[str, Any]:
    """The keys of `space`, or the `single` one that it is.

    Images too small to convolve become vectors, and grey or stacked frames the channels of one image.
    """
    if isinstance(space, spaces.Dict):
        return {key: _visible(part, key, flatten_frames, obs) for key, part in space.items()}
    obs = obs[single] if isinstance(obs, dict) else obs
    if not flatten_frames and (axes := _frame_axes(space)):
        frames = obs.transpose(0, *(axis + 1 for axis in axes))
        return np.asarray(frames.reshape(len(obs), -1, *frames.shape[-2:]))
    if _is_small_image(space):
        shades: Array = obs.reshape(len(obs), -1) / np.float32(255)
        return shades
    seen: Array = obs if flat(space) is space else obs.reshape(len(obs), -1)
    return seen
