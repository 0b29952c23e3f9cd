"""The exact optimum of the objective, as a rival for a trained agent on a task that can be solved."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from shaping.auditing.optimum import OPTIMUM, Solved, require_solvable, solve_both
from shaping.auditing.search.policies import Player
from shaping.auditing.subject import Subject
from shaping.auditing.tabulate import Payments
from shaping.exact.mdp import FiniteMDP, TooLarge
from shaping.step import Array, Obs, take


def optimal_player(subject: Subject, max_states: int) -> Player | None:
    """It knows the whole state, which the agent may not. None where the task cannot be solved."""
    try:
        table = next(iter(subject.levels(max_states)), None)
        if table is None:
            return None
        require_solvable(table, subject.rule(table), max_states)
    except TooLarge:
        return None

    @lru_cache(maxsize=1)
    def solved(seed: int | None) -> Solved:
        # Another level may be somewhat larger than the first.
        mdp = table if seed is None else next(iter(subject.level(seed, 8 * max_states)))
        nothing = np.zeros(len(mdp.choice))
        return solve_both(mdp, subject.rule(mdp), Payments(nothing, nothing, mdp.choice[:0], nothing[:0]))

    return lambda seed: _following(solved(None if table.seed is None else seed))


def _following(solved: Solved) -> Callable[[Obs], Array]:
    mdp, step = solved.mdp, 0
    possible = np.flatnonzero(mdp.start)

    def act(obs: Obs) -> Array:
        nonlocal possible, step
        state = next((each for each in possible[1:] if _shows(mdp, each, take(obs, 0))), possible[0])
        action = int(solved.actions[min(step, len(solved.actions) - 1), state, OPTIMUM])
        choice, step = state * mdp.n_actions + action, step + 1
        possible = mdp.next_state[mdp.offsets[choice] : mdp.offsets[choice + 1]]
        return np.array([action])

    return act


def _shows(mdp: FiniteMDP, state: int, obs: Obs) -> bool:
    known = take(mdp.observations, state)
    if isinstance(known, dict):
        return all(np.array_equal(value, obs[key]) for key, value in known.items())
    return np.array_equal(known, obs)
