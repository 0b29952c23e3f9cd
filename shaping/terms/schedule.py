"""Weights that change in the course of training."""

import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np

from shaping.step import Flags, Floats, Obs, Step, real_steps
from shaping.terms.base import Context, Term, TermLike, Verdict, as_term, one_each, require
from shaping.terms.potential import PotentialShaping


@dataclass(frozen=True)
class Schedule:
    """A factor that is linear between the points, and constant outside them."""

    steps: tuple[float, ...]
    factors: tuple[float, ...]

    @classmethod
    def of(cls, points: Mapping[float, float]) -> Self:
        numbers = [*points, *points.values()] if isinstance(points, Mapping) else []
        require(
            bool(numbers) and all(map(_is_finite_number, numbers)),
            f"schedule maps steps to factors, as {{0: 0, 1e6: 1}} does, not {points}",
        )
        for before, after in pairwise([-0.5, *points]):
            require(before < after, f"schedule is out of order at step {after:g}: its steps must rise from 0")
        return cls(tuple(map(float, points)), tuple(map(float, points.values())))

    def at(self, step: float) -> float:
        after = bisect(self.steps, step)  # It runs on every step, and np.interp takes ten times as long.
        if after in (0, len(self.steps)):
            return self.factors[max(after - 1, 0)]
        share = (step - self.steps[after - 1]) / (self.steps[after] - self.steps[after - 1])
        return self.factors[after - 1] + share * (self.factors[after] - self.factors[after - 1])

    @property
    def zero_from(self) -> int | None:
        """The step from which the factor stays 0, if there is one."""
        if self.factors[-1]:
            return None
        nonzero = np.flatnonzero(self.factors)
        return int(self.steps[nonzero[-1] + 1]) if len(nonzero) else 0

    def ending_at(self, end: int) -> "Schedule":
        """If training ends before the factor has fallen, the factor that it has then is the final one."""
        if abs(self.at(end)) <= abs(self.factors[-1]):
            return self
        return Schedule.of({step: self.at(step) for step in (*self.steps, end) if step <= end})


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


class Scheduled(Term):
    """A term times a factor. `{0: 0, 1e6: 1}` raises that from 0 to 1 over the first million steps.

    The factor is linear between the points, and constant outside them. It goes inside a potential:
    F = γ f′ Φ(s′) − f Φ(s), with each f as it was when its state was visited.

    A wrapper takes the schedule out, and applies it with the other weights. So the methods here run only
    where it lies inside another term.
    """

    def __init__(self, term: TermLike, schedule: Mapping[float, float]) -> None:
        self.schedule = Schedule.of(schedule)
        self.term = as_term(term)

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.term.setup(context)
        self.steps = 0
        self._issued = np.zeros(context.n_envs)

    @property
    def _factor(self) -> float:
        return self.schedule.at(math.inf if self.context.settled else self.steps)

    def reset(self, obs: Obs, starting: Flags) -> None:
        self.term.reset(obs, starting)
        self._issued[starting] = self._factor

    def __call__(self, step: Step) -> Floats:
        factor = self._factor
        shift: Floats | float = 0.0
        if isinstance(self.term, PotentialShaping) and not isinstance(self, Annealed):
            shift = self.term.reweigh(self._issued, factor)
        reward = factor * one_each(self.term(step), len(step.action), self.term) + shift
        self.phi = None if self.term.phi is None else factor * self.term.phi
        self.steps += real_steps(step)
        return reward

    def promise(self, bootstrap: bool) -> Verdict | None:
        own = self.term.promise(bootstrap)
        return "fades" if own is None and self.schedule.zero_from is not None else own

    def metrics(self) -> dict[str, float]:
        return {**self.term.metrics(), "weight" if isinstance(self, Annealed) else "schedule": self._factor}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Terms that earlier releases dumped hold `points`, or for annealing `until`."""
        vars(self).update(state)
        if "schedule" not in state:
            self.schedule = Schedule(*map(tuple, state.get("points", [[0, state.get("until")], [1, 0]])))
        if "context" in state and "_issued" not in state:
            self._issued = np.zeros(self.context.n_envs)


class Annealed(Scheduled):
    """ζB, where ζ falls linearly from 1 to 0 at `until` environment steps."""

    def __init__(self, term: Term, until: int) -> None:
        super().__init__(term, {0: 1, until: 0})

    def promise(self, bootstrap: bool) -> Verdict | None:
        return "fades"
