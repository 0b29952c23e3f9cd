"""Whether a policy does the task: by the simulator's own measure, or else beside unskilled play."""

import numpy as np

from shaping.auditing.search.archive import Archive
from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.policies import RANDOM

WELL = 0.8
"""The share of episodes that must succeed, or of the way from random play to a task's threshold."""


class Standards:
    def __init__(self, archive: Archive, threshold: float | None) -> None:
        self._archive, self._threshold = archive, threshold

    def has_a_measure(self, episodes: Episodes) -> bool:
        return self._threshold is not None or self._success_rate(episodes) is not None

    def is_solved_in(self, episodes: Episodes) -> bool:
        return self.has_a_measure(episodes) and not self.shortfall(episodes)

    def was_never_earned(self) -> bool:
        """Whether no policy has ever succeeded, or been given anything by the objective but one constant."""
        played = [candidate.episodes for candidate in self._archive.candidates]
        if rates := [episodes.success_rate for episodes in played if episodes.success_rate is not None]:
            return not any(rates)
        rewards = np.concatenate([episodes.rewards[0][episodes.played] for episodes in played])
        is_constant = not np.ptp(rewards) and rewards[0] <= 0
        return bool(
            is_constant and not (rewards[0] and any(episodes.terminated.any() for episodes in played))
        )

    def shortfall(self, episodes: Episodes, fresh: Episodes | None = None) -> str | None:
        """What shows that a policy does not do the task well, if anything does.

        Luck may have helped to choose it, so its successes are counted on `fresh` episodes if there are any.
        """
        archive, threshold = self._archive, self._threshold
        random = next((rival.episodes for rival in archive.candidates if rival.name == RANDOM), episodes)
        earned, by_chance = episodes.base_return, random.base_return
        if not archive.meets_constraints(episodes):
            return "violates a constraint"
        if threshold is not None and not archive.limits:
            is_short = earned < min(threshold, by_chance + WELL * (threshold - by_chance))
            return f"scores {earned:.4g}, where {threshold:g} counts as solved" if is_short else None
        if (rate := self._success_rate(fresh or episodes)) is not None and rate < WELL:
            return f"succeeds in {rate:.0%} of episodes"
        unskilled = (candidate.episodes for candidate in archive.candidates if candidate.is_unskilled)
        leads = [episodes.values[0] - other.values[0] for other in unskilled]
        rounding = 1e-9 * abs(episodes.base)
        is_ahead = [lead.mean() > 3 * lead.std() / np.sqrt(len(lead)) + rounding for lead in leads]
        # A constant action may be the optimum, unless it only avoids the objective's costs.
        has_earned = rate is not None or (episodes.rewards[0] > 0).any() or episodes.terminated.all()
        is_skilled = all(is_ahead) or (any(is_ahead) and has_earned)
        return None if is_skilled else "is not clearly better than random or constant actions"

    def _success_rate(self, episodes: Episodes) -> float | None:
        """With no flag for it, an objective that comes only at the end counts a gain as a success."""
        if episodes.success_rate is not None:
            return episodes.success_rate
        played = [candidate.episodes for candidate in self._archive.candidates]
        is_final = all(
            np.count_nonzero(other.rewards[0]) == np.count_nonzero(other.last_rewards[0]) for other in played
        )
        if is_final and any((other.last_rewards[0] > 0).any() for other in played):
            return float((episodes.last_rewards[0] > 0).mean())
        return None
