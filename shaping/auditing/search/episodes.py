"""Each term's unweighted reward on each step of some episodes, and the discounted values of these."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from shaping.step import Array, Flags, Floats

_WINDOWS = np.linspace(0.4, 0.8, 8)  # Where the late parts of an episode begin, as shares of its length.
_STANDS_OUT = 3


@dataclass(frozen=True, eq=False)
class Episodes:
    """Arrays have an entry for each episode, after any for the rewards, of which the objective is first."""

    gamma: float
    rewards: Floats
    """By reward, episode and step. It is 0 once an episode is over."""
    closing: Floats
    """The last step's rewards, had it ended the episode for good."""
    measured: Floats
    """The sum of each constraint's quantity."""
    actions: Array
    lengths: Array
    terminated: Flags
    goes_on: Flags
    """Whether it was truncated, and the learner adds an estimate of what would follow."""
    stopped: Flags
    """Whether the audit cut it, and not the simulator."""
    success: Floats
    """NaN where the simulator does not say."""
    seeds: Array
    """With which a single env repeats the episode; −1 where none does."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        longest = max(part.rewards.shape[2] for part in parts)

        def join(name: str) -> Array:
            arrays = [getattr(part, name) for part in parts]
            if steps := {"rewards": 2, "actions": 1}.get(name):
                gaps = (
                    np.eye(array.ndim, dtype=int)[steps] * (longest - array.shape[steps]) for array in arrays
                )
                arrays = [np.pad(array, np.c_[0 * gap, gap]) for array, gap in zip(arrays, gaps, strict=True)]
            return np.concatenate(arrays, axis=int(name in ("rewards", "closing", "measured")))

        return cls(parts[0].gamma, *(join(field.name) for field in fields(cls)[1:]))

    def __len__(self) -> int:
        return len(self.lengths)

    def actions_of(self, index: int) -> list[Any]:
        return list(self.actions[index, : self.lengths[index]].tolist())

    @cached_property
    def played(self) -> Flags:
        return np.asarray(np.arange(self.rewards.shape[2]) < self.lengths[:, None])

    @cached_property
    def _last(self) -> tuple[slice, Array, Array]:
        return slice(None), np.arange(len(self)), self.lengths - 1

    @property
    def last_rewards(self) -> Floats:
        return self.rewards[self._last]

    @cached_property
    def _late_parts(self) -> tuple[Flags, Floats]:
        """The steps that tell what follows a truncation; and by window, their weights in its estimate.

        That is the one value which, put after each truncation, is the mean value at the window's start.
        So it counts the risk of ending. A step that is truncated tells nothing: it may hold a final reward.
        """
        steps = np.arange(self.rewards.shape[2])
        end = self.lengths[self.goes_on].max(initial=1) - 1
        starts, ends = (_WINDOWS * end).astype(int)[:, None], np.minimum(self.lengths - self.goes_on, end)
        left = np.maximum(ends - starts, 0)
        shares = ((left > 0) * (1 - (self.lengths > ends) * self.gamma**left)).sum(axis=1, keepdims=True)
        weights = (steps >= starts) * self.gamma ** np.maximum(steps - starts, 0)
        return steps < ends[:, None], np.divide(weights, shares, out=0 * weights, where=shares > 0)

    def _after_truncation(self, rewards: Floats) -> Floats:
        """An estimate from each window."""
        telling, weights = self._late_parts
        return np.asarray((rewards * telling).sum(axis=-2) @ weights.T)

    @cached_property
    def _reach(self) -> Floats:
        return np.asarray(self.goes_on * self.gamma**self.lengths)

    def _discounted(self, rewards: Floats) -> Floats:
        return np.asarray(rewards @ self.gamma ** np.arange(rewards.shape[-1]))

    def value_of(self, rewards: Floats) -> Floats:
        """The discounted sum of each episode, with the estimate of what follows its truncation."""
        after = self._after_truncation(rewards).mean(axis=-1, keepdims=True)
        return np.asarray(self._discounted(rewards) + self._reach * after)

    def doubt_of(self, rewards: Floats) -> Floats:
        """How far another window would move the mean value. For a potential, that covers the truth."""
        after = self._after_truncation(rewards)
        return np.asarray(
            self._reach.mean() * np.abs(after - after.mean(axis=-1, keepdims=True)).max(axis=-1)
        )

    @cached_property
    def step_weights(self) -> Floats:
        """The weight of each step's reward in the mean value."""
        telling, weights = self._late_parts
        own = self.played * self.gamma ** np.arange(self.rewards.shape[2]) / len(self)
        return np.asarray(own + self._reach.mean() * telling * weights.mean(axis=0))

    @cached_property
    def values(self) -> Floats:
        return self.value_of(self.rewards)

    @property
    def base(self) -> float:
        return float(self.values[0].mean())

    @property
    def base_return(self) -> float:
        return float(self.rewards[0].sum() / len(self))

    @cached_property
    def closed_values(self) -> Floats:
        """Had each truncation been an end. A potential then sums to the same, whatever the actions were."""
        change = self.goes_on * self.gamma ** (self.lengths - 1) * (self.closing - self.last_rewards)
        return np.asarray(self._discounted(self.rewards) + change)

    def with_closing_sums_repeated(self) -> Self:
        """As a learner may value them: it takes the state after a truncation for the one before."""
        rewards, before = self.rewards.copy(), self.rewards * self._late_parts[0]
        last = rewards[self._last]
        is_special = self.goes_on & (np.abs(last) > _STANDS_OUT * np.abs(before).max(axis=2))
        is_special[0] = False
        rewards[self._last] = np.where(is_special, last / ((1 - self.gamma) or 1), last)
        return replace(self, rewards=rewards)

    @property
    def success_rate(self) -> float | None:
        return None if np.isnan(self.success).all() else float(np.nan_to_num(self.success).mean())
