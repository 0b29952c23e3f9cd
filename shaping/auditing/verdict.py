"""From terms and a task to a verdict: by construction, then by exact solution, then by rollouts."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shaping.auditing import exact, rollouts
from shaping.auditing.blackbox import OBJECTIVE_SCALE, BlackBox, ReadsInfo, holds_environment, live_parts
from shaping.auditing.histories import unfold
from shaping.auditing.optimum import Solved, require_solvable, solve_both
from shaping.auditing.probes import SHORT, Probe, follows_the_simulator, play
from shaping.auditing.remarks import add_remarks, explain_checks
from shaping.auditing.report import LACKS_FINAL_OBS, Report, weakest
from shaping.auditing.subject import QUICK, AuditedTask, Budget
from shaping.auditing.tabulate import reads_truncation, tabulate
from shaping.exact.mdp import TooLarge
from shaping.randomness import private_randomness
from shaping.reward.spec import RewardSpec
from shaping.rollout import random_episode
from shaping.terms.base import Context, Verdict
from shaping.terms.potential import PotentialShaping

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


def examine(spec: RewardSpec, subject: AuditedTask, budget: Budget) -> Report:
    """Its terms are only ever copied, and the global random state is put back."""
    active = replace(spec.only([name for name, scale in spec.scales.items() if scale]), constraints={})
    names = [*active.names, OBJECTIVE_SCALE] if _objective_scale_matters(active) else active.names
    if not names and not budget.full:
        report = _by_construction(names)
    else:
        with private_randomness(0):
            report = _Examination(active, with_live_parts(subject, active), budget).run(names)
    report.terms = dict.fromkeys(spec.terms, "not paid") | report.terms
    if names and subject.lacks_final_obs():
        report.warnings.append(LACKS_FINAL_OBS)
        report.void_potentials()
    if spec.floor is not None:  # What the floor adds depends on them.
        report.terms |= {
            name: "black box" for name, promise in report.terms.items() if promise == "guaranteed"
        }
    report.unjudged = [name for name in active.terms if _escapes_the_sum(name, active, report, subject.gamma)]
    if report.unjudged:
        report.summary = (
            f"{', '.join(report.unjudged)} has a value head, whose return the audit cannot compute. In the "
            f"summed reward it would be {report.verdict}: {report.summary}"
        )
        report.verdict = weakest(report.verdict, "no_guarantee")
    return report


def _escapes_the_sum(name: str, spec: RewardSpec, report: Report, gamma: float) -> bool:
    """Whether a term lasts, in a value head that values it otherwise than the summed reward would."""
    entry = spec.terms[name]
    if entry.head is None or entry.zero_from is not None:
        return False
    if not entry.head.episodic or spec.floor is not None:
        return True
    return entry.head.gamma not in (None, gamma) and report.terms[name] != "guaranteed"


def _objective_scale_matters(spec: RewardSpec) -> bool:
    """A factor above 0 on the objective moves no optimum, if all that lasts beside it is a potential."""
    lasting = (entry.term for entry in spec.terms.values() if entry.zero_from is None)
    is_alone = spec.floor is None and all(isinstance(term, PotentialShaping) for term in lasting)
    return spec.objective_scale != 1 and not (spec.objective_scale and is_alone)


def promises(spec: RewardSpec, subject: AuditedTask) -> list[str]:
    """The verdict that each term has by construction on this task, or else nothing."""
    examination = _Examination(spec, subject, QUICK)
    void = examination.last_potential_counts
    return [
        "" if not promise or (void and promise == "guaranteed") else promise
        for promise in examination.promises().values()
    ]


def with_live_parts(subject: AuditedTask, spec: RewardSpec) -> AuditedTask:
    """A copy of a term must go on reading the simulator that the term reads, and no snapshot of it."""

    def move() -> None:
        with subject.open() as env, private_randomness(0):
            deque(random_episode(env, 1, 0, SHORT), maxlen=0)

    live = live_parts({name: entry.term for name, entry in spec.terms.items()}, subject.shared, move)
    return replace(subject, shared=(*subject.shared, *live), live=bool(live))


def _by_construction(names: Sequence[str]) -> Report:
    summary = "the difference of a potential, by construction" if names else "nothing is added to the reward"
    report = Report("guaranteed", summary)
    report.check(True, True, True)
    return report


class _Examination:
    def __init__(self, spec: RewardSpec, subject: AuditedTask, budget: Budget) -> None:
        self._spec, self._subject, self._budget = spec, subject, budget
        with subject.open() as env:
            spaces = env.observation_space, env.action_space
        self._context = Context(1, subject.gamma, *spaces, subject.horizon, subject.view)

    def run(self, names: Sequence[str]) -> Report:
        promises = dict.fromkeys(names) | self.promises()

        def promising(verdict: str | None) -> list[str]:
            return [name for name in names if promises[name] == verdict]

        # A guaranteed term shifts every policy's value alike, so the rest can be judged without it.
        unknown, fading, debts = promising(None), promising("fades"), promising("no_guarantee")
        kept = promising("guaranteed")
        if kept and self.last_potential_counts:
            unknown += kept
            report = self._with_last_potential(self._black_box(self._box(unknown)))
        elif unknown:
            report = self._black_box(self._box(unknown))
        else:
            report = _by_construction(names) if fading or debts else self._confirmed(names)
        if fading:
            report = self._with_fading(report, unknown, fading)
        if debts and report.verdict != "changed":
            report = self._with_debts(debts)
        report.terms = {name: promise or "black box" for name, promise in promises.items()}
        report.terms |= dict.fromkeys(unknown, "black box")
        box, report.horizon = self._box(names), self._horizon
        add_remarks(report, box, self._glance(box) if names else [], self._subject.normalized)
        return report

    def _box(self, names: Sequence[str]) -> BlackBox:
        return BlackBox(self._spec, tuple(names), self._context, self._subject.shared)

    def promises(self) -> dict[str, Verdict | None]:
        """A debt is left at a truncation, even an undeclared one, and if nothing ever ends."""
        subject = self._subject
        context = replace(self._context, horizon=self._horizon)
        promises = {}
        for name, term in (
            replace(self._box(self._spec.names), context=context).fresh(1).manager.terms.items()
        ):
            cautious, hopeful = term.promise(True), term.promise(False)
            risky = cautious != hopeful and (subject.cuts or subject.may_never_terminate)
            promises[name] = self._spec.terms[name].promise(cautious if risky else hopeful)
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

    def _with_debts(self, debts: Sequence[str]) -> Report:
        found = rollouts.at_a_truncation(self._box(debts), next(self._starts(self._box(debts))))
        escape = "a truncation" if self._subject.cuts else "an episode that never ends"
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
            steps = (enumerate(random_episode(env, 0, number, _GLANCE), start=1) for number in range(2))
            return min(
                (count for episode in steps for count, step in episode if step.truncated[0]), default=None
            )

    def _confirmed(self, names: Sequence[str]) -> Report:
        """Guaranteed by construction. A full audit solves the task all the same."""
        report = _by_construction(names)
        levels = self._solve(self._box(names), unfolding=False).levels if self._budget.full else []
        if any(level.regret for level in levels):
            report.warnings.append("the shaping is so large that rounding hides the base reward.")
        elif levels:
            report.regret, report.levels = 0.0, [level.mdp.name for level in levels]
        return report

    def _with_fading(self, later: Report, unknown: list[str], fading: list[str]) -> Report:
        """`later` is the report on what remains once the fading terms are gone."""
        last_steps = {name: self._spec.terms[name].zero_from for name in fading}
        ends = "; ".join(
            f"{name} ends as its potential stops growing" if step is None else f"{name} ends at step {step:,}"
            for name, step in last_steps.items()
        )
        if weakest(later.verdict, "fades") != "fades":
            later.summary += f" (after {ends})"
            return later
        rest = f" After that: {later.verdict}." if unknown else ""
        if not (summed := [name for name in fading if not self._spec.terms[name].is_advice]):
            meanwhile = "Until then it is advice, and is never added to the reward"
            return Report("fades", f"{ends}.{rest} {meanwhile}", warnings=later.warnings, notes=later.notes)
        now = self._black_box(replace(self._box(unknown + summed), spec=self._spec.without_schedules(summed)))
        return replace(now, verdict="fades", summary=f"{ends}.{rest} Meanwhile, {now.verdict}: {now.summary}")

    def _black_box(self, box: BlackBox) -> Report:
        subject = self._subject
        holds = subject.live or holds_environment(box.terms, subject.shared)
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
        if bootstraps and report.verdict != "changed" and self._reads_truncation(box, attempt):
            summary = "its reward differs at a time limit, which the learner bootstraps over"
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
        if any(level.shaping.remembers for level in levels):
            attempt.levels, attempt.keeps_state = [], True
            return None
        silent = [name for name in box.names if all(name in level.shaping.silent for level in levels)]
        if silent:
            where = ", ".join(report.levels)
            return Report("not_refuted", f"{', '.join(silent)} is always 0 on {where}, so it was not tested")
        return report

    def _reads_truncation(self, box: BlackBox, attempt: _Attempt) -> bool:
        if attempt.levels and not attempt.keeps_state:
            return any(level.mdp.horizon and reads_truncation(box, level.mdp) for level in attempt.levels)
        return rollouts.reads_truncation_flag(box, self._glance(box))

    def _solve(self, box: BlackBox, unfolding: bool) -> _Attempt:
        limit, attempt = self._budget.max_states, _Attempt()
        try:
            for mdp in self._subject.levels(limit):
                rule = self._subject.rule(mdp)
                require_solvable(mdp, rule, limit)
                table = tabulate(box, mdp, rule)
                attempt.keeps_state = table is None
                if table is None or (table.remembers and unfolding and not rule.horizon):
                    attempt.levels, attempt.keeps_state = [], True
                    if not unfolding or rule.horizon:
                        break
                    mdp, table = unfold(box, mdp, self._budget.history_calls)
                attempt.levels.append(solve_both(mdp, rule, table))
        except TooLarge as error:
            attempt.obstacle = str(error)
        except ReadsInfo:
            return _Attempt(obstacle="a term reads `info`, which no table holds")
        return attempt
