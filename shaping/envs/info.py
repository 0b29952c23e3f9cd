"""The `info` that the environment returned with a step, as one row for each env."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaping.errors import ShapingError

ABSENT = object()
_PLAIN = {float, int, bool, np.float64, np.float32, np.bool_}


class MissingInfo(ShapingError, KeyError):
    """A key is not in `info`."""

    __str__ = ShapingError.__str__  # KeyError's would put quotes round the message.


class Infos(Mapping[str, Any]):
    """`info["KEY"]` is a new array with a row for each env, or another `Infos` where the values are dicts.

    `info["a.b"]` reaches a nested key. `info.get("KEY", 0)` fills in the envs whose step lacks the key.
    """

    def __init__(self, rows: Sequence[Any] = ()) -> None:
        self.rows = rows

    def __getitem__(self, key: str) -> Any:
        return self.get(key, ABSENT)

    def get(self, key: str, default: Any = None) -> Any:
        values = self.values_of(key, default)
        return Infos(values) if isinstance(values[0], Mapping) else np.array(values)

    def own(self, key: str, default: Any = None) -> Any:
        """As `get`, but a tensor where the simulator gave one."""
        return self.get(key, default)

    def values_of(self, key: str, default: Any = ABSENT) -> list[Any]:
        values = [row[key] if key in row else _nested(row, key, default) for row in self.rows]
        if not values or (default is ABSENT and any(value is ABSENT for value in values)):
            raise self._missing(key)
        return values

    def _missing(self, key: str) -> MissingInfo:
        return MissingInfo(
            f"info has no key {key!r} on this step, where it holds {', '.join(map(str, self)) or 'nothing'}. "
            f"For a key that only some steps have, write a function that reads step.info.get({key!r}, 0)"
        )

    def numbers(self, key: str, default: Any = ABSENT) -> NDArray[np.float64]:
        """One for each env. A flag counts as 0 or 1."""
        try:  # Most keys hold a plain number on every step. `suppress` would double the time.
            if self.rows:
                return np.array([float(row[key]) for row in self.rows])
        except (KeyError, TypeError, ValueError):
            pass
        return np.array([as_number(value, key) for value in self.values_of(key, default)])

    def own_numbers(self, key: str, default: Any = ABSENT) -> Any:
        """As `numbers`, but a tensor where the simulator gave one."""
        return self.numbers(key, default)

    def flags(self, key: str) -> NDArray[np.float64]:
        """1 or 0 for each env, and NaN where it has no such flag."""
        return np.array([as_flag(value, key) for value in self.values_of(key, None)], float)

    def take(self, rows: NDArray[Any]) -> "Infos":
        return Infos([self.rows[row] for row in rows] if self.rows else ())

    def each(self, function: Any) -> "Infos":
        """With a function applied that picks rows of an array."""
        return self.take(function(np.arange(len(self.rows))))

    def add(self, key: str, values: NDArray[Any]) -> None:
        for row, value in zip(self.rows, values.tolist(), strict=True):
            row[key] = value

    def names(self) -> set[str]:
        """The dotted keys that any env has."""
        return {name for row in self.rows for name in _dotted(row)}

    def __iter__(self) -> Iterator[str]:
        """The keys that all envs have."""
        return (key for first in self.rows[:1] for key in first if all(key in row for row in self.rows))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def as_number(value: Any, key: str) -> float:
    number = np.asarray(value)
    if number.size != 1 or number.dtype.kind not in "biuf":
        raise ShapingError(f"info.{key} must be one number or a flag, and is {value!r:.80}")
    return float(number.item())


def _dotted(info: Mapping[str, Any]) -> Iterator[str]:
    for key, value in info.items():
        yield from (f"{key}.{inner}" for inner in _dotted(value)) if isinstance(value, dict) else [str(key)]


def _nested(row: Any, key: str, default: Any) -> Any:
    for name in str(key).split("."):
        if not isinstance(row, Mapping) or name not in row:
            return default
        row = row[name]
    return row


@dataclass(frozen=True)
class InfoKey:
    """`info.KEY` as a function of a `Step`. A flag counts as 0 or 1, and an absent `optional` key as 0."""

    key: str
    optional: bool = False

    def __call__(self, step: Any) -> Any:
        return step.info.own_numbers(self.key, 0.0 if self.optional else ABSENT)


def copied(value: Any) -> Any:
    """An environment may write into the same dicts, lists and arrays again, at its next step or its reset."""
    if isinstance(value, dict):
        return {key: item if type(item) in _PLAIN else copied(item) for key, item in value.items()}
    if type(value) in (list, tuple, deque):
        return type(value)(map(copied, value))
    return value.copy() if isinstance(value, np.ndarray | set | bytearray) else value


def as_flag(value: Any, key: str) -> bool | None:
    """None where there is no flag. A NaN says that nothing happened."""
    if value is None:
        return None
    number = np.asarray(value)
    if (
        number.size != 1
        or number.dtype.kind not in "biuf"
        or not (number.item() in (0, 1) or np.isnan(number))
    ):
        raise ShapingError(f"info.{key} must be true or false, or 1 or 0, and is {value!r:.80}")
    return bool(number.item() == 1)
