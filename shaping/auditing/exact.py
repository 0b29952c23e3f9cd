"""The verdict on a black box, from the exact solution of some levels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.auditing.fit import Fit, diagnose
from shaping.auditing.optimum import Solved, solve_both
from shaping.auditing.report import Report
from shaping.auditing.tabulate import base_size, reads_termination
from shaping.auditing.witness import witness

_EXACT, _ROUNDED, _BESIDE_THE_BASE = 1e-12, 1e-4, 1e-3
_PRECISION, _SMALLEST_SCALE = 0.01, 1e-6
_EARLY = 50


def verdict_from_solutions(
    box: BlackBox, levels: Sequence[Solved], unfolded: bool, find_scale: bool
) -> Report:
    gamma, names = box.context.gamma, [level.mdp.name for level in levels]
    where, regret = ", ".join(names), float(np.mean([level.regret for level in levels]))
    flawed = [level for level in levels if not _is_potential(level, gamma)]
    if not flawed:
        assuming = "for one episode from a fresh term" if unfolded else "assuming it keeps no state"
        report = Report("guaranteed", f"every policy gets the same shaping sum on {where}, {assuming}")
        report.check(True, True, True)
        if any(level.spread > _EXACT * level.size for level in levels):
            report.notes.append("The sums are equal only up to float32 rounding.")
    elif regret == 0:
        report = Report("kept_here", f"every shaped optimum is a base optimum on {where}")
    else:
        report = Report("changed", f"a shaped optimum loses {regret:.4g} of discounted base value on {where}")
        report.witness = witness(max(levels, key=lambda level: level.regret))
        report.safe_scale = _safe_scale(levels) if find_scale else None
    report.regret, report.levels, report.keeps_state = regret, names, unfolded
    if any(level.rule.in_the_limit for level in levels):
        report.notes.append(
            "With gamma=1, an episode that the learner bootstraps over for ever has no value. "
            "The task was solved for a gamma just below 1."
        )
    if flawed:
        worst = max(flawed, key=lambda level: (level.regret, level.spread / level.size))
        found = None if unfolded else diagnose(worst, gamma, reads_termination(box, worst.mdp))
        if found is None or (found.zeroed and found.discount == gamma):
            report.check(*((True, False, True) if found and worst.rule.in_the_limit else (False, None, None)))
        else:
            report.check(True, found.zeroed, found.discount == gamma)
            report.implied_discount = found.discount
    return report


def _is_potential(level: Solved, gamma: float) -> bool:
    """Rounding is forgiven only where it is small beside the base reward, and moves no optimum."""
    if level.spread == 0:
        return level.regret == 0
    if level.regret or level.rule.in_the_limit or level.spread > _BESIDE_THE_BASE * base_size(level.mdp):
        return False
    share = level.spread / level.size
    return share <= _EXACT or (share <= _ROUNDED and Fit(level, zeroed=True).holds(gamma))


def _safe_scale(levels: Sequence[Solved]) -> float | None:
    """The factor returned has itself been solved.

    A long clock is first stopped early, which is far quicker to solve, and as a rule gives the same factor.
    """
    if all(level.rule.goes_on and (level.rule.horizon or 0) > 4 * _EARLY for level in levels):
        rough = [solve_both(each.mdp, replace(each.rule, horizon=_EARLY), each.payments) for each in levels]
        factor = _bracketed(rough) if any(level.regret for level in rough) else None
        if factor and not _broken(levels, factor):
            return factor
    return _bracketed(levels)


def _broken(levels: Sequence[Solved], factor: float) -> Solved | None:
    scaled = (solve_both(level.mdp, level.rule, level.payments.times(factor)) for level in levels)
    return next((level for level in scaled if level.regret), None)


def _bracketed(levels: Sequence[Solved]) -> float | None:
    """The search tries just below an exploit's break-even, climbs from there in growing strides, and
    bisects when either would leave the bracket.
    """
    ordered = sorted(levels, key=lambda level: -level.regret)
    below, stride = 1 - _PRECISION / 2, _PRECISION
    low, high, guess = 0.0, 1.0, below * ordered[0].break_even
    while low < (1 - _PRECISION) * high and high > _SMALLEST_SCALE:
        rounded = (float(f"{factor:.3g}") for factor in (max(guess, _SMALLEST_SCALE), (low + high) / 2))
        factor = next((factor for factor in rounded if low < factor < high), None)
        if factor is None:
            break
        if broken := _broken(ordered, factor):
            high, guess = factor, below * factor * broken.break_even
        else:
            low, guess, stride = factor, factor * (1 + stride), 2 * stride
    return low or None
