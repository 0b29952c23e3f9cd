"""The exact optimum of the objective, as a rival for a trained agent on a task that can be solved."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from shaping.auditing.optimum import OPTIMUM, Solved, solve_both
from shaping.auditing.search.policies import Player
from shaping.auditing.subject import Subject
from shaping.auditing.tabulate import Payments
from shaping.exact.mdp import FiniteMDP
from shaping.step import Array, Obs, take

_ANY_SIZE = 2**31  # The audit has solved levels of this task, and the others are like them.


def optimal_player(subject: Subject) -> Player:
    """It knows the whole state, which the agent may not."""
    table = next(iter(subject.levels(_ANY_SIZE)))

    @lru_cache(maxsize=1)
    def solved(seed: int | None) -> Solved:
        mdp = table if seed is None else next(iter(subject.level(seed, _ANY_SIZE)))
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
