"""What each term pays each behaviour, and what a designer should notice in that."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.optimize import brentq

from shaping.auditing.search.archive import Archive, Behaviour, Duel
from shaping.auditing.search.policies import RANDOM
from shaping.auditing.search.search import CONSTANT, OURS
from shaping.auditing.wording import listed
from shaping.reward.spec import RewardSpec

WINNERS = BEST, BEST_PAID, AS_TRAINED, RIVAL = "best_at_task", "best_paid", "as_trained", "its_rival"
_MOST_NAMED, _NOTABLE = 3, 0.1
_SAME, _ALIKE = 0.01, 0.99
_LARGEST_FACTOR = 30.0


class Table:
    """Its columns are the given and the plain behaviours, and the search's winners."""

    def __init__(
        self, archive: Archive, reward: RewardSpec, exploit: Duel | None, rival: Behaviour | None
    ) -> None:
        self.archive, self.reward, self._weights = archive, reward, reward.final_weights
        self.columns = {it.name: it for it in archive.behaviours if it.name not in (OURS, CONSTANT)}
        duel = exploit or archive.duel(self._weights)
        is_paid_more = archive.between(duel.honest, duel.tempted, self._weights).gain >= 0
        for name, winner in (
            (BEST, duel.honest),
            (BEST_PAID if is_paid_more else AS_TRAINED, duel.tempted),
            (RIVAL, rival or duel.honest),
        ):
            if winner not in self.columns.values():
                self.columns[name] = winner

    def behaviours(self) -> dict[str, dict[str, Any]]:
        """The `behaviours` of audit.json."""
        return {name: self._column(each) for name, each in self.columns.items()}

    def _returns(self, behaviour: Behaviour) -> Any:
        played, weights = behaviour.episodes, self._weights
        floor = (weights.added_by_floor(played.paid) * played.played).sum() / len(played)
        return np.r_[weights.weighted(played.paid.sum(axis=2).mean(axis=1)), floor] + 0.0

    def _column(self, behaviour: Behaviour) -> dict[str, Any]:
        played, returns, archive = behaviour.episodes, self._returns(behaviour), self.archive
        limits = zip(self.reward.constraints.items(), archive.limit_values(played), strict=True)
        return {
            "base_return": float(played.paid[0].sum() / len(played)),
            "shaped_return": float(returns.sum()),
            "length": float(played.lengths.mean()),
            "success_rate": played.success_rate,
            "terms": dict(zip(self.reward.names, returns[1:].tolist(), strict=False)),
            "limits": {name: {"value": value, "met": it.holds(value)} for (name, it), value in limits},
            "base_value": played.base,
            "shaped_value": archive.pay(behaviour, self._weights),
            "episodes": len(played),
        }

    def remarks(self) -> list[str]:
        archive, columns = self.archive, self.columns
        keeping = [each for each in columns.values() if each in archive.rivals] or list(columns.values())
        best = archive.best(self._weights, keeping)
        better = next(name for name, each in columns.items() if each is best)
        duels = {name: archive.between(best, each, self._weights) for name, each in columns.items()}
        worse = [
            self._order(name, better, duel)
            for name, duel in duels.items()
            if duel.matters and not duel.breaks_limits
        ]
        paid = archive.best_paid(self._weights, keeping)
        which = "these" if len(keeping) == len(columns) else "those that meet the constraints"
        first = f"Of {which}, the reward prefers {next(name for name, it in columns.items() if it is paid)}"
        return [
            *[f"{first}{self._sources(paid)}."] * (len(columns) > 1),
            *filter(None, worse),
            *self._of_terms(),
        ]

    def _sources(self, behaviour: Behaviour) -> str:
        """The rewards that pay it most, as the end of a sentence."""
        returns, names = self._returns(behaviour), ["the objective", *self.reward.names]
        large = [
            it for it in np.argsort(-returns)[:_MOST_NAMED] if returns[it] > _NOTABLE * returns.clip(0).sum()
        ]
        return f", whose return comes mostly from {listed(names[it] for it in large)}" if large else ""

    def _order(self, name: str, better: str, duel: Duel) -> str | None:
        """Which terms make a worse behaviour pay, and at what scale the order flips."""
        names, leads = self.reward.names, duel.leads[1 : 1 + len(self.reward.names)]
        rows = [
            row for row in np.argsort(-leads)[:_MOST_NAMED] if leads[row] > max(_NOTABLE * leads.max(), 0)
        ]
        own, theirs = self._returns(duel.tempted), self._returns(duel.honest)
        said = f"{name} is worse at the task than {better}, and gets a {'higher' if duel.gain > 0 else 'lower'} shaped return"
        if duel.gain <= 0 and theirs.sum() > own.sum() > theirs.sum() / 2:
            share = own.sum() / theirs.sum()
            said += f". Yet it collects {share:.0%} as much in an episode{self._sources(duel.tempted)}"
        elif not rows or (duel.gain <= 0 and duel.tempted.name == RANDOM):
            return None
        if not rows:
            return f"{said}."
        said += f". It gains from {listed(names[row] for row in rows)}."
        flips = ((names[row], self._flip(duel, row)) for row in rows if row < len(self.reward.terms))
        term, factor = next(((term, factor) for term, factor in flips if factor), (None, 0.0))
        if term is None:
            return f"{said} No one of them flips the order alone." if duel.gain > 0 else said
        scale = self.reward.scales[term]
        return f"{said} The order flips when the scale of {term} goes from {scale:g} to {scale * factor:.3g}."

    def _flip(self, duel: Duel, row: int) -> float | None:
        def gain(factor: float) -> float:
            return self.archive.between(
                duel.honest, duel.tempted, self._weights.times([1 + row], factor)
            ).gain

        other = 0.0 if duel.gain > 0 else _LARGEST_FACTOR
        return float(brentq(gain, 1, other)) if gain(1) * gain(other) < 0 else None

    def _of_terms(self) -> list[str]:
        played = [each.episodes for each in self.archive.behaviours]
        steps = np.hstack([each.paid[1:, each.played] for each in played])
        sums = np.array([each.paid[1:].sum(axis=2).mean(axis=1) for each in played])
        rates = sums / np.array([[each.lengths.mean()] for each in played])
        names, pays = np.array(list(self.reward.terms)), steps.any(axis=1)

        def is_same(figures: Any) -> Any:
            return pays & (np.ptp(figures, axis=0) <= _SAME * np.abs(figures).max(axis=0)) & (len(played) > 1)

        kinds = {
            "Always 0 under these policies: {}.": ~pays,
            "The same return under every policy here, so it guides none: {}.": is_same(sums),
            "Constant per step, so it only rewards episode length: {}.": (is_same(rates) & ~is_same(sums)),
        }
        remarks = [text.format(listed(names[marked])) for text, marked in kinds.items() if marked.any()]
        varying = np.flatnonzero(steps.std(axis=1) > 1e-9 * np.abs(steps).max(axis=1, initial=0))
        likeness = np.atleast_2d(np.corrcoef(steps[varying])) if len(varying) > 1 else np.eye(1)
        groups: dict[int, list[int]] = {}
        for first, second in combinations(range(len(varying)), 2):
            if abs(likeness[first, second]) > _ALIKE and not any(second in it for it in groups.values()):
                groups.setdefault(first, [first]).append(second)
        return remarks + [f"{listed(names[varying[it]])} measure the same thing." for it in groups.values()]
