"""The reward as its designer wrote it. Training, the replay buffer and the audit all read it from here."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from shaping.reward.constraint import Limit
from shaping.reward.weights import Weights
from shaping.terms.base import Term, TermLike, Verdict, as_term, require
from shaping.terms.heads import Head, InHead
from shaping.terms.schedule import Annealed, Schedule, Scheduled

FLOOR = "floor"
"""What the floor adds is logged and audited as a term of this name."""
ADVICE = "advice"
"""The name of the value head that all advice shares."""


@dataclass(frozen=True)
class TermSpec:
    """A term in its form, and its weight: `scale` times the factors of `schedule` and of `anneal`."""

    term: Term
    scale: float = 1.0
    """At 0 the term is only logged."""
    schedule: Schedule | None = None
    anneal: Schedule | None = None
    own_scale: float = 1.0
    """A scale that lies inside `term`, as one given to its constructor does. Only reports read it."""
    head: Head | None = None
    """With one, the term is not in the summed reward."""

    @classmethod
    def of(cls, term: TermLike, scale: float = 1.0, own_scale: float = 1.0) -> Self:
        """With its head, and the schedules of `Scheduled` and of the form `anneal`, taken out of the term."""
        inner, schedule, anneal, head = as_term(term), None, None, None
        while True:
            if type(inner) is InHead and head is None:
                head = inner.head
            elif type(inner) is Scheduled and schedule is None:
                schedule = inner.schedule
            elif type(inner) is Annealed and anneal is None:
                anneal = inner.schedule
            else:
                return cls(inner, scale, schedule, anneal, own_scale, head)
            inner = inner.term

    @property
    def is_advice(self) -> bool:
        return self.head is not None and self.head.is_advice

    def with_schedules_inside(self) -> Term:
        """The reverse of `of`, but for the head."""
        term = self.term if self.anneal is None else Annealed(self.term, int(self.anneal.steps[-1]))
        if self.schedule is None:
            return term
        return Scheduled(term, dict(zip(self.schedule.steps, self.schedule.factors, strict=True)))

    @cached_property
    def schedules(self) -> list[Schedule]:
        return [schedule for schedule in (self.schedule, self.anneal) if schedule is not None]

    def factor_at(self, step: float) -> float:
        """Of its schedules."""
        factor = 1.0
        for schedule in self.schedules:
            factor *= schedule.at(step)
        return factor

    @cached_property
    def zero_from(self) -> int | None:
        """The step from which its schedules keep its weight at 0, if there is one."""
        ends = (schedule.zero_from for schedule in self.schedules)
        return min((end for end in ends if end is not None), default=None)

    def promise(self, own: Verdict | None) -> Verdict | None:
        """Its verdict by construction, given the term's `own`."""
        fades = self.anneal is not None or (own is None and self.zero_from is not None)
        return "fades" if fades else own


@dataclass(frozen=True)
class RewardSpec:
    terms: Mapping[str, TermSpec]
    objective_scale: float = 1.0
    floor: float | None = None
    constraints: Mapping[str, Limit] = field(default_factory=dict)

    def __post_init__(self) -> None:
        scale = self.objective_scale
        require(0 <= scale < math.inf, f"objective_scale must be 0 or more, not {scale}")
        is_clash = self.floor is not None and FLOOR in self.terms
        require(not is_clash, "the floor is logged as a term named floor: rename yours")
        advice = {name: (spec.head, spec.anneal) for name, spec in self.terms.items() if spec.is_advice}
        require(
            len(set(advice.values())) <= 1,
            f"all advice shares one value head, so {' and '.join(advice)} need one until, gamma and strength",
        )
        is_clash = ADVICE in self.terms and self.terms[ADVICE].head is not None and ADVICE not in advice
        require(not is_clash, "advice is the name of the head that advice shares: rename your term")
        require(
            bool(scale) or not any(self.terms[name].scale for name in advice),
            "advice fades, and leaves the objective: so objective_scale must be above 0",
        )

    @classmethod
    def of(
        cls,
        terms: Mapping[str, TermLike | TermSpec],
        unpaid: Collection[str] = (),
        objective_scale: float = 1.0,
        floor: float | None = None,
        limits: Mapping[str, Limit] | None = None,
    ) -> Self:
        """From the arguments of a wrapper."""
        require(isinstance(terms, Mapping), 'terms is a dict of names, such as {"height": term}')
        require(set(unpaid) <= set(terms), f"unpaid must name terms, and {unpaid} does not")
        specs = {
            name: term if isinstance(term, TermSpec) else TermSpec.of(term, float(name not in unpaid))
            for name, term in terms.items()
        }
        return cls(specs, objective_scale, floor, limits or {})

    @property
    def names(self) -> list[str]:
        """Of the terms, and of the floor if there is one."""
        return [*self.terms] if self.floor is None else [*self.terms, FLOOR]

    @property
    def scales(self) -> dict[str, float]:
        """As the user wrote them."""
        return {name: spec.scale * spec.own_scale for name, spec in self.terms.items()}

    def weights_at(self, step: float) -> Weights:
        """Without the constraints, whose multipliers follow from training."""
        factors = [spec.scale * spec.factor_at(step) for spec in self.terms.values()]
        return Weights(np.array([self.objective_scale, *factors], float), self.floor)

    @cached_property
    def final_weights(self) -> Weights:
        return self.weights_at(math.inf)

    @cached_property
    def earlier_weights(self) -> dict[int, Weights]:
        """By step, where a schedule turns and the weights are not yet the final ones."""
        schedules = [schedule for spec in self.terms.values() for schedule in spec.schedules]
        turns = sorted({int(step) for schedule in schedules for step in schedule.steps})
        final = self.final_weights.factors
        return {
            step: weights for step in turns if ((weights := self.weights_at(step)).factors != final).any()
        }

    def ending_at(self, steps: int) -> Self:
        """With the `final_weights` of a run of so many steps."""
        terms = {
            name: replace(spec, schedule=spec.schedule and spec.schedule.ending_at(steps))
            for name, spec in self.terms.items()
        }
        return replace(self, terms=terms)

    def without_schedules(self, names: Collection[str]) -> Self:
        """With these terms at their full scale throughout."""
        full = {name: replace(self.terms[name], schedule=None, anneal=None) for name in names}
        return replace(self, terms={**self.terms, **full})

    def at(self, weights: Weights) -> Self:
        """With these weights throughout."""
        objective_scale, *scales = weights.factors.tolist()
        pairs = zip(self.terms.items(), scales, strict=True)
        terms = {name: TermSpec(entry.term, scale) for (name, entry), scale in pairs}
        return replace(self, terms=terms, objective_scale=objective_scale, floor=weights.floor)

    def only(self, names: Collection[str]) -> Self:
        return replace(self, terms={name: spec for name, spec in self.terms.items() if name in names})
