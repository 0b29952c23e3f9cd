"""The rewards that a learner is given apart from the sum, one for each of its value heads."""

from dataclasses import replace

import numpy as np

from shaping.arrays import like
from shaping.reward.spec import ADVICE, RewardSpec
from shaping.step import Floats
from shaping.terms.base import require
from shaping.terms.heads import Head

_SHORTER_HORIZON = 5  # Advice looks a fifth as far ahead as the objective does.
_LEAST_ADVICE_GAMMA, _MOST_ADVICE_GAMMA = 0.5, 0.995


def gamma_of(head: Head, gamma: float) -> float:
    """The head's discount, under a learner that has `gamma`."""
    if head.gamma is not None:
        return head.gamma
    if not head.is_advice:
        return gamma
    shortened = round(1 - _SHORTER_HORIZON * (1 - gamma), 12)
    return min(max(shortened, _LEAST_ADVICE_GAMMA), _MOST_ADVICE_GAMMA, gamma)


class HeadRewards:
    """A learner finds this as its env's `value_heads`. All advice shares one head, which is named so.

    A head's weight is not in its `rewards`: the learner applies it to the head's advantage. So no stored
    reward and no learned value is outdated when it changes.
    """

    def __init__(self, spec: RewardSpec, gamma: float, num_envs: int) -> None:
        self.steps = 0
        self._rows: dict[str, list[int]] = {}
        self._entries = [*spec.terms.values()]
        self.heads: dict[str, Head] = {}
        for row, (name, entry) in enumerate(spec.terms.items()):
            if entry.head is None or not entry.scale:
                continue
            key = ADVICE if entry.head.is_advice else name
            self._rows.setdefault(key, []).append(row)
            discount = gamma_of(entry.head, gamma)
            self.heads[key] = replace(entry.head, gamma=discount)
            require(
                entry.head.episodic or discount < 1,
                f"{name} is not episodic, so its return has no end: give it a gamma below 1",
            )
        self._is_scheduled = any(entry.is_advice and entry.schedule for entry in self._entries)
        self._factors: Floats | None = None
        self.rewards = np.zeros((len(self.heads), num_envs))
        """Of the last step, [heads, num_envs]."""
        self.reward_scale = 1.0
        """A constant factor on the summed reward, between the wrapper and the learner. Heads get it too."""

    def record(self, parts: Floats) -> None:
        """`parts` are unweighted, [terms, num_envs]."""
        if self._factors is None or self._is_scheduled:
            self._factors = self._factors_now()
        self.rewards = like(parts, self._factors) @ parts

    def _factors_now(self) -> Floats:
        """[heads, terms]."""
        factors = np.zeros((len(self.heads), len(self._entries)))
        for index, (name, rows) in enumerate(self._rows.items()):
            if not self.heads[name].is_advice:
                factors[index, rows] = self.reward_scale * self._entries[rows[0]].scale
            elif largest := np.abs(scales := self._scheduled_scales(rows)).max():
                factors[index, rows] = scales / largest  # So no other rounding follows from another unit.
        return factors

    def _scheduled_scales(self, rows: list[int]) -> Floats:
        entries = (self._entries[row] for row in rows)
        return np.array([it.scale * (it.schedule.at(self.steps) if it.schedule else 1.0) for it in entries])

    def factor(self, name: str) -> float:
        """The head's strength, times what schedules make of it. For advice that is of its largest term."""
        head, rows = self.heads[name], self._rows[name]
        if not head.is_advice:
            return self._entries[rows[0]].factor_at(self.steps)
        if not self._is_scheduled:
            return head.strength
        largest = max(abs(self._entries[row].scale) for row in rows)
        return head.strength * float(np.abs(self._scheduled_scales(rows)).max()) / largest

    @property
    def advice_left(self) -> float:
        """The share of its time, from 1 down to 0."""
        anneal = self._entries[self._rows[ADVICE][0]].anneal
        return anneal.at(self.steps) if anneal else 1.0

    def has_ended(self, name: str) -> bool:
        """Whether its weight is 0 for good."""
        ends = [self._entries[row].zero_from for row in self._rows[name]]
        return all(end is not None and self.steps >= end for end in ends)
