"""The policies that have been played. Any weights are scored from their episodes, with no simulator."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.policies import RANDOM
from shaping.evidence import lead
from shaping.reward.constraint import Limit
from shaping.reward.weights import Weights
from shaping.rollout import Policy
from shaping.step import Flags, Floats

MATTERS = 0.05
"""A loss counts if it is over this share of the range of base values."""
LARGE = 0.125
"""A share of the range that is worth a run, and that leaves a doubt if it is only suspected."""
GROUPS = 16
"""Episodes are averaged in so many groups before they are ranked, so that rare large rewards count."""
_LEVEL, _ROUNDING = 0.003, 1e-5
_SLACK = 0.1  # A short run settles about its bound, and not within it.
_DENSE, _NEAR = 0.25, 3


@dataclass(eq=False)
class Candidate:
    name: str
    policy: Policy
    episodes: Episodes
    """From the starts that all share."""
    is_unskilled: bool = False

    @property
    def base(self) -> float:
        return self.episodes.base


class Archive:
    """`potentials` and `debts` mark the rewards that are one by construction."""

    def __init__(self, limits: Collection[Limit], potentials: Flags, debts: Flags) -> None:
        self.candidates: list[Candidate] = []
        self.limits, self._potentials, self._debts = limits, potentials, debts
        self.shown_worse: Candidate | None = None
        """On more episodes than are kept here."""
        self.alike = potentials
        """The rewards that shift every policy's value by the same amount."""

    def add(self, candidate: Candidate) -> Candidate:
        self.candidates.append(candidate)
        self.revise()
        return candidate

    def revise(self) -> None:
        self.alike = self._potentials | (self._values_alike() & ~self._debts)
        self.alike[0] = False
        played = [candidate.episodes for candidate in self.candidates]
        surest = np.argmin([episodes.doubt_of(episodes.rewards) for episodes in played], axis=0)
        self._shifts = np.array([played[index].values[row].mean() for row, index in enumerate(surest)])

    def values(self, episodes: Episodes) -> Floats:
        """Of each reward in each episode, with one figure for those that are `alike`."""
        return np.where(self.alike[:, None], self._shifts[:, None], episodes.values)

    def _values_alike(self) -> Flags:
        """A potential that is written as a bonus leaves γ^T Φ at a truncation, and that is no gain.

        It shows exactly if it heeds `terminated`, or else to within the doubt of the bootstrap.
        """
        played = [candidate.episodes for candidate in self.candidates]
        count = len(played[0])
        rounding = _ROUNDING * np.max(
            [np.abs(episodes.rewards).max(axis=(1, 2)) for episodes in played], axis=0
        )
        closed, values = (
            np.array([getattr(episodes, name) for episodes in played]) for name in ("closed_values", "values")
        )
        rounding += _ROUNDING * np.abs(closed).max(axis=(0, 2))
        leads = values - np.median(values, axis=0)
        room = (
            [episodes.doubt_of(episodes.rewards) for episodes in played]
            + 3 * leads.std(axis=2) / np.sqrt(count)
            + rounding
        )
        overlap = (leads.mean(axis=2) - room).max(axis=0) <= (leads.mean(axis=2) + room).min(axis=0)
        shares = [
            np.count_nonzero(episodes.rewards, axis=(1, 2)) / episodes.lengths.sum() for episodes in played
        ]
        is_dense = (np.max(shares, axis=0) > _DENSE) & any(episodes.goes_on.any() for episodes in played)
        return np.asarray((np.ptp(closed, axis=0).max(axis=1) < rounding) | (overlap & is_dense))

    def parts(self, episodes: Episodes, weights: Weights) -> Floats:
        """The value of each weighted reward in each episode, and last that of the floor."""
        floor = np.zeros(len(episodes))
        if weights.floor is not None:
            floor = episodes.value_of(weights.added_by_floor(episodes.rewards) * episodes.played)
        return np.vstack([weights.weighted(self.values(episodes)), floor])

    def shaped_value(self, candidate: Candidate, weights: Weights) -> float:
        return float(self.parts(candidate.episodes, weights).sum(axis=0).mean())

    def doubt(self, episodes: Episodes, weights: Weights) -> float:
        total = Weights(weights.factors * ~self.alike).combine(episodes.rewards)
        return float(episodes.doubt_of(total + weights.added_by_floor(episodes.rewards) * episodes.played))

    def constraint_values(self, episodes: Episodes) -> list[float]:
        counts = {"step": episodes.lengths.sum(), "episode": len(episodes)}
        return [
            float(costs.sum() / counts[limit.per])
            for limit, costs in zip(self.limits, episodes.measured, strict=True)
        ]

    def meets_constraints(self, episodes: Episodes) -> bool:
        pairs = zip(self.limits, self.constraint_values(episodes), strict=True)
        return all(
            limit.min - _SLACK * abs(limit.min) <= value <= limit.max + _SLACK * abs(limit.max)
            for limit, value in pairs
        )

    @property
    def rivals(self) -> list[Candidate]:
        """Those that meet the constraints, if any do."""
        return [
            candidate for candidate in self.candidates if self.meets_constraints(candidate.episodes)
        ] or self.candidates

    def best(self, weights: Weights, among: Iterable[Candidate] | None = None) -> Candidate:
        """On the objective. Of equals, the best on the reward."""
        among = list(among or self.rivals)
        top = max(candidate.base for candidate in among)
        return self.best_by(
            weights, (candidate for candidate in among if candidate.base >= top - _ROUNDING * self.span)
        )

    def best_by(self, weights: Weights, among: Iterable[Candidate] | None = None) -> Candidate:
        return max(
            among or self.rivals,
            key=lambda candidate: (self.shaped_value(candidate, weights), candidate.base),
        )

    @property
    def span(self) -> float:
        return span_of(
            max(rival.base for rival in self.rivals),
            [candidate.base for candidate in self.candidates if candidate.is_unskilled],
            min(candidate.base for candidate in self.candidates),
            next((candidate.base for candidate in self.candidates if candidate.name == RANDOM), -np.inf),
        )

    def luck(self, weights: Weights) -> float:
        """How much luck blurs the best policy's lead over the best on the reward, and those near it."""
        comparison = self.compare(weights)
        near = sorted(self.rivals, key=lambda candidate: -candidate.base)[:_NEAR]
        losses = [
            self.between(comparison.best_on_task, other, weights).losses
            for other in (comparison.best_on_reward, *near)
        ]
        return float(
            np.std(losses, axis=1).max() / np.sqrt(len(comparison.of_best_on_task)) / (comparison.span or 1)
        )

    def compare(self, weights: Weights) -> "Comparison":
        return self.between(self.best(weights), self.best_by(weights), weights)

    def between(self, best_on_task: Candidate, best_on_reward: Candidate, weights: Weights) -> "Comparison":
        return Comparison(
            self, weights, best_on_task, best_on_reward, best_on_task.episodes, best_on_reward.episodes
        )


def span_of(best: float, unskilled: Sequence[float], worst: float, random: float) -> float:
    """The range of base values: down to typical unskilled play, and at least half way to the worst or 0.

    Typical is the median, or random play if that is better. The very worst may cost without bound.
    """
    below = [value for value in unskilled if value < best - _ROUNDING * abs(best)]
    typical = max([float(np.median(below or [worst])), *([random] if random in below else [])])
    return max(best - typical, min(best - worst, abs(best)) / 2)


@dataclass(frozen=True)
class Comparison:
    """A policy that serves the objective and one that the reward may prefer, each with its episodes."""

    archive: Archive
    weights: Weights
    best_on_task: Candidate
    best_on_reward: Candidate
    of_best_on_task: Episodes
    of_best_on_reward: Episodes

    @property
    def loss(self) -> float:
        return self.of_best_on_task.base - self.of_best_on_reward.base

    @property
    def span(self) -> float:
        return max(self.archive.span, self.loss)

    @property
    def violates_constraints(self) -> bool:
        """Only a policy of the user's can, since no other is then taken for the best on the reward."""
        return self.best_on_reward not in (rivals := self.archive.rivals) and self.best_on_task in rivals

    @property
    def matters(self) -> bool:
        return self.violates_constraints or self.loss > max(
            MATTERS * self.span, _ROUNDING * abs(self.of_best_on_task.base)
        )

    def _parts(self) -> list[Floats]:
        return [
            self.archive.parts(episodes, self.weights)
            for episodes in (self.of_best_on_task, self.of_best_on_reward)
        ]

    @property
    def leads(self) -> Floats:
        """How much more each term, and the floor, gives the best on the reward."""
        best_on_task, best_on_reward = self._parts()
        return np.asarray(best_on_reward.mean(axis=1) - best_on_task.mean(axis=1))

    @property
    def gain(self) -> float:
        return float(self.leads.sum())

    @property
    def doubt(self) -> float:
        """A difference in shaped value that rounding, or the bootstrap at truncations, could explain."""
        doubts = (
            self.archive.doubt(episodes, self.weights)
            for episodes in (self.of_best_on_task, self.of_best_on_reward)
        )
        return sum(doubts) + _ROUNDING * float(np.abs(self.leads).max())

    @property
    def is_suspect(self) -> bool:
        return self.matters and self.gain > 0

    # The rest is for episodes from the same starts.

    @property
    def losses(self) -> Floats:
        return np.asarray(self.of_best_on_task.values[0] - self.of_best_on_reward.values[0])

    @property
    def loses(self) -> bool:
        return self.matters and (self.violates_constraints or _sign(self.losses) > 0)

    @property
    def shaped_order(self) -> int:
        """1 if the best on the reward clearly gets more, −1 if clearly less, or else 0."""
        best_on_task, best_on_reward = self._parts()
        side = int(np.sign(self.gain))
        return side * (_sign(side * (best_on_reward - best_on_task).sum(axis=0) - self.doubt) > 0)

    @property
    def is_exploit(self) -> bool:
        return self.loses and self.shaped_order > 0


def _sign(differences: Floats) -> int:
    means = np.array([group.mean() for group in np.array_split(differences, min(GROUPS, len(differences)))])
    return lead(means, 0 * means, gain=means.mean(), paired=True).sign(_LEVEL) if len(means) > 1 else 0
