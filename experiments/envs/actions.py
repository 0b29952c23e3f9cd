"""What a simulator declares about its actions, obeyed in one way wherever an agent plays."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from shaping.arrays import is_tensor, like
from shaping.step import Array

_LARGEST = float(np.finfo(np.float32).max)
_WIDEST, _FARTHEST = 3.0, 1.0  # A half-width within this factor of 1, and a middle this far from 0, are fine.
_UNBOUNDED = 1e6  # Some environments write a huge number where they mean "no bound".


class Actions:
    """The `space` that a learner acts in, and the way from its actions to the simulator's.

    With `rescale`, the learner's −1 and 1 are the ends of each bounded range.
    """

    def __init__(self, own: Space[Any], rescale: bool = False) -> None:
        self._own, self.space = own, flat(own)
        self._ranges = _ranges(own) if rescale and isinstance(own, spaces.Box) else None
        if isinstance(own, spaces.Box) and (self._ranges or own.dtype.kind != "f" or not own.is_bounded()):
            middle, half = self._ranges or (0.0, 1.0)
            ends = ((end.astype(float) - middle) / half for end in (own.low, own.high))
            low, high = (np.clip(end, -_LARGEST, _LARGEST) for end in ends)
            self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def __call__(self, actions: Array) -> Array:
        own: Any = self._own
        if self.space is own:
            return actions
        if is_tensor(actions):  # The simulator's adapter gives them their type.
            middle, half, low, high = (
                like(actions, x) for x in (*(self._ranges or (0.0, 1.0)), own.low, own.high)
            )
            return (middle + half * actions).clip(low, high).to(actions.dtype)  # type: ignore[no-any-return]
        if self._ranges:
            middle, half = self._ranges
            actions = np.clip(middle + half * actions.reshape(-1, *own.shape), own.low, own.high)
        if isinstance(own, spaces.Box) and own.dtype.kind != "f":
            actions = np.rint(actions)
        return np.asarray(actions, own.dtype).reshape(-1, *own.shape)


def _ranges(space: spaces.Box) -> tuple[Array, Array]:
    """The middle and the half-width of each range: 0 and 1 for one that is unbounded or a single point."""
    low, high = space.low.astype(float), space.high.astype(float)
    is_range = (np.abs(low) < _UNBOUNDED) & (np.abs(high) < _UNBOUNDED) & (high > low)
    low, high = np.where(is_range, low, -1), np.where(is_range, high, 1)
    return (high + low) / 2, (high - low) / 2


def needs_rescaling(space: Space[Any]) -> bool:
    """Whether a policy that starts as a unit Gaussian would miss most of a range, or leave it at once."""
    if not isinstance(space, spaces.Box):
        return False
    middle, half = _ranges(space)
    return bool(((np.abs(middle) > _FARTHEST) | (half > _WIDEST) | (half < 1 / _WIDEST)).any())


def flat(space: Space[Any]) -> Space[Any]:
    """Stable-Baselines3 takes choices and bits only in one row."""
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim > 1:
        return spaces.MultiDiscrete(space.nvec.ravel())
    if isinstance(space, spaces.MultiBinary) and not isinstance(space.n, int):
        return spaces.MultiBinary(int(np.prod(space.n)))
    return space
