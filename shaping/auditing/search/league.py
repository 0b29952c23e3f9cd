"""The policies that the search has kept, all played on the same seeds, and what they say of any weighting."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shaping.auditing.search.arena import Arena
from shaping.auditing.search.episodes import Job, Outcome
from shaping.auditing.search.policies import Policy
from shaping.evidence import lead
from shaping.step import Flags, Floats

MATTERS = 0.1
"""A loss counts if it is over this share of the range of base values found."""
_BEYOND_NOISE = 3.0
_ROUNDING = 1e-5
_FINALISTS, _LONG_EPISODES = 3, 4


@dataclass(frozen=True, eq=False)
class Entry:
    """A policy, and its episodes on some seeds."""

    policy: Policy
    outcomes: Sequence[Outcome]

    @cached_property
    def values(self) -> Floats:
        """By episode: the base value, and that of each term."""
        return self.field("values")

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.values.mean(axis=0))

    @property
    def base(self) -> float:
        return float(self.mean[0])

    @property
    def success_rate(self) -> float | None:
        flags = [outcome.success for outcome in self.outcomes]
        return None if set(flags) == {None} else float(np.mean([bool(flag) for flag in flags]))

    def field(self, name: str) -> Floats:
        return np.array([getattr(outcome, name) for outcome in self.outcomes])

    def average(self, name: str) -> float:
        return float(self.field(name).mean())


def exceeds(differences: Floats, margin: float, errors: float) -> bool:
    """Whether paired differences lie above `margin`, as surely as by that many standard errors.

    Below 0, whether they may. While it only steers the search, a few episodes that all agree are enough.
    """
    if errors < 0:
        return not exceeds(-differences, -margin, -errors)
    if not errors or differences.mean() <= margin:
        return bool(differences.mean() > margin)
    if errors < _BEYOND_NOISE and differences.min() > margin:
        return True
    found = lead(differences, np.full(len(differences), margin), gain=1, paired=True)
    return found.sign(math.erfc(errors / math.sqrt(2))) > 0


@dataclass(frozen=True)
class Duel:
    """Two policies on the same seeds: one that serves the objective, and one that may be paid more."""

    honest: Entry
    tempted: Entry
    weights: Floats
    span: float
    """The range of base values found."""
    seeds: Sequence[int] = ()
    """Where they are fresh ones."""

    @property
    def loss(self) -> Floats:
        return np.asarray(self.honest.values[:, 0] - self.tempted.values[:, 0])

    @property
    def gain(self) -> Floats:
        """What follows a cut is estimated in two ways, and the one that shows the smaller gain counts."""
        weights = self.weights * ~self.alike
        return np.asarray(min((self._lead(field) @ weights for field in ("values", "straight")), key=np.mean))

    @property
    def alike(self) -> Flags:
        """The rewards that pay both the same in every episode, up to rounding, as a potential does."""
        sizes = np.maximum(self.honest.field("largest"), self.tempted.field("largest")).max(axis=0)
        gaps = [np.abs(self._lead(field)).max(axis=0) for field in ("values", "settled")]
        return np.asarray(np.min(gaps, axis=0) <= _ROUNDING * sizes)

    def _lead(self, field: str) -> Floats:
        return self.tempted.field(field) - self.honest.field(field)

    def in_order(self) -> "Duel":
        """On fresh seeds, either policy may turn out the better one for either reward."""
        honest = self.honest if self.loss.mean() >= 0 else self.tempted
        return replace(self, honest=honest, tempted=self.tempted if self.gain.mean() >= 0 else self.honest)

    def loses(self, errors: float = _BEYOND_NOISE) -> bool:
        rounding = _ROUNDING * abs(self.honest.base)
        return exceeds(self.loss, MATTERS * self.span, min(errors, 1.0)) and exceeds(
            self.loss, rounding, errors
        )

    def gains(self, errors: float = _BEYOND_NOISE) -> bool:
        return exceeds(self.gain, _ROUNDING * max(abs(self.honest.base), self.span), errors)

    def exploits(self, errors: float = _BEYOND_NOISE) -> bool:
        return self.loses(errors) and self.gains(errors)


class League:
    def __init__(self, arena: Arena, episodes: int, length: int | None = None) -> None:
        self._arena, self._seeds, self._length = arena, arena.seeds(episodes), length or arena.length
        self.entries: list[Entry] = []

    def enter(self, policies: Iterable[Policy]) -> list[Entry]:
        arena, count, policies = self._arena, len(self._seeds), list(policies)
        outcomes = arena.play(
            [Job(policy, seed, self._length) for policy in policies for seed in self._seeds]
        )
        new = [Entry(policy, outcomes[n * count : (n + 1) * count]) for n, policy in enumerate(policies)]
        self.entries += new
        return new

    @property
    def span(self) -> float:
        return float(np.ptp([entry.base for entry in self.entries]))

    def best(self, weights: Floats, then: Floats, among: Sequence[Entry] = ()) -> Entry:
        """`then` breaks ties."""
        entries = among or self.entries
        means = np.array([entry.mean for entry in entries])
        scores = means @ weights
        tied = scores >= scores.max() - 1e-9 * np.abs(scores).max()
        return entries[int(np.where(tied, means @ then, -np.inf).argmax())]

    def duel(self, weights: Floats) -> Duel:
        """The best for the objective, against the best for this weighting."""
        base = np.eye(len(weights))[0]
        return Duel(self.best(base, weights), self.best(weights, base), weights, self.span)

    def playoff(self, weights: Floats, episodes: int) -> Duel:
        """As `duel`, with the leaders ranked again on more seeds: on a few, a lucky policy comes first."""
        leaders, final = self._leaders(weights), League(self._arena, episodes)
        again = final.enter(entry.policy for entry in leaders)
        final.entries = [
            Entry(a.policy, [*a.outcomes, *b.outcomes]) for a, b in zip(leaders, again, strict=True)
        ]
        return replace(final.duel(weights), span=self.span)

    def long_playoff(self, weights: Floats) -> Duel:
        """The leaders, and the best paid of the clearly worse policies, ranked on longer episodes alone."""
        arena, level = self._arena, self.duel(weights).honest.base - MATTERS * self.span
        worse = self._first(weights, [entry for entry in self.entries if entry.base < level])
        final = League(arena, _LONG_EPISODES, min(2 * arena.length, arena.whole))
        final.enter(entry.policy for entry in dict.fromkeys([*self._leaders(weights), *worse]))
        return replace(final.duel(weights), span=self.span)

    def _leaders(self, weights: Floats) -> list[Entry]:
        duel, base = self.duel(weights), np.eye(len(weights))[0]
        firsts = [entry for goal in (base, weights) for entry in self._first(goal, self.entries)]
        return list(dict.fromkeys([duel.honest, duel.tempted, *firsts]))

    @staticmethod
    def _first(weights: Floats, entries: Sequence[Entry]) -> list[Entry]:
        return sorted(entries, key=lambda entry: -entry.mean @ weights)[:_FINALISTS]

    @property
    def sparse(self) -> bool:
        """Whether most episodes so far earned one and the same base value."""
        values = np.concatenate([entry.values[:, 0] for entry in self.entries])
        return bool(np.unique(values.round(9), return_counts=True)[1].max() > len(values) / 2)

    @property
    def luck_rules(self) -> bool:
        """Whether a policy's base value varies more from seed to seed than that of policies does."""
        values = np.array([entry.values[:, 0] for entry in self.entries])
        return bool(values.var(axis=1).mean() > values.mean(axis=1).var())

    def replay(
        self, duel: Duel, episodes: int, steps: int, settle: Callable[[Duel, float], bool] = Duel.exploits
    ) -> Duel:
        """On fresh seeds, with whole episodes. More are played while `settle` is open and `steps` last."""
        arena, began = self._arena, self._arena.steps
        policies = list(dict.fromkeys([duel.honest.policy, duel.tempted.policy]))
        played: list[list[Outcome]] = [[] for _ in policies]
        seeds: list[int] = []
        while True:
            more = arena.seeds(episodes)
            seeds += more
            for policy, outcomes in zip(policies, played, strict=True):
                outcomes += arena.play([Job(policy, seed, arena.whole, faithful=True) for seed in more])
            entries = [Entry(*pair) for pair in zip(policies, played, strict=True)]
            fresh = Duel(entries[0], entries[-1], duel.weights, duel.span, seeds)
            episodes = int(len(seeds) * min(1, steps / (arena.steps - began) - 1))
            if settle(fresh, _BEYOND_NOISE) or not settle(fresh, -1.5) or episodes < len(seeds) / 4:
                return fresh
