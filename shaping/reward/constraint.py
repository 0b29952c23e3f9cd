"""A constraint on a cost, kept by a Lagrange multiplier that is set by feedback."""

import math
from typing import Literal

import numpy as np

from shaping.arrays import as_numpy, is_tensor, like, may_hold, namespace
from shaping.step import Array, Flags, Floats, Step
from shaping.terms.base import Component, Context, NotFinite, TermLike, as_term, require

_INTEGRAL, _PROPORTIONAL = 0.12, 0.25  # The gains, on an error that has no unit.
_CALMER, _BRISKER, _LEAST_PACE = 0.7, 1.05, 0.05  # Factors on the gains, when the error changes sign or not.
_WORST_ERROR = 2.0
_MARGIN = 0.03  # It aims this far inside the bound, so that the noise of an evaluation seldom crosses it.
_MOST_PRESSURE = math.log1p(100)  # One that cannot be met costs at most a hundred times the reward.
_MEMORY = 0.8
_GAP, _TREND = 0.7, 0.3  # The weight of the latest revision in each of these running means.
_LEAD = 3.0  # The policy lags behind the multiplier, so the error is that expected so many revisions on.


class _Lengths:
    """The mean length of episodes. Short ones are the first to end, so each env counts once."""

    def __init__(self, n: int) -> None:
        self.running, self._steps, self._episodes = np.zeros((3, n))
        self._longest = 0.0

    def add(self, ended: Flags) -> None:
        self.running += 1
        if may_hold(ended):
            lengths = ended * self.running
            self._steps = like(ended, self._steps) + lengths
            self._episodes = like(ended, self._episodes) + ended
            self._longest = namespace(ended).maximum(like(ended, self._longest), lengths.max())

    def copy(self, sources: Array, targets: Array) -> None:
        self._steps[targets], self._episodes[targets] = self._steps[sources], self._episodes[sources]

    def mean(self, chosen: Flags) -> float:
        """Of these envs, or of all if there are none. Older episodes then lose half their weight."""
        running, steps, episodes = map(as_numpy, (self.running, self._steps, self._episodes))
        is_unknown = (episodes == 0) | (running > float(self._longest))
        lengths = np.where(is_unknown, running, steps / np.maximum(episodes, 1))
        kept = np.maximum(0.5, 1 / np.maximum(episodes, 1))
        self._steps, self._episodes = kept * steps, kept * episodes
        return float(lengths[chosen].mean() if chosen.any() else lengths.mean())


def _require_finite(cost: float) -> None:
    if not math.isfinite(cost):
        raise NotFinite(f"a constraint's fn gave {float(cost)}")


class Limit(Component):
    """Keeps the mean of `fn` within `min` and `max`: `per` step, or as the mean of its sums `per` episode.

    This is a PID Lagrangian (Stooke et al. 2020). The multiplier is revised `every` so many steps,
    which for PPO should be one rollout. It is measured in the mean size of the reward over the spread of the
    quantity, so no gain depends on either's unit.
    """

    _recorded = 0
    """Steps since the last revision. The host counts them, so that no tensor is read meanwhile."""

    def __init__(
        self,
        fn: TermLike,
        max: float | None = None,
        min: float | None = None,
        per: Literal["step", "episode"] = "step",
        every: int = 2048,
    ) -> None:
        require(max is not None or min is not None, "needs a max, a min or both")
        require(max is None or min is None or min <= max, f"has min={min} above max={max}")
        require(per in ("step", "episode"), f"is per step or per episode, not {per!r}")
        self.term, self.per, self.every = as_term(fn), per, every
        self.min, self.max = -math.inf if min is None else min, math.inf if max is None else max

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.term.setup(context)
        self.price = self.value = self._reward = self._spread = 0.0
        """`price` is the multiplier, as the scale of a plain term: below 0 while a `max` binds."""
        self._integrals, self._errors = np.zeros((2, 2))
        self._pace, self.is_replayed = 1.0, False
        """A learner that replays answers a new multiplier at once, so high gains would make it swing."""
        self._sums = np.zeros(4)  # Since the last revision: of 1, the quantity, its square, and |reward|.
        self._lengths = _Lengths(context.n_envs)
        self.greedy = np.zeros(context.n_envs, bool)
        """The envs that act without exploring, if any do. The bound is then for them."""
        self._of_greedy, self._gap, self._trend, self._recorded = np.zeros(2), 0.0, 0.0, 0

    def begin(self, starting: Flags) -> None:
        self._lengths.running = like(starting, self._lengths.running) * ~starting

    def hand_over(self, sources: Array, targets: Array) -> None:
        """These envs are `greedy` in the place of those, whose episodes tell how long theirs will be."""
        self._lengths.copy(sources, targets)

    @property
    def offset(self) -> float:
        """A step that is just at a bound per step costs nothing, or ending early would escape the charge."""
        return 0.0 if self.per == "episode" or not self.price else self.max if self.price < 0 else self.min

    def record(self, step: Step, costs: Floats, reward: Floats) -> None:
        """`costs` is what `fn` gave, and `reward` the step's reward without any constraint's penalty."""
        ended, count = step.terminated | step.truncated, len(costs)
        if step.resetting is not None:
            real = ~step.resetting
            ended, count, costs, reward = ended & real, real.sum(), costs * real, reward * real
        total, self._recorded = costs.sum(), self._recorded + int(count)
        if not is_tensor(total):  # That of tensors is checked as it is read.
            _require_finite(total)
        self._sums = like(costs, self._sums)
        for row, value in enumerate((count, total, costs @ costs, abs(reward).sum())):
            self._sums[row] += value
        if self.greedy.any():
            greedy = like(costs, self.greedy) if step.resetting is None else like(costs, self.greedy) & real
            self._of_greedy = like(costs, self._of_greedy)
            self._of_greedy[0] += greedy.sum()
            self._of_greedy[1] += (costs * greedy).sum()
        self._lengths.add(ended)

    def revise_if_due(self) -> None:
        if (self._recorded if is_tensor(self._sums) else self._sums[0]) < self.every:
            return
        self._sums, self._of_greedy, self._recorded = as_numpy(self._sums), as_numpy(self._of_greedy), 0
        _require_finite(self._sums[1])
        mean, square, reward = (self._sums[1:] / self._sums[0]).tolist()
        count, total = self._sums[:2] - self._of_greedy
        if count and self._of_greedy[0]:  # Greedy steps are few and noisy, so they only correct the others.
            self._gap += _GAP * (self._of_greedy[1] / self._of_greedy[0] - total / count - self._gap)
        correction = self._gap * count / self._sums[0]
        self._sums, self._of_greedy = np.zeros(4), np.zeros(2)
        length = self._lengths.mean(self.greedy) if self.per == "episode" else 1.0
        before, self.value = self.value, (mean + correction) * length
        self._trend += _TREND * (self.value - before - self._trend) if self._reward else 0
        coming = self.value + _LEAD * self._trend
        # A sum over an episode also grows with a constant. A spread that is only rounding is none.
        variance = square if self.per == "episode" else square - mean**2
        self._spread = max(self._spread, math.sqrt(variance) if variance > 1e-10 * square else 0)
        if reward:  # A sparse reward keeps its size while it is 0.
            self._reward = _MEMORY * self._reward + (1 - _MEMORY) * reward if self._reward else reward
        spread = self._spread or abs(mean) or 1.0
        errors = np.array(
            [
                self._error(coming - self.max, self.max, spread * length),
                self._error(self.min - coming, self.min, spread * length),
            ]
        )
        has_swung = self.is_replayed and (errors * self._errors < 0).any()
        self._pace = float(np.clip(self._pace * (_CALMER if has_swung else _BRISKER), _LEAST_PACE, 1))
        self._errors, errors = errors, self._pace * errors
        self._integrals = np.clip(self._integrals + _INTEGRAL * errors, 0, _MOST_PRESSURE)
        down, up = np.expm1(np.clip(self._integrals + _PROPORTIONAL * errors, 0, _MOST_PRESSURE))
        self.price = float((up - down) * (self._reward or 1.0) / spread)

    @staticmethod
    def _error(excess: float, bound: float, spread: float) -> float:
        return float(
            np.clip(excess / min(abs(bound) or spread, spread) + _MARGIN * bool(bound), -1, _WORST_ERROR)
        )

    def holds(self, value: float) -> bool:
        return self.min <= value <= self.max

    def metrics(self) -> dict[str, float]:
        return {"value": self.value, "price": self.price}
