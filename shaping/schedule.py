"""A term whose weight changes in the course of training."""

import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Real

import numpy as np

from shaping.potential import PotentialShaping
from shaping.step import Flags, Floats, Obs, Step, real_steps
from shaping.term import Context, Term, TermLike, Verdict, as_term, one_each, require


class Scheduled(Term):
    """A term times a factor. `{0: 0, 1e6: 1}` raises that from 0 to 1 over the first million steps.

    The factor is linear between the points, and level outside them. It goes inside a potential, and so inside
    a safe form: F = γ f′ Φ(s′) − f Φ(s), with each f as it was when its state was visited.
    """

    def __init__(self, term: TermLike, schedule: Mapping[float, float]) -> None:
        points = list(schedule.items()) if isinstance(schedule, Mapping) else []
        numbers = [it for point in points for it in point]
        are_numbers = all(
            isinstance(it, Real) and not isinstance(it, bool) and math.isfinite(it) for it in numbers
        )
        require(
            bool(points) and are_numbers,
            f"schedule maps steps to factors, as {{0: 0, 1e6: 1}} does, not {schedule}",
        )
        for before, after in pairwise([-0.5, *schedule]):
            require(before < after, f"schedule is out of order at step {after:g}: its steps must rise from 0")
        self.term = as_term(term)
        self.points = np.array(points, float).T

    @property
    def weight(self) -> float:
        """An audit judges the reward that training ends with."""
        return float(np.interp(math.inf if self.context.settled else self.steps, *self.points))

    @property
    def until(self) -> int | None:
        """The step from which it pays nothing, if there is one."""
        paying = np.flatnonzero(self.points[1])
        return None if self.points[1, -1] else int(self.points[0, paying[-1] + 1]) if len(paying) else 0

    def end_at(self, steps: int) -> None:
        """For an audit: where training ends before the factor has fallen, it is judged as it is then."""
        last = np.interp(steps, *self.points)
        if abs(last) > abs(self.points[1, -1]):
            self.points = np.column_stack([self.points[:, self.points[0] < steps], [steps, last]])

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.term.setup(context)
        self.steps = 0
        self._issued = np.zeros(context.n_envs)
        self.unweighted = np.zeros(context.n_envs)
        """What the last step would have paid at a constant factor of 1."""

    def reset(self, obs: Obs, starting: Flags) -> None:
        self.term.reset(obs, starting)
        self._issued[starting] = self.weight

    def __call__(self, step: Step) -> Floats:
        phi = self.term.phi.copy() if isinstance(self.term, PotentialShaping) else 0.0
        self.unweighted, weight = one_each(self.term(step), len(step.action), self.term), self.weight
        reward: Floats = weight * self.unweighted + (weight - self._issued) * phi
        self._issued[:] = weight
        self.phi = None if self.term.phi is None else weight * self.term.phi
        self.steps += real_steps(step)
        return reward

    def promise(self, bootstrap: bool) -> Verdict | None:
        own = self.term.promise(bootstrap)
        return "fades" if own is None and self.until is not None else own

    def metrics(self) -> dict[str, float]:
        return {**self.term.metrics(), "schedule": self.weight}


def unscheduled(term: Term) -> Term:
    return term.term if isinstance(term, Scheduled) else term
