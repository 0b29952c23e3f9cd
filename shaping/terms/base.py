"""A term is anything added to the reward. This module holds what every term has in common."""

import copy
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias, TypeVar

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

from shaping.arrays import as_floats, as_numpy, is_tensor, like
from shaping.envs.info import InfoKey
from shaping.errors import NotFinite as NotFinite
from shaping.errors import ShapingError as ShapingError
from shaping.step import Flags, Floats, Obs, Step, copy_step
from shaping.terms.private_copy import class_copy, private_copy

Verdict: TypeAlias = Literal["guaranteed", "kept_here", "fades", "not_refuted", "no_guarantee", "changed"]


@dataclass(frozen=True)
class View:
    """The part of the observations that the policy sees, where they also hold privileged keys."""

    space: Space[Any]
    of: Callable[[Obs], Obs]


@dataclass(frozen=True)
class Context:
    """What a term is told about the task before its first step."""

    n_envs: int
    gamma: float
    observation_space: Space[Any]
    action_space: Space[Any]
    horizon: int | None = None
    view: View | None = None
    device: str = "cpu"
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    settled: bool = False
    """Whether schedules stand at their final factors from the start."""


class Component:
    """A term or a potential. Its copies share nothing, not even the globals of a user's function."""

    takes_tensors = False
    """Whether it works on a simulator's tensors, without reading them. Any other is given NumPy arrays."""
    saves_attributes = False
    """Whether a checkpoint holds a user's subclass by its attributes, as it does ours, and not whole."""

    def setup(self, context: Context) -> None:
        """Allocate all state anew. Called before the first episode."""
        self.context = context

    def metrics(self) -> dict[str, Any]:
        """Figures of its own to log, such as losses, and any images."""
        return {}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone: Self = memo.setdefault(id(self), object.__new__(class_copy(type(self), memo)))
        vars(clone).update({name: private_copy(value, memo) for name, value in vars(self).items()})
        return clone


class Term(Component):
    """An addition to each env's reward. Subclasses define `__call__`, and the rest as needed."""

    phi: Floats | None = None
    """The potential of each env, where the term has one. It is logged."""

    def reset(self, obs: Obs, starting: Flags) -> None:
        """Begin an episode in the envs marked `starting`. `obs` holds the rows of all envs."""

    def __call__(self, step: Step) -> Floats:
        raise NotImplementedError

    def promise(self, bootstrap: bool) -> Verdict | None:
        """The verdict that follows from how the term is built and set up; None leaves it to the audit."""
        return None


TermLike: TypeAlias = Term | Callable[[Step], ArrayLike] | str
"""A text names a key of `info`, as in "info.alive"."""


class FunctionTerm(Term):
    """`scale` times a plain function of a `Step`. It gets a copy, which it may alter."""

    def __init__(self, fn: Callable[[Step], ArrayLike], scale: float = 1.0) -> None:
        self.fn = fn
        self.scale = scale

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return type(self) is FunctionTerm and (isinstance(self.fn, InfoKey) or takes_tensors(self.fn))

    def __call__(self, step: Step) -> Floats:
        if isinstance(self.fn, InfoKey):  # It alters nothing, and checks its own result.
            reward: Floats = like(step.base_reward, self.fn(step))
        else:
            reward = one_each(self.fn(copy_step(step)), len(step.action), self.fn, step.base_reward)
        return reward if self.scale == 1 else self.scale * reward


def takes_tensors(fn: Any) -> bool:
    return isinstance(fn, Component) and fn.takes_tensors


def as_term(term: TermLike) -> Term:
    if isinstance(term, Term):
        return term
    if isinstance(term, str):
        require(term.startswith("info."), f'a key of info is written as "info.KEY", not {term!r}')
        return FunctionTerm(InfoKey(term.removeprefix("info.")))
    if isinstance(term, type) or not callable(term):
        raise ShapingError(f"a term is a Term instance or a function of a Step, not {term!r}")
    return FunctionTerm(term)


Part = TypeVar("Part", bound=Component)


def set_up(terms: Mapping[str, Part], context: Context, seed: int) -> dict[str, Part]:
    """Give each term a random stream that depends only on `seed` and its name.

    A term that is already in use elsewhere is replaced by a copy, which starts afresh.
    """
    ready = {}
    for name, given in terms.items():
        term = ready[name] = copy.deepcopy(given) if _in_use(given) else given
        term.context = replace(context, rng=np.random.default_rng([seed, zlib.crc32(name.encode())]))
        term.setup(term.context)
    return ready


def _in_use(part: Component) -> bool:
    inner = (value for value in vars(part).values() if isinstance(value, Component))
    return "context" in vars(part) or any(map(_in_use, inner))


def has_user_class(part: Component) -> bool:
    """Whether it is, or holds, a subclass from outside this library. Such code may alter what it is given."""
    inner = (value for value in vars(part).values() if isinstance(value, Component))
    return not type(part).__module__.startswith("shaping.") or any(map(has_user_class, inner))


def one_each(values: ArrayLike, n: int, source: object, reference: Any = None) -> Floats:
    """`values` as n new floats, of the kind of `reference`. Broadcasting would hide a wrong shape."""
    stays = is_tensor(reference) and is_tensor(values)
    array = as_floats(values) if stays else as_numpy(values, np.float64)
    if array.shape != (n,):
        name = getattr(source, "__name__", type(source).__name__)
        got = "None" if values is None else f"shape {tuple(array.shape)}"
        raise ShapingError(f"{name} must return one number per env, shape ({n},), but returned {got}")
    rows: Floats = like(reference, array)
    return rows


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ShapingError(message)
