"""Audit the shaping that the settings select: in full as a verb, and briefly before each run."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path

from experiments.envs.tables import TableTask
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.composing import Config
from experiments.settings.schema import Settings
from experiments.settings.user_code import source_hashes
from experiments.storage.run_folder import FORMAT, write_json
from experiments.training.terms import build_terms
from shaping import ShapingError
from shaping.auditing.blackbox import TermFailed
from shaping.auditing.report import Report
from shaping.auditing.verdict import QUICK, Subject, examine, full_budget
from shaping.randomness import private_randomness
from shaping.term import NotFinite

_FLAWED_POTENTIALS = ("progress", "terminal_mismatch", "discount_mismatch", "stale_potential")


def audit_shaping(settings: Settings, task: Task, full: bool) -> Report:
    """On terms of its own, with a user's files loaded afresh."""
    seeds = list(range(settings.audit.levels if full else 1))
    limit = settings.audit.max_states
    budget = full_budget(limit) if full else replace(QUICK, max_states=min(limit, QUICK.max_states))
    with private_randomness(0), task.simulator() as env:
        subject = Subject(
            env,
            lambda max_states: task.enumerate(seeds, max_states),
            settings.gamma,
            settings.env.time_limit == "bootstrap",
            task.horizon,
            task.view,
            bayes_adaptive=task.bayes_adaptive,
            may_cut_itself=not isinstance(task, TableTask),
            normalized=settings.env.normalize_reward,
        )
        try:
            report = examine(build_terms(settings, task), subject, budget)
        except NotFinite as error:
            report = Report("no_guarantee", f"{error} in the audit")
            report.checks["form"] = False
            return report
        except ShapingError as error:
            if isinstance(error, TermFailed) and not full:  # Training may never meet that input.
                return Report("no_guarantee", f"it could not be audited: {error}")
            raise BadInput(f"shaping={','.join(settings.shaping) or 'none'}: {error}") from None
    if report.verdict in ("changed", "no_guarantee") and not report.repair:
        report.repair = _repair(report, settings)
    return report


def _repair(report: Report, settings: Settings) -> str:
    """Words to type."""
    unsafe = {
        name: entry
        for name, entry in settings.shaping.items()
        if entry.get("form", "grm") not in ("grm", "anneal")
    }
    if settings.env.normalize_reward:
        return "env.normalize_reward=false"
    if not unsafe:  # Only a grm that never repays before the time limit gets here.
        late = (name for name, entry in settings.shaping.items() if entry.get("form") == "grm")
        return " ".join(f"shaping.{name}.delay=1" for name in late) + " (guaranteed)"
    ways = [
        " ".join(f"shaping.{name}.form={form}" for name in unsafe) + f" ({verdict})"
        for form, verdict in (("grm", "guaranteed"), ("anneal", "fades"))
    ]
    if len(settings.shaping) == 1 and (name := next(iter(settings.shaping))) in _FLAWED_POTENTIALS:
        words = [
            f"shaping.potential.{key}={value}"
            for key in ("fn", "scale")
            if (value := settings.shaping[name][key])
        ]
        ways.insert(0, f"{shlex.join(['shaping=potential', *words])} (guaranteed)")
    if report.safe_scale and all(entry["form"] == "raw" for entry in unsafe.values()):
        scales = (
            f"shaping.{name}.scale={entry['scale'] * report.safe_scale:.10g}"
            for name, entry in unsafe.items()
        )
        ways.append(f"{' '.join(scales)} (the largest scale found that keeps the optimum here)")
    return ", or ".join(ways)


def write_report(report: Report, config: Config, folder: Path, full: bool) -> None:
    settings = {key: config[key] for key in ("env", "shaping", "gamma")}
    content = {
        "format": FORMAT,
        "full": full,
        **asdict(report),
        "settings": settings,
        "sources": source_hashes(config),
    }
    write_json(folder / "audit.json", content)
