"""Call terms the way training would, on private copies."""

import copy
import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from shaping.reward.manager import RewardManager
from shaping.reward.spec import FLOOR, RewardSpec
from shaping.reward.weights import Weights
from shaping.step import Flags, Floats, Obs, Step
from shaping.terms.base import Component, Context, NotFinite, ShapingError, Term

OBJECTIVE_SCALE = "reward.objective_scale"
"""What a scale on the objective adds is audited as a term of this name."""
_NEVER_LIVE = (Component, gym.Env, ModuleType, FunctionType, np.ufunc, int, float, str, type(None))


class TermFailed(ShapingError):
    """A term raised an error, or returned the wrong shape."""


class ReadsInfo(Exception):
    """A term looked at `info` or at the action before, of which a table knows nothing."""


class _MemoryPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what a term only looks at, and notes whether that includes an environment."""

    met_environment = False

    def reducer_override(self, value: Any) -> Any:
        self.met_environment |= isinstance(value, gym.Env)
        return (tuple, ()) if isinstance(value, gym.Env | gym.Space) else super().reducer_override(value)


class Trial:
    """A fresh instance of a black box. A term's error is raised again with its name."""

    def __init__(self, manager: RewardManager, box: "BlackBox") -> None:
        self.manager, self._names, self._weights = manager, box.names, box.weights
        self.nonzero: set[str] = set()
        """The names that have added anything but 0."""

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except (ReadsInfo, NotFinite):
            raise
        except Exception as error:
            raise TermFailed(
                f"on a batch of {self.manager.num_envs}, {self.manager.calling!r} raised "
                f"{type(error).__name__}: {error}"
            ) from error

    def reset(self, obs: Obs, starting: Flags) -> None:
        with self._blaming():
            self.manager.reset(obs, starting)

    def parts(self, step: Step) -> Floats:
        """Unweighted, [objective + terms + constraints, num_envs]."""
        with self._blaming():
            return self._finite(self.manager.parts(step))

    def reward(self, step: Step) -> Floats:
        """As in training."""
        with self._blaming():
            reward = self.manager.reward(step)
        self._finite(self.manager.last_parts)
        return reward

    def _finite(self, parts: Floats) -> Floats:
        if not np.isfinite(parts[1:]).all():
            row, env_id = np.argwhere(~np.isfinite(parts[1:]))[0]
            name = [*self.manager.terms, *self.manager.constraints][row]
            raise NotFinite(f"shaping term {name!r} gave a reward of {parts[1 + row, env_id]}")
        return parts

    def __call__(self, step: Step) -> Floats:
        """The sum of what the box's `names` add to the base reward."""
        parts, weights = self.parts(step), self._weights
        objective, *terms = weights.weighted(parts)
        added = {OBJECTIVE_SCALE: objective - parts[0], FLOOR: weights.added_by_floor(parts)}
        added |= zip(self.manager.terms, terms, strict=True)
        self.nonzero |= {name for name in self._names if added[name].any()}
        return sum((added[name] for name in self._names), np.zeros(len(objective)))

    def potentials(self) -> dict[str, Floats]:
        return {
            name: phi for name, phi in self.manager.potentials(self._weights).items() if name in self._names
        }

    def memory(self) -> bytes | None:
        """A digest of all that the terms hold, their functions' globals too. None if it cannot be read."""
        return _digest(self.manager.terms)


def holds_environment(terms: Mapping[str, Term], shared: Iterable[object]) -> bool:
    pickler = _MemoryPickler(io.BytesIO())
    try:
        pickler.dump(copy.deepcopy(dict(terms), {id(value): value for value in shared}))
    except Exception:
        return True
    return pickler.met_environment


@dataclass(frozen=True)
class BlackBox:
    """Some of a reward at its final weights, and the task that it is for. Only copies of it are called."""

    spec: RewardSpec
    names: tuple[str, ...]
    """Of terms, of the floor, or `OBJECTIVE_SCALE`."""
    context: Context
    shared: tuple[object, ...] = ()
    """Objects that the copies refer to as they are."""

    @cached_property
    def _needed(self) -> RewardSpec:
        """What the floor adds depends on all the terms."""
        has_floor = self.spec.floor is not None and FLOOR in self.names
        return self.spec if has_floor else replace(self.spec.only(self.names), floor=None)

    @property
    def terms(self) -> dict[str, Term]:
        return {name: entry.term for name, entry in self._needed.terms.items()}

    @property
    def weights(self) -> Weights:
        return self._needed.final_weights

    def copy_of(self, terms: Any) -> Any:
        return copy.deepcopy(terms, {id(value): value for value in self.shared})

    def fresh(self, n_envs: int, seed: int = 0) -> Trial:
        spec = self.copy_of(self._needed.at(self.weights))
        return Trial(RewardManager(spec, replace(self.context, n_envs=n_envs, settled=True), seed), self)


def live_parts(
    terms: Mapping[str, Term], shared: Iterable[object], play: Callable[[], object]
) -> list[object]:
    """What the terms hold that changes while only the simulator plays, such as a view of its velocities."""
    memo: dict[int, Any] = {id(value): value for value in shared}
    for term in terms.values():
        copy.deepcopy(term, memo)
    held = {id(value): value for value in memo.get(id(memo), ()) if not isinstance(value, _NEVER_LIVE)}
    if not (before := {key: digest for key, value in held.items() if (digest := _digest(value))}):
        return []
    play()
    changed = {key: held[key] for key in before if _digest(held[key]) != before[key]}
    # The innermost, so that a term's own state beside them is still copied. An object goes for its variables.
    variables = {id(vars(value)) for value in changed.values() if hasattr(value, "__dict__")}
    return [
        value
        for key, value in changed.items()
        if key not in variables and changed.keys().isdisjoint(map(id, _parts(value)))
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
