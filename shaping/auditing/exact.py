"""The verdict on a black box, from the exact solution of some levels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shaping.auditing import blame
from shaping.auditing.blackbox import BlackBox
from shaping.auditing.fit import Fit, diagnose
from shaping.auditing.optimum import Solved
from shaping.auditing.remarks import for_lasting
from shaping.auditing.report import Report
from shaping.auditing.tabulate import base_size, reads_termination, tabulate
from shaping.auditing.witness import witness

_EXACT, _ROUNDED, _BESIDE_THE_BASE = 1e-12, 1e-4, 1e-3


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
        if find_scale:
            _add_blame(report, box, levels, unfolded)
    report.regret, report.levels, report.keeps_state = regret, names, unfolded
    if any(level.rule.in_the_limit for level in levels):
        report.notes.append(
            "With gamma=1, an episode that the learner bootstraps over for ever has no value. "
            "The task was solved for a gamma just below 1."
        )
    if flawed:
        worst = max(flawed, key=lambda level: (level.regret, level.spread / level.size))
        found = None if unfolded else diagnose(worst, gamma, reads_termination(box, worst.mdp))
        if reason := for_lasting(worst.shaping.usual[~worst.mdp.terminated]):
            report.check(False, None, None)
            report.summary += f"; {reason}"
        elif found is None or (found.zeroed and found.discount == gamma):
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


def _add_blame(report: Report, box: BlackBox, levels: Sequence[Solved], unfolded: bool) -> None:
    """A sum of terms with memory is solved only as a whole."""
    worst, found = max(range(len(levels)), key=lambda index: levels[index].regret), report.witness or {}
    report.safe_scale, report.regret_share = blame.safe_scale(levels), blame.regret_share(levels[worst])
    report.solved = None if unfolded else levels[worst]
    found["factors"] = dict.fromkeys(box.names, report.safe_scale or 0.0)
    gains = dict.fromkeys(box.names, float(len(box.names) == 1))
    if len(box.names) > 1 and not unfolded:
        alone = {name: replace(box, names=(name,)) for name in box.names}
        parts: Any = [
            {name: tabulate(single, level.mdp, level.rule) for name, single in alone.items()}
            for level in levels
        ]
        if all(all(part.values()) for part in parts):
            gains, found["factors"] = (
                blame.gains(levels[worst], parts[worst]),
                blame.least_change(levels, parts),
            )
    found["factors"] = {
        name: float(f"{blame.MARGIN * factor:.2g}") for name, factor in found["factors"].items()
    }
    found["blame"] = {name: gain / (sum(gains.values()) or 1) for name, gain in gains.items()}
