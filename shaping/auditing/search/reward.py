"""The whole reward as its designer wrote it, and the weights that it has in the course of training."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shaping.auditing.search.episodes import Weights
from shaping.floor import FLOOR
from shaping.forms import Annealed
from shaping.limits import Limit
from shaping.schedule import Scheduled
from shaping.term import Term


@dataclass(frozen=True)
class Reward:
    terms: Mapping[str, Term]
    """One whose scale is 0 is given at scale 1."""
    scales: Mapping[str, float]
    objective_scale: float = 1.0
    floor: float | None = None
    limits: Mapping[str, Limit] = field(default_factory=dict)
    is_as_trained: bool = True
    """Whether the agent that is judged was trained on these very weights."""

    @property
    def names(self) -> list[str]:
        """Of what is added to the objective."""
        return [*self.terms, *[FLOOR] * (self.floor is not None)]

    @cached_property
    def at_full_strength(self) -> dict[str, Term]:
        return {name: _layers(term)[-1] for name, term in self.terms.items()}

    def scheduled(self, name: str, step: float = math.inf) -> float:
        return math.prod(float(np.interp(step, *it)) for it in _schedules(self.terms[name]))

    def weights_at(self, step: float) -> Weights:
        factors = [bool(self.scales[name]) * self.scheduled(name, step) for name in self.terms]
        return Weights(np.array([self.objective_scale, *factors], float), self.floor)

    @cached_property
    def weights(self) -> Weights:
        """Those that training ends with."""
        return self.weights_at(math.inf)

    @cached_property
    def earlier(self) -> dict[int, Weights]:
        """By step, where a schedule turns and the weights are not yet the final ones."""
        steps = sorted(
            {int(step) for term in self.terms.values() for it in _schedules(term) for step in it[0]}
        )
        weights = {step: self.weights_at(step) for step in steps}
        return {step: it for step, it in weights.items() if (it.factors != self.weights.factors).any()}

    def changes(self, weights: Weights) -> dict[str, float]:
        """The factor on each term that these weights alter."""
        pairs = zip(self.terms, weights.factors[1:], self.weights.factors[1:], strict=True)
        return {name: float(f"{new / old:.6g}") for name, new, old in pairs if new != old}

    def scaled(self, factors: Mapping[str, float]) -> dict[str, float]:
        return {name: float(f"{it * factors.get(name, 1):.10g}") + 0.0 for name, it in self.scales.items()}


def _layers(term: Term) -> list[Term]:
    return [term, *_layers(term.term)] if isinstance(term, Annealed | Scheduled) else [term]


def _schedules(term: Term) -> list[np.ndarray]:
    """Each as its steps and its factors."""
    return [
        it.points if isinstance(it, Scheduled) else np.array([[0, it.until], [1, 0]])
        for it in _layers(term)
        if isinstance(it, Annealed | Scheduled)
    ]


def scale_of(term: Term) -> float:
    """Its own `scale`, or 1 if it has none."""
    inner = _layers(term)[-1]
    return float(getattr(inner, "scale", 1.0))
