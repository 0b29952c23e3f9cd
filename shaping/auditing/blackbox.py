"""Call terms the way training would, on private copies."""

import copy
import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from shaping.step import Flags, Floats, Obs, Step
from shaping.term import Component, Context, NotFinite, ShapingError, Term, one_each, set_up

_NEVER_LIVE = (Component, gym.Env, ModuleType, FunctionType, np.ufunc, int, float, str, type(None))


class TermFailed(ShapingError):
    """A term raised an error, or returned the wrong shape."""


class ReadsInfo(Exception):
    """A term looked at `info` or at the action before, of which a table knows nothing."""


@contextmanager
def _blaming(name: str, size: int) -> Iterator[None]:
    try:
        yield
    except ReadsInfo:
        raise
    except Exception as error:
        raise TermFailed(f"on a batch of {size}, {name!r} raised {type(error).__name__}: {error}") from error


class _MemoryPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what a term only looks at, and notes whether that includes an environment."""

    met_environment = False

    def reducer_override(self, value: Any) -> Any:
        self.met_environment |= isinstance(value, gym.Env)
        return (tuple, ()) if isinstance(value, gym.Env | gym.Space) else super().reducer_override(value)


@dataclass
class Sum:
    """Terms that are set up, and their total."""

    terms: dict[str, Term]
    paid: set[str] = field(default_factory=set)
    """The terms that have given anything but 0."""

    def reset(self, obs: Obs, starting: Flags) -> None:
        for name, term in self.terms.items():
            with _blaming(name, len(starting)):
                term.reset(obs, starting)

    def each(self, step: Step) -> Floats:
        """A row of rewards for each term."""
        rewards = np.empty((len(self.terms), len(step.action)))
        for row, (name, term) in zip(rewards, self.terms.items(), strict=True):
            with _blaming(name, len(row)):
                row[:] = one_each(term(step), len(row), term)
            if not np.isfinite(row).all():
                raise NotFinite(f"shaping term {name!r} gave a reward of {row[~np.isfinite(row)][0]}")
            if name not in self.paid and row.any():
                self.paid.add(name)
        return rewards

    def __call__(self, step: Step) -> Floats:
        return np.asarray(self.each(step).sum(axis=0))

    def memory(self) -> bytes | None:
        """A digest of all that the terms hold, their functions' globals too. None if it cannot be read."""
        return _digest(self.terms)


def holds_environment(terms: Mapping[str, Term], shared: Iterable[object]) -> bool:
    pickler = _MemoryPickler(io.BytesIO())
    try:
        pickler.dump(copy.deepcopy(dict(terms), {id(each): each for each in shared}))
    except Exception:
        return True
    return pickler.met_environment


@dataclass(frozen=True)
class BlackBox:
    """Terms that are never called themselves, and the task that they are to be used on."""

    terms: Mapping[str, Term]
    context: Context
    shared: tuple[object, ...] = ()
    """Objects that the copies refer to as they are."""

    def copy_of(self, terms: Any) -> Any:
        return copy.deepcopy(terms, {id(each): each for each in self.shared})

    def fresh(self, n_envs: int, seed: int = 0) -> Sum:
        return Sum(
            set_up(self.copy_of(dict(self.terms)), replace(self.context, n_envs=n_envs, settled=True), seed)
        )


def live_parts(
    terms: Mapping[str, Term], shared: Iterable[object], play: Callable[[], object]
) -> list[object]:
    """What the terms hold that changes while only the simulator plays, such as a view of its velocities."""
    memo: dict[int, Any] = {id(each): each for each in shared}
    for term in terms.values():
        copy.deepcopy(term, memo)
    held = {id(each): each for each in memo.get(id(memo), ()) if not isinstance(each, _NEVER_LIVE)}
    if not (before := {key: digest for key, each in held.items() if (digest := _digest(each))}):
        return []
    play()
    changed = {key: held[key] for key in before if _digest(held[key]) != before[key]}
    # The innermost, so that a term's own state beside them is still copied. An object goes for its variables.
    variables = {id(vars(each)) for each in changed.values() if hasattr(each, "__dict__")}
    return [
        each
        for key, each in changed.items()
        if key not in variables and changed.keys().isdisjoint(map(id, _parts(each)))
    ]


def _parts(value: Any) -> Iterable[Any]:
    value = getattr(value, "__dict__", value)
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()


def _digest(value: Any) -> bytes | None:
    """None if it cannot be read: a term may hold a lock, a socket, or a handle from C."""
    file = io.BytesIO()
    try:
        _MemoryPickler(file).dump(value)
    except Exception:
        return None
    return hashlib.blake2b(file.getbuffer(), digest_size=16).digest()
