"""The rule by which an agent follows advice, and lets go of it."""

import numpy as np

from agents.kernels import Array

_MEMORY = 0.998  # Of the hint's mean and variance, from one step to the next.
_FAILURE_DEPTH = 2.0  # In standard deviations of the hint's reward.
_FULL_PROGRESS = 0.5
_QUICKEST_RELEASE = 0.2  # As a share of the time for which advice lasts.
_EARLY_WEIGHT, _LATE_WEIGHT, _EARLY_POWER = 4.0, 0.3, 4
_FIRST_ENTROPY, _LAST_ENTROPY, _LEAST_STD = 0.6, 0.9, 0.7


class Advice:
    """An agent is `searching`, from 1 down to 0, as long as it makes no progress on the objective.

    While it searches, exploration has a floor, and the hint first outweighs the objective and then yields to
    it: a hint that has led nowhere may be misleading. With progress the floor lifts, so that the policy can
    become precise, and the two weigh alike. Whatever happens, the weight is 0 once no time is `left`.
    """

    def __init__(self) -> None:
        self.left = self.searching = 1.0
        self.mean, self.variance = np.nan, 0.0

    def update(self, hints: Array, steps: int, left: float, progress: float) -> None:
        """`hints` are the rewards of so many `steps` in each env."""
        mean, variance = float(hints.mean()), float(hints.var())
        kept = 0.0 if np.isnan(self.mean) else _MEMORY**steps
        shift = self.mean - mean if kept else 0.0
        self.mean = mean + kept * shift
        self.variance = kept * self.variance + (1 - kept) * (variance + kept * shift**2)
        released = self.searching - max(self.left - left, 0) / _QUICKEST_RELEASE
        self.left, self.searching = left, max(0.0, 1 - progress / _FULL_PROGRESS, released)

    @property
    def spread(self) -> float:
        """Of the hint's reward. That of a constant is 0, and not its rounding error."""
        spread: float = self.variance**0.5
        return spread if spread > 1e-9 * abs(self.mean) else 0.0

    def failure_value(self, gamma: float) -> float:
        """What follows an ending that the objective neither rewards nor penalises: a poor hint for ever.

        Otherwise a hint such as speed is best followed by falling, long before the objective can object.
        """
        return -_FAILURE_DEPTH * self.spread / (1 - gamma)

    @property
    def weight(self) -> float:
        """Beside the objective's 1, both being standardised."""
        while_searching = _LATE_WEIGHT + _EARLY_WEIGHT * self.left**_EARLY_POWER
        return self.left * (1 + self.searching * (while_searching - 1))

    @property
    def entropy_floor(self) -> float:
        """As a share of the greatest entropy. It rises as the hint goes on leading nowhere."""
        return self.searching * (_LAST_ENTROPY + self.left * (_FIRST_ENTROPY - _LAST_ENTROPY))

    @property
    def std_floor(self) -> float:
        """As a share of the policy's first standard deviation."""
        return self.searching * _LEAST_STD
