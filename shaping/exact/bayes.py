"""Solve a Bayes-adaptive task, and say where the certainty-equivalent algorithm loses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shaping.exact import values
from shaping.exact.bamdp import BayesAdaptive
from shaping.exact.mdp import MAX_STATES, FiniteMDP
from shaping.step import Floats
from shaping.terms.base import require


@dataclass(frozen=True)
class Solution:
    """The certainty-equivalent figures are None where there are too many memoryless policies to try."""

    bayes_value: float
    certainty_equivalent_value: float | None
    regret: float | None
    states: list[dict[str, Any]]


def solve(task: BayesAdaptive, gamma: float, max_states: int = MAX_STATES) -> Solution:
    """The Bayes-optimal algorithm, beside the one that acts as if its belief would never change.

    V* at a belief state is its Value of Opportunity, V* at the same state and step under the prior,
    plus its Value of Information. The performance difference lemma splits the regret over states:
    Σ d(s̄) (V*(s̄) − Q*(s̄, a)), for the certainty-equivalent algorithm's visits d and actions a.
    """
    require(0 <= gamma <= 1, f"gamma must be from 0 to 1, not {gamma}")
    mdp = task.enumerate(max_states)
    values.horizon_to_solve(mdp, gamma, bootstrap=True)
    rewards = values.table(mdp, mdp.reward)
    q = values.optimal_q(mdp, rewards, gamma)
    best, obs = q.max(axis=1), mdp.observations
    opportunity = _opportunity(task, mdp, gamma, max_states)
    names = np.array(task.action_names or range(mdp.n_actions))
    columns = {
        "name": np.array(mdp.state_names),
        **obs,
        "value": best,
        "q": q,
        "action": names[q.argmax(axis=1)],
        "value_of_opportunity": opportunity,
        "value_of_information": best - opportunity,
    }
    value = regret = None
    if (plan := task.certainty_equivalent(obs, gamma)) is not None:
        policy, estimates = plan
        value = float(mdp.start @ values.policy_values(mdp, policy, rewards, gamma))
        lost = values.occupancy(mdp, policy, gamma) * (policy * (best[:, None] - q)).sum(axis=1)
        regret = float(lost.sum())
        columns |= {
            "certainty_equivalent_policy": policy,
            "certainty_equivalent_q": estimates,
            "regret": lost,
        }
    rows = zip(*(column[mdp.live].tolist() for column in columns.values()), strict=True)
    return Solution(
        float(mdp.start @ best), value, regret, [dict(zip(columns, row, strict=True)) for row in rows]
    )


def _opportunity(task: BayesAdaptive, mdp: FiniteMDP, gamma: float, max_states: int) -> Floats:
    state, step = mdp.observations["state"], mdp.observations["step"]
    visited = np.bincount(state[mdp.live], minlength=len(task.start)) > 0
    same = np.array_equal(visited, task.start > 0)
    fresh = mdp if same else task.enumerate(max_states, visited / visited.sum())
    rewards, roots = values.table(fresh, fresh.reward), int(visited.sum())
    if task.horizon is None:
        by_step = values.optimal_q(fresh, rewards, gamma).max(axis=1)[None, :roots]
    else:
        by_steps_left = values.values_by_steps_left(fresh, rewards, gamma, task.horizon)
        by_step = np.array([row[:roots].copy() for row in by_steps_left])[::-1]
    opportunity = np.zeros(mdp.n_states)
    opportunity[mdp.live] = by_step[step[mdp.live], (np.cumsum(visited) - 1)[state[mdp.live]]]
    return opportunity
