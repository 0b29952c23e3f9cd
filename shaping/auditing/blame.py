"""On a task that was solved: which terms favour the worse policy, and how far they must be lowered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from shaping.auditing.optimum import EXPLOIT, OPTIMUM, Solved, solve_both
from shaping.auditing.tabulate import ShapingTable
from shaping.step import Array, Floats

MARGIN = 0.6
"""A repair takes this share of the factor at which the exploit ties, since a better exploit may earn more."""
_PRECISION, _SMALLEST_SCALE = 0.01, 1e-6
_EARLY, _LONGEST, _NEGLIGIBLE = 50, 5000, 1e-6

Parts = Sequence[Mapping[str, ShapingTable]]
"""For each level, each term's rewards."""


def regret_share(level: Solved) -> float:
    """Of the optimum's value, or of its lead over the worst policy if that is less."""
    mdp, nothing = level.mdp, level.shaping.times(0)
    worst = solve_both(replace(mdp, reward=-mdp.reward), level.rule, nothing)
    best, least = (float(mdp.start @ solved.values[:, OPTIMUM]) for solved in (level, worst))
    return level.regret / max(min(abs(best), best + least), level.regret)


def gains(level: Solved, parts: Mapping[str, ShapingTable]) -> dict[str, float]:
    """How much more each term gives the shaped optimum than the true one, or 0."""
    exploit, optimum = (_worth(level, column, list(parts.values())) for column in (EXPLOIT, OPTIMUM))
    return dict(zip(parts, np.maximum(exploit - optimum, 0).tolist(), strict=True))


def _worth(level: Solved, column: int, parts: Sequence[ShapingTable]) -> Floats:
    """Past a time limit that is bootstrapped over, the policy keeps to its last actions."""
    mdp, rule, totals = level.mdp, level.rule, np.zeros(len(parts))
    here: Array = mdp.start
    actions = mdp.choice % mdp.n_actions
    for step in range(_LONGEST if rule.goes_on else rule.horizon or 0):
        rows = np.flatnonzero(here[mdp.state])
        rows = rows[
            actions[rows] == level.actions[min(step, len(level.actions) - 1), mdp.state[rows], column]
        ]
        flow = here[mdp.state[rows]] * mdp.probability[rows]
        totals += [flow @ part.at(step, rule.horizon)[rows] for part in parts]
        here = np.bincount(mdp.next_state[rows], rule.gamma * flow * ~mdp.terminated[rows], mdp.n_states)
        if here.sum() < _NEGLIGIBLE:
            break
    return totals


def least_change(levels: Sequence[Solved], parts: Parts) -> dict[str, float]:
    """A factor for each guilty term. They join, the most tempting first, until the rest keep the optimum."""
    guilty: list[str] = []

    def scaled(index: int, factor: float) -> ShapingTable:
        first, *rest = (table.times(factor if name in guilty else 1) for name, table in parts[index].items())
        return sum(rest, first)

    for _ in parts[0]:
        without = (
            solve_both(given.mdp, given.rule, scaled(at, 0)) if guilty else given
            for at, given in enumerate(levels)
        )
        index, level = next(
            ((at, solution) for at, solution in enumerate(without) if solution.regret), (0, None)
        )
        if level is None:
            break
        tempting = gains(level, {name: table for name, table in parts[index].items() if name not in guilty})
        guilty.append(max(tempting, key=tempting.__getitem__))
    return dict.fromkeys(guilty, _safe_factor(levels, scaled) or 0.0)


def safe_scale(levels: Sequence[Solved]) -> float | None:
    """The largest factor found on all terms that keeps the optimum."""
    return _safe_factor(levels, lambda index, factor: levels[index].shaping.times(factor))


def _safe_factor(levels: Sequence[Solved], rewards: Callable[[int, float], ShapingTable]) -> float | None:
    """The factor returned has itself been solved.

    A long clock is first stopped early, which is far quicker to solve, and as a rule gives the same factor.
    """
    order = sorted(range(len(levels)), key=lambda index: -levels[index].regret)

    def solved(index: int, factor: float, horizon: int | None) -> Solved:
        mdp, rule = levels[index].mdp, levels[index].rule
        return solve_both(mdp, replace(rule, horizon=horizon or rule.horizon), rewards(index, factor))

    def broken(factor: float, horizon: int | None = None) -> Solved | None:
        return next(
            (solution for solution in (solved(index, factor, horizon) for index in order) if solution.regret),
            None,
        )

    is_long = all(level.rule.goes_on and (level.rule.horizon or 0) > 4 * _EARLY for level in levels)
    if is_long and (rough := broken(1, _EARLY)):
        factor = _bracketed(rough, lambda factor: broken(factor, _EARLY))
        if factor and not broken(factor):
            return factor
    return _bracketed(levels[order[0]], broken)


def _bracketed(first: Solved, broken: Callable[[float], Solved | None]) -> float | None:
    """The search tries just below an exploit's break-even, climbs from there in growing strides, and
    bisects when either would leave the bracket.
    """
    below, stride = 1 - _PRECISION / 2, _PRECISION
    low, high, guess = 0.0, 1.0, below * first.break_even
    while low < (1 - _PRECISION) * high and high > _SMALLEST_SCALE:
        rounded = (float(f"{factor:.3g}") for factor in (max(guess, _SMALLEST_SCALE), (low + high) / 2))
        factor = next((factor for factor in rounded if low < factor < high), None)
        if factor is None:
            break
        if level := broken(factor):
            high, guess = factor, below * factor * level.break_even
        else:
            low, guess, stride = factor, factor * (1 + stride), 2 * stride
    return low or None
