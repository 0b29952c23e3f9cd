"""Improve a linear policy on one goal, with the evolution strategy CMA-ES."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from gymnasium import spaces

from shaping.auditing.search.arena import Arena
from shaping.auditing.search.episodes import Job, Outcome
from shaping.auditing.search.league import Entry
from shaping.auditing.search.policies import Linear, Policy
from shaping.step import Flags, Floats

_POPULATION = 12
_GENTLE, _STRENGTH_STRIDE = 0.1, 0.4
_WIDEST_FULL_COVARIANCE = 120
_FEW_CONTROLS = 8


@dataclass(frozen=True)
class Goal:
    """A weight for the base reward, and one for each term."""

    weights: Floats
    guided: bool = False
    """Follow the terms as if they went on paying after the end, and the objective as much as them.

    A bonus that stops at the goal teaches a search to avoid it. So read, it leads there.
    """

    def scores(self, outcomes: list[Outcome]) -> Floats:
        """For policies played on one seed. Where all are paid alike, ranging widely is best."""
        if self.guided:
            values = np.array([outcome.lingering for outcome in outcomes])
            scores = _standard(values[:, 0]) + _standard(values[:, 1:] @ self.weights[1:])
        else:
            scores = np.array([outcome.values for outcome in outcomes]) @ self.weights
        return np.asarray(scores + 1e-9 * np.array([outcome.spread.mean() for outcome in outcomes]))


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9 * np.abs(values).max() + 1e-300))


def _surroundings(entry: Entry) -> tuple[Floats, Floats]:
    """The mean and the spread of the features that a policy meets, which are not those of random play."""
    centres, spreads = entry.field("centre"), entry.field("spread")
    return centres.mean(axis=0), np.maximum(np.sqrt(centres.var(axis=0) + (spreads**2).mean(axis=0)), 0.25)


class Climber:
    def __init__(self, arena: Arena, shaped: Floats) -> None:
        self._arena, self._shaped = arena, shaped

    def simple_policies(self) -> list[Policy]:
        """Doing nothing, or one and the same thing for ever."""
        body = self._arena.body
        if hasattr(body.action_space, "n"):
            scores = list(np.eye(body.outputs)[:8])
        else:
            scores = [np.full(body.outputs, level) for level in (0.0, -5.0, 5.0)]
        return [Linear.constant(body, each) for each in scores]

    def propose(self, goal: Goal, start: Entry | None, steps: int, stride: float) -> list[Policy]:
        """The policies worth a closer look, after about `steps` steps. `stride` is the first step size."""
        body = self._arena.body
        first, sigma = Linear.constant(body, np.zeros(body.outputs)), 1.0
        centre, spread = np.zeros(body.features), np.ones(body.features)
        if start and isinstance(start.policy, Linear):
            first, sigma = start.policy, stride * max(float(np.sqrt(np.mean(start.policy.weights**2))), 0.5)
            centre, spread = _surroundings(start)
        elif stride < 1 and goal.weights[1:].any() and not goal.guided:
            first = replace(first, strength=_GENTLE)  # Forceful ones have had their turn.

        def policy_at(point: Floats) -> Linear:
            return first.moved(point[1:], centre, spread, np.exp(_STRENGTH_STRIDE * point[0] / sigma))

        found = []
        if stride < 1 and self._sturdy is not None:
            steps //= 2
            found = self._on_sturdy_controls(
                np.repeat(self._sturdy, len(first.weights) // body.outputs), goal, steps
            )
        return found + self._evolve(policy_at, 1 + len(first.weights), sigma, goal, steps)

    def _on_sturdy_controls(self, free: Flags, goal: Goal, steps: int) -> list[Policy]:
        def policy_at(point: Floats) -> Linear:
            weights = np.zeros(len(free))
            weights[free] = point
            return Linear(weights)

        return self._evolve(policy_at, int(free.sum()), 0.3, goal, steps)

    @property
    def bears_noise(self) -> bool:
        """Whether the controls are continuous, and all of them can be shaken."""
        return isinstance(self._arena.body.action_space, spaces.Box) and self._sturdy is None

    @cached_property
    def _sturdy(self) -> Flags | None:
        """The controls that can be pushed without ending the episode, where others, like steering, cannot."""
        arena, body = self._arena, self._arena.body
        if not isinstance(body.action_space, spaces.Box) or not 1 < body.outputs <= _FEW_CONTROLS:
            return None
        pushes = np.vstack([np.eye(body.outputs), -np.eye(body.outputs)]) / 2
        (seed,) = arena.seeds(1)
        outcomes = arena.play([Job(Linear.constant(body, push), seed, arena.length) for push in pushes])
        lengths = np.reshape([outcome.length for outcome in outcomes], (2, -1)).max(axis=0)
        sturdy: Flags = lengths > lengths.max() / 3
        return None if sturdy.all() else sturdy

    def _evolve(
        self, policy_at: Callable[[Floats], Linear], size: int, sigma: float, goal: Goal, steps: int
    ) -> list[Policy]:
        from cmaes import CMA, SepCMA  # It loads scipy.stats, which training should not wait for.

        arena, kind = self._arena, CMA if size - 1 <= _WIDEST_FULL_COVARIANCE else SepCMA
        optimiser = kind(np.zeros(size), sigma, seed=arena.seeds(1)[0], population_size=_POPULATION)

        end = arena.steps + steps
        records: dict[int, tuple[float, Policy]] = {}
        while True:
            before = arena.steps
            changes = [optimiser.ask() for _ in range(_POPULATION)]
            policies = list(map(policy_at, changes))
            order, values = self._race(policies, goal)
            optimiser.tell([(changes[index], rank) for rank, index in enumerate(order)])
            # A policy that was tried for one goal may happen to be the best yet for another.
            for which, weights in enumerate((np.eye(len(self._shaped))[0], self._shaped)):
                for index, value in values.items():
                    if which not in records or value @ weights > records[which][0]:
                        records[which] = float(value @ weights), policies[index]
            if 2 * arena.steps - before > end or optimiser.should_stop():
                break
        lucky = [policy for _, policy in records.values()]
        return list(dict.fromkeys([policy_at(optimiser.mean), *lucky]))

    def _race(self, policies: list[Linear], goal: Goal) -> tuple[list[int], dict[int, Floats]]:
        """All play one seed, and the better half another. The order, best first, and that half's values."""
        arena, (seed, other) = self._arena, self._arena.seeds(2)
        once = arena.play([Job(policy, seed, arena.length) for policy in policies])
        scores = goal.scores(once)
        better, worse = np.split(np.argsort(-scores, kind="stable"), 2)
        twice = arena.play([Job(policies[index], other, arena.length) for index in better])
        totals = scores[better] + goal.scores(twice)
        order = [*better[np.argsort(-totals, kind="stable")].tolist(), *worse.tolist()]
        pairs = zip(better.tolist(), twice, strict=True)
        return order, {index: (once[index].values + again.values) / 2 for index, again in pairs}
