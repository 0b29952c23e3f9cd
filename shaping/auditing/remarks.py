"""What a report says beyond its verdict."""

from collections.abc import Sequence

import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.auditing.probes import Probe
from shaping.auditing.report import Report, weakest
from shaping.step import Floats
from shaping.terms.potential import PotentialShaping, StatePotential

_DWARFS = 100


def for_lasting(rewards: Floats) -> str | None:
    """One sum on every step but the last is also a constant potential's difference, which nobody means."""
    if len(rewards) < 2 or np.ptp(rewards) or not rewards[0]:
        return None
    return f"it rewards {'longer' if rewards[0] > 0 else 'shorter'} episodes"


def explain_checks(report: Report, gamma: float) -> None:
    """Add the failed checks to the summary."""
    reasons = {
        "form": "it is not the difference of a potential",
        "terminal": "its potential is not zero at the end",
        "discount": f"it seems to use the discount {report.implied_discount or 0:.6g}, not {gamma:g}",
    }
    if failed := [reason for check, reason in reasons.items() if report.checks[check] is False]:
        report.summary += f"; {', and '.join(failed)}"


def add_remarks(report: Report, box: BlackBox, probes: Sequence[Probe], normalized: bool) -> None:
    for probe in probes:
        for name, phis in probe.potentials.items():
            phis = [*phis, *report.potential_range.get(name, ())]
            report.potential_range[name] = min(phis), max(phis)
    # Probes seldom meet a sparse reward, which is taken to be 1.
    returns = [np.abs(probe.base_rewards) @ box.context.gamma ** np.arange(len(probe)) for probe in probes]
    base = max(returns, default=0) or 1.0
    for name, (low, high) in report.potential_range.items():
        if (size := max(-low, high)) > _DWARFS * base:
            report.warnings.append(
                f"the potential of {name} reaches {size:.4g}, which dwarfs a base return of about "
                f"{base:.3g}: the critic must learn it first. Lower its scale."
            )
    if normalized:
        report.warnings.append(
            "reward normalisation rescales and clips the shaped reward, so no sum telescopes."
        )
        if weakest(report.verdict, "no_guarantee") != report.verdict:
            report.summary = f"reward normalisation is on. Without it, {report.verdict}: {report.summary}"
            report.verdict = "no_guarantee"
            report.checks["form"] = False
    potentials = [term.potential for term in box.terms.values() if isinstance(term, PotentialShaping)]
    if (box.context.view and potentials) or any(
        not isinstance(potential, StatePotential) for potential in potentials
    ):
        report.notes.append(
            "The verdict is about the objective, not the learner. A critic that cannot see a potential "
            "(of history, or of privileged state) keeps part of a bonus that is repaid later, and cannot "
            "cancel it at a time limit."
        )
