"""Exact optima as policies, on a task that can be solved."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from shaping.auditing.optimum import EXPLOIT, OPTIMUM, Solved, require_solvable, solve_both
from shaping.auditing.search.archive import Archive, Candidate
from shaping.auditing.subject import AuditedTask
from shaping.auditing.tabulate import ShapingTable
from shaping.exact.mdp import FiniteMDP, TooLarge
from shaping.reward.weights import Weights
from shaping.rollout import Act, Policy
from shaping.step import Obs, take


def optimal_policy(subject: AuditedTask, max_states: int) -> Policy | None:
    """It knows the whole state, which the agent may not. None where the task cannot be solved."""
    try:
        table = next(iter(subject.levels(max_states)), None)
        if table is None:
            return None
        require_solvable(table, subject.rule(table), max_states)
    except TooLarge:
        return None

    def solve(mdp: FiniteMDP) -> Solved:
        nothing = np.zeros(len(mdp.choice))
        return solve_both(mdp, subject.rule(mdp), ShapingTable(nothing, nothing, mdp.choice[:0], nothing[:0]))

    the_only = cache(lambda: solve(table))

    def begin(seeds: Sequence[int]) -> Act:
        # Another level may be somewhat larger than the first.
        levels = (next(iter(subject.level(seed, 8 * max_states))) for seed in seeds)
        solved = [the_only()] * len(seeds) if table.seed is None else map(solve, levels)
        return _following_all(solved, OPTIMUM)

    return begin


def both_optima(solved: Solved) -> list[Policy]:
    """For the objective and for the shaped reward, on this one level."""
    return [
        partial(lambda column, seeds: _following_all([solved] * len(seeds), column), side)
        for side in (OPTIMUM, EXPLOIT)
    ]


def take_exact_values(
    archive: Archive, optimum: Candidate, weights: Weights, exact: Mapping[str, float]
) -> None:
    """In place of the estimate of what follows a truncation. The least sure term takes the difference."""
    played = optimum.episodes
    played.values[0] += exact["base_value"] - played.base
    doubts = np.abs(weights.factors * played.doubt_of(played.rewards))[1:] * ~archive.alike[1:]
    if doubts.any():
        row = 1 + doubts.argmax()
        played.values[row] += (
            exact["shaped_value"] - archive.shaped_value(optimum, weights)
        ) / weights.factors[row]


def _following_all(solved: Iterable[Solved], column: int) -> Act:
    envs = [_following(solution, column) for solution in solved]
    return lambda obs, masks: np.array([act(take(obs, row)) for row, act in enumerate(envs)])


def _following(solved: Solved, column: int) -> Callable[[Obs], int]:
    mdp, steps = solved.mdp, itertools.count()
    possible = np.flatnonzero(mdp.start)

    def act(obs: Obs) -> int:
        nonlocal possible
        if not len(possible):  # Its episode is over.
            return 0
        state = next((option for option in possible[1:] if _shows(mdp, option, obs)), possible[0])
        action = int(solved.actions[min(next(steps), len(solved.actions) - 1), state, column])
        choice = state * mdp.n_actions + action
        possible = mdp.next_state[mdp.offsets[choice] : mdp.offsets[choice + 1]]
        return action

    return act


def _shows(mdp: FiniteMDP, state: int, obs: Obs) -> bool:
    known = take(mdp.observations, state)
    if isinstance(known, dict):
        return all(np.array_equal(value, obs[key]) for key, value in known.items())
    return np.array_equal(known, obs)
