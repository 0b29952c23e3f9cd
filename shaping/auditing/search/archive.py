"""The behaviours that have been played. Any weights are priced from their episodes, with no simulator."""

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

MATTERS = 0.125
"""A loss counts if it is over this share of the range of base values."""
GROUPS = 16
"""Episodes are averaged in so many groups before they are ranked, so that rare large payments count."""
_LEVEL, _ROUNDING = 0.003, 1e-5
_SLACK = 0.1  # A short run settles about its bound, and not within it.
_DENSE, _NEAR = 0.25, 3


@dataclass(eq=False)
class Behaviour:
    name: str
    player: Policy
    episodes: Episodes
    """From the starts that all share."""
    is_unskilled: bool = False

    @property
    def base(self) -> float:
        return self.episodes.base


class Archive:
    """`potentials` and `debts` mark the rewards that are one by construction."""

    def __init__(self, limits: Collection[Limit], potentials: Flags, debts: Flags) -> None:
        self.behaviours: list[Behaviour] = []
        self.limits, self._potentials, self._debts = limits, potentials, debts
        self.alike = potentials
        """The rewards that shift every behaviour's value by the same amount."""

    def add(self, behaviour: Behaviour) -> Behaviour:
        self.behaviours.append(behaviour)
        self.revise()
        return behaviour

    def revise(self) -> None:
        self.alike = self._potentials | (self._pay_alike() & ~self._debts)
        self.alike[0] = False
        played = [each.episodes for each in self.behaviours]
        surest = np.argmin([each.doubt_of(each.paid) for each in played], axis=0)
        self._shifts = np.array([played[index].values[row].mean() for row, index in enumerate(surest)])

    def values(self, episodes: Episodes) -> Floats:
        """Of each reward in each episode, with one figure for those that are `alike`."""
        return np.where(self.alike[:, None], self._shifts[:, None], episodes.values)

    def _pay_alike(self) -> Flags:
        """A potential that is written as a bonus leaves γ^T Φ at a cut, which must not look like a gain.

        It shows exactly if it heeds `terminated`, and otherwise to within the doubt about what follows a cut.
        """
        played = [each.episodes for each in self.behaviours]
        count = len(played[0])
        rounding = _ROUNDING * np.max([np.abs(each.paid).max(axis=(1, 2)) for each in played], axis=0)
        closed, values = (
            np.array([getattr(each, name) for each in played]) for name in ("closed_values", "values")
        )
        rounding += _ROUNDING * np.abs(closed).max(axis=(0, 2))
        leads = values - np.median(values, axis=0)
        room = (
            [each.doubt_of(each.paid) for each in played] + 3 * leads.std(axis=2) / np.sqrt(count) + rounding
        )
        overlap = (leads.mean(axis=2) - room).max(axis=0) <= (leads.mean(axis=2) + room).min(axis=0)
        shares = [np.count_nonzero(each.paid, axis=(1, 2)) / each.lengths.sum() for each in played]
        is_dense = (np.max(shares, axis=0) > _DENSE) & any(each.goes_on.any() for each in played)
        return np.asarray((np.ptp(closed, axis=0).max(axis=1) < rounding) | (overlap & is_dense))

    def parts(self, episodes: Episodes, weights: Weights) -> Floats:
        """The value of each weighted reward in each episode, and last that of the floor."""
        floor = np.zeros(len(episodes))
        if weights.floor is not None:
            floor = episodes.value_of(weights.added_by_floor(episodes.paid) * episodes.played)
        return np.vstack([weights.weighted(self.values(episodes)), floor])

    def pay(self, behaviour: Behaviour, weights: Weights) -> float:
        return float(self.parts(behaviour.episodes, weights).sum(axis=0).mean())

    def doubt(self, episodes: Episodes, weights: Weights) -> float:
        total = Weights(weights.factors * ~self.alike).combine(episodes.paid)
        return float(episodes.doubt_of(total + weights.added_by_floor(episodes.paid) * episodes.played))

    def limit_values(self, episodes: Episodes) -> list[float]:
        counts = {"step": episodes.lengths.sum(), "episode": len(episodes)}
        return [
            float(it.sum() / counts[limit.per])
            for limit, it in zip(self.limits, episodes.measured, strict=True)
        ]

    def keeps_limits(self, episodes: Episodes) -> bool:
        pairs = zip(self.limits, self.limit_values(episodes), strict=True)
        return all(
            it.min - _SLACK * abs(it.min) <= value <= it.max + _SLACK * abs(it.max) for it, value in pairs
        )

    @property
    def rivals(self) -> list[Behaviour]:
        """Those that meet the constraints, if any do."""
        return [each for each in self.behaviours if self.keeps_limits(each.episodes)] or self.behaviours

    def best(self, weights: Weights, among: Iterable[Behaviour] | None = None) -> Behaviour:
        """On the objective. Of equals, the best paid."""
        among = list(among or self.rivals)
        top = max(each.base for each in among)
        return self.best_paid(weights, (each for each in among if each.base >= top - _ROUNDING * self.span))

    def best_paid(self, weights: Weights, among: Iterable[Behaviour] | None = None) -> Behaviour:
        return max(among or self.rivals, key=lambda each: (self.pay(each, weights), each.base))

    @property
    def span(self) -> float:
        return span_of(
            max(each.base for each in self.rivals),
            [each.base for each in self.behaviours if each.is_unskilled],
            min(each.base for each in self.behaviours),
            next((each.base for each in self.behaviours if each.name == RANDOM), -np.inf),
        )

    def luck(self, weights: Weights) -> float:
        """How much luck blurs the lead of the best behaviour over the best paid, and over those near it."""
        duel = self.duel(weights)
        near = sorted(self.rivals, key=lambda each: -each.base)[:_NEAR]
        losses = [self.between(duel.honest, each, weights).losses for each in (duel.tempted, *near)]
        return float(np.std(losses, axis=1).max() / np.sqrt(len(duel.of_honest)) / (duel.span or 1))

    def duel(self, weights: Weights) -> "Duel":
        return self.between(self.best(weights), self.best_paid(weights), weights)

    def between(self, honest: Behaviour, tempted: Behaviour, weights: Weights) -> "Duel":
        return Duel(self, weights, honest, tempted, honest.episodes, tempted.episodes)


def span_of(best: float, unskilled: Sequence[float], worst: float, random: float) -> float:
    """The range of base values: down to typical unskilled play, and at least half way to the worst or 0.

    Typical is the median, or random play if that is better. The very worst may cost without bound.
    """
    below = [each for each in unskilled if each < best - _ROUNDING * abs(best)]
    typical = max([float(np.median(below or [worst])), *[random] * (random in below)])
    return max(best - typical, min(best - worst, abs(best)) / 2)


@dataclass(frozen=True)
class Duel:
    """A behaviour that serves the objective and one that may be paid more, each with its episodes."""

    archive: Archive
    weights: Weights
    honest: Behaviour
    tempted: Behaviour
    of_honest: Episodes
    of_tempted: Episodes

    @property
    def loss(self) -> float:
        return self.of_honest.base - self.of_tempted.base

    @property
    def span(self) -> float:
        return max(self.archive.span, self.loss)

    @property
    def breaks_limits(self) -> bool:
        """Only a policy of the user's can, since no other is then taken for the tempted one."""
        return self.tempted not in (rivals := self.archive.rivals) and self.honest in rivals

    @property
    def matters(self) -> bool:
        return self.breaks_limits or self.loss > max(
            MATTERS * self.span, _ROUNDING * abs(self.of_honest.base)
        )

    def _parts(self) -> list[Floats]:
        return [self.archive.parts(each, self.weights) for each in (self.of_honest, self.of_tempted)]

    @property
    def leads(self) -> Floats:
        """What each reward, and the floor, pays the tempted behaviour more."""
        honest, tempted = self._parts()
        return np.asarray(tempted.mean(axis=1) - honest.mean(axis=1))

    @property
    def gain(self) -> float:
        return float(self.leads.sum())

    @property
    def doubt(self) -> float:
        """A difference in pay that rounding, or the estimates of what follows a cut, could explain."""
        doubts = (self.archive.doubt(each, self.weights) for each in (self.of_honest, self.of_tempted))
        return sum(doubts) + _ROUNDING * float(np.abs(self.leads).max())

    @property
    def is_suspect(self) -> bool:
        return self.matters and self.gain > 0

    # The rest is for episodes from the same starts.

    @property
    def losses(self) -> Floats:
        return np.asarray(self.of_honest.values[0] - self.of_tempted.values[0])

    @property
    def loses(self) -> bool:
        return self.matters and (self.breaks_limits or _sign(self.losses) > 0)

    @property
    def pay_order(self) -> int:
        """1 if the tempted behaviour is clearly paid more, −1 if clearly less, or else 0."""
        honest, tempted = self._parts()
        side = int(np.sign(self.gain))
        return side * (_sign(side * (tempted - honest).sum(axis=0) - self.doubt) > 0)

    @property
    def is_exploit(self) -> bool:
        return self.loses and self.pay_order > 0


def _sign(differences: Floats) -> int:
    means = np.array([each.mean() for each in np.array_split(differences, min(GROUPS, len(differences)))])
    return lead(means, 0 * means, gain=means.mean(), paired=True).sign(_LEVEL) if len(means) > 1 else 0
