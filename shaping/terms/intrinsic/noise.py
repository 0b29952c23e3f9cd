"""Learn which entries of a state are noise, so that a new draw of them is not taken for a new state."""

import numpy as np

from shaping.numba_cache import njit
from shaping.step import Array, Flags

_REMEMBERED = 2**23  # numbers
_SURE = 3.0  # standard errors


class Noise:
    """An entry is noise once some action is seen to set it at random. It then stays noise.

    When a choice of state and action is made again, its two results are compared. Among the pairs in which
    an entry changed at all, it differs in none if it is determined, and in two thirds if it is a fair coin.
    The line is drawn at a half.
    """

    def __init__(self, example: Array, n_actions: int) -> None:
        slots, width = max(64, min(2**14, _REMEMBERED // example.shape[1])), example.shape[1]
        self.entries: Flags = np.zeros(width, dtype=bool)
        self._choices = np.zeros(slots, dtype=np.uint64)
        self._results = np.zeros((slots, width), dtype=example.dtype)
        self._changed, self._differed = np.zeros((2, n_actions, width), dtype=np.int64)

    def learn(self, choices: Array, actions: Array, rows: Array, next_rows: Array) -> None:
        counts = self._changed, self._differed
        _compare(self._choices, self._results, choices, actions, rows, next_rows, *counts)
        self.entries |= (2 * self._differed - self._changed > _SURE * np.sqrt(self._changed)).any(axis=0)


@njit(cache=True)
def _compare(
    known: Array,
    results: Array,
    choices: Array,
    actions: Array,
    rows: Array,
    next_rows: Array,
    changed: Array,
    differed: Array,
) -> None:
    for copy in range(len(choices)):
        slot = int((choices[copy] >> np.uint64(8)) % np.uint64(len(known)))
        before, after, earlier = rows[copy], next_rows[copy], results[slot]
        if known[slot] == choices[copy]:
            changes, differences = changed[actions[copy]], differed[actions[copy]]
            for entry in range(len(after)):
                changes[entry] += (after[entry] != before[entry]) | (earlier[entry] != before[entry])
                differences[entry] += after[entry] != earlier[entry]
        known[slot] = choices[copy]
        earlier[:] = after
