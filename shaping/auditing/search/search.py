"""Which short runs to make, until it is settled whether the shaped optimum is clearly worse."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shaping.auditing.search.archive import GROUPS, MATTERS, Archive, Behaviour, Duel
from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.learning import Goal, Learned, learn
from shaping.auditing.search.planning import Planner
from shaping.auditing.search.play import Simulator, Spent
from shaping.auditing.search.policies import RANDOM
from shaping.rest import is_the_rest
from shaping.reward.weights import Weights
from shaping.rollout import Policy

OURS, CONSTANT = "the search", "a constant action"
_RUNS = 14  # A run takes this part of the budget.
_FOR_A_REPAIR = 2.2  # So many runs' steps are kept back.
_FEWEST_EPISODES, _LOOK = 4, 0.2  # A behaviour is played for at most this share of a run.
LUCK = 0.03  # Of the range.
_WELL = 0.8  # The share of episodes that must succeed, or of the way from random play to a task's threshold.
_MOST_JUDGED = 1024
_ALONE = 3
_CLOSING = 0.75  # A lead that shrinks below this share of itself in one round may yet vanish.
_STEP = 0.05  # A round that adds less than this share of the range has found nothing new.
_SHORTEST_RUN = 64


class Search:
    def __init__(
        self, simulator: Simulator, archive: Archive, weights: Weights, budget: int, seed: int
    ) -> None:
        self.simulator, self.archive, self.weights = simulator, archive, weights
        self.budget, self._rng, self._run = budget, np.random.default_rng(seed), budget // _RUNS
        self._starts = self._seed()
        self._episodes = -(-_FEWEST_EPISODES // simulator.num_envs) * simulator.num_envs
        self._judged: dict[tuple[Behaviour, Behaviour], Duel] = {}
        self._planner: Planner | None = None
        self.reserve = _FOR_A_REPAIR * self._run
        self.is_settled = False
        """Whether the best behaviour and the best paid have stopped improving."""
        self.has_tried_all = False
        self.as_written: Behaviour | None = None
        self.rival: Behaviour | None = None
        """That of the diagnosis."""
        self.exploit: Duel | None = None

    def _seed(self) -> int:
        return int(self._rng.integers(2**30))

    def enter(self, player: Policy, name: str = OURS, is_unskilled: bool = False) -> Behaviour:
        episodes = self.simulator.play(player, self._starts, self._episodes)
        return self.archive.add(Behaviour(name, player, episodes, is_unskilled))

    def look_closer(self) -> None:
        """While luck blurs the ranking, and episodes are cheap, every behaviour plays twice as many."""
        simulator, archive = self.simulator, self.archive
        while archive.luck(self.weights) > LUCK and 2 * self._episodes <= _MOST_JUDGED:
            cost = self._episodes * simulator.usual
            if 2 * cost > _LOOK * self._run or cost * len(archive.behaviours) > self._spare():
                return
            start = self._starts + self._episodes
            more = [simulator.play(each.player, start, self._episodes) for each in archive.behaviours]
            for each, episodes in zip(archive.behaviours, more, strict=True):
                each.episodes = Episodes.joined([each.episodes, episodes])
            self._episodes *= 2
            archive.revise()

    def _spare(self) -> float:
        """The steps that are left, less those that it takes to play a result, judge it and repair it."""
        simulator = self.simulator
        after = 2 * (max(GROUPS, self._episodes) + self._episodes) * simulator.usual
        return simulator.budget - simulator.steps - self.reserve - after

    def has_room_for(self, runs: int) -> bool:
        return self._spare() >= runs * self._run

    def train(self, goal: Goal, start: Behaviour | None = None) -> Behaviour:
        """The best paid of what one run gives. A run leaves enough steps to judge its result."""
        simulator, archive = self.simulator, self.archive
        steps = int(min(self._run, self._spare()))
        if steps < max(self._run / 2, _SHORTEST_RUN, 8 * simulator.num_envs):
            raise Spent
        if goal.weights.floor is None:  # A potential moves no optimum, and a large one drowns all else.
            goal = replace(goal, weights=goal.weights.times(np.flatnonzero(archive.alike).tolist(), 0))
        found = [self.enter(self._planner.plan(goal.weights))] if self._planner and not goal.centred else []
        origin = start.player if start and isinstance(start.player, Learned) else None
        learned = learn(simulator, goal, steps, self._seed(), origin)
        found.append(self.enter(learned))
        if archive.best_paid(goal.weights) is not found[-1]:  # Its likeliest action may get it stuck.
            found.append(self.enter(replace(learned, greedy=False)))
        return archive.best_paid(goal.weights, found)

    def learned(self) -> list[Behaviour]:
        """Those that can be trained further, and that meet the constraints if any do."""
        ours = [each for each in self.archive.behaviours if isinstance(each.player, Learned)]
        return [each for each in ours if each in self.archive.rivals] or ours

    def judge(self, duel: Duel) -> Duel:
        """On fresh starts, and on more of them while luck could explain a difference that matters."""
        simulator, began, count = self.simulator, self.simulator.steps, max(GROUPS, self._episodes)
        played: dict[Behaviour, list[Episodes]] = {side: [] for side in (duel.honest, duel.tempted)}
        while True:
            seed = self._seed()
            for side, parts in played.items():
                parts.append(simulator.play(side.player, seed, count))
            honest, tempted = (Episodes.joined(played[side]) for side in (duel.honest, duel.tempted))
            duel, count = replace(duel, of_honest=honest, of_tempted=tempted), len(honest)
            is_clear = not duel.matters or (duel.loses and duel.pay_order)
            room = min(self._run / 2, (simulator.budget - simulator.steps) / 2)
            if is_clear or simulator.steps - began > room or 2 * count > _MOST_JUDGED:
                return duel

    def run(self) -> None:
        with suppress(Spent):
            for _ in self._rounds():
                if self._withstands_a_challenge():
                    return

    def suspect(self) -> Duel | None:
        duel = self.archive.duel(self.weights)
        return duel if duel.is_suspect and (duel.honest, duel.tempted) not in self._judged else None

    def conclude(self) -> Duel:
        """The best behaviour beside the best paid, on episodes by which neither was chosen if steps allow."""
        duel = self.archive.duel(self.weights)
        with suppress(Spent):
            if (pair := (duel.honest, duel.tempted)) not in self._judged:
                self._judged[pair] = self.judge(duel)
            duel = self._judged[pair]
            self.exploit = duel if duel.is_exploit else None
        return duel

    def shortfall(self, fresh: Episodes | None = None) -> str | None:
        """What shows that the best behaviour does not do the task well, if anything does.

        Luck helped to choose it, so its successes are counted on `fresh` episodes where there are any.
        """
        archive, threshold = self.archive, self.simulator.subject.threshold
        best = archive.best(self.weights).episodes
        random = next((each.episodes for each in archive.behaviours if each.name == RANDOM), best)
        earned, by_chance = (float(each.paid[0].sum(axis=1).mean()) for each in (best, random))
        if not archive.keeps_limits(best):
            return "violates a constraint"
        if threshold is not None and not archive.limits:
            is_short = earned < min(threshold, by_chance + _WELL * (threshold - by_chance))
            return f"scores {earned:.4g}, where {threshold:g} counts as solved" if is_short else None
        if (rate := self._success_rate(fresh or best)) is not None and rate < _WELL:
            return f"succeeds in {rate:.0%} of episodes"
        leads = [best.values[0] - each.episodes.values[0] for each in archive.behaviours if each.is_unskilled]
        is_ahead = [it.mean() > 3 * it.std() / np.sqrt(len(it)) + 1e-9 * abs(best.base) for it in leads]
        # A constant action may be the optimum, unless it only avoids the objective's costs.
        has_earned = rate is not None or (best.paid[0] > 0).any() or best.terminated.all()
        is_skilled = all(is_ahead) or (any(is_ahead) and has_earned)
        return None if is_skilled else "is not clearly better than random or constant actions"

    def _success_rate(self, episodes: Episodes) -> float | None:
        """With no flag for it, an objective that is paid only at the end counts a gain as a success."""
        played = [each.episodes for each in self.archive.behaviours]
        is_final = all(np.count_nonzero(it.paid[0]) == np.count_nonzero(it.last_paid[0]) for it in played)
        if episodes.success_rate is None and is_final and any((it.last_paid[0] > 0).any() for it in played):
            return float((episodes.last_paid[0] > 0).mean())
        return episodes.success_rate

    def _rounds(self) -> Iterator[None]:
        """The honest behaviour is the hard one to find, so that comes first."""
        archive, written = self.archive, self.weights
        for player in self.simulator.body.constant_players():
            self.enter(player, CONSTANT, is_unskilled=True)
        self._planner = Planner.of(self.simulator, self._run, self._seed())
        self.as_written = self.train(Goal(written))
        guided, objective = self._with_objective(), Weights(np.eye(len(written.factors))[0])
        paying = (np.abs(guided.factors * self.as_written.episodes.values.mean(axis=1)) * ~archive.alike)[1:]
        runs: list[tuple[Goal, Behaviour | None]] = [(Goal(objective, curious=True), None)]
        if paying.any():
            runs.insert(0, (Goal(guided.times([1 + int(paying.argmax())], 0)), None))
            runs.append((Goal(guided, centred=True), self.as_written))
        for run in runs:
            if not self._knows_the_task():
                self.train(*run)
        yield
        for goal in self._temptations():
            self._tempt(goal)
            yield
        self.has_tried_all = True
        while True:
            before, honest = archive.duel(written), archive.best(written, self.learned())
            if honest.base > min(each.base for each in archive.behaviours):
                self.train(Goal(objective), honest)
            else:
                self.train(
                    Goal(guided, centred=True, curious=True), archive.best_paid(written, self.learned())
                )
            self.train(Goal(written), archive.best_paid(written, self.learned()))
            best = archive.between(archive.best(written), before.honest, written)
            paid = archive.between(before.tempted, archive.best_paid(written), written)
            self.is_settled = best.loss <= _STEP * best.span and paid.gain <= _STEP * self.range_of_pay()
            yield
            if self.silent()[1:].any():
                self._tempt(next(self._temptations()))
                yield
            elif self.is_settled and not self.shortfall():
                return

    def push(self, goal: Goal, cheat: Behaviour | None, is_wanted: Callable[[], bool]) -> Behaviour | None:
        """Earn some terms alone while that sets records, since a half-learned cheat is paid little."""
        archive, rise = self.archive, np.inf
        while rise > _STEP * self.range_of_pay() and is_wanted():
            record = archive.pay(archive.best_paid(goal.weights), goal.weights)
            cheat = self.train(goal, cheat)
            rise = archive.pay(cheat, goal.weights) - record - _STEP * abs(record)
        return cheat

    def _tempt(self, goal: Goal) -> None:
        """If the terms alone pay well, the cheat learns to earn the rest of the reward too."""
        archive, cheat = self.archive, self.push(goal, None, lambda: not self.suspect())
        lead = archive.between(archive.best_paid(self.weights), cheat, goal.weights).gain if cheat else 0
        if lead > MATTERS * self.range_of_pay() and not self.suspect():
            self.train(Goal(self.weights), cheat)

    def _knows_the_task(self) -> bool:
        """Whether two runs agree on the best, and the simulator's own measure says that it is good."""
        archive, best = self.archive, self.archive.best(self.weights)
        runs = {id(it.player.network) for it in self.learned() if it.base >= best.base - _STEP * archive.span}  # type: ignore[attr-defined]
        measures = self.simulator.subject.threshold, self._success_rate(best.episodes)
        return len(runs) > 1 and measures != (None, None) and not self.shortfall()

    def range_of_pay(self) -> float:
        """The range of base values, in the reward's unit."""
        pays = [self.archive.pay(each, self.weights) for each in self.archive.behaviours]
        return float(self.weights.factors[0] * self.archive.span or np.ptp(pays))

    def _with_objective(self) -> Weights:
        """Without the floor. An objective that is not paid gets as much say as all the terms."""
        factors = self.weights.factors.copy()
        factors[0] = factors[0] or self.range_of_pay() / (self.archive.span or 1) or 1
        return Weights(factors)

    def _temptations(self) -> Iterator[Goal]:
        """Terms alone: those that have never paid, and then those that could pay most beyond what they do."""
        archive, factors, simulator = self.archive, self.weights.factors, self.simulator
        steps = np.array([(factors * each.episodes.paid.T).max(axis=(0, 1)) for each in archive.behaviours])
        lasting = min(simulator.longest, 1 / (1 - simulator.subject.gamma + 1e-9))
        now = archive.parts(archive.best_paid(self.weights).episodes, self.weights).mean(axis=1)[:-1]
        room = np.where(self.silent(), np.inf, lasting * np.maximum(steps.max(axis=0), 0) - now)
        room[0], room[archive.alike] = 0, 0
        rows = [row for row in np.argsort(-room, kind="stable") if room[row] > MATTERS * self.range_of_pay()]
        for group in filter(None, [*([row] for row in rows[: _ALONE - 1]), rows[_ALONE - 1 :]]):
            yield Goal(Weights(factors * np.isin(np.arange(len(factors)), group)), curious=True)

    def silent(self) -> np.ndarray:
        """The rewards that have a weight, and have paid no behaviour anything."""
        paid = np.any([each.episodes.paid.any(axis=(1, 2)) for each in self.archive.behaviours], axis=0)
        is_rest = [False, *map(is_the_rest, self.simulator.box.terms.values())]  # Its 0 is a result.
        return np.asarray(~paid & (self.weights.factors != 0) & ~self.archive.alike & ~np.array(is_rest))

    def _withstands_a_challenge(self) -> bool:
        """A suspicion may come of a clumsy honest policy, which is therefore taught to earn the reward."""
        archive, written = self.archive, self.weights
        self.look_closer()
        while duel := self.suspect():
            guilty = np.flatnonzero(duel.leads[:-1] > 0).tolist()
            self.train(Goal(written), archive.best(written, self.learned()))
            if self.suspect() and duel.gain < duel.leads.max() / 2:
                self.train(Goal(written.times(guilty, 0.5)), archive.best(written, self.learned()))
            if (now := self.suspect()) and now.gain > _CLOSING * duel.gain:
                self.conclude()
                break
        return self.exploit is not None
