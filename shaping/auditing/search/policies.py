"""What the search's own policies sense and do, and those that need no learning."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from shaping.envs.masks import allowed
from shaping.errors import NotFinite
from shaping.rollout import Act, Policy
from shaping.step import Array, Obs
from shaping.terms.base import View, require
from shaping.terms.intrinsic.inputs import flat

STILL, RANDOM = "still", "random"
ACTION_SPACES = spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary
_MOST_NUMBERS, _MOST_CONSTANTS = 1024, 4
_UNBOUNDED = 100.0


class PolicySpaces:
    """A policy of the search sees what the learner's would, as one row, and acts in `space`."""

    def __init__(self, seen: Space[Any], own: Space[Any], view: View | None) -> None:
        self._seen, self._view = seen, view
        self.own: Any = own
        self.space: Any = own
        if isinstance(own, spaces.Box):
            bounded = (own.bounded_below & own.bounded_above).ravel()
            low, high = (np.where(bounded, end.ravel(), side) for end, side in ((own.low, -1), (own.high, 1)))
            self._middle, self._half = high / 2 + low / 2, high / 2 - low / 2
            reach = np.where(bounded, 1, _UNBOUNDED).astype(np.float32)
            self.space = spaces.Box(-reach, reach)
        elif isinstance(own, spaces.Discrete):
            self.space = spaces.Discrete(own.n)
        else:
            require(isinstance(own, ACTION_SPACES), f"the audit cannot act in a {type(own).__name__} space")
            self.space = spaces.MultiDiscrete(np.ravel(getattr(own, "nvec", np.full(own.shape or (), 2))))

    def read(self, obs: Obs) -> Array:
        rows = _rows(self._seen, self._view.of(obs) if self._view else obs)
        if not np.isfinite(rows).all():
            raise NotFinite("the environment gave an observation that is not finite")
        return rows

    def act(self, chosen: Array, masks: Array | None) -> Array:
        """The simulator's actions, for those in `space`."""
        own = self.own
        if isinstance(own, spaces.Box):
            actions = (self._middle + self._half * chosen).reshape(-1, *own.shape)
            actions = actions if own.dtype.kind == "f" else np.rint(actions)
            return np.asarray(np.minimum(np.maximum(actions, own.low), own.high), own.dtype)
        if masks is not None:
            chosen = np.array([allowed(self.space, *pair) for pair in zip(masks, chosen, strict=True)])
        return np.asarray(chosen.reshape(-1, *own.shape) + getattr(own, "start", 0), own.dtype)

    def random(self, seeds: Sequence[int]) -> Act:
        rng, shape = np.random.default_rng(seeds[0]), (len(seeds), *self.space.shape)
        if isinstance(self.space, spaces.Box):
            return lambda obs, masks: self.act(rng.uniform(-1, 1, shape), masks)
        sizes = self.space.nvec if self.space.shape else self.space.n
        return lambda obs, masks: self.act(rng.integers(sizes, size=shape), masks)

    def _always(self, chosen: Any) -> Policy:
        return lambda seeds: lambda obs, masks: self.act(np.array([chosen] * len(seeds)), masks)

    def plain_policies(self) -> dict[str, Policy]:
        """`still`, where a zero action means doing nothing, and `random`."""
        own = self.own
        if isinstance(own, spaces.Box) and (own.low <= 0).all() and (own.high >= 0).all():
            zero = np.divide(-self._middle, self._half, out=0 * self._half, where=self._half > 0)
            return {STILL: self._always(zero), RANDOM: self.random}
        still = {STILL: self._always(0 * self.space.nvec)} if isinstance(own, spaces.MultiBinary) else {}
        return still | {RANDOM: self.random}

    def constant_policies(self) -> Iterator[Policy]:
        space = self.space
        if isinstance(space, spaces.Discrete):
            return map(self._always, np.unique(np.linspace(0, space.n - 1, _MOST_CONSTANTS).astype(int)))
        ends = (-1.0, 1.0) if isinstance(space, spaces.Box) else (0, space.nvec - 1)
        return (self._always(np.broadcast_to(end, space.shape)) for end in ends)


def _rows(space: Space[Any], obs: Obs) -> Array:
    """Of a picture, an even sample of the pixels. Of one of very many states, its binary digits."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return np.hstack([_rows(space[key], obs[key]) for key in keys])  # type: ignore[index]
    if isinstance(space, spaces.Discrete) and space.n > _MOST_NUMBERS:
        digits = np.arange(int(space.n).bit_length())
        return np.asarray((obs[:, None] - space.start) >> digits & 1, np.float32)
    if isinstance(space, spaces.Box):
        strides = itertools.count(math.ceil(obs[0].size / _MOST_NUMBERS))
        # One that shares a factor with the shape would meet only some colours or columns.
        obs = obs.reshape(len(obs), -1)[
            :, :: next(stride for stride in strides if math.gcd(stride, obs[0].size) == 1)
        ]
    return flat(space, obs)
