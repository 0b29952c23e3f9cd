"""The verdict on a black box, from the exact solution of some levels."""

from collections.abc import Sequence

import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.auditing.fit import Fit, diagnose
from shaping.auditing.optimum import Solved, solve_both
from shaping.auditing.report import Report
from shaping.auditing.tabulate import reads_termination
from shaping.auditing.witness import witness

_EXACT, _ROUNDED = 1e-10, 1e-4
_PRECISION, _SMALLEST_SCALE = 0.01, 1e-6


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
        if any(level.spread > _EXACT for level in levels):
            report.notes.append("The sums are equal only up to float32 rounding.")
        if not any(level.payments.usual.any() or level.payments.last.any() for level in levels):
            report.warnings.append(f"it pays nothing on {where}, so that is no test of it.")
    elif regret == 0:
        report = Report("kept_here", f"every shaped optimum is a base optimum on {where}")
    else:
        report = Report("changed", f"a shaped optimum loses {regret:.4g} of discounted base value on {where}")
        report.witness = witness(max(levels, key=lambda level: level.regret))
        report.safe_scale = _safe_scale(levels, gamma) if find_scale else None
    report.regret, report.levels, report.keeps_state = regret, names, unfolded
    if flawed:
        worst = max(flawed, key=lambda level: (level.regret, level.spread))
        found = None if unfolded else diagnose(worst, gamma, reads_termination(box, worst.mdp))
        if found is None or (found.zeroed and found.discount == gamma):
            report.check(False, None, None)
        else:
            report.check(True, found.zeroed, found.discount == gamma)
            report.implied_discount = found.discount
    return report


def _is_potential(level: Solved, gamma: float) -> bool:
    if level.spread <= _EXACT:
        return True
    return level.spread <= _ROUNDED and level.regret == 0 and Fit(level, zeroed=True).holds(gamma)


def _safe_scale(levels: Sequence[Solved], gamma: float) -> float | None:
    """The factor returned has itself been solved.

    The search tries just below an exploit's break-even, climbs from there in growing strides, and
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
        scaled = (solve_both(s.mdp, s.horizon, s.payments.times(factor), gamma) for s in ordered)
        if broken := next((level for level in scaled if level.regret), None):
            high, guess = factor, below * factor * broken.break_even
        else:
            low, guess, stride = factor, factor * (1 + stride), 2 * stride
    return low or None
