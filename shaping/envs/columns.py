"""The `info` of a vectorized environment."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaping.arrays import as_floats, as_numpy, copy_of, is_tensor, where_rows
from shaping.envs.info import ABSENT, Infos, as_number

_DATA = (np.ndarray, np.generic, int, float, str, list, tuple)


class Columns(Infos):
    """An array for each key, so that reading one takes no loop over the envs."""

    def __init__(self, n: int, columns: dict[str, Any], lacking: dict[str, NDArray[np.bool_]]) -> None:
        """A column is an array or more `Columns`. `lacking` marks the envs without it, if there are any."""
        self._n, self._columns, self._lacking = n, columns, lacking

    @classmethod
    def of(cls, infos: Mapping[str, Any], n: int, present: Any = None, native: bool = False) -> "Columns":
        """A copy of Gymnasium's dict. `_KEY` marks the envs that have KEY, and with no such mask all do.

        If `native`, a tensor stays on its device until a function asks for it as a NumPy array.
        """
        columns, lacking = dict[str, Any](), dict[str, Any]()
        for key, value in infos.items():
            if str(key).startswith("_") and key[1:] in infos:
                continue
            mask = as_numpy(infos[f"_{key}"]).astype(bool) if f"_{key}" in infos else present
            if type(value) is np.ndarray and value.shape[:1] == (n,):  # Most are, and this is twice as fast.
                columns[key] = value.copy()
            elif native and is_tensor(value):
                is_shared = value.shape[:1] != (n,)
                columns[key] = value.clone().expand(n, *value.shape) if is_shared else copy_of(value)
            elif isinstance(value, Mapping):
                columns[key] = cls.of(value, n, mask, native)
            elif isinstance(value, _DATA) or is_tensor(value):
                column = as_numpy(
                    value, object if isinstance(value, list | tuple) and _ragged(value) else None
                )
                is_shared = column.shape[:1] != (n,)
                columns[key] = np.broadcast_to(column, (n, *column.shape)) if is_shared else column
            if key in columns and mask is not None and not mask.all():
                lacking[key] = ~mask
        return cls(n, columns, lacking)

    def _find(self, key: str) -> tuple[Any, NDArray[np.bool_] | None]:
        if key in self._columns:
            return self._columns[key], self._lacking.get(key)
        first, _, rest = str(key).partition(".")
        inner = self._columns.get(first)
        return inner._find(rest) if isinstance(inner, Columns) else (None, np.ones(self._n, bool))

    def get(self, key: str, default: Any = None) -> Any:
        column, lacking = self._find(key)
        if lacking is not None and default is ABSENT:
            raise self._missing(key)
        if isinstance(column, Columns):
            return column
        if column is None:
            return np.array(np.broadcast_to(default, (self._n, *np.shape(default))))
        return as_numpy(column) if lacking is None else where_rows(lacking, default, as_numpy(column))

    def own(self, key: str, default: Any = None) -> Any:
        column, lacking = self._find(key)
        return copy_of(column) if is_tensor(column) and lacking is None else self.get(key, default)

    def numbers(self, key: str, default: Any = ABSENT) -> NDArray[np.float64]:
        column = self._columns.get(key)
        if (
            type(column) is np.ndarray
            and column.ndim == 1
            and column.dtype.kind in "biuf"
            and key not in self._lacking
        ):
            return column.astype(float)
        column = self.get(key, default)
        if isinstance(column, Columns) or column.size != self._n or column.dtype.kind not in "biuf":
            return np.array([as_number(value, key) for value in self.values_of(key, default)])
        return np.asarray(column.reshape(-1), float)

    def own_numbers(self, key: str, default: Any = ABSENT) -> Any:
        if type(self._columns.get(key)) is np.ndarray:
            return self.numbers(key, default)
        column, lacking = self._find(key)
        if not is_tensor(column) or column.numel() != self._n or (lacking is not None and default is ABSENT):
            return self.numbers(key, default)
        numbers = as_floats(column).reshape(-1)
        return numbers if lacking is None else where_rows(lacking, float(default), numbers)

    def flags(self, key: str) -> NDArray[np.float64]:
        column, lacking = self._find(key)
        if column is None:
            return np.full(self._n, np.nan)
        column = as_numpy(column) if is_tensor(column) else column
        if isinstance(column, np.ndarray) and column.size == self._n and column.dtype.kind in "biuf":
            flags = np.nan_to_num(self.numbers(key, 0))
            if ((flags == 0) | (flags == 1)).all():
                return flags if lacking is None else np.where(lacking, np.nan, flags)
        return super().flags(key)

    @property
    def rows(self) -> list[dict[str, Any]]:  # type: ignore[override]
        return [self.row(index) for index in range(self._n)]

    def row(self, index: int) -> dict[str, Any]:
        return {
            key: column.row(index) if isinstance(column, Columns) else column[index]
            for key, column in self._columns.items()
            if key not in self._lacking or not self._lacking[key][index]
        }

    def take(self, rows: NDArray[Any]) -> "Columns":
        return self.each(lambda column: column[rows], len(rows))

    def each(self, function: Any, n: int | None = None) -> "Columns":
        columns = {
            key: column.each(function, n) if type(column) is Columns else function(column)
            for key, column in self._columns.items()
        }
        lacking = {key: rows for key, mask in self._lacking.items() if (rows := function(mask)).any()}
        return Columns(self._n if n is None else n, columns, lacking)

    def with_rows_of(
        self, other: "Columns", rows: NDArray[np.bool_], kept: Collection[str] = ()
    ) -> "Columns":
        """The envs marked in `rows` have what they have in `other`, but for the keys that are `kept`.

        So do the other envs, for a key that they have only there.
        """
        columns, lacking = dict[str, Any](), dict[str, Any]()
        for key in self._columns | other._columns:
            (ours, we_lack), (theirs, they_lack) = (
                self._find(key),
                (self if key in kept else other)._find(key),
            )
            theirs_count = rows
            if we_lack is not None:
                theirs_count = rows | (we_lack if they_lack is None else we_lack & ~they_lack)
            if isinstance(ours, Columns) or isinstance(theirs, Columns):
                ours, theirs = (
                    side if isinstance(side, Columns) else Columns(self._n, {}, {}) for side in (ours, theirs)
                )
                columns[key] = ours.with_rows_of(theirs, rows)
            else:
                columns[key] = (
                    ours
                    if theirs is None
                    else theirs
                    if ours is None
                    else where_rows(theirs_count, theirs, ours)
                )
            if we_lack is not None or they_lack is not None:
                lack = np.where(
                    theirs_count, *(False if mask is None else mask for mask in (they_lack, we_lack))
                )
                lacking |= {key: lack} if lack.any() else {}
        return Columns(self._n, columns, lacking)

    def add(self, key: str, values: NDArray[Any]) -> None:
        self._columns[key] = values

    def names(self) -> set[str]:
        held = {
            key: column for key, column in self._columns.items() if not np.all(self._lacking.get(key, False))
        }
        inner = {
            f"{key}.{name}"
            for key, column in held.items()
            if isinstance(column, Columns)
            for name in column.names()
        }
        return inner | {str(key) for key, column in held.items() if not isinstance(column, Columns)}

    def shared_names(self) -> set[str]:
        """The dotted keys that were given as one value for all envs."""
        columns = {name: self._find(name)[0] for name in self.names()}
        return {
            name
            for name, column in columns.items()
            if (column.stride() if is_tensor(column) else column.strides)[0] == 0
        }

    def __iter__(self) -> Iterator[str]:
        return (key for key in self._columns if key not in self._lacking)


def _ragged(values: Sequence[Any]) -> bool:
    return len({np.shape(value) for value in values}) > 1
