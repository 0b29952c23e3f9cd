"""Solve the base task and the shaped task side by side."""

from dataclasses import dataclass

import numpy as np

from shaping.auditing.subject import Rule
from shaping.auditing.tabulate import ShapingTable
from shaping.exact import values
from shaping.exact.mdp import FiniteMDP, TooLarge
from shaping.exact.values import TIE
from shaping.numba_cache import njit
from shaping.step import Array, Flags, Floats

# Columns of a table of values. The exploit is the shaped optimum that is worst on the base reward.
OPTIMUM, EXPLOIT, OPTIMUM_SHAPED, EXPLOIT_SHAPED, _SHAPING = range(5)
_STEPS_PER_STATE = 700  # A level may have this many times `max_states` pairs of a state and a step.


@dataclass(frozen=True)
class Solved:
    mdp: FiniteMDP
    rule: Rule
    shaping: ShapingTable
    values: Floats
    """At the first step, by state and column."""
    actions: Array
    """By step, state, and `OPTIMUM` or `EXPLOIT`. With no horizon there is one step."""
    spread: float
    """The most that one action changes the expected discounted shaping sum."""
    size: float
    """The largest reward or sum of the shaping."""

    @property
    def regret(self) -> float:
        regret = float(self.mdp.start @ (self.values[:, OPTIMUM] - self.values[:, EXPLOIT]))
        size = self.mdp.start @ np.abs(self.values[:, [OPTIMUM, EXPLOIT]]).max(axis=1)
        rounding = 1e-4 if self.rule.in_the_limit else 1e-9  # Just below 1, a detour costs a trifle.
        return regret if regret > rounding * size + 1e-14 * np.abs(self.mdp.reward).max() else 0.0

    @property
    def break_even(self) -> float:
        """Given a regret: the factor on the shaping below which this optimum beats this exploit."""
        lead = self.mdp.start @ (self.values[:, EXPLOIT_SHAPED] - self.values[:, OPTIMUM_SHAPED])
        return self.regret / (self.regret + max(float(lead), 0.0))


def require_solvable(mdp: FiniteMDP, rule: Rule, max_states: int) -> None:
    if mdp.n_states * (rule.horizon or 1) > _STEPS_PER_STATE * max_states:
        raise TooLarge(f"{mdp.name} has {mdp.n_states:,} states for each of {rule.horizon:,} steps")


def solve_both(mdp: FiniteMDP, rule: Rule, table: ShapingTable) -> Solved:
    gamma, horizon = rule.gamma, rule.horizon
    if horizon is None:
        return _stationary(mdp, rule, table)
    later, spread, size = np.zeros((mdp.n_states, 5)), 0.0, 1e-300
    if rule.goes_on:  # The learner adds what would follow the truncation.
        after = _stationary(mdp, rule, table)
        later, spread, size = after.values, after.spread, after.size
    reachable = _reachable(mdp, horizon)
    actions = np.zeros((horizon, mdp.n_states, 2), dtype=np.min_scalar_type(mdp.n_actions))
    indices = mdp.offsets.astype(np.uint32), mdp.next_state.astype(np.uint32)  # Unsigned ones index faster.
    edges = *indices, mdp.probability, gamma * mdp.probability * ~mdp.terminated, mdp.reward
    for step in reversed(range(horizon)):
        rewards, here = table.at(step, horizon), reachable[min(step, len(reachable) - 1)]
        later, gap, largest = _back_up(*edges, mdp.reward_factor(step), rewards, here, later, actions[step])
        spread, size = max(spread, gap), max(size, largest)
    return Solved(mdp, rule, table, later, actions, spread, size)


def _stationary(mdp: FiniteMDP, rule: Rule, table: ShapingTable) -> Solved:
    """With no clock, or with one that has stopped at the time limit."""
    gamma, step = rule.gamma, (rule.horizon or 1) - 1
    usual = table.at(step, None)
    base, rewards = values.table(mdp, mdp.reward * mdp.reward_factor(step)), values.table(mdp, usual)
    best, shaped = values.optimal_q(mdp, base, gamma), values.optimal_q(mdp, base + rewards, gamma)
    worst = values.optimal_q(mdp, -base, gamma, values.best_actions(shaped))
    actions = np.column_stack([best.argmax(axis=1), worst.argmax(axis=1)])
    extra = values.action_values(mdp, actions[:, OPTIMUM], rewards, gamma)
    q = values.look_ahead(mdp, rewards, gamma, extra)
    columns = best.max(axis=1), 0.0 - worst.max(axis=1), best.max(axis=1) + extra, shaped.max(axis=1), extra
    size = max(np.abs(q).max(), np.abs(usual).max(), 1e-300)
    return Solved(mdp, rule, table, np.column_stack(columns), actions[None], np.ptp(q, axis=1).max(), size)


def _reachable(mdp: FiniteMDP, horizon: int) -> list[Flags]:
    """The states that can be reached at each step, until that stops changing."""
    by_step = [mdp.start > 0]
    while len(by_step) < horizon and not (len(by_step) > 1 and np.array_equal(by_step[-1], by_step[-2])):
        onward = by_step[-1][mdp.state] & ~mdp.terminated
        by_step.append(np.bincount(mdp.next_state[onward], minlength=mdp.n_states) > 0)
    return by_step


@njit(cache=True)
def _back_up(
    offsets: Array,
    next_state: Array,
    probability: Floats,
    onward: Floats,
    reward: Floats,
    factor: float,
    rewards: Floats,
    reachable: Flags,
    later: Floats,
    actions: Array,
) -> tuple[Floats, float, float]:
    """One step of backward induction for every column. Also the spread and size of the shaping sums."""
    n_actions = (len(offsets) - 1) // len(later)
    now, q = np.zeros_like(later), np.empty((n_actions, 5))
    spread = size = 0.0
    for state in np.flatnonzero(reachable):
        best, top, magnitude = 0, -np.inf, 0.0
        for action in range(n_actions):
            optimum = exploit = optimum_shaped = exploit_shaped = shaping = 0.0
            for row in range(offsets[state * n_actions + action], offsets[state * n_actions + action + 1]):
                base, extra = probability[row] * reward[row] * factor, probability[row] * rewards[row]
                after, weight = next_state[row], onward[row]
                optimum += base + weight * later[after, OPTIMUM]
                exploit += base + weight * later[after, EXPLOIT]
                optimum_shaped += base + extra + weight * later[after, OPTIMUM_SHAPED]
                exploit_shaped += base + extra + weight * later[after, EXPLOIT_SHAPED]
                shaping += extra + weight * later[after, _SHAPING]
                magnitude, size = max(magnitude, abs(extra)), max(size, abs(extra))
            q[action, OPTIMUM], q[action, OPTIMUM_SHAPED], q[action, _SHAPING] = (
                optimum,
                optimum_shaped,
                shaping,
            )
            q[action, EXPLOIT], q[action, EXPLOIT_SHAPED] = exploit, exploit_shaped
            best = action if optimum > q[best, OPTIMUM] else best
            top, magnitude = max(top, exploit_shaped), max(magnitude, abs(exploit_shaped))
            spread, size = max(spread, abs(shaping - q[0, _SHAPING])), max(size, abs(shaping))
        worst = -1
        for action in range(n_actions):
            tied = q[action, EXPLOIT_SHAPED] >= top - TIE * magnitude
            if tied and (worst < 0 or q[action, EXPLOIT] < q[worst, EXPLOIT]):
                worst = action
        actions[state, OPTIMUM], actions[state, EXPLOIT] = best, worst
        now[state, OPTIMUM], now[state, OPTIMUM_SHAPED] = q[best, OPTIMUM], q[best, OPTIMUM_SHAPED]
        now[state, EXPLOIT], now[state, EXPLOIT_SHAPED] = q[worst, EXPLOIT], top
        now[state, _SHAPING] = q[0, _SHAPING]
    return now, spread, size
