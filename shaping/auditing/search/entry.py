"""Add a search to a report."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from shaping.auditing.report import Report
from shaping.auditing.search.finding import Screen, add_repair, diagnose, exploit_of, screen_of
from shaping.auditing.search.hunt import Effort, hunting
from shaping.auditing.search.optimum import optimal_player
from shaping.auditing.subject import Subject
from shaping.auditing.verdict import suspects, with_live_parts
from shaping.term import Term

_NOT_REPEATABLE = (
    "The same seed and actions gave other rewards, so the search compared policies through more noise, "
    "and on one core. A film may show another episode than the one that was scored."
)


def add_search(
    report: Report,
    terms: Mapping[str, Term],
    subject: Subject,
    effort: Effort,
    before_repair: Callable[[], None] = lambda: None,
) -> None:
    """Only where the verdict leaves the question open, or where there is an agent to judge."""
    unsettled = report.verdict in ("not_refuted", "no_guarantee", "fades") and not report.levels
    if not effort.players and (effort.steps == 0 or not unsettled):
        return
    searched, subject = suspects(terms, subject), with_live_parts(subject, terms)
    if not searched and not effort.players:
        return
    if effort.players and (optimum := optimal_player(subject, effort.max_states)):
        effort = replace(effort, players={**effort.players, "the exact optimum": optimum})
    if settled := bool(report.levels) or (not searched and "the exact optimum" in effort.players):
        effort = replace(effort, steps=0)
    with hunting(searched, subject, effort) as hunt:
        if not hunt.arena.repeatable:
            report.notes.append(_NOT_REPEATABLE)
        if not settled and (effort.steps != 0 or len(effort.players) > 1):
            report.exploit = exploit_of(hunt, hunt.search())
        if effort.players and effort.diagnose:
            report.diagnosis, report.agent = diagnose(hunt)
        if report.exploit and report.exploit["found"]:
            if report.verdict == "not_refuted":
                report.verdict = "no_guarantee"
                report.summary = "a search found a policy that is paid more for doing the task worse"
            if effort.steps != 0:
                before_repair()
                add_repair(hunt, report.exploit)


def screen(terms: Mapping[str, Term], subject: Subject, effort: Effort) -> Screen | None:
    """None if there is nothing to search for."""
    if effort.steps == 0 or not (searched := suspects(terms, subject)):
        return None
    with hunting(searched, with_live_parts(subject, terms), effort) as hunt:
        return screen_of(hunt)
