"""Where observations recur, as on a grid: count what each action led to, and plan in that model."""

from typing import Any

import numpy as np
from scipy import sparse

from shaping.auditing.search.arena import Arena
from shaping.auditing.search.climbing import Goal
from shaping.auditing.search.episodes import Job
from shaping.auditing.search.league import Entry
from shaping.auditing.search.policies import Lookup, Policy, key_of
from shaping.step import Array, Floats

_PLANS = 6  # In each proposal, half of them to explore.
_DITHER = 0.1


class Planner:
    def __init__(self, arena: Arena, columns: int) -> None:
        self._arena, self._n_actions = arena, arena.body.outputs
        self._places: dict[int, int] = {}
        self._choices, self._after = np.zeros((2, 0), dtype=np.int64)
        self._rewards, self._ended = np.zeros((columns, 0)), np.zeros(0, bool)

    def simple_policies(self) -> list[Policy]:
        return []

    def propose(self, goal: Goal, start: Entry | None, steps: int, stride: float) -> list[Policy]:
        """One plan, after about `steps` steps of seeking what is untried and of following the goal."""
        began = self._arena.steps
        for number in range(1, _PLANS + 1):
            exploring = number % 2 == 1 or goal.guided
            policy = self.plan(None if exploring else goal.weights, _DITHER)
            while (left := began + steps * number // _PLANS - self._arena.steps) > 0:
                self._collect(policy, 1 + left // self._arena.longest)
        return [] if goal.guided else [self.plan(goal.weights)]

    def _collect(self, policy: Policy, episodes: int) -> None:
        arena, first = self._arena, int(getattr(self._arena.body.action_space, "start", 0))
        parts: list[tuple[Any, ...]] = [(self._choices, self._after, self._ended, self._rewards)]
        for outcome in arena.play(
            [Job(policy, seed, arena.length, traced=True) for seed in arena.seeds(episodes)]
        ):
            assert outcome.trace is not None
            keys = (key_of(vector) for vector in outcome.trace.vectors)
            places = np.array([self._places.setdefault(key, len(self._places)) for key in keys])
            choices = places[:-1] * self._n_actions + np.array(outcome.trace.actions) - first
            ended = (np.arange(outcome.length) == outcome.length - 1) & outcome.terminated
            # What is paid at a time limit is not what the action pays as a rule.
            kept = slice(None if outcome.terminated or outcome.length == 1 else -1)
            parts.append((choices[kept], places[1:][kept], ended[kept], outcome.trace.rewards[:, kept]))
        self._choices, self._after, self._ended, self._rewards = map(np.hstack, zip(*parts, strict=True))

    def plan(self, weights: Floats | None, dither: float = 0.0) -> Lookup:
        """The best actions in the model. With no `weights`, an action pays for having seldom been tried."""
        subject, shape = self._arena.subject, (len(self._places), self._n_actions)
        if not self._places:
            return Lookup({}, np.zeros((1, 0), int))
        counts = np.bincount(self._choices, minlength=shape[0] * shape[1])
        share = 1 / counts[self._choices]
        entries = share * ~self._ended, (self._choices, self._after)
        onward = sparse.csr_array(entries, shape=(len(counts), shape[0]))
        if weights is None:
            gamma, pays = 0.95, np.where(counts > 0, 1 / np.maximum(counts, 1), 20.0)
        else:
            gamma, pays = (
                subject.gamma,
                np.bincount(self._choices, share * (weights @ self._rewards), len(counts)),
            )
        untried = np.where((counts == 0) & (weights is not None), -np.inf, 0.0).reshape(shape)
        untried[np.isinf(untried).all(axis=1)] = 0.0
        clocked = (
            weights is not None
            and subject.time_limit != "bootstrap"
            and subject.horizon == self._arena.length
        )
        sweeps = 60 if weights is None else self._arena.length * (1 if clocked else 3)
        values = np.zeros(shape[0])
        plans: list[Array] = []
        for _ in range(sweeps):
            q: Array = (pays + gamma * (onward @ values)).reshape(shape) + untried
            values = q.max(axis=1)
            plans = [*plans, q.argmax(axis=1)] if clocked else plans
        actions = np.array(plans[::-1] or [q.argmax(axis=1)], dtype=np.min_scalar_type(shape[1]))
        return Lookup(dict(self._places), actions, dither)
