"""The comparison as JSON and CSV."""

import csv
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from experiments.commands.compare import findings, labels
from experiments.commands.compare.folders import TRAIN_SHAPED, Kind, Problem, Run
from experiments.commands.compare.model import Group, Task, steps_to_threshold
from experiments.commands.compare.settings import HASH, plain

_COLUMNS = (
    *("task", "gamma", "time_limit", "label", "agent", "steps", "n", "failed", "unfinished"),
    *("iqm", "interval_low", "interval_high", "threshold", "steps_to_threshold", "reached", "reached_of"),
    *("baseline", "probability_of_improvement", "p_final", "p_speed", "effect", "flagged", "verdict"),
)


def write_json(tasks: Sequence[Task], problems: Sequence[Problem], file: Path) -> None:
    summary = {
        "format": 1,
        "tasks": [
            _task(task)
            | {
                "slug": task.slug,
                "answer": f"{findings.help_answer(task)} {findings.objective_answer(task)}".strip(),
                "notes": findings.cautions(task),
            }
            for task in tasks
        ],
        "groups": [
            _group(task, group) | {"seeds": [_seed(run, group) for run in group.runs]}
            for task in tasks
            for group in task.groups
        ],
        **{
            kind: [{"path": p.path, "reason": p.reason} for p in problems if p.kind == kind]
            for kind in get_args(Kind)
        },
    }
    file.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(tasks: Sequence[Task], file: Path) -> None:
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(_COLUMNS)
        for task in tasks:
            for group in task.groups:
                low, high = group.interval or (None, None)
                row = _task(task) | _group(task, group)
                row |= {"task": task.name, "interval_low": low, "interval_high": high}
                writer.writerow(_not_a_formula(row[column]) for column in _COLUMNS)


def _not_a_formula(cell: Any) -> Any:
    """Spreadsheets run text that starts with one of these signs, unless a quote comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def _task(task: Task) -> dict[str, Any]:
    return {
        "name": task.name,
        "id": labels.task_id(task.settings),
        "gamma": task.settings.get("gamma"),
        "time_limit": task.settings.get("env.time_limit"),
    }


def _group(task: Task, group: Group) -> dict[str, Any]:
    return {
        "label": group.label,
        "task": _task(task),
        "agent": group.settings.get("agent.name"),
        "shaping": group.settings["shaping"],
        "settings": {
            key: labels.show(value) if isinstance(value, str) and not key.endswith(HASH) else value
            for key, value in group.swept.items()
        },
        "steps": group.settings.get("steps"),
        "n": group.n,
        "failed": group.failed,
        "unfinished": group.unfinished,
        "iqm": group.iqm,
        "interval": group.interval,
        "threshold": task.threshold,
        "steps_to_threshold": plain(_finite(group.median_time)),
        "reached": group.reached if group.times else None,
        "reached_of": len(group.times) or None,
        "baseline": group.baseline.label if group.baseline else None,
        "baseline_differs_in": findings.confounds(group),
        "probability_of_improvement": group.improvement,
        "p_final": group.final.p_value if group.final else None,
        "p_speed": group.speed.p_value if group.speed else None,
        "effect": group.effect,
        "flagged": len(group.flagged),
        "verdict": group.verdict,
        "full_audit": bool(group.audit and group.audit.audit.full),
    }


def _seed(run: Run, group: Group) -> dict[str, Any]:
    record = {"seed": plain(run.config.seed), "status": run.result.status}
    final = run.result.eval.model_dump(exclude_none=True) if run.result.eval and run.finished else {}
    record |= dict.fromkeys(("base_return", "discounted_base_return", "success_rate"))
    record |= {key: _finite(value) for key, value in final.items()}
    time = steps_to_threshold(run, group.threshold)
    shaped = run.curves.get(TRAIN_SHAPED)
    return record | {
        "steps_to_threshold": plain(_finite(time)),
        "reached": None if time is None else math.isfinite(time),
        "shaped_return": float(shaped.values[-1]) if shaped else None,
        "flagged": any(run is other for other in group.flagged),
    }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
