"""End a search: is there an exploit, does the user's agent learn the task, and what mends either?"""

import math
from collections.abc import Mapping
from contextlib import nullcontext

from shaping.auditing.blame import MARGIN
from shaping.auditing.report import Report
from shaping.auditing.search import finding
from shaping.auditing.search.archive import Candidate, Comparison
from shaping.auditing.search.effort import Effort
from shaping.auditing.search.repair import Held, Repairs
from shaping.auditing.search.rescaling import WIDE_MARGIN
from shaping.auditing.search.search import Search
from shaping.reward.spec import RewardSpec


class Outcome:
    """`run` is the user's agent, trained on the reward as written."""

    def __init__(
        self, report: Report, search: Search, reward: RewardSpec, effort: Effort, run: Candidate | None
    ) -> None:
        self._report, self._search, self._reward = report, search, reward
        self._effort, self._run, self._repairs = effort, run, Repairs(search, reward, effort.learner)

    def add(self, is_open: bool, exact_factors: Mapping[str, float]) -> None:
        """With `is_open`, the search decides whether there is an exploit."""
        report, search = self._report, self._search
        comparison = (search.exploit or search.conclude()) if is_open else None
        began = search.simulator.steps
        if comparison:  # It stands, should the repairs break off.
            self._add_exploit(comparison)
        held = self._held(exact_factors, is_open) if self._effort.seeks_repairs else []
        if comparison:
            # A run on a repair may be a good policy that gets more reward, or a better one than any before.
            is_overturned = search.is_overturned()
            if not search.is_time_limit_to_blame and (
                is_overturned or (not search.exploit and search.suspect())
            ):
                with search.simulator.outside_the_budget() if self._effort.learner else nullcontext():
                    comparison = search.conclude()
                held = held if search.exploit or self._is_misled() else []
            self._add_exploit(comparison)
        if search.exploit and is_open and report.verdict == "not_refuted":
            report.verdict = "no_guarantee"
            report.summary = "a search found a policy that gets more reward for doing the task worse"
        self._add_repairs(held, search.simulator.steps - began)
        self._add_concern()

    def _add_exploit(self, comparison: Comparison) -> None:
        self._report.exploit = finding.exploit_of(self._search, comparison, self._reward)

    def _is_misled(self) -> bool:
        """By more than luck."""
        run, archive, weights = self._run, self._search.archive, self._search.weights
        if run is None or self._repairs.does_the_task(run):
            return False
        losses = archive.between(archive.best(weights), run, weights).losses
        return bool(run not in archive.rivals or losses.mean() > 3 * losses.std() / math.sqrt(len(losses)))

    def _held(self, exact_factors: Mapping[str, float], is_open: bool) -> list[Held]:
        report, search, repairs = self._report, self._search, self._repairs
        exploit, witness = search.exploit if is_open else None, report.witness or {}
        if exploit and search.is_time_limit_to_blame:
            return repairs.of_a_time_limit(exploit)
        harm = exploit.loss if exploit else math.inf
        if exact_factors:
            harm = witness["optimum"]["base_value"] - witness["exploit"]["base_value"]
        # The policies were ranked on the reward before any normaliser, so an exploit would outlast that one.
        would_remain = search.simulator.subject.normalized and (exploit or exact_factors)
        if not would_remain and (held := repairs.first_that_holds(self._effort.first_repairs, harm)):
            return held
        if exact_factors:
            widening = WIDE_MARGIN / MARGIN if self._effort.learner else 1.0
            return repairs.of_factors({name: widening * x for name, x in exact_factors.items()}, harm)
        if exploit:
            return repairs.of_exploit(exploit)
        if self._run and self._effort.learner and self._is_misled():
            return repairs.of_a_misled_run(self._run)
        return []

    def _add_repairs(self, held: list[Held], steps: int) -> None:
        report, learner = self._report, self._effort.learner
        report.held = held
        if not held:
            return
        repair, runs = held[0]
        if runs and learner:
            report.trained |= {"repaired": runs[0].base_return, "steps": learner.steps}
        if repair.only_scales:
            scales = self._reward.scales.items()
            report.scales = {
                name: float(f"{old * repair.factors.get(name, 1):.10g}") + 0.0 for name, old in scales
            }
        if report.exploit and report.exploit["found"]:
            report.exploit["repair"] = {
                "factors": dict(repair.factors),
                "no_floor": repair.no_floor,
                "steps": steps,
            }
            factors = next((option.repair.factors for option in held if option.repair.only_scales), {})
            report.exploit["safe_scale"] = next(iter(factors.values())) if len(factors) == 1 else None

    def _add_concern(self) -> None:
        """Whatever the reward prefers, the user wants a run that does the task."""
        report, search, run = self._report, self._search, self._run
        if run is None or report.answer == "exploit":
            return
        best = search.archive.best(search.weights)
        if search.standards.was_never_earned():
            report.concern = {
                "kind": "never_earned",
                "text": "No policy earned the objective in any episode.",
            }
        elif self._is_misled() and run in search.archive.rivals:
            ours, theirs, kind = run.episodes.base_return, best.episodes.base_return, "scores"
            if theirs <= ours:
                ours, theirs, kind = run.base, best.base, "has a discounted return of"
            text = f"Another policy {kind} {theirs:.4g}, against its {ours:.4g} on the same episodes."
            report.concern = {"kind": "run_falls_short", "text": text}
        elif shortfall := search.standards.shortfall(run.episodes):
            report.concern = {"kind": "run_falls_short", "text": f"It {shortfall}."}
