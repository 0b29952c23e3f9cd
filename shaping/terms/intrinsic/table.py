"""Hash tables of running sums, with a bound on their memory."""

import warnings

import numpy as np

from shaping.numba_cache import njit
from shaping.step import Array, Flags, Floats
from shaping.terms.base import require


class Table:
    """Maps 64-bit names to sums. It is shared by all envs, or with `copies` each has its own.

    It grows to hold `capacity` names in all, at under 64 bytes each. After that it stores no new
    names, so they look unseen every time, and it warns.
    """

    def __init__(self, capacity: int, copies: int = 1) -> None:
        require(capacity >= copies, f"capacity must be at least {copies}, not {capacity}")
        self._limit = capacity // copies
        self._names = np.zeros((copies, 2), dtype=np.uint64)  # 0 marks a free slot.
        self._sums = np.zeros((copies, 2))
        self._used = np.zeros(copies, dtype=np.int64)
        self._fullest = 0
        self._warned = False

    def __len__(self) -> int:
        return int(self._used.sum())

    def add(self, names: Array, amounts: Floats | None = None, ceiling: float = np.inf) -> Floats:
        """Add `amounts` (by default 1) in order, and return the sum of each name after its addition.

        No sum goes above `ceiling`.
        """
        arriving = len(names) if len(self._used) == 1 else 1
        while 2 * min(self._fullest + arriving, self._limit) > self._names.shape[1]:
            self._names, self._sums = _doubled(self._names, self._sums)
        amounts = np.ones(len(names)) if amounts is None else amounts
        sums, self._fullest, self.refused = _add(
            self._names, self._sums, self._used, self._limit, names, amounts, ceiling
        )
        if not self._warned and self._fullest == self._limit and self.refused.any():
            self._warned = True
            warnings.warn("a table of counts is full: raise `capacity`, or use fewer `bins`", stacklevel=2)
        return sums

    def clear(self, copies: Flags) -> None:
        _clear(self._names, self._sums, self._used, copies)


@njit(cache=True)
def _slot(names: Array, name: np.uint64) -> int:
    mask = len(names) - 1
    slot = int(name >> np.uint64(8)) & mask
    while names[slot] != 0 and names[slot] != name:
        slot = (slot + 1) & mask
    return slot


@njit(cache=True)
def _add(
    names: Array, sums: Floats, used: Array, limit: int, new_names: Array, amounts: Floats, ceiling: float
) -> tuple[Floats, int, Flags]:
    result = amounts.copy()
    refused = np.zeros(len(new_names), dtype=np.bool_)
    for index in range(len(new_names)):
        row = index if len(used) > 1 else 0
        name = new_names[index] | np.uint64(1)
        slot = _slot(names[row], name)
        if names[row, slot] == 0:
            if used[row] == limit:
                refused[index] = True
                continue
            names[row, slot] = name
            used[row] += 1
        sums[row, slot] = min(sums[row, slot] + amounts[index], ceiling)
        result[index] = sums[row, slot]
    return result, used.max(), refused


@njit(cache=True)
def _doubled(names: Array, sums: Floats) -> tuple[Array, Floats]:
    new_names = np.zeros((len(names), 2 * names.shape[1]), dtype=np.uint64)
    new_sums = np.zeros(new_names.shape)
    for row, column in np.argwhere(names):
        slot = _slot(new_names[row], names[row, column])
        new_names[row, slot] = names[row, column]
        new_sums[row, slot] = sums[row, column]
    return new_names, new_sums


@njit(cache=True)
def _clear(names: Array, sums: Floats, used: Array, rows: Flags) -> None:
    for row in np.flatnonzero(rows):
        names[row] = 0
        sums[row] = 0
        used[row] = 0
