"""Potentials over history, whose differences are BAMPFs (Lidayan, Dennis and Russell, arXiv 2409.05358)."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from shaping.step import Flags, Floats, Obs, Step, take_step
from shaping.terms.base import Context, Term
from shaping.terms.potential import Potential


class Bonus(Term):
    """A term that gives `scale` times a signal, and may name its own potential over history."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale

    def signal(self, step: Step) -> Floats:
        raise NotImplementedError

    def __call__(self, step: Step) -> Floats:
        return self.scale * self.signal(step)

    def history(self, lifetime: bool) -> Potential | None:
        """The natural potential, if there is one. With `lifetime` it should span all training."""
        return None


def of_real_steps(signal: Callable[[Any, Step], Floats]) -> Callable[[Any, Step], Floats]:
    """For a signal whose memory all envs share: an env that is only resetting leaves no trace in it."""

    @wraps(signal)
    def without_resets(bonus: Any, step: Step) -> Floats:
        if step.resetting is None:
            return signal(bonus, step)
        real, (values, change) = np.flatnonzero(~step.resetting), np.zeros((2, len(step.action)))
        values[real] = signal(bonus, take_step(step, real))
        if isinstance(bonus, Tally):
            change[real], bonus.change = bonus.change, change
        return np.asarray(values)

    return without_resets


class Tally(Bonus):
    """A bonus whose potential is a statistic that each step changes, such as the states covered."""

    change: Floats
    """How much the last step changed the statistic, set by `signal`."""

    bounded_monotone = False
    only_change = False
    """Whether `change` is all that is read of it, so that it need remember no more than that takes."""

    def history(self, lifetime: bool) -> Potential | None:
        return Statistic(self, lifetime)


class OfTerm(Potential):
    """A potential that runs a term, and computes Φ from what the term does."""

    def __init__(self, term: Term) -> None:
        self.term = term

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.term.setup(context)
        self.total = np.zeros(context.n_envs)

    def first(self, obs: Obs, starting: Flags) -> Floats:
        self.term.reset(obs, starting)
        self.total[starting] = 0.0
        return self.total

    def metrics(self) -> dict[str, float]:
        return self.term.metrics()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Terms dumped in format 1 call the total `level`."""
        vars(self).update({"total" if name == "level" else name: value for name, value in state.items()})


class Statistic(OfTerm):
    """φ = scale · a tally's statistic.

    With `lifetime` it is the total over all envs and all training. Otherwise it is this env's
    share since its episode began: a shift of φ, which keeps the repayment at the end small.
    """

    term: Tally

    def __init__(self, term: Tally, lifetime: bool) -> None:
        super().__init__(term)
        self.lifetime = lifetime

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.term.only_change = True

    def first(self, obs: Obs, starting: Flags) -> Floats:
        if not self.lifetime:
            return super().first(obs, starting)
        self.term.reset(obs, starting)
        return self.total

    def after(self, step: Step) -> Floats:
        self.term.signal(step)
        self.total += self.term.scale * (self.term.change.sum() if self.lifetime else self.term.change)
        return self.total

    def settles(self) -> bool:
        return self.lifetime and self.term.bounded_monotone


class Latest(OfTerm):
    """φ = the value that the term gave on the last step."""

    def after(self, step: Step) -> Floats:
        return self.term(step)


class Saturating(OfTerm):
    """φ = bound · tanh(Σ max(B, 0) / bound) over the episode; with `lifetime`, the record of that."""

    def __init__(self, term: Term, bound: float, lifetime: bool) -> None:
        super().__init__(term)
        self.bound = bound
        self.lifetime = lifetime

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.record = 0.0

    def first(self, obs: Obs, starting: Flags) -> Floats:
        return self._squash(super().first(obs, starting))

    def after(self, step: Step) -> Floats:
        self.total += np.maximum(self.term(step), 0.0)
        self.record = float(np.maximum(self.record, self.total.max()))  # This `maximum` keeps a NaN.
        return self._squash(self.total)

    def _squash(self, total: Floats) -> Floats:
        total = np.full_like(total, self.record) if self.lifetime else total
        # tanh would turn an infinite bonus into a plausible Φ, and hide the fault.
        return np.where(np.isfinite(total), self.bound * np.tanh(total / self.bound), np.nan)

    def settles(self) -> bool:
        return self.lifetime
