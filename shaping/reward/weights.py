"""The one place where the parts of a reward are weighted and summed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shaping.arrays import like, namespace
from shaping.step import Array, Floats


@dataclass(frozen=True, eq=False)
class Weights:
    """reward = max(floor, Σ factor · part) + Σ multiplier · (cost − offset).

    The constraints come last, or the floor would cap their penalties. The methods take unweighted `parts`,
    [objective + terms + constraints, …], as NumPy arrays or as tensors.
    """

    factors: Floats
    """On the objective, and on each term."""
    floor: float | None = None
    multipliers: Floats | None = None
    offsets: Floats | None = None
    summed: Array | None = None
    """The rows that make the reward, where others go to value heads."""

    def combine(self, parts: Floats) -> Floats:
        return self.itemise(parts)[0]

    def itemise(
        self, parts: Floats, shifts: Mapping[int, Floats] | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """The reward; the same before the constraints; and its rows: the objective, each term, any floor, and
        each constraint. `shifts` are added to their rows.
        """
        rows = [self.weighted(parts)]
        for row, shift in (shifts or {}).items():
            rows[0][row] += like(parts, shift)
        reward = unconstrained = (rows[0] if self.summed is None else rows[0][like(parts, self.summed)]).sum(
            axis=0
        )
        if self.floor is not None:
            unconstrained = namespace(parts).maximum(reward, like(parts, self.floor))
            rows.append((unconstrained - reward)[None])
            reward = unconstrained
        if self.multipliers is not None:
            excess = parts[len(self.factors) :].T - like(parts, self.offsets)
            rows.append((excess * like(parts, self.multipliers)).T)
            reward = unconstrained + rows[-1].sum(axis=0)
        return reward, unconstrained, rows[0] if len(rows) == 1 else namespace(parts).concat(rows)

    def weighted(self, parts: Floats) -> Floats:
        """[objective + terms, …]."""
        weighted: Floats = parts[: len(self.factors)].T * like(parts, self.factors)
        return weighted.T

    def added_by_floor(self, parts: Floats) -> Floats:
        if self.floor is None:
            return np.zeros(parts.shape[1:])
        added: Floats = self.itemise(parts)[2][len(self.factors)]
        return added

    def times(self, rows: Sequence[int], factor: float) -> Self:
        factors = self.factors.copy()
        factors[list(rows)] *= factor
        return replace(self, factors=factors)
