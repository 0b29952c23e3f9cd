"""Tasks that are tables: a user's finite MDP, and the Bayes-adaptive tasks."""

import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from experiments.envs.last_step import LastStep, outcomes_of, with_last_step
from experiments.envs.problems import bayes_problem, from_file
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from shaping import Bandit, FiniteMDP, ShapingError
from shaping.envs.engine import Engine, Outcome
from shaping.exact import values
from shaping.numba_cache import njit
from shaping.step import Array, Floats, Obs, take
from shaping.terms.base import View

_CUT = 100  # Training cuts a Bayes-adaptive task that has no end at this step.
_MOST_HISTORIES = 20_000


class TableTask(Task):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._max_states = settings.audit.max_states
        if self.settings.kwargs or self.settings.id != self.settings.name:
            raise BadInput(f"env={self.settings.name} is no Gymnasium environment: it takes no id or kwargs")
        self.compiled = True
        self.horizon = self.mdp.horizon

    @cached_property
    def mdp(self) -> FiniteMDP:
        return from_file(self.settings.file, FiniteMDP.from_arrays, ("transitions", "rewards"))

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return _TableEngine(self.mdp, n)

    def drawing_engine(self) -> Engine:
        return _TableEngine(self.mdp, 1)

    def enumerate(self, seeds: list[int], max_states: int) -> Iterator[FiniteMDP]:
        yield self.mdp.within(max_states)


class BayesTask(TableTask):
    """Each episode meets a new task. Outcomes are drawn from the posterior, which comes to the same."""

    bayes_adaptive = True

    def __init__(self, settings: Settings) -> None:
        self.problem = bayes_problem(settings)
        super().__init__(settings)
        self.horizon = self.problem.horizon or _CUT
        inputs, low = (self._inputs, 0) if self.settings.show_belief else (LastStep(self.mdp), -1)
        width = inputs(take(self.mdp.observations, [0])).shape[1]
        self.view = View(spaces.Box(low, 1, (width,)), inputs)

    @cached_property
    def mdp(self) -> FiniteMDP:
        try:
            mdp = self.problem.enumerate(self._max_states)
            mdp = mdp if self.settings.show_belief else with_last_step(mdp).within(self._max_states)
            return replace(mdp, horizon=None if self.problem.horizon else _CUT)
        except ShapingError as error:
            raise BadInput(f"{error}. The limit is audit.max_states") from None

    def _inputs(self, obs: Obs) -> Array:
        problem, belief = self.problem, obs["belief"]
        parts = [np.eye(len(problem.start))[obs["state"]], obs["step"][:, None] / (problem.horizon or 1)]
        if isinstance(problem, Bandit):
            parts.append(belief[:, ::2] / (belief[:, ::2] + belief[:, 1::2]))
            belief = (belief - problem.prior) / problem.horizon
        return np.hstack([*parts, belief], dtype=np.float32)

    def functions(self) -> dict[str, Callable[[Any], Array]]:
        return {"certainty": self.problem.certainty, "first_action": lambda step: step.action == 0}

    def default_function(self, role: str) -> str | None:
        return "first_action" if role == "bonus" else "certainty"

    @cached_property
    def _optimum(self) -> tuple[Floats, int | None, float]:
        rewards = values.table(self.mdp, self.mdp.reward)
        horizon = values.horizon_to_solve(self.mdp, self.gamma, self.settings.time_limit == "bootstrap")
        if horizon:
            *_, best = values.values_by_steps_left(self.mdp, rewards, self.gamma, horizon)
        else:
            best = values.optimal_q(self.mdp, rewards, self.gamma).max(axis=1)
        return rewards, horizon, float(self.mdp.start @ best)

    def exact_scores(self, probabilities: Callable[[Any], Array]) -> dict[str, float]:
        rewards, horizon, _ = self._optimum
        policy = probabilities(self.mdp.observations)
        return self._scores(
            self.mdp.start @ values.policy_values(self.mdp, policy, rewards, self.gamma, horizon)
        )

    def exact_scores_with_memory(self, act: Callable[[Obs, Array], Array]) -> dict[str, float]:
        mdp, horizon = self.mdp, self._optimum[1]
        states = np.flatnonzero(mdp.start)
        weights, parents, value = mdp.start[states], np.arange(len(states)), 0.0
        for _ in range(horizon) if horizon else itertools.count():
            if weights.sum() < 1e-9:
                break
            if len(states) > _MOST_HISTORIES:
                return {}
            choices = states * mdp.n_actions + act(take(mdp.observations, states), parents)
            parents, rows = outcomes_of(mdp, choices)
            weights = weights[parents] * mdp.probability[rows]
            value += float(weights @ mdp.reward[rows])
            going = ~mdp.terminated[rows]
            states, parents, weights = (
                mdp.next_state[rows][going],
                parents[going],
                self.gamma * weights[going],
            )
        return self._scores(value)

    def _scores(self, value: Any) -> dict[str, float]:
        best = self._optimum[2]
        return {"exact_value": float(value), "bayes_value": best, "regret": best - float(value)}


class _TableEngine(Engine):
    def __init__(self, mdp: FiniteMDP, n: int) -> None:
        super().__init__(n, mdp.observation_space, spaces.Discrete(mdp.n_actions))
        self._mdp = mdp
        self._starts = np.cumsum(mdp.start) / mdp.start.sum()
        self._states, self._clocks = np.zeros((2, n), dtype=np.int64)
        self._streams = np.zeros(n, dtype=np.uint64)

    def start(self, index: int, seed: int) -> None:
        self._streams[index], self._clocks[index] = seed << 20, 0
        self._states[index] = self._starts[:-1].searchsorted(_uniform(self._streams, index), side="right")

    def advance(self, actions: Array) -> Outcome:
        mdp = self._mdp
        rows = _draw(mdp.offsets, mdp.probability, self._states * mdp.n_actions + actions, self._streams)
        self._states = mdp.next_state[rows]
        self._clocks += 1
        return mdp.reward[rows], mdp.terminated[rows], self._clocks >= (mdp.horizon or np.inf)

    def observe(self) -> Obs:
        return take(self._mdp.observations, self._states)

    def picture(self, index: int) -> str:
        state, names = self._states[index], self._mdp.state_names
        return names[state] if names else f"state {state}"


@njit(cache=True)
def _uniform(streams: Array, index: int) -> float:
    """SplitMix64: each env has its own stream, and starting one costs nothing."""
    streams[index] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (streams[index] ^ (streams[index] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@njit(cache=True)
def _draw(offsets: Array, probability: Floats, choices: Array, streams: Array) -> Array:
    rows = offsets[choices]
    for index in range(len(rows)):
        left = _uniform(streams, index) - probability[rows[index]]
        while left >= 0 and rows[index] + 1 < offsets[choices[index] + 1]:
            rows[index] += 1
            left -= probability[rows[index]]
    return rows
