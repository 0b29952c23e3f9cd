"""From terms and a task to a verdict: by construction, then by exact solution, then by rollouts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym

from shaping.auditing import exact, rollouts
from shaping.auditing.blackbox import BlackBox
from shaping.auditing.histories import unfold
from shaping.auditing.optimum import Solved, solve_both
from shaping.auditing.probes import Probe, play
from shaping.auditing.remarks import add_remarks, explain_checks
from shaping.auditing.report import Report, weakest
from shaping.auditing.tabulate import reads_truncation, tabulate
from shaping.exact.mdp import FiniteMDP, TooLarge
from shaping.exact.values import horizon_to_solve
from shaping.forms import Annealed
from shaping.randomness import private_randomness
from shaping.term import Context, Term, View

_STEPS_PER_STATE = 700  # A level may have this many times `max_states` pairs of a state and a step.


@dataclass(frozen=True)
class Budget:
    """Counts, never seconds, so that a verdict does not depend on the machine."""

    max_states: int
    history_calls: int
    starts: int
    probes: int
    probe_length: int
    full: bool


QUICK = Budget(max_states=20_000, history_calls=400, starts=1, probes=3, probe_length=1000, full=False)


def full_budget(max_states: int) -> Budget:
    return Budget(max_states, history_calls=20_000, starts=3, probes=8, probe_length=5000, full=True)


@dataclass(frozen=True)
class Subject:
    """A task, as an audit needs it."""

    env: gym.Env[Any, Any]
    levels: Callable[[int], Iterable[FiniteMDP]]
    """Given a limit on states: the task written out, if that can be done."""
    gamma: float
    bootstrap: bool
    horizon: int | None
    view: View | None = None
    bayes_adaptive: bool = False
    may_cut_itself: bool = True
    """Whether it could set `truncated` with no `horizon` declared, as only a table cannot."""
    normalized: bool = False
    """Whether rewards are normalised or clipped after shaping."""


@dataclass
class _Attempt:
    """The levels that could be solved, and what stood in the way of the rest."""

    levels: list[Solved] = field(default_factory=list)
    keeps_state: bool | None = None
    too_large: str | None = None

    def notes(self) -> list[str]:
        reasons = ["the term keeps state or draws at random"] if self.keeps_state else []
        reasons += [self.too_large] if self.too_large else []
        if not self.levels:
            return [f"Rollouts were used, since {' and '.join(reasons) or 'this task has no table'}."]
        return [f"No more levels were solved, since {self.too_large}."] if self.too_large else []


def examine(terms: Mapping[str, Term], subject: Subject, budget: Budget) -> Report:
    """`terms` are only ever copied, and the global random state is put back."""
    with private_randomness(0):
        return _Examination(subject, budget).run(terms)


class _Examination:
    def __init__(self, subject: Subject, budget: Budget) -> None:
        self._subject, self._budget = subject, budget
        spaces = subject.env.observation_space, subject.env.action_space
        self._context = Context(1, subject.gamma, *spaces, subject.horizon, subject.view)
        self._cuts = subject.bootstrap and (subject.horizon is not None or subject.may_cut_itself)

    def run(self, terms: Mapping[str, Term]) -> Report:
        promises = {name: term.promise(self._cuts) for name, term in self._box(terms).fresh(1).terms.items()}

        def promising(*verdicts: str | None) -> dict[str, Term]:
            return {name: term for name, term in terms.items() if promises[name] in verdicts}

        # A guaranteed term shifts every policy's value alike, so the rest can be judged without it.
        unknown, fading, debts = promising(None), promising("fades"), promising("no_guarantee")
        report = self._black_box(unknown) if unknown else self._by_construction(terms, not (fading or debts))
        if fading:
            report = self._with_fading(report, unknown, fading)
        if debts and report.verdict != "changed":
            found = rollouts.at_a_cut(self._box(debts), self._probes(0, self._subject.horizon))
            summary = (
                f"{', '.join(debts)} repays only at termination, so a cut by the time limit leaves its debt"
            )
            report = Report("no_guarantee", summary, witness=found.witness if found else None)
            report.check(True, False, True)
        probes = self._probes(0, 200, count=2) if terms else []
        add_remarks(report, self._box(terms), probes, self._subject.normalized)
        return report

    def _box(self, terms: Mapping[str, Term]) -> BlackBox:
        return BlackBox(terms, self._context)

    def _probes(self, seed: int, length: int | None, count: int | None = None) -> list[Probe]:
        length = min(length or self._budget.probe_length, self._budget.probe_length)
        probes = play(self._subject.env, seed, count or self._budget.probes, length)
        return list(probes)

    def _by_construction(self, terms: Mapping[str, Term], confirm: bool) -> Report:
        summary = (
            "the difference of a potential, by construction" if terms else "nothing is added to the reward"
        )
        report = Report("guaranteed", summary)
        report.check(True, True, True)
        if confirm and self._budget.full:
            levels = self._solve(self._box(terms), unfolding=False).levels
            if any(level.regret for level in levels):
                report.warnings.append("the shaping is so large that rounding hides the base reward.")
            elif levels:
                report.regret, report.levels = 0.0, [level.mdp.name for level in levels]
        return report

    def _with_fading(self, later: Report, unknown: dict[str, Term], fading: dict[str, Term]) -> Report:
        """`later` is the report on what remains once the fading terms are gone."""
        at_full_strength = {
            name: term.term if isinstance(term, Annealed) else term for name, term in fading.items()
        }
        ends = "; ".join(
            f"{name} ends at step {term.until:,}"
            if isinstance(term, Annealed)
            else f"{name} ends as its potential stops growing"
            for name, term in fading.items()
        )
        if weakest(later.verdict, "fades") != "fades":
            later.summary += f" (after {ends})"
            return later
        now = self._black_box(unknown | at_full_strength)
        rest = f" After that: {later.verdict}." if unknown else ""
        return replace(now, verdict="fades", summary=f"{ends}.{rest} Meanwhile, {now.verdict}: {now.summary}")

    def _black_box(self, terms: Mapping[str, Term]) -> Report:
        box, subject = self._box(terms), self._subject
        attempt = self._solve(box, unfolding=subject.bayes_adaptive)
        if attempt.levels:
            report = exact.verdict_from_solutions(
                box, attempt.levels, bool(attempt.keeps_state), self._budget.full
            )
        else:
            overrun = rollouts.long_enough(subject.gamma) if subject.bootstrap else None
            length = subject.horizon and max(subject.horizon, overrun or 0)
            starts = [self._probes(seed, length) for seed in range(self._budget.starts)]
            report = rollouts.verdict_from_probes(box, starts, subject.bootstrap)
        report.keeps_state = attempt.keeps_state
        report.notes += attempt.notes()
        explain_checks(report, subject.gamma)
        if self._cuts and report.verdict != "changed" and self._reads_the_cut(box, attempt):
            summary = "it pays differently at a time limit, which the learner bootstraps over"
            report = replace(report, verdict="no_guarantee", summary=summary, regret=None, levels=[])
            report.checks["terminal"] = False
            report.repair = (
                "zero the potential only where `terminated` is set, or end the task at the time limit"
            )
        return report

    def _reads_the_cut(self, box: BlackBox, attempt: _Attempt) -> bool:
        if attempt.levels and not attempt.keeps_state:
            return any(level.mdp.horizon and reads_truncation(box, level.mdp) for level in attempt.levels)
        # A term with state is replayed from the start for each cut, so few and short probes must do.
        return rollouts.reads_the_cut(box, self._probes(0, 200 if self._budget.full else 50, count=2))

    def _solve(self, box: BlackBox, unfolding: bool) -> _Attempt:
        gamma, limit, attempt = self._subject.gamma, self._budget.max_states, _Attempt()
        try:
            for mdp in self._subject.levels(limit):
                horizon = horizon_to_solve(mdp, gamma, self._subject.bootstrap)
                if mdp.n_states * (horizon or 1) > _STEPS_PER_STATE * limit:
                    raise TooLarge(f"{mdp.name} has {mdp.n_states:,} states for each of {horizon:,} steps")
                payments = tabulate(box, mdp, horizon)
                attempt.keeps_state = payments is None
                if payments is None:
                    attempt.levels = []
                    if not unfolding or horizon:
                        break
                    mdp, payments = unfold(box, mdp, self._budget.history_calls)
                attempt.levels.append(solve_both(mdp, horizon, payments, gamma))
        except TooLarge as error:
            attempt.too_large = str(error)
        return attempt
