"""The record of a statistic over all training."""

import numpy as np

from shaping.history import Bonus, OfTerm, of_real_steps
from shaping.step import Flags, Floats, Obs, Step
from shaping.terms.base import Context, require
from shaping.terms.intrinsic.inputs import Selection, flat
from shaping.terms.potential import Potential, StateFunction, StatePotential


class BestSoFar(Bonus):
    """B = by how much fn(s′) beats the record. φ = the record.

    The statistic is clipped to ±`limit`, which is what makes φ settle. With no `fn` it is the
    length of the observation vector. The record starts at the best first state.
    """

    def __init__(self, fn: StateFunction | None = None, scale: float = 1.0, limit: float = 100.0) -> None:
        require(limit > 0, f"limit must be above 0, not {limit}")
        super().__init__(scale)
        self.statistic = None if fn is None else StatePotential(fn)
        self.limit = limit

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._select = Selection(context, None)
        self.record = -np.inf

    def _measure(self, obs: Obs) -> Floats:
        if self.statistic is not None:
            values = self.statistic.of(obs)
        else:
            rows = np.hstack(list(map(flat, self._select.spaces, self._select(obs))))
            values = np.linalg.norm(rows, axis=1).astype(float)
        return np.clip(values, -self.limit, self.limit)

    def reset(self, obs: Obs, starting: Flags) -> None:
        if self.record == -np.inf:
            self.record = self._measure(obs).max()

    @of_real_steps
    def signal(self, step: Step) -> Floats:
        # Envs take turns, so that a gain counts once however many of them make it.
        records = np.maximum.accumulate(np.append(self.record, self._measure(step.next_obs)))
        self.record = records[-1]
        return records[1:] - records[:-1]

    def history(self, lifetime: bool) -> Potential | None:
        return _Record(self)

    def metrics(self) -> dict[str, float]:
        return {"record": float(self.record)}


class _Record(OfTerm):
    term: BestSoFar

    def first(self, obs: Obs, starting: Flags) -> Floats:
        self.term.reset(obs, starting)
        return np.full(len(starting), self.term.scale * self.term.record)

    def after(self, step: Step) -> Floats:
        self.term.signal(step)
        return np.full(len(step.action), self.term.scale * self.term.record)

    def settles(self) -> bool:
        return True
