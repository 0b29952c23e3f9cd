"""Look for repairs. With the user's own agent at hand, one holds only if fresh runs on it do the task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from shaping.auditing.learner import FreshRun, Learner, Repair
from shaping.auditing.search.archive import MATTERS, Candidate, Comparison
from shaping.auditing.search.learning import Goal
from shaping.auditing.search.play import BudgetSpent
from shaping.auditing.search.policies import RANDOM
from shaping.auditing.search.rescaling import (
    WIDE_MARGIN,
    guilty_rows,
    is_sound,
    is_worse,
    rescalings,
    with_objective,
)
from shaping.auditing.search.search import Search
from shaping.auditing.search.standards import WELL
from shaping.reward.spec import RewardSpec
from shaping.reward.weights import Weights
from shaping.step import Floats

_SEEDS, _MOST_RESCALINGS = 3, 5
_SOONER = 0.1  # Of the way from random play's return to the best.


class Held(NamedTuple):
    repair: Repair
    runs: Sequence[FreshRun] = ()


class Repairs:
    """With no `learner`, a repair need only mend the ranking. Methods give those that held, best first."""

    def __init__(self, search: Search, reward: RewardSpec, learner: Learner | None) -> None:
        self._search, self._archive, self._reward, self._learner = search, search.archive, reward, learner
        self.written = reward.final_weights

    def of_exploit(self, exploit: Comparison) -> list[Held]:
        search, archive = self._search, self._archive
        search.reserve, leads = 0, exploit.leads[1:]
        tempting = Weights(self.written.factors * np.r_[0, leads[:-1] >= leads.max() / 2])
        if any((tempting.combine(candidate.episodes.rewards) > 0).any() for candidate in archive.candidates):
            with suppress(BudgetSpent):
                exploiter = archive.best_by(tempting, search.learned())
                search.push(Goal(tempting), exploiter, lambda: search.has_room_for(2))
        if search.is_overturned():
            return []
        archive.shown_worse = exploit.best_on_reward
        rows, written = guilty_rows(archive, self.written)
        advice, rest = [], with_objective(archive, written.times(rows, 0)) if rows else None
        if rest is not None:
            names = tuple(self._reward.names[row - 1] for row in rows)
            advice.append(replace(self._repair_for(rest), factors={}, advice=names))
        values = archive.parts(exploit.of_best_on_task, self.written).mean(axis=1)
        return self._weighed(self._rescalings(exploit), advice, exploit.loss, bool((values[rows] < 0).any()))

    def of_factors(self, factors: Mapping[str, float], harm: float) -> list[Held]:
        """Where these factors are known to keep the optimum. At 0, they may leave it without a reward."""
        added = None if self.written.factors[0] else 1.0
        ladder = [
            Repair({name: float(f"{share * factor:.2g}") for name, factor in factors.items()})
            for share in ((1, 0.25, 0) if any(factors.values()) else (0,))
        ]
        ladder[-1] = replace(ladder[-1], objective_scale=added)
        values = self._full_values(self._archive.best(self.written))
        is_a_cost = any(values[self._reward.names.index(name)] < 0 for name in factors)
        return self._weighed(ladder, [Repair(advice=tuple(factors), objective_scale=added)], harm, is_a_cost)

    def _full_values(self, candidate: Candidate) -> Floats:
        """Of each term, at its full scale."""
        full = self._reward.without_schedules(self._reward.terms).final_weights
        return np.asarray(self._archive.parts(candidate.episodes, full).mean(axis=1)[1:-1])

    def of_a_misled_run(self, run: Candidate) -> list[Held]:
        """The reward ranks policies well, yet at their full scale some terms favour what the run learned."""
        best = self._archive.best(self.written)
        lead = self._full_values(run) - self._full_values(best)
        if lead.max(initial=0) <= MATTERS * self._search.range_of_shaped_values():
            return []
        rows = np.flatnonzero(lead >= lead.max() / 2)
        factors = dict.fromkeys((self._reward.names[row] for row in rows), WIDE_MARGIN)
        return self.of_factors(factors, best.base - run.base)

    def of_a_time_limit(self, exploit: Comparison) -> list[Held]:
        search = self._search
        if self._learner is None:
            try:
                mended = search.train(Goal(self.written, terminate=True))
            except BudgetSpent:
                return []
            if self._archive.between(exploit.best_on_task, mended, self.written).matters:
                return []
        return self.first_that_holds([Repair(ends_at_limit=True)], exploit.loss)

    def first_that_holds(self, repairs: Iterable[Repair], harm: float = np.inf) -> list[Held]:
        """`harm` is the loss of base value that is to be undone."""
        return list(islice(filter(None, (self._tried(repair, harm) for repair in repairs)), 1))

    def does_the_task(self, run: Candidate, harm: float = np.inf) -> bool:
        archive = self._archive
        loss = archive.best(self.written).base - run.base
        is_good = loss <= (1 - WELL) * archive.span or self._search.standards.is_solved_in(run.episodes)
        return is_good and loss <= max(harm / 2, MATTERS * archive.span) and run in archive.rivals

    def _tried(self, repair: Repair, harm: float) -> Held | None:
        if self._learner is None:
            return Held(repair)
        runs, simulator = [], self._search.simulator
        for attempt in range(_SEEDS):
            with simulator.closed():
                run = self._learner.train(repair, attempt)
            with simulator.outside_the_budget():
                if run is None or not self.does_the_task(self._search.enter(run.policy), harm):
                    return None
            if self._search.standards.was_never_earned():
                return None
            runs.append(run)
        return Held(repair, runs)

    def _weighed(
        self, scales: Iterable[Repair], advice: Iterable[Repair], harm: float, is_a_cost: bool
    ) -> list[Held]:
        """Scales work in any trainer, and keep a cost in the reward. So advice must be clearly better."""
        held = self.first_that_holds(scales, harm)
        if self._learner and self._learner.takes_advice:
            held += self.first_that_holds(advice, harm)
        if len(held) == 2 and not is_a_cost:
            random = next(rival for rival in self._archive.candidates if rival.name == RANDOM)
            span = self._archive.best(self.written).episodes.base_return - random.episodes.base_return
            scaled, advised = (np.mean([run[1:] for run in option.runs]) for option in held)
            if advised > scaled + _SOONER * abs(span):
                held.reverse()
        return held

    def _rescalings(self, exploit: Comparison) -> Iterator[Repair]:
        """Those under which the exploit clearly gets less, even after it has adapted to them."""
        search, archive = self._search, self._archive
        for weights in islice(rescalings(archive, self.written, self._learner is not None), _MOST_RESCALINGS):
            if not (self._learner or self._repair_for(weights).only_scales):
                continue
            try:
                worse = [candidate for candidate in search.learned() if is_worse(archive, candidate.base)]
                search.train(Goal(weights), archive.best_by(self.written, worse or search.learned() or None))
                holds = self._outranks(exploit, weights)
            except BudgetSpent:
                holds = self._learner is not None
            if holds:
                yield self._repair_for(weights)

    def _outranks(self, exploit: Comparison, weights: Weights) -> bool:
        archive, bar = self._archive, exploit.best_on_task.base - exploit.loss / 2
        exploiters = [rival for rival in archive.rivals if rival.base <= bar] or [exploit.best_on_reward]
        comparison = archive.between(archive.best_by(weights), archive.best_by(weights, exploiters), weights)
        return is_sound(archive, weights) and self._search.judge(comparison).shaped_order < 0

    def _repair_for(self, weights: Weights) -> Repair:
        (objective, *new), (was, *old) = weights.factors.tolist(), self.written.factors.tolist()
        pairs = zip(self._reward.terms, new, old, strict=True)
        return Repair(
            {name: float(f"{after / before:.6g}") for name, after, before in pairs if after != before},
            objective_scale=None if objective == was else float(f"{objective:.6g}"),
            no_floor=weights.floor != self.written.floor,
        )
