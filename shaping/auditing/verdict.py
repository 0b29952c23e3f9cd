"""From terms and a task to a verdict: by construction, then by exact solution, then by rollouts."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from shaping.auditing import exact, rollouts
from shaping.auditing.blackbox import BlackBox, ReadsInfo, holds_environment, live_parts
from shaping.auditing.histories import unfold
from shaping.auditing.optimum import Solved, require_solvable, solve_both
from shaping.auditing.probes import SHORT, Probe, follows_the_simulator, play, random_steps
from shaping.auditing.remarks import add_remarks, explain_checks
from shaping.auditing.report import LOST_LAST, Report, weakest
from shaping.auditing.subject import QUICK, Budget, Subject
from shaping.auditing.tabulate import reads_truncation, tabulate
from shaping.exact.mdp import TooLarge
from shaping.forms import Annealed
from shaping.history import OfTerm
from shaping.potential import PotentialShaping
from shaping.randomness import private_randomness
from shaping.schedule import Scheduled, unscheduled
from shaping.term import Context, Term, Verdict

_GLANCE = 200
_CLEARED = ("guaranteed", "kept_here")


@dataclass
class _Attempt:
    """The levels that could be solved, and what stood in the way of the rest."""

    levels: list[Solved] = field(default_factory=list)
    keeps_state: bool | None = None
    obstacle: str | None = None

    def notes(self) -> list[str]:
        reasons = ["the term keeps state or draws at random"] if self.keeps_state else []
        reasons += [self.obstacle] if self.obstacle else []
        if not self.levels:
            return [f"Rollouts were used, since {' and '.join(reasons) or 'this task has no table'}."]
        return [f"No more levels were solved, since {self.obstacle}."] if self.obstacle else []


def examine(terms: Mapping[str, Term], subject: Subject, budget: Budget) -> Report:
    """`terms` are only ever copied, and the global random state is put back."""
    paid = _paid(terms)
    if not paid and not budget.full:
        report = _by_construction(paid)
    else:
        with private_randomness(0):
            report = _Examination(with_live_parts(subject, paid), budget).run(paid)
    report.terms = {name: report.terms.get(name, "not paid") for name in terms}
    if paid and subject.loses_last():
        report.warnings.append(LOST_LAST)
        report.void_potentials()
    return report


def promises(terms: Mapping[str, Term], subject: Subject) -> dict[str, str]:
    """The verdict that each term has by construction on this task, or else nothing."""
    examination = _Examination(subject, QUICK)
    void = examination.last_potential_counts
    return {
        name: "" if not it or (void and it == "guaranteed") else it
        for name, it in examination.promises(terms).items()
    }


def with_live_parts(subject: Subject, terms: Mapping[str, Term]) -> Subject:
    """A copy of a term must go on reading the simulator that the term reads, and no snapshot of it."""

    def move() -> None:
        with subject.open() as env, private_randomness(0):
            deque(random_steps(env, 1, 0, SHORT), maxlen=0)

    live = live_parts(terms, subject.shared, move)
    return replace(subject, shared=(*subject.shared, *live), live=bool(live))


def _by_construction(terms: Mapping[str, Term]) -> Report:
    summary = "the difference of a potential, by construction" if terms else "nothing is added to the reward"
    report = Report("guaranteed", summary)
    report.check(True, True, True)
    return report


def _paid(terms: Mapping[str, Term]) -> dict[str, Term]:
    """Without those at scale 0, in whatever form."""

    def is_off(part: Any) -> bool:
        inner = (getattr(part, name, None) for name in ("term", "potential"))
        wraps = isinstance(part, Annealed | Scheduled | PotentialShaping | OfTerm)
        return getattr(part, "scale", None) == 0 or (wraps and any(map(is_off, inner)))

    return {name: term for name, term in terms.items() if not is_off(term)}


class _Examination:
    def __init__(self, subject: Subject, budget: Budget) -> None:
        self._subject, self._budget = subject, budget
        with subject.open() as env:
            spaces = env.observation_space, env.action_space
        self._context = Context(1, subject.gamma, *spaces, subject.horizon, subject.view)

    def run(self, terms: Mapping[str, Term]) -> Report:
        promises = self.promises(terms)

        def promising(*verdicts: str | None) -> dict[str, Term]:
            return {name: term for name, term in terms.items() if promises[name] in verdicts}

        # A guaranteed term shifts every policy's value alike, so the rest can be judged without it.
        unknown, fading, debts = promising(None), promising("fades"), promising("no_guarantee")
        kept = promising("guaranteed")
        if kept and self.last_potential_counts:
            unknown |= kept
            report = self._with_last_potential(self._black_box(unknown))
        elif unknown:
            report = self._black_box(unknown)
        else:
            report = _by_construction(terms) if fading or debts else self._confirmed(terms)
        if fading:
            report = self._with_fading(report, unknown, fading)
        if debts and report.verdict != "changed":
            report = self._with_debts(debts)
        report.terms = {name: promise or "black box" for name, promise in promises.items()}
        report.terms |= dict.fromkeys(unknown, "black box")
        box, report.horizon = self._box(terms), self._horizon
        add_remarks(report, box, self._glance(box) if terms else [], self._subject.normalized)
        return report

    def _box(self, terms: Mapping[str, Term]) -> BlackBox:
        return BlackBox(terms, self._context, self._subject.shared)

    def promises(self, terms: Mapping[str, Term]) -> dict[str, Verdict | None]:
        """A debt goes unpaid at a cut, whether or not its length is declared, and if nothing ever ends."""
        subject = self._subject
        context = replace(self._context, horizon=self._horizon)
        promises = {}
        for name, term in replace(self._box(terms), context=context).fresh(1).terms.items():
            cautious, hopeful = term.promise(True), term.promise(False)
            risky = cautious != hopeful and (subject.cuts or subject.may_never_terminate)
            promises[name] = cautious if risky else hopeful
        return promises

    @property
    def last_potential_counts(self) -> bool:
        """Whether a sum may keep γ^T Φ(s_T), which only termination or a bootstrap with γ < 1 removes."""
        subject = self._subject
        if subject.time_limit == "truncate" and subject.cuts:
            return True
        return subject.gamma == 1 and subject.may_never_terminate

    def _with_last_potential(self, report: Report) -> Report:
        if report.verdict in _CLEARED:
            return report
        if self._subject.time_limit == "truncate":
            reason = "the potential is kept at a time limit, which this learner takes for an end"
        else:
            reason = "with gamma=1, an episode that never terminates keeps its last potential in full"
        if report.verdict == "not_refuted" and (self._subject.horizon or self._subject.limited):
            report = replace(report, verdict="no_guarantee", summary=reason)
            report.checks["terminal"] = False
        else:
            report.notes.append(f"A potential is not safe by construction here: {reason}.")
        if report.verdict != "not_refuted":
            report.repair = self._subject.ending_repair
        return report

    def _with_debts(self, debts: Mapping[str, Term]) -> Report:
        found = rollouts.at_a_cut(self._box(debts), next(self._starts(self._box(debts))))
        escape = "a cut by the time limit" if self._subject.cuts else "an episode that never ends"
        summary = f"{', '.join(debts)} repays only at termination, so {escape} leaves its debt"
        report = Report("no_guarantee", summary, witness=found.witness if found else None)
        report.check(True, False, True)
        return report

    def _play(self, box: BlackBox, seed: int, count: int, length: int) -> list[Probe]:
        with self._subject.open() as env:
            return play(box, env, seed, count, min(self._subject.horizon or length, length))

    def _glance(self, box: BlackBox) -> list[Probe]:
        return self._play(box, 0, 2, _GLANCE)

    def _starts(self, box: BlackBox) -> Iterator[list[Probe]]:
        """Probes, for each of a few starts."""
        budget = self._budget
        return (self._play(box, seed, budget.probes, budget.probe_length) for seed in range(budget.starts))

    @cached_property
    def _horizon(self) -> int | None:
        """Where the environment cuts its episodes, if it says so or soon does."""
        if self._subject.horizon:
            return self._subject.horizon
        with self._subject.open() as env:
            steps = (enumerate(random_steps(env, 0, number, _GLANCE), start=1) for number in range(2))
            return min((count for each in steps for count, step in each if step.truncated[0]), default=None)

    def _confirmed(self, terms: Mapping[str, Term]) -> Report:
        """Guaranteed by construction. A full audit solves the task all the same."""
        report = _by_construction(terms)
        levels = self._solve(self._box(terms), unfolding=False).levels if self._budget.full else []
        if any(level.regret for level in levels):
            report.warnings.append("the shaping is so large that rounding hides the base reward.")
        elif levels:
            report.regret, report.levels = 0.0, [level.mdp.name for level in levels]
        return report

    def _with_fading(self, later: Report, unknown: dict[str, Term], fading: dict[str, Term]) -> Report:
        """`later` is the report on what remains once the fading terms are gone."""
        fading = {
            name: it if getattr(it, "until", None) is not None else unscheduled(it)
            for name, it in fading.items()
        }
        at_full_strength = {
            name: term.term if isinstance(term, Annealed | Scheduled) else term
            for name, term in fading.items()
        }
        ends = "; ".join(
            f"{name} ends at step {term.until:,}"
            if isinstance(term, Annealed | Scheduled)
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
        holds = subject.live or holds_environment(terms, subject.shared)
        if holds and self._follows_the_simulator(box):
            summary = "it reads the live environment, so its rewards cannot be checked from its steps"
            return Report("no_guarantee", summary, repair="compute it from the `Step` that it is given")
        attempt = self._solve(box, unfolding=subject.bayes_adaptive)
        report = self._from_solutions(box, attempt) if attempt.levels else None
        if report is None:
            report = rollouts.verdict_from_probes(box, self._starts(box), subject.time_limit)
        report.keeps_state = attempt.keeps_state
        report.notes += attempt.notes()
        if holds and report.verdict in _CLEARED:
            report.warnings.append(
                "it holds an environment. The verdict assumes that it reads only constants."
            )
        explain_checks(report, subject.gamma)
        bootstraps = subject.cuts and subject.time_limit == "bootstrap"
        if bootstraps and report.verdict != "changed" and self._reads_the_cut(box, attempt):
            summary = "it pays differently at a time limit, which the learner bootstraps over"
            report = replace(report, verdict="no_guarantee", summary=summary, regret=None, levels=[])
            report.checks["terminal"] = False
            report.repair = (
                "zero the potential only where `terminated` is set, or end the task at the time limit"
            )
        return report

    def _follows_the_simulator(self, box: BlackBox) -> bool:
        with self._subject.open() as env:
            return follows_the_simulator(box, env)

    def _from_solutions(self, box: BlackBox, attempt: _Attempt) -> Report | None:
        """None where the table clears a term, but may not be all that the term does."""
        levels = attempt.levels
        report = exact.verdict_from_solutions(box, levels, bool(attempt.keeps_state), self._budget.full)
        if report.verdict not in _CLEARED:
            return report
        if any(level.payments.remembers for level in levels):
            attempt.levels, attempt.keeps_state = [], True
            return None
        silent = [name for name in box.terms if all(name in level.payments.silent for level in levels)]
        if silent:
            where = ", ".join(report.levels)
            return Report("not_refuted", f"{', '.join(silent)} pays nothing on {where}, so it was not tested")
        return report

    def _reads_the_cut(self, box: BlackBox, attempt: _Attempt) -> bool:
        if attempt.levels and not attempt.keeps_state:
            return any(level.mdp.horizon and reads_truncation(box, level.mdp) for level in attempt.levels)
        return rollouts.reads_the_cut(box, self._glance(box))

    def _solve(self, box: BlackBox, unfolding: bool) -> _Attempt:
        limit, attempt = self._budget.max_states, _Attempt()
        try:
            for mdp in self._subject.levels(limit):
                rule = self._subject.rule(mdp)
                require_solvable(mdp, rule, limit)
                payments = tabulate(box, mdp, rule)
                attempt.keeps_state = payments is None
                if payments is None or (payments.remembers and unfolding and not rule.horizon):
                    attempt.levels, attempt.keeps_state = [], True
                    if not unfolding or rule.horizon:
                        break
                    mdp, payments = unfold(box, mdp, self._budget.history_calls)
                attempt.levels.append(solve_both(mdp, rule, payments))
        except TooLarge as error:
            attempt.obstacle = str(error)
        except ReadsInfo:
            return _Attempt(obstacle="a term reads `info`, which no table holds")
        return attempt
