"""Values of a finite MDP. Rewards and action values have shape (states, actions)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from shaping.exact.mdp import FiniteMDP
from shaping.numba_cache import njit
from shaping.step import Array, Flags, Floats
from shaping.terms.base import require

TIE = 1e-10
"""Action values are equal if they differ by less than this share of their size."""

_SWEEPS = 16


def table(mdp: FiniteMDP, per_transition: Floats) -> Floats:
    return mdp.expected(per_transition).reshape(mdp.n_states, mdp.n_actions)


def look_ahead(mdp: FiniteMDP, rewards: Floats, gamma: float, values: Floats) -> Floats:
    """Q = r + γ P V."""
    return np.asarray(rewards + gamma * (mdp.continuing @ values).reshape(rewards.shape))


def horizon_to_solve(mdp: FiniteMDP, gamma: float, bootstrap: bool) -> int | None:
    """A time limit that is bootstrapped over is no part of the task, unless a reward reads the clock."""
    if mdp.horizon and (not bootstrap or mdp.clock_cost or gamma == 1):
        return mdp.horizon
    require(
        gamma < 1 or always_ends(mdp),
        f"gamma=1 gives infinite values on {mdp.name}, where an episode can go on for ever: "
        "use a gamma below 1, or a time limit",
    )
    return None


def always_ends(mdp: FiniteMDP) -> bool:
    """Whether every policy terminates, with no help from a time limit."""
    lingering = mdp.live
    while lingering.any():
        leaves = table(mdp, (mdp.terminated | ~lingering[mdp.next_state]).astype(float)) > 0
        still = lingering & ~leaves.all(axis=1)
        if np.array_equal(still, lingering):
            return False
        lingering = still
    return True


def _flow(mdp: FiniteMDP, policy: Floats, gamma: float) -> Any:
    """I − γ P_π."""
    rows = np.repeat(np.arange(mdp.n_states), mdp.n_actions)
    mixing = sparse.csr_array((policy.ravel(), (rows, np.arange(policy.size))))
    mixing.eliminate_zeros()
    return sparse.eye_array(mdp.n_states) - gamma * (mixing @ mdp.continuing)


def policy_values(
    mdp: FiniteMDP, policy: Floats, rewards: Floats, gamma: float, horizon: int | None = None
) -> Floats:
    """V^π, for action probabilities `policy`."""
    if horizon is None:
        return np.asarray(spsolve(_flow(mdp, policy, gamma).tocsc(), (policy * rewards).sum(axis=1)))
    values = np.zeros(mdp.n_states)
    for _ in range(horizon):
        values = (policy * look_ahead(mdp, rewards, gamma, values)).sum(axis=1)
    return values


def action_values(mdp: FiniteMDP, actions: Array, rewards: Floats, gamma: float) -> Floats:
    """V^π with no time limit, for one action in each state."""
    choices = np.arange(mdp.n_states) * mdp.n_actions + actions
    if gamma == 1 or (np.diff(mdp.offsets)[choices] > 1).any():
        return policy_values(mdp, np.eye(mdp.n_actions)[actions], rewards, gamma)
    # Each state has one successor, so each round can double the steps summed.
    rows = np.minimum(mdp.offsets[choices], len(mdp.choice) - 1)
    values, after = rewards.ravel()[choices], mdp.next_state[rows]
    weight = gamma * (mdp.live & ~mdp.terminated[rows])
    while weight.max() > 1e-20:
        values, weight, after = values + weight * values[after], weight * weight[after], after[after]
    return np.asarray(values)


def occupancy(mdp: FiniteMDP, policy: Floats, gamma: float) -> Floats:
    """The expected discounted number of visits to each state."""
    return np.asarray(spsolve(_flow(mdp, policy, gamma).T.tocsc(), mdp.start))


def values_by_steps_left(mdp: FiniteMDP, rewards: Floats, gamma: float, steps: int) -> Iterator[Floats]:
    """V* with 1, 2, …, `steps` steps left."""
    values = np.zeros(mdp.n_states)
    for _ in range(steps):
        values = look_ahead(mdp, rewards, gamma, values).max(axis=1)
        yield values


def optimal_q(mdp: FiniteMDP, rewards: Floats, gamma: float, allowed: Flags | None = None) -> Floats:
    """Q* with no time limit, by policy iteration. An action that is not `allowed` is worth −∞."""
    offered = rewards if allowed is None else np.where(allowed, rewards, -np.inf)
    states, actions = np.arange(mdp.n_states), offered.argmax(axis=1)
    tried = set()
    while True:
        values = action_values(mdp, actions, rewards, gamma)
        q = look_ahead(mdp, offered, gamma, values)
        rounding = 1e-13 * (np.abs(values).max() + np.abs(rewards).max())
        # With γ very near 1, rounding can send the policies round in a circle.
        if (q.max(axis=1) <= q[states, actions] + rounding).all() or actions.tobytes() in tried:
            return q
        tried.add(actions.tobytes())
        # An exact solve spreads good news by one step only; cheap sweeps spread it further.
        onward = mdp.continuing
        _sweep(onward.indptr, onward.indices, gamma * onward.data, offered.astype(float), values)
        actions = look_ahead(mdp, offered, gamma, values).argmax(axis=1)


@njit(cache=True)
def _sweep(offsets: Array, after: Array, weights: Floats, rewards: Floats, values: Floats) -> None:
    """Improve `values` in place, forwards and backwards by turns."""
    n_states, n_actions = rewards.shape
    for sweep in range(_SWEEPS):
        for place in range(n_states):
            state, best = place if sweep % 2 else n_states - 1 - place, -np.inf
            for action in range(n_actions):
                q = rewards[state, action]
                for row in range(
                    offsets[state * n_actions + action], offsets[state * n_actions + action + 1]
                ):
                    q += weights[row] * values[after[row]]
                best = max(best, q)
            values[state] = best


def best_actions(q: Floats) -> Flags:
    best = q.max(axis=1, keepdims=True)
    return np.asarray(q >= best - TIE * np.abs(q).max(axis=1, keepdims=True) - 1e-14 * np.abs(best).max())
