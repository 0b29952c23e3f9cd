"""A short memory for a policy that has none: its own latest actions, beside what it sees."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from experiments.errors import BadInput
from shaping.step import Array, Flags


class PastActions:
    """The last `count` actions that changed what the policy sees, each as one bit set, the newest first.

    An action that changed nothing is left out, so that walking into a wall erases no memory.
    """

    actions: Array
    """Those that led to the next observations."""

    def __init__(self, seen: Space[Any], actions: Space[Any], count: int) -> None:
        is_row = isinstance(seen, spaces.Box | spaces.MultiBinary) and len(seen.shape) == 1
        if not (is_row and isinstance(actions, spaces.Discrete)):
            raise BadInput(
                "env.past_actions needs one row of numbers or bits to see, and Discrete actions. "
                f"The agent sees {seen}, and acts in {actions}"
            )
        self._first, self._size, self._width = int(actions.start), int(actions.n), count * int(actions.n)
        self.space: Space[Any] = spaces.MultiBinary(spaces.flatdim(seen) + self._width)
        if isinstance(seen, spaces.Box):
            low = np.pad(seen.low, (0, self._width))
            self.space = spaces.Box(
                low, np.pad(seen.high, (0, self._width), constant_values=1), dtype=low.dtype.type
            )
        self.forget()

    def forget(self) -> None:
        self._shown: Any = None
        self._ended: Flags = np.zeros(0, bool)

    def with_none(self, seen: Array) -> Array:
        return np.hstack([seen, np.zeros((len(seen), self._width), seen.dtype)])

    def next(self, seen: Array) -> Array:
        if self._shown is None:
            shown = self.with_none(seen)
        else:
            shown = self._after(seen, slice(None))
            shown[self._ended, -self._width :] = 0
        self._shown, self._ended = shown.copy(), np.zeros(len(seen), bool)
        return shown

    def last(self, seen: Array, done: Flags) -> Array:
        """For the envs that are `done`, whose next observations start an episode."""
        self._ended = done.copy()
        return self._after(seen, done)

    def _after(self, seen: Array, num_envs: Flags | slice) -> Array:
        before, bits = np.split(self._shown[num_envs], [seen.shape[1]], axis=1)
        newest = self.actions[num_envs].reshape(-1, 1) - self._first == np.arange(self._size)
        pushed = np.hstack([newest, bits[:, : -self._size]])
        return np.hstack([seen, np.where((seen != before).any(axis=1, keepdims=True), pushed, bits)])
