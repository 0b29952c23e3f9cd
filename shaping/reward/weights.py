"""The one place where the parts of a reward are weighted and summed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from shaping.arrays import like, zeros
from shaping.step import Floats


@dataclass(frozen=True, eq=False)
class Weights:
    """reward = max(floor, Σ factor · part) + Σ multiplier · (cost − offset).

    The constraints come last, or the floor would cap their penalties. The methods take unweighted `parts`,
    [objective + terms + constraints, …], as NumPy arrays or as tensors. A `shift` is added before the floor.
    """

    factors: Floats
    """On the objective, and on each term."""
    floor: float | None = None
    multipliers: Floats = field(default_factory=lambda: np.zeros(0))
    offsets: Floats = field(default_factory=lambda: np.zeros(0))

    def combine(self, parts: Floats, shift: Floats | None = None) -> Floats:
        reward = self._floored(self._sum(parts, shift))
        return reward + self.penalties(parts).sum(axis=0) if len(self.multipliers) else reward

    def weighted(self, parts: Floats) -> Floats:
        """[objective + terms, …]."""
        weighted: Floats = parts[: len(self.factors)].T * like(parts, self.factors)
        return weighted.T

    def added_by_floor(self, parts: Floats, shift: Floats | None = None) -> Floats:
        if self.floor is None:
            nothing: Floats = zeros(parts, parts.shape[1:])
            return nothing
        total = self._sum(parts, shift)
        return self._floored(total) - total

    def penalties(self, parts: Floats) -> Floats:
        """[constraints, …]."""
        excess = parts[len(self.factors) :].T - like(parts, self.offsets)
        penalties: Floats = excess * like(parts, self.multipliers)
        return penalties.T

    def times(self, rows: Sequence[int], factor: float) -> Self:
        factors = self.factors.copy()
        factors[list(rows)] *= factor
        return replace(self, factors=factors)

    def _sum(self, parts: Floats, shift: Floats | None) -> Floats:
        rows = parts[: len(self.factors)].reshape(len(self.factors), -1)
        total: Floats = (like(parts, self.factors) @ rows).reshape(parts.shape[1:])
        return total if shift is None else total + shift

    def _floored(self, total: Floats) -> Floats:
        return total if self.floor is None else total.clip(min=self.floor)
