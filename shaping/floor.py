"""What a floor adds to a reward, as a term that an audit can judge."""

from collections.abc import Mapping

import numpy as np

from shaping.step import Flags, Floats, Obs, Step
from shaping.term import Context, Term, set_up

FLOOR = "floor"


class Floor(Term):
    """It depends on all the other `terms`, of which it needs copies of its own."""

    def __init__(self, terms: Mapping[str, Term], objective_scale: float, floor: float) -> None:
        self.terms, self.objective_scale, self.floor = dict(terms), objective_scale, floor

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.terms = set_up(self.terms, context, 0)

    def reset(self, obs: Obs, starting: Flags) -> None:
        for term in self.terms.values():
            term.reset(obs, starting)

    def __call__(self, step: Step) -> Floats:
        total = self.objective_scale * step.base_reward + sum(term(step) for term in self.terms.values())
        return np.maximum(self.floor - total, 0)
