"""What a simulator declares about its actions, obeyed in one way wherever an agent plays."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from shaping.step import Array

_LARGEST = float(np.finfo(np.float32).max)


class Actions:
    """The `space` that a learner acts in, and the way from its actions to the simulator's."""

    def __init__(self, own: Space[Any]) -> None:
        self._own, self.space = own, flat(own)
        if isinstance(own, spaces.Box) and (own.dtype.kind != "f" or not own.is_bounded()):
            low, high = (np.clip(end.astype(float), -_LARGEST, _LARGEST) for end in (own.low, own.high))
            self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def __call__(self, actions: Array) -> Array:
        own: Any = self._own
        if self.space is own:
            return actions
        if isinstance(own, spaces.Box) and own.dtype.kind != "f":
            actions = np.rint(actions)
        return np.asarray(actions, own.dtype).reshape(-1, *own.shape)


def flat(space: Space[Any]) -> Space[Any]:
    """Stable-Baselines3 takes choices and bits only in one row."""
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim > 1:
        return spaces.MultiDiscrete(space.nvec.ravel())
    if isinstance(space, spaces.MultiBinary) and not isinstance(space.n, int):
        return spaces.MultiBinary(int(np.prod(space.n)))
    return space
