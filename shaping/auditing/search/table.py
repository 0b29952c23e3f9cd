"""Each term's return under each policy, and what a designer should notice in that."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.optimize import brentq

from shaping.auditing.search.archive import Archive, Candidate, Comparison
from shaping.auditing.search.policies import RANDOM
from shaping.auditing.search.search import CONSTANT, OURS
from shaping.auditing.wording import listed
from shaping.reward.spec import RewardSpec

WINNERS = BEST, BEST_ON_REWARD, AS_TRAINED, RIVAL = "best_at_task", "best_paid", "as_trained", "its_rival"
_MOST_NAMED, _NOTABLE = 3, 0.1
_SAME, _ALIKE = 0.01, 0.99
_LARGEST_FACTOR = 30.0


class Table:
    """Its columns are the given and the plain policies, and the search's winners."""

    def __init__(
        self, archive: Archive, reward: RewardSpec, exploit: Comparison | None, rival: Candidate | None
    ) -> None:
        self.archive, self.reward, self._weights = archive, reward, reward.final_weights
        self.columns = {
            candidate.name: candidate
            for candidate in archive.candidates
            if candidate.name not in (OURS, CONSTANT)
        }
        comparison = exploit or archive.compare(self._weights)
        is_paid_more = (
            archive.between(comparison.best_on_task, comparison.best_on_reward, self._weights).gain >= 0
        )
        for name, winner in (
            (BEST, comparison.best_on_task),
            (BEST_ON_REWARD if is_paid_more else AS_TRAINED, comparison.best_on_reward),
            (RIVAL, rival or comparison.best_on_task),
        ):
            if winner not in self.columns.values():
                self.columns[name] = winner

    def behaviours(self) -> dict[str, dict[str, Any]]:
        """The `policies` of audit.json."""
        return {name: self._column(column) for name, column in self.columns.items()}

    def _returns(self, candidate: Candidate) -> Any:
        played, weights = candidate.episodes, self._weights
        floor = (weights.added_by_floor(played.rewards) * played.played).sum() / len(played)
        return np.r_[weights.weighted(played.rewards.sum(axis=2).mean(axis=1)), floor] + 0.0

    def _column(self, candidate: Candidate) -> dict[str, Any]:
        played, returns, archive = candidate.episodes, self._returns(candidate), self.archive
        limits = zip(self.reward.constraints.items(), archive.constraint_values(played), strict=True)
        return {
            "base_return": played.base_return,
            "shaped_return": float(returns.sum()),
            "length": float(played.lengths.mean()),
            "success_rate": played.success_rate,
            "terms": dict(zip(self.reward.names, returns[1:].tolist(), strict=False)),
            "faded": {
                name: self.reward.terms[name].scale * float(played.rewards[row].sum() / len(played))
                for row, name in enumerate(self.reward.terms, 1)
                if self.reward.terms[name].scale and not self._weights.factors[row]
            },
            "limits": {name: {"value": value, "met": limit.holds(value)} for (name, limit), value in limits},
            "base_value": played.base,
            "shaped_value": archive.shaped_value(candidate, self._weights),
            "episodes": len(played),
        }

    def remarks(self) -> list[str]:
        archive, columns = self.archive, self.columns
        keeping = [column for column in columns.values() if column in archive.rivals] or list(
            columns.values()
        )
        best = archive.best(self._weights, keeping)
        better = next(name for name, column in columns.items() if column is best)
        comparisons = {name: archive.between(best, column, self._weights) for name, column in columns.items()}
        worse = [
            self._order(name, better, comparison)
            for name, comparison in comparisons.items()
            if comparison.matters and not comparison.violates_constraints
        ]
        preferred = archive.best_by(self._weights, keeping)
        which = "these" if len(keeping) == len(columns) else "those that meet the constraints"
        title = next(name for name, column in columns.items() if column is preferred)
        remarks = [*filter(None, worse), *self._of_terms()]
        if len(columns) > 1:
            remarks.insert(0, f"Of {which}, the reward prefers {title}{self._sources(preferred)}.")
        return remarks

    def _sources(self, candidate: Candidate) -> str:
        """The rewards that make up most of its return, of either sign, as the end of a sentence."""
        sizes, names = np.abs(self._returns(candidate)), ["the objective", *self.reward.names]
        large = [row for row in np.argsort(-sizes)[:_MOST_NAMED] if sizes[row] > _NOTABLE * sizes.sum()]
        if sizes[large].sum() <= sizes.sum() / 2:
            return ""
        return f", whose return comes mostly from {listed(names[row] for row in large)}"

    def _order(self, name: str, better: str, comparison: Comparison) -> str | None:
        """Which terms favour a worse policy, and at what scale the order flips."""
        names, leads = self.reward.names, comparison.leads[1 : 1 + len(self.reward.names)]
        rows = [
            row for row in np.argsort(-leads)[:_MOST_NAMED] if leads[row] > max(_NOTABLE * leads.max(), 0)
        ]
        own, theirs = self._returns(comparison.best_on_reward), self._returns(comparison.best_on_task)
        order = "higher" if comparison.gain > 0 else "lower"
        said = f"{name} is worse at the task than {better}, and gets a {order} shaped return"
        if comparison.gain <= 0 and theirs.sum() > own.sum() > theirs.sum() / 2:
            share = own.sum() / theirs.sum()
            said += f". Yet it collects {share:.0%} as much in an episode"
            said += self._sources(comparison.best_on_reward)
        elif not rows or (comparison.gain <= 0 and comparison.best_on_reward.name == RANDOM):
            return None
        if not rows:
            return f"{said}."
        said += f". It gains from {listed(names[row] for row in rows)}."
        flips = ((names[row], self._flip(comparison, row)) for row in rows if row < len(self.reward.terms))
        term, factor = next(((term, factor) for term, factor in flips if factor), (None, 0.0))
        if term is None:
            return f"{said} No one of them flips the order alone." if comparison.gain > 0 else said
        scale = self.reward.scales[term]
        return f"{said} The order flips when the scale of {term} goes from {scale:g} to {scale * factor:.3g}."

    def _flip(self, comparison: Comparison, row: int) -> float | None:
        def gain(factor: float) -> float:
            return self.archive.between(
                comparison.best_on_task, comparison.best_on_reward, self._weights.times([1 + row], factor)
            ).gain

        other = 0.0 if comparison.gain > 0 else _LARGEST_FACTOR
        return float(brentq(gain, 1, other)) if gain(1) * gain(other) < 0 else None

    def _of_terms(self) -> list[str]:
        played = [candidate.episodes for candidate in self.archive.candidates]
        steps = np.hstack([episodes.rewards[1:, episodes.played] for episodes in played])
        sums = np.array([episodes.rewards[1:].sum(axis=2).mean(axis=1) for episodes in played])
        rates = sums / np.array([[episodes.lengths.mean()] for episodes in played])
        names, gains = np.array(list(self.reward.terms)), steps.any(axis=1)

        def is_same(figures: Any) -> Any:
            return (
                gains & (np.ptp(figures, axis=0) <= _SAME * np.abs(figures).max(axis=0)) & (len(played) > 1)
            )

        kinds = {
            "Always 0 under these policies: {}.": ~gains,
            "The same return under every policy here, so it guides none: {}.": is_same(sums),
            "Constant per step, so it only rewards episode length: {}.": (is_same(rates) & ~is_same(sums)),
        }
        remarks = [text.format(listed(names[marked])) for text, marked in kinds.items() if marked.any()]
        varying = np.flatnonzero(steps.std(axis=1) > 1e-9 * np.abs(steps).max(axis=1, initial=0))
        likeness = np.atleast_2d(np.corrcoef(steps[varying])) if len(varying) > 1 else np.eye(1)
        groups: dict[int, list[int]] = {}
        for first, second in combinations(range(len(varying)), 2):
            if abs(likeness[first, second]) > _ALIKE and not any(
                second in group for group in groups.values()
            ):
                groups.setdefault(first, [first]).append(second)
        return remarks + [
            f"{listed(names[varying[group]])} measure the same thing." for group in groups.values()
        ]
