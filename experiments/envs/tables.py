"""Tasks that are tables: a user's finite MDP, and the Bayes-adaptive tasks."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np
from gymnasium import spaces
from numba import njit

from experiments.envs.engine import Engine, Outcome
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.files import read_mapping
from experiments.settings.schema import Count, Settings, checked_arguments
from shaping import Bandit, FiniteMDP, FinitePrior, ShapingError
from shaping.exact import values
from shaping.exact.bamdp import BayesAdaptive
from shaping.step import Array, Floats, Obs, take
from shaping.term import View

_CUT = 100  # Training cuts a Bayes-adaptive task that has no end at this step.
T = TypeVar("T")


def _from_file(file: str | None, build: Callable[..., T], required: tuple[str, ...]) -> T:
    if file is None:
        raise BadInput(f"this env needs env.file=FILE: YAML, JSON or NPZ that holds {', '.join(required)}")
    content = (
        _read_arrays(Path(file)) if file.lower().endswith(".npz") else read_mapping(Path(file), "env.file")
    )
    if missing := [key for key in required if key not in content]:
        raise BadInput(f"env.file={file} lacks {', '.join(missing)}")
    kinds = {**dict.fromkeys(content, Any), "horizon": Count | None}
    try:
        return build(**checked_arguments(build, content, "env.file", kinds))
    except (ValueError, TypeError) as error:
        raise BadInput(f"env.file={file}: {error}") from None


def _read_arrays(path: Path) -> dict[str, Any]:
    try:
        with np.load(path.expanduser()) as arrays:
            return {key: array.item() if array.ndim == 0 else array for key, array in arrays.items()}
    except (OSError, ValueError, BadZipFile) as error:
        raise BadInput(f"env.file={path}: {error}") from None


class TableTask(Task):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._max_states = settings.audit.max_states
        self.compiled = True
        self.horizon = self.mdp.horizon

    @cached_property
    def mdp(self) -> FiniteMDP:
        return _from_file(self.settings.file, FiniteMDP.from_arrays, ("transitions", "rewards"))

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
        width = self._inputs(take(self.mdp.observations, [0])).shape[1]
        self.view = View(spaces.Box(0, 1, (width,)), self._inputs)

    @cached_property
    def mdp(self) -> FiniteMDP:
        try:
            return replace(
                self.problem.enumerate(self._max_states), horizon=None if self.problem.horizon else _CUT
            )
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
        rewards, horizon, best = self._optimum
        policy = probabilities(self.mdp.observations)
        value = float(self.mdp.start @ values.policy_values(self.mdp, policy, rewards, self.gamma, horizon))
        return {"exact_value": value, "bayes_value": best, "regret": best - value}


def bayes_problem(settings: Settings) -> BayesAdaptive:
    env = settings.env
    if env.name == "bandit":
        if not env.priors:
            raise BadInput("env.priors needs a pair [a, b] for each arm")
        return Bandit(env.priors, env.pulls)
    if env.name == "bamdp":
        return _from_file(env.file, FinitePrior, ("prior", "transitions", "rewards"))
    if env.name != "caterpillar":
        raise BadInput(f"env={env.name} is not a Bayes-adaptive task. Choices: caterpillar, bandit, bamdp")
    # Lidayan, Dennis and Russell give the weed's 21, the cost of 5 and the chance of 0.1.
    moves = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    problem = FinitePrior([0.1, 0.9], [moves, moves], [[[21, -5], [bush, -5]] for bush in (150, 0)])
    problem.name, problem.state_names, problem.action_names = (
        "the caterpillar",
        ["weed", "bush"],
        ["eat", "move"],
    )
    return problem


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
    """SplitMix64: each copy has its own stream, and starting one costs nothing."""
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
