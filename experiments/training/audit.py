"""Audit the shaping that the settings select: in full as a verb, and briefly before each run."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path

import gymnasium as gym

from experiments.envs.engine import SUCCEEDED
from experiments.envs.tables import TableTask
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.fingerprints import source_hashes, used_files
from experiments.settings.schema import Env, Settings
from experiments.settings.tree import Config
from experiments.storage.run_folder import FORMAT, write_json
from experiments.training.terms import audited_terms
from shaping import ShapingError
from shaping.auditing.report import Report
from shaping.auditing.subject import QUICK, Subject, TimeLimit, full_budget
from shaping.auditing.verdict import examine
from shaping.randomness import private_randomness
from shaping.term import NotFinite

_FLAWED_POTENTIALS = ("progress", "terminal_mismatch", "discount_mismatch", "stale_potential")


def subject_of(settings: Settings, task: Task, levels: int = 1) -> Subject:
    return Subject(
        task.simulator,
        lambda max_states: task.enumerate(list(range(levels)), max_states),
        settings.gamma,
        _time_limit(settings),
        task.horizon,
        task.view,
        bayes_adaptive=task.bayes_adaptive,
        table=task.mdp if isinstance(task, TableTask) else None,
        limited=task.always_ends,
        normalized=settings.env.normalize_reward,
        ending_repair="env.time_limit=terminate" if task.horizon or task.always_ends else "gamma=0.99",
        level=lambda seed, max_states: task.enumerate([seed], max_states),
        success=(SUCCEEDED,),
        threshold=_threshold(settings.env),
        loses_last=task.loses_last,
    )


def _threshold(env: Env) -> float | None:
    """Gymnasium's own figure is for the task as it is registered."""
    if env.threshold is not None or env.objective or env.wrappers or env.kwargs:
        return env.threshold
    return gym.registry[env.id].reward_threshold if env.id in gym.registry else None


def _time_limit(settings: Settings) -> TimeLimit:
    """A replay buffer can be told to store a cut as an end, of which the terms know nothing."""
    buffer = settings.agent.get("replay_buffer_kwargs") or {}
    if settings.env.time_limit == "bootstrap" and not buffer.get("handle_timeout_termination", True):
        return "truncate"
    return settings.env.time_limit


def audit_shaping(settings: Settings, task: Task, full: bool) -> Report:
    """On terms of its own, loaded afresh. Before a run, no failure of the audit stops the run."""
    limit = settings.audit.max_states
    budget = full_budget(limit) if full else replace(QUICK, max_states=min(limit, QUICK.max_states))
    subject = subject_of(settings, task, settings.audit.levels if full else 1)
    with private_randomness(0):
        terms = audited_terms(settings, task)
        try:
            report = examine(terms, subject, budget)
        except NotFinite as error:
            report = Report("no_guarantee", f"{error} in the audit", complete=False)
            report.checks["form"] = False
            return report
        except Exception as error:
            ours = isinstance(error, ShapingError)
            if not full:  # Training may never do what the audit did.
                cause = error if ours else f"{type(error).__name__}: {error}"
                return Report("no_guarantee", f"it could not be audited: {cause}", complete=False)
            if ours:
                raise BadInput(f"shaping={','.join(settings.shaping) or 'none'}: {error}") from None
            raise
    if settings.reward.floor is not None:  # What the floor adds depends on them.
        report.terms |= {name: "black box" for name, it in report.terms.items() if it == "guaranteed"}
    if report.verdict in ("changed", "no_guarantee") and not report.repair:
        report.repair = repair_for(report, settings)
    return report


def repair_for(report: Report, settings: Settings) -> str:
    """Words to type."""
    unsafe = {
        name: entry
        for name, entry in settings.shaping.items()
        if entry.get("form", "grm") not in ("grm", "anneal") and entry.get("scale") != 0
    }
    if settings.env.normalize_reward:
        return "env.normalize_reward=false"
    # No form mends these, and no scale was searched with them.
    whole = ["reward.floor=null"] * (settings.reward.floor is not None)
    whole += ["reward.objective_scale=1"] * (settings.reward.objective_scale == 0)
    if whole:
        return " ".join([*whole, *(f"shaping.{name}.form=anneal" for name in unsafe)]) + " (fades)" * bool(
            unsafe
        )
    if not unsafe:  # Only a grm that never repays before the time limit gets here.
        late = (name for name, entry in settings.shaping.items() if entry.get("form") == "grm")
        return " ".join(f"shaping.{name}.delay=1" for name in late) + " (guaranteed)"
    # Annealing comes first, since it measures as the better of the two (docs/tuning.md).
    ways = [
        " ".join(f"shaping.{name}.form={form}" for name in unsafe) + f" ({verdict})"
        for form, verdict in (("anneal", "fades"), ("grm", "guaranteed"))
    ]
    if len(settings.shaping) == 1 and (name := next(iter(settings.shaping))) in _FLAWED_POTENTIALS:
        words = [
            f"shaping.potential.{key}={value}"
            for key in ("fn", "scale")
            if (value := settings.shaping[name][key])
        ]
        ways.insert(0, f"{shlex.join(['shaping=potential', *words])} (guaranteed)")
    # First, since a smaller bonus still teaches where a repaid or a fading one may not.
    if (
        report.safe_scale
        and settings.reward.objective_scale == 1
        and all(entry["form"] == "raw" for entry in unsafe.values())
    ):
        scales = (
            f"shaping.{name}.scale={entry['scale'] * report.safe_scale:.10g}"
            for name, entry in unsafe.items()
        )
        ways.insert(0, f"{' '.join(scales)} (the largest scale found that keeps the optimum here)")
    return ", or ".join(ways)


def write_report(report: Report, config: Config, folder: Path, full: bool) -> None:
    settings = {key: config[key] for key in ("env", "shaping", "gamma", "reward", "limits") if key in config}
    content = {
        "format": FORMAT,
        "full": full,
        **asdict(report),
        "settings": settings,
        "sources": source_hashes(config),
        **used_files(config),
    }
    write_json(folder / "audit.json", content)
