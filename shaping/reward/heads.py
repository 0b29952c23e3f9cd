"""The rewards that a learner is given apart from the sum, one for each of its value heads."""

from dataclasses import replace

import numpy as np

from shaping.arrays import as_numpy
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
        self._steps = 0
        self._rows: dict[str, list[int]] = {}
        self._entries = [*spec.terms.values()]
        self.heads: dict[str, Head] = {}
        for row, (name, entry) in enumerate(spec.terms.items()):
            if entry.head is None or not entry.scale:
                continue
            key = ADVICE if entry.head.is_advice else name
            self._rows.setdefault(key, []).append(row)
            self.heads[key] = replace(entry.head, gamma=gamma_of(entry.head, gamma))
            require(
                entry.head.episodic or gamma_of(entry.head, gamma) < 1,
                f"{name} is not episodic, so its return has no end: give it a gamma below 1",
            )
        self.rewards = np.zeros((len(self.heads), num_envs))
        """Of the last step, [heads, num_envs]."""
        self.reward_scale = 1.0
        """A constant factor on the summed reward, between the wrapper and the learner. Heads get it too."""

    def record(self, parts: Floats, steps: int) -> None:
        """`parts` are unweighted, [terms, num_envs], and `steps` were taken before them."""
        parts, self._steps = as_numpy(parts), steps
        for index, (name, rows) in enumerate(self._rows.items()):
            entries, is_advice = [self._entries[row] for row in rows], self.heads[name].is_advice
            factors = [
                entry.scale * (entry.schedule.at(steps) if is_advice and entry.schedule else 1.0)
                for entry in entries
            ]
            # Only the ratios of advice's scales matter, so no other rounding follows from another scale.
            unit = max(abs(entry.scale) for entry in entries) if is_advice else 1 / self.reward_scale
            self.rewards[index] = (np.array(factors) / unit) @ parts[rows]

    def factor(self, name: str) -> float:
        """What schedules leave of the head's weight now. That of advice falls from 1 to 0."""
        entry = self._entries[self._rows[name][0]]
        if self.heads[name].is_advice and entry.anneal is not None:
            return entry.anneal.at(self._steps)
        return entry.factor_at(self._steps)

    def has_ended(self, name: str) -> bool:
        """Whether its weight is 0 for good."""
        ends = [self._entries[row].zero_from for row in self._rows[name]]
        return all(end is not None and self._steps >= end for end in ends)
