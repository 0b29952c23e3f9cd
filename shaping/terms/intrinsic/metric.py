"""A distance between states that is learned from how long it takes to get from one to the other."""

import numpy as np
from scipy.linalg import eigh

from shaping.numba_cache import njit
from shaping.step import Array

_RAREST = 1e-5  # A change that happens on a smaller share of the steps counts as no rarer than this.
_KEPT = 0.8  # of what was observed, from one fit to the next


class SlowMetric:
    """The Euclidean distance along the `size` directions in which a row changes most slowly.

    With Δ the change over one step and D that over a longer stretch, the slowness of a direction v is
    λ = E[(v·D)²] / E[(v·Δ)²], as in slow feature analysis (Wiskott and Sejnowski 2002). Each v is scaled so
    that E[(v·Δ)²] = λ / mean λ. A change therefore counts for more the rarer and the more lasting it is.
    Noise changes as much in one step as in many, and so is the first thing to be left out.
    """

    def __init__(self, width: int, size: int) -> None:
        self.directions = np.zeros((width, min(size, width)), dtype=np.float32)
        self._steps, self._stretches = np.zeros((2, width, width))
        self._largest = np.zeros(width)
        self._count = 0.0

    def add_steps(self, before: Array, after: Array) -> None:
        _add_squares(self._steps, self._largest, before, after)
        self._count += len(after)

    def add_stretches(self, before: Array, after: Array) -> None:
        _add_squares(self._stretches, np.zeros_like(self._largest), before, after)

    def fit(self) -> None:
        moving = np.flatnonzero(self._largest)
        if size := min(self.directions.shape[1], len(moving)):
            # In units of each entry's largest step, so that the observation's own units do not matter.
            units, block = self._largest[moving], np.ix_(moving, moving)
            near, far = (sums[block] / np.outer(units, units) for sums in (self._steps, self._stretches))
            near = near / self._count + _RAREST * np.eye(len(moving))
            slowness, vectors = eigh(far, near, subset_by_index=(len(moving) - size, len(moving) - 1))
            slowness = np.maximum(slowness, 1e-300)
            self.directions[:] = 0
            self.directions[moving, :size] = vectors * np.sqrt(slowness / slowness.mean()) / units[:, None]
        self._steps *= _KEPT
        self._stretches *= _KEPT
        self._count *= _KEPT


@njit(cache=True)
def _add_squares(total: Array, largest: Array, before: Array, after: Array) -> None:
    """Add the outer square of each change to the lower triangle. On a grid, few entries change."""
    places, changes = np.empty(after.shape[1], np.int64), np.empty(after.shape[1])
    for row in range(len(after)):
        count = 0
        for place in range(after.shape[1]):
            if after[row, place] != before[row, place]:
                places[count], changes[count] = place, float(after[row, place]) - float(before[row, place])
                largest[place] = max(largest[place], abs(changes[count]))
                count += 1
        for i in range(count):
            line, change = total[places[i]], changes[i]
            for j in range(i + 1):
                line[places[j]] += change * changes[j]
