"""Audit the shaping that the settings select: in full as a command, and briefly before each run."""

import math
import re
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import gymnasium as gym

from experiments.envs.tables import TableTask
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.defaults import form_of
from experiments.settings.fingerprints import source_hashes, used_files
from experiments.settings.overrides import word
from experiments.settings.schema import Env, Settings
from experiments.settings.tree import Config
from experiments.storage.run_folder import FORMAT, write_json
from experiments.training.agent import has_value_heads
from experiments.training.terms import reward_spec
from shaping import ShapingError
from shaping.auditing.report import Report
from shaping.auditing.subject import QUICK, AuditedTask, TimeLimit, full_budget
from shaping.auditing.verdict import examine
from shaping.envs.engine import Engine
from shaping.randomness import private_randomness
from shaping.terms.base import NotFinite

_FLAWED_POTENTIALS = ("progress", "terminal_mismatch", "discount_mismatch", "stale_potential")


def audited_task(settings: Settings, task: Task, levels: int = 1) -> AuditedTask:
    return AuditedTask(
        lambda: closing(task.simulator()),
        lambda n: closing(_copies(task, n)),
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
        is_batched=task.is_batched,
        threshold=_threshold(settings.env),
        lacks_final_obs=task.lacks_final_obs,
    )


def _copies(task: Task, n: int) -> Engine:
    """The audit applies the rule for time limits itself."""
    engine = (
        task.spread_engine(n, None, False)
        if task.supports_parallel_envs()
        else task.make_engine(1, None, False)
    )
    engine.bootstrap, engine.check_info = True, task.check_info()
    return engine


def _threshold(env: Env) -> float | None:
    """Gymnasium's own figure is for the task as it is registered."""
    if env.threshold is not None or env.objective or env.wrappers or env.kwargs:
        return env.threshold
    return gym.registry[env.id].reward_threshold if env.id in gym.registry else None


def _time_limit(settings: Settings) -> TimeLimit:
    """A replay buffer can be told to store a truncation as an end, of which the terms know nothing."""
    buffer = settings.agent.get("replay_buffer_kwargs") or {}
    if settings.env.time_limit == "bootstrap" and not buffer.get("handle_timeout_termination", True):
        return "truncate"
    return settings.env.time_limit


def audit_shaping(settings: Settings, task: Task, full: bool) -> Report:
    """On terms of its own, loaded afresh. Before a run, no failure of the audit stops the run."""
    limit = settings.audit.max_states
    budget = full_budget(limit) if full else replace(QUICK, max_states=min(limit, QUICK.max_states))
    subject = audited_task(settings, task, settings.audit.levels if full else 1)
    with private_randomness(0):
        spec = reward_spec(settings, task)
        try:
            report = examine(spec, subject, budget)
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
    if not full:
        report.repair = None
    return report


def mendings(report: Report, settings: Settings) -> list[list[str]]:
    """For each flaw that the checks have named, the overrides that remove it."""
    if report.verdict not in ("changed", "no_guarantee"):
        return []
    if settings.env.normalize_reward:
        return [["env.normalize_reward=false"]]
    ways = [[report.repair]] if report.repair and re.match(r"[\w.]+=", report.repair) else []
    terms = {name: entry for name, entry in settings.shaping.items() if entry.get("scale") != 0}
    if len(terms) == 1 and (name := next(iter(terms))) in _FLAWED_POTENTIALS and report.has_flawed_potential:
        term = terms[name]
        kept = [f"shaping.potential.{key}={term[key]}" for key in ("fn", "scale") if term[key]]
        kept += [word(f"shaping.potential.{key}", term[key]) for key in ("args", "schedule") if term.get(key)]
        ways.append(["shaping=potential", *kept])
    return ways


def guarantees(report: Report, settings: Settings) -> list[tuple[list[str], str]]:
    """Overrides under which the terms cannot change the objective, each with the reason."""
    if report.verdict not in ("changed", "no_guarantee") or settings.env.normalize_reward:
        return []
    forms = {name: form_of(entry) for name, entry in settings.shaping.items() if entry.get("scale") != 0}
    unsafe = [name for name, form in forms.items() if form not in (None, "grm", "anneal", "advice")]
    whole = ["reward.floor=null"] if settings.reward.floor is not None else []  # No form mends these.
    if settings.reward.objective_scale == 0:
        whole.append("reward.objective_scale=1")
    # A longer delay may not be repaid before the time limit.
    repaid = [f"shaping.{name}.form=grm" for name in unsafe]
    late = [name for name in forms if forms[name] == "grm" or name in unsafe]
    if not unsafe or any(settings.shaping[name]["delay"] >= (report.horizon or math.inf) for name in late):
        repaid += [f"shaping.{name}.delay=1" for name in late]
    ways = []
    if unsafe and takes_advice(settings):
        ways.append(
            (whole + [f"shaping.{name}.form=advice" for name in unsafe], "the terms guide, and then fade")
        )
    if unsafe:
        ways.append(
            (whole + [f"shaping.{name}.form=anneal" for name in unsafe], "the terms fade during training")
        )
    if (whole or repaid) and all(term.get("episodic", True) for term in settings.shaping.values()):
        ways.append(
            (whole + repaid, "each bonus is taken back later" if repaid else "only potentials are added")
        )
    return ways


def takes_advice(settings: Settings) -> bool:
    return has_value_heads(settings) and not any(map(_has_own_head, settings.shaping.values()))


def _has_own_head(term: Config) -> bool:
    return term.get("gamma") is not None or not term.get("episodic", True)


def write_report(report: Report, config: Config, folder: Path, full: bool) -> None:
    settings = {key: config[key] for key in ("env", "shaping", "gamma", "reward", "limits") if key in config}
    content = {
        "format": FORMAT,
        "full": full,
        "answer": report.answer,
        "reason": report.reason,
        **asdict(report),
        "settings": settings,
        "sources": source_hashes(config),
        **used_files(config),
    }
    write_json(folder / "audit.json", content)
