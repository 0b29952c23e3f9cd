"""What an intrinsic term looks at, and how that becomes a table key or a network input."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Space, spaces

from shaping.arrays import like, namespace
from shaping.numba_cache import njit
from shaping.step import Array, Obs
from shaping.terms.base import Context, ShapingError, require

Key: TypeAlias = str | Sequence[str] | None
_UNBOUNDED = 1e6  # Some environments write a huge number where they mean "no bound".


class Selection:
    """The entries `key` of a Dict observation, or with no key all that the policy sees."""

    def __init__(self, context: Context, key: Key) -> None:
        self._view = context.view if key is None else None
        space = self._view.space if self._view else context.observation_space
        self._names: list[str] | None = None
        self.spaces: list[Space[Any]] = [space]
        if isinstance(space, spaces.Dict):
            self._names = list(space.spaces) if key is None else [key] if isinstance(key, str) else list(key)
            known = bool(self._names) and all(name in space.spaces for name in self._names)
            require(known, f"key must be among {', '.join(space.spaces)}, not {key!r}")
            self.spaces = [space[name] for name in self._names]
        elif key is not None:
            raise ShapingError(f"key={key!r} picks from a Dict observation, and this task has none")

    def __call__(self, obs: Obs) -> list[Array]:
        if self._view:
            obs = self._view.of(obs)
        return [obs] if self._names is None else [obs[name] for name in self._names]


class Cells:
    """Gives each row a 64-bit name. Integers are taken exactly; floats are put in bins first.

    A bounded dimension has `bins` equal bins. An unbounded one has bins of width 4 / `bins` in
    asinh(x), which widen with |x| and never move.
    """

    def __init__(self, parts: Sequence[Space[Any]], bins: int) -> None:
        require(bins >= 1, f"bins must be at least 1, not {bins}")
        self._bins = bins
        self._ranges = [_ranges(space) for space in parts]

    def __call__(self, parts: Sequence[Array]) -> Array:
        return named(*self.integers(parts))

    def integers(self, parts: Sequence[Array]) -> Iterator[Array]:
        """The rows of each part, with a float replaced by the number of its bin."""
        for part, ranges in zip(parts, self._ranges, strict=True):
            rows = part.reshape(len(part), -1)
            if ranges is not None:
                bounded, low, width = ranges
                inside = np.minimum((rows - low) / width * self._bins, self._bins - 1)
                rows = np.floor(np.where(bounded, inside, np.arcsinh(rows) * self._bins / 4)).astype(np.int64)
            yield rows


def named(*parts: Array) -> Array:
    names = np.zeros(len(parts[0]), dtype=np.uint64)
    for rows in parts:
        _absorb(names, rows)
    return names


def _ranges(space: Space[Any]) -> tuple[Array, Array, Array] | None:
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        return None
    low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
    bounded = (np.abs(low) < _UNBOUNDED) & (np.abs(high) < _UNBOUNDED) & (high > low)
    low = np.where(bounded, low, 0.0)
    return bounded, low, np.where(bounded, high - low, 1.0)


@njit(cache=True)
def _absorb(names: Array, rows: Array) -> None:
    # Column by column, so that the multiplications of different rows overlap.
    for column in range(rows.shape[1]):
        for row in range(rows.shape[0]):
            mixed = (names[row] + np.uint64(rows[row, column]) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            names[row] = mixed ^ (mixed >> np.uint64(29))


def joined(names: Array, more: Array) -> Array:
    """A name for each pair."""
    pairs = names.copy()
    _absorb(pairs, more[:, None])
    return pairs


def flat(space: Space[Any], batch: Array) -> Array:
    """A batch as float32 rows: discrete values one-hot, the rest as they are."""
    rows, xp = batch.reshape(len(batch), -1), namespace(batch)
    if isinstance(space, spaces.Discrete):
        rows = rows == like(rows, space.start + np.arange(space.n))
    elif isinstance(space, spaces.MultiDiscrete):
        columns = zip(rows.T, space.start.ravel(), space.nvec.ravel(), strict=True)
        hot = [values[:, None] == like(rows, start + np.arange(n)) for values, start, n in columns]
        rows = xp.concat(hot, axis=1)
    floats: Array = xp.astype(rows, xp.float32)
    return floats
