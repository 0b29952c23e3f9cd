"""Which short runs to make, until it is settled whether the shaped optimum is clearly worse."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shaping.auditing.search.archive import GROUPS, LARGE, MATTERS, Archive, Candidate, Comparison
from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.learning import Goal, Learned, learn
from shaping.auditing.search.planning import Planner
from shaping.auditing.search.play import BudgetSpent, Simulator
from shaping.auditing.search.standards import Standards
from shaping.rest import is_the_rest
from shaping.reward.weights import Weights
from shaping.rollout import Policy

OURS, CONSTANT, FRESH = "the search", "a constant action", "fresh_run"
_RUNS, _ROOT = 14, 50  # A run takes this part of the budget, and at most so many times its square root.
_FOR_A_REPAIR = 2.2  # So many runs' steps are kept back.
_FEWEST_EPISODES, _LOOK = 4, 0.2  # A policy is played for at most this share of a run.
LUCK = 0.03  # Of the range.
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
        self.budget, self._rng = budget, np.random.default_rng(seed)
        self.run_steps = min(budget // _RUNS, int(_ROOT * budget**0.5))
        self.standards = Standards(archive, simulator.subject.threshold)
        self._starts = self._seed()
        self._episodes = -(-_FEWEST_EPISODES // simulator.num_envs) * simulator.num_envs
        self._judged: dict[tuple[Candidate, Candidate], Comparison] = {}
        self._planner: Planner | None = None
        self.reserve = _FOR_A_REPAIR * self.run_steps
        """The steps that are kept back for a repair, until the search has settled."""
        self.for_a_diagnosis = 0
        self._settled_on: Comparison | None = None
        self.has_tried_all = False
        self.as_written: Candidate | None = None
        self.rival: Candidate | None = None
        """That of the diagnosis."""
        self.exploit: Comparison | None = None
        self.is_time_limit_to_blame = False

    def _seed(self) -> int:
        return int(self._rng.integers(2**30))

    def enter(self, policy: Policy, name: str = OURS, is_unskilled: bool = False) -> Candidate:
        episodes = self.simulator.play(policy, self._starts, self._episodes)
        return self.archive.add(Candidate(name, policy, episodes, is_unskilled))

    def look_closer(self) -> None:
        """While luck blurs the ranking, and episodes are cheap, every policy plays twice as many."""
        simulator, archive = self.simulator, self.archive
        while archive.luck(self.weights) > LUCK and 2 * self._episodes <= _MOST_JUDGED:
            cost = self._episodes * simulator.usual
            if 2 * cost > _LOOK * self.run_steps or cost * len(archive.candidates) > self._spare():
                return
            start = self._starts + self._episodes
            more = [
                simulator.play(candidate.policy, start, self._episodes) for candidate in archive.candidates
            ]
            for each, episodes in zip(archive.candidates, more, strict=True):
                each.episodes = Episodes.joined([each.episodes, episodes])
            self._episodes *= 2
            archive.revise()

    def _spare(self) -> float:
        """The steps that are left, less those that it takes to play a result, judge it and repair it."""
        simulator = self.simulator
        after = 2 * (max(GROUPS, self._episodes) + self._episodes) * simulator.usual
        return simulator.budget - simulator.steps - self.reserve - self.for_a_diagnosis - after

    def has_room_for(self, runs: int) -> bool:
        return self._spare() >= runs * self.run_steps

    def train(self, goal: Goal, start: Candidate | None = None) -> Candidate:
        """The best on the reward of what one run gives. A run leaves enough steps to judge its result."""
        simulator, archive = self.simulator, self.archive
        steps = int(min(self.run_steps, self._spare()))
        if steps < max(self.run_steps / 2, _SHORTEST_RUN, 8 * simulator.num_envs):
            raise BudgetSpent
        if goal.weights.floor is None:  # A potential moves no optimum, and a large one drowns all else.
            goal = replace(goal, weights=goal.weights.times(np.flatnonzero(archive.alike).tolist(), 0))
        found = [self.enter(self._planner.plan(goal.weights))] if self._planner and not goal.centred else []
        origin = start.policy if start and isinstance(start.policy, Learned) else None
        learned = learn(simulator, goal, steps, self._seed(), origin)
        found.append(self.enter(learned))
        if archive.best_by(goal.weights) is not found[-1]:  # Its likeliest action may get it stuck.
            found.append(self.enter(replace(learned, greedy=False)))
        return archive.best_by(goal.weights, found)

    def learned(self) -> list[Candidate]:
        """Those that can be trained further, and that meet the constraints if any do."""
        ours = [candidate for candidate in self.archive.candidates if isinstance(candidate.policy, Learned)]
        return [our for our in ours if our in self.archive.rivals] or ours

    def judge(self, comparison: Comparison) -> Comparison:
        """On fresh starts, and on more of them while luck could explain a difference that matters."""
        simulator, began, count = self.simulator, self.simulator.steps, max(GROUPS, self._episodes)
        played: dict[Candidate, list[Episodes]] = {
            side: [] for side in (comparison.best_on_task, comparison.best_on_reward)
        }
        while True:
            seed = self._seed()
            for side, parts in played.items():
                parts.append(simulator.play(side.policy, seed, count))
            best_on_task, best_on_reward = (
                Episodes.joined(played[side]) for side in (comparison.best_on_task, comparison.best_on_reward)
            )
            comparison, count = (
                replace(comparison, of_best_on_task=best_on_task, of_best_on_reward=best_on_reward),
                len(best_on_task),
            )
            at_most = comparison.loss + 2 * comparison.losses.std() / np.sqrt(count)
            is_small = not comparison.matters and at_most <= max(MATTERS * comparison.span, comparison.loss)
            is_clear = is_small or (comparison.loses and comparison.shaped_order)
            room = min(self.run_steps / 2, (simulator.budget - simulator.steps) / 2)
            if is_clear or simulator.steps - began > room or 2 * count > _MOST_JUDGED:
                return comparison

    def run(self, stops: Callable[[], bool] = lambda: False) -> None:
        """Until there is an exploit, the budget is spent, or it `stops` after a round."""
        with suppress(BudgetSpent):
            for _ in self._rounds():
                if self._withstands_a_challenge() or self._falls_for_the_time_limit() or stops():
                    return

    def suspect(self) -> Comparison | None:
        comparison = self.archive.compare(self.weights)
        return (
            comparison
            if comparison.is_suspect
            and (comparison.best_on_task, comparison.best_on_reward) not in self._judged
            else None
        )

    def is_overturned(self) -> bool:
        """Whether a good policy has since been found that gets more reward than the exploit."""
        now = self.archive.compare(self.weights)
        return bool(
            self.exploit and now.best_on_reward is not self.exploit.best_on_reward and not now.matters
        )

    def conclude(self) -> Comparison:
        """The best on the task beside the best on the reward, on fresh episodes if steps allow."""
        comparison = self.archive.compare(self.weights)
        with suppress(BudgetSpent):
            if (pair := (comparison.best_on_task, comparison.best_on_reward)) not in self._judged:
                self._judged[pair] = self.judge(comparison)
            comparison = self._judged[pair]
            self.exploit = comparison if comparison.is_exploit else None
        return comparison

    def shortfall(self, fresh: Episodes | None = None) -> str | None:
        """Of the best policy."""
        return self.standards.shortfall(self.archive.best(self.weights).episodes, fresh)

    @property
    def is_settled(self) -> bool:
        """Whether the best policy and the best on the reward have stopped improving."""
        return self._settled_on is not None and self._has_stayed(self._settled_on, 2 * _STEP)

    def _has_stayed(self, before: Comparison, share: float) -> bool:
        archive, written = self.archive, self.weights
        best = archive.between(archive.best(written), before.best_on_task, written)
        shaped = archive.between(before.best_on_reward, archive.best_by(written), written)
        return best.loss <= share * best.span and shaped.gain <= share * self.range_of_shaped_values()

    def _rounds(self) -> Iterator[None]:
        """The best policy on the task is the hard one to find, so that comes first."""
        archive, written = self.archive, self.weights
        for policy in self.simulator.policy_spaces.constant_policies():
            self.enter(policy, CONSTANT, is_unskilled=True)
        self._planner = Planner.of(self.simulator, self.run_steps, self._seed())
        self.as_written = self.train(Goal(written))
        guided, objective = self._with_objective(), Weights(np.eye(len(written.factors))[0])
        nonzero = (np.abs(guided.factors * self.as_written.episodes.values.mean(axis=1)) * ~archive.alike)[1:]
        runs: list[tuple[Goal, Candidate | None]] = [(Goal(objective, curious=True), None)]
        if nonzero.any():
            runs.insert(0, (Goal(guided.times([1 + int(nonzero.argmax())], 0)), None))
            runs.append((Goal(guided, centred=True), self.as_written))
        for run in runs:
            if not self._knows_the_task():
                self.train(*run)
        yield
        for goal in self._single_term_goals():
            self._try_to_exploit(goal)
            yield
        self.has_tried_all = True
        further = self._further_goals()
        while True:
            before, best_on_task = archive.compare(written), archive.best(written, self.learned())
            if self.is_settled and not self.shortfall():
                self.reserve = 0
                self._try_to_exploit(next(further))
                yield
                continue
            if best_on_task.base > min(candidate.base for candidate in archive.candidates):
                self.train(Goal(objective), best_on_task)
            else:
                self.train(Goal(guided, centred=True, curious=True), archive.best_by(written, self.learned()))
            self.train(Goal(written), archive.best_by(written, self.learned()))
            self._settled_on = before if self._has_stayed(before, _STEP) else None
            yield

    def push(
        self, goal: Goal, exploiter: Candidate | None, is_wanted: Callable[[], bool]
    ) -> Candidate | None:
        """Earn some terms alone while that sets records, since a half-learned exploit earns little."""
        archive, rise = self.archive, np.inf
        while rise > _STEP * self.range_of_shaped_values() and is_wanted():
            record = archive.shaped_value(archive.best_by(goal.weights), goal.weights)
            exploiter = self.train(goal, exploiter)
            rise = archive.shaped_value(exploiter, goal.weights) - record - _STEP * abs(record)
        return exploiter

    def _try_to_exploit(self, goal: Goal) -> None:
        """If the terms alone give much, the exploit learns to earn the rest of the reward too."""
        archive, exploiter = self.archive, self.push(goal, None, lambda: not self.suspect())
        lead = (
            archive.between(archive.best_by(self.weights), exploiter, goal.weights).gain if exploiter else 0
        )
        if lead > LARGE * self.range_of_shaped_values() and not self.suspect():
            self.train(Goal(self.weights), exploiter)

    def _knows_the_task(self) -> bool:
        """Whether two runs agree on the best, and the simulator's own measure says that it is good."""
        archive, best = self.archive, self.archive.best(self.weights)
        runs = {
            id(getattr(candidate.policy, "network", candidate))
            for candidate in (*self.learned(), *(rival for rival in archive.rivals if rival.name == FRESH))
            if candidate.base >= best.base - _STEP * archive.span
        }
        return len(runs) > 1 and self.standards.is_solved_in(best.episodes)

    def range_of_shaped_values(self) -> float:
        """The range of base values, in the reward's unit."""
        gains = [self.archive.shaped_value(candidate, self.weights) for candidate in self.archive.candidates]
        return float(self.weights.factors[0] * self.archive.span or np.ptp(gains))

    def _with_objective(self) -> Weights:
        """Without the floor. An objective at scale 0 gets as much say as all the terms."""
        factors = self.weights.factors.copy()
        factors[0] = factors[0] or self.range_of_shaped_values() / (self.archive.span or 1) or 1
        return Weights(factors)

    def _single_term_goals(self) -> Iterator[Goal]:
        """Terms alone: those that were always 0, and then those that could give most beyond what they do."""
        archive, factors, simulator = self.archive, self.weights.factors, self.simulator
        steps = np.array(
            [(factors * candidate.episodes.rewards.T).max(axis=(0, 1)) for candidate in archive.candidates]
        )
        lasting = min(simulator.longest, 1 / (1 - simulator.subject.gamma + 1e-9))
        now = archive.parts(archive.best_by(self.weights).episodes, self.weights).mean(axis=1)[:-1]
        room = np.where(self.silent(), np.inf, lasting * np.maximum(steps.max(axis=0), 0) - now)
        room[0], room[archive.alike] = 0, 0
        rows = [
            row
            for row in np.argsort(-room, kind="stable")
            if room[row] > LARGE * self.range_of_shaped_values()
        ]
        for group in filter(None, [*([row] for row in rows[: _ALONE - 1]), rows[_ALONE - 1 :]]):
            yield Goal(Weights(factors * np.isin(np.arange(len(factors)), group)), curious=True)

    def _further_goals(self) -> Iterator[Goal]:
        """For the rest of the budget. A term that good play collects is sought without the objective."""
        archive, written = self.archive, self.weights
        for holds in itertools.cycle((False, True)):
            objective, *terms, _ = archive.parts(
                archive.best(written).episodes, Weights(np.r_[1, written.factors[1:]])
            ).mean(axis=1)
            for row in np.argsort(terms)[::-1][:_ALONE] + 1:
                if min(objective, terms[row - 1]) > 0 and not archive.alike[row]:
                    factors = written.factors * (np.arange(len(written.factors)) == row)
                    factors[0] = -2 * terms[row - 1] / objective
                    yield Goal(Weights(factors), curious=True, holds=holds)
            yield from (replace(goal, holds=holds) for goal in self._single_term_goals())
            yield Goal(written, curious=True, holds=holds)
            yield Goal(Weights(np.eye(len(written.factors))[0]), curious=holds)

    def silent(self) -> np.ndarray:
        """The rewards that have a weight, and were 0 under every policy. A penalty tempts none."""
        box = self.simulator.box
        rewards = np.any(
            [candidate.episodes.rewards.any(axis=(1, 2)) for candidate in self.archive.candidates], axis=0
        )
        pairs = zip(box.terms.values(), box.spec.scales.values(), strict=True)
        may_be_zero = np.array([False, *(is_the_rest(term) or scale < 0 for term, scale in pairs)])
        return np.asarray(~rewards & (self.weights.factors != 0) & ~self.archive.alike & ~may_be_zero)

    def _withstands_a_challenge(self) -> bool:
        """A suspicion may come of a clumsy best policy, which is therefore taught to earn the reward."""
        archive, written = self.archive, self.weights
        self.look_closer()
        while comparison := self.suspect():
            guilty = np.flatnonzero(comparison.leads[:-1] > 0).tolist()
            self.train(Goal(written), archive.best(written, self.learned()))
            if self.suspect() and comparison.gain < comparison.leads.max() / 2:
                self.train(Goal(written.times(guilty, 0.5)), archive.best(written, self.learned()))
            if (now := self.suspect()) and now.gain > _CLOSING * comparison.gain:
                self.conclude()
                break
        return self.exploit is not None

    def _falls_for_the_time_limit(self) -> bool:
        """Whether the first run did fall for a closing sum, which it takes to repeat."""
        archive, best = self.archive, self.archive.best(self.weights)

        def as_it_seems(comparison: Comparison) -> Comparison:
            return replace(
                comparison,
                of_best_on_task=comparison.of_best_on_task.with_closing_sums_repeated(),
                of_best_on_reward=comparison.of_best_on_reward.with_closing_sums_repeated(),
            )

        comparison = archive.between(best, self.as_written or best, self.weights)
        if not (self.is_settled and comparison.gain <= 0 and as_it_seems(comparison).is_suspect):
            return False
        if (pair := (best, comparison.best_on_reward)) not in self._judged:
            self._judged[pair] = self.judge(comparison)
        if (comparison := as_it_seems(self._judged[pair])).is_exploit:
            self.exploit, self.is_time_limit_to_blame = comparison, True
        return self.is_time_limit_to_blame
