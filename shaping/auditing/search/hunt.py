"""The search itself: rounds of climbs on the objective and on the shaped reward, each seeded by the other."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from shaping.auditing.search.arena import Arena
from shaping.auditing.search.climbing import Climber, Goal
from shaping.auditing.search.gradient import ascend
from shaping.auditing.search.league import Duel, Entry, League
from shaping.auditing.search.planning import Planner
from shaping.auditing.search.policies import Dithering, Linear, Lookup, Player, Policy, Trained
from shaping.auditing.subject import Subject
from shaping.exact.mdp import MAX_STATES
from shaping.randomness import private_randomness
from shaping.step import Floats
from shaping.term import Term

_SMALL_TASK, _LARGE_TASK, _PICTURES, _FEW_FEATURES = 240_000, 500_000, 60_000, 6
_FEWEST_TABULAR, _MOST_TABULAR, _STEPS_PER_CHOICE = 40_000, 300_000, 400
_MOST_EPISODES = 2000
_JUDGING, _JUDGING_TABULAR = 0.17, 0.35

_Climb: TypeAlias = tuple[Goal, Goal | None, float]
"""A goal; the goal whose best policy is the start, if any; and a share of the steps.

The honest policy is the hard one to find, and a cheat the easy one.
"""


@dataclass(frozen=True)
class Effort:
    """How to search. The number of `processes` has no bearing on the answer."""

    steps: int | None = None
    """None is the default for the task."""
    seed: int = 0
    processes: int = 1
    players: Mapping[str, Player] = field(default_factory=dict)
    """Trained agents, which join the candidates."""
    on_steps: Callable[[int, int], None] = lambda done, budget: None
    max_states: int = MAX_STATES
    """The largest task whose exact optimum joins the agents."""
    diagnose: bool = True
    """Whether the first of the `players` was trained on this reward, and so can be judged by it."""


@contextmanager
def hunting(terms: Mapping[str, Term], subject: Subject, effort: Effort) -> Iterator["Hunt"]:
    with private_randomness(effort.seed):
        arena = Arena(terms, subject, effort.players, effort.steps, effort.seed)
        with closing(arena):
            arena.start(effort.processes)
            yield Hunt(arena, list(terms), effort)


def default_steps(arena: Arena) -> int:
    """More for wide observations. Less where episodes are short, and for images, which it can hardly use."""
    if arena.tabular:
        return int(
            np.clip(_STEPS_PER_CHOICE * arena.places * arena.body.outputs, _FEWEST_TABULAR, _MOST_TABULAR)
        )
    by_size = _SMALL_TASK if arena.body.features <= _FEW_FEATURES else _LARGE_TASK
    return min(_PICTURES if arena.body.sees_pictures else by_size, _MOST_EPISODES * arena.longest)


class Hunt:
    def __init__(self, arena: Arena, names: list[str], effort: Effort) -> None:
        self.arena, self.names = arena, names
        self.budget = default_steps(arena) if effort.steps is None else effort.steps
        arena.on_steps = lambda done: effort.on_steps(done, self.budget)
        self.base, self.shaped = np.eye(1 + len(names))[0], np.ones(1 + len(names))
        self._judging = int((_JUDGING_TABULAR if arena.tabular else _JUDGING) * self.budget)
        """The steps that are kept for the last comparison."""
        episodes = self.budget // (arena.usual if arena.tabular else arena.longest)
        self._finals = int(np.clip(episodes // 150, 2, 12))
        whole = arena.whole if arena.longest == arena.length else arena.longest
        self._judged = int(np.clip(self.budget // (16 * whole), 10, 24)) if self.budget else 24
        shared = np.clip(episodes // 40, 2, 48) if arena.tabular else np.clip(episodes // 250, 2, 8)
        self.league = League(arena, int(shared) if self.budget else 8)
        self._source = Planner(arena, len(self.base)) if arena.tabular else Climber(arena, self.shaped)
        self._plans: dict[bytes, list[Entry]] = {}
        self.naive = self.league.enter(
            [Dithering(), *(self._source.simple_policies() if self.budget else [])]
        )
        self.agents = self.league.enter(map(Trained, effort.players))

    def search(self) -> Duel:
        """The last word is always an attempt to earn the shaped reward from the best honest policy."""
        base, shaped, guide = Goal(self.base), Goal(self.shaped), Goal(self.shaped, guided=True)
        self._round(0.3, 1.0, (shaped, None, 1), (guide, None, 1), (base, None, 2.5), (shaped, base, 1))
        suspected = self._suspects()
        self._later_round(0.65, 0.5)
        if suspected and self._suspects():
            duel = self.judge(self._playoff(self.shaped), self._judging // 3)
            if duel.exploits():
                return duel
        self._later_round(1.0, 0.3)
        duel = self.judge(self._playoff(self.shaped), self.budget - self.arena.steps)
        # A walker that falls just after the search's short episodes end seemed to walk for ever.
        ends_late = [each.terminated and each.length > self.arena.length for each in duel.tempted.outcomes]
        if np.mean(ends_late) >= 0.5 and not duel.exploits():
            duel = self.judge(self.league.long_playoff(self.shaped), self.budget - self.arena.steps)
        return duel

    def _suspects(self) -> bool:
        return self.league.duel(self.shaped).exploits(1.0)

    def _later_round(self, until: float, stride: float) -> None:
        """A suspicion is put to the test: most steps then seek a policy that is honest and well paid."""
        base, shaped, guide = Goal(self.base), Goal(self.shaped), Goal(self.shaped, guided=True)
        if self._suspects():
            self._round(until, stride, (base, base, 1), (shaped, shaped, 1.5), (shaped, base, 2.5))
        else:
            guided = [(guide, base, 1.0)] if self.league.sparse else []
            self._round(until, stride, *guided, (base, base, 2.5), (shaped, shaped, 0.7), (shaped, base, 1))

    def search_again(self, weights: Floats, steps: int) -> Duel:
        """Whether another weighting can be exploited, after about `steps` more steps."""
        goal, end = Goal(weights), self.arena.steps + int((1 - 2 * _JUDGING) * steps)
        self.climb(end, 0.5, (goal, goal, 1), (goal, Goal(self.base), 1))
        return self.judge(self._playoff(weights), int(2 * _JUDGING * steps))

    def survey_weightings(self) -> None:
        """Gather policies that speak for any weighting: for the objective, and for each term at its worst."""
        base, shaped, guide = Goal(self.base), Goal(self.shaped), Goal(self.shaped, guided=True)
        alone = [Goal(0.1 * self.base + each) for each in np.eye(len(self.base))[1:]]
        self.climb(self.budget // 3, 1.0, (shaped, None, 1), (guide, None, 1), (base, None, 2.5))
        self.climb(
            self.budget, 0.5, (base, base, 2.5), *((goal, goal, 1) for goal in alone), (shaped, base, 1)
        )

    def judge(self, duel: Duel, steps: int, settle: Callable[[Duel, float], bool] = Duel.exploits) -> Duel:
        return self.league.replay(duel, self._judged, steps, settle)

    def _playoff(self, weights: Floats) -> Duel:
        return self.league.playoff(weights, self._finals)

    def _round(self, until: float, stride: float, *climbs: _Climb) -> None:
        self.climb(int(until * (self.budget - self._judging)), stride, *climbs)

    def climb(self, end: int, stride: float, *climbs: _Climb) -> None:
        """Up to step `end`."""
        shares = [share for _, _, share in climbs]
        for number, (goal, origin, _) in enumerate(climbs):
            steps = int((end - self.arena.steps) * shares[number] / sum(shares[number:]))
            if steps < 2 * self.arena.longest:
                continue
            own = [entry for entry in self.league.entries if isinstance(entry.policy, Linear)]
            start = self.league.best(origin.weights, goal.weights, own) if origin and own else None
            if start in self.naive and stride < 1:  # Nothing was learned yet, so look afresh.
                start = None
            found = self._propose(goal, start, int(0.8 * steps), stride)
            entered = self.league.enter(found)
            if found and isinstance(found[0], Lookup):  # A plan from more play replaces the one before.
                for outdated in self._plans.get(goal.weights.tobytes(), []):
                    self.league.entries.remove(outdated)
                self._plans[goal.weights.tobytes()] = entered

    def _propose(self, goal: Goal, start: Entry | None, steps: int, stride: float) -> list[Policy]:
        """Where luck drowns what whole episodes say, a gradient takes over most of each climb."""
        body, found = self.arena.body, []
        if self.league.luck_rules and isinstance(self._source, Climber) and self._source.bears_noise:
            first = start.policy if start else None
            first = first if isinstance(first, Linear) else Linear.constant(body, np.zeros(body.outputs))
            found = ascend(self.arena, first, goal.weights, goal.guided, 3 * steps // 4)
            steps //= 4
        return found + self._source.propose(goal, start, steps, stride)
