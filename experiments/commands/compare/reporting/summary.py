"""The comparison as JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from experiments.commands.compare.ranking import labels, sweeps
from experiments.commands.compare.ranking.comparison import Comparison
from experiments.commands.compare.ranking.model import Group, Task, steps_to_threshold
from experiments.commands.compare.ranking.progress import standings
from experiments.commands.compare.reading.formats import Evaluation
from experiments.commands.compare.reading.runs import TRAIN_SHAPED, Kind, Problem, Run
from experiments.commands.compare.reading.settings import HASH, plain
from experiments.commands.compare.reporting import findings
from experiments.storage.run_folder import atomic

_COLUMNS = (
    *("task", "gamma", "time_limit", "label", "agent", "steps", "n", "failed", "unfinished"),
    *("iqm", "interval_low", "interval_high", "threshold", "steps_to_threshold", "reached", "reached_of"),
    *("baseline", "probability_of_improvement", "p_final", "p_speed", "effect", "flagged", "verdict"),
    *("metric", "damaged", "cut_episodes", "eval_levels_trained_on", "limits_broken", "answer"),
)
_OF_A_LIMIT = ("value", "min", "max", "met", "price", "seeds_violating")


def write_json(comparison: Comparison, file: Path) -> None:
    tasks, across, progress = comparison.tasks, comparison.across, comparison.progress
    live = (run for task in tasks for group in task.groups for run in group.runs if run.is_live)
    problems = comparison.problems + [
        Problem("unfinished", run.path, f"{run.state}, at step {run.step:,}") for run in live
    ]
    summary = {
        "format": 1,
        "metric": comparison.metric.key,
        "progress": {"share": progress.share, "jobs": progress.jobs},
        "tasks": [
            _task(task)
            | {
                "slug": task.slug,
                "answer": findings.answer(task),
                "so_far": _so_far(task),
                "notes": findings.cautions(task),
                "importance": {
                    family: sweeps.importances(groups)
                    for family, groups in sweeps.families(sweeps.swept_groups(task)).items()
                },
                "best_settings": [
                    {
                        "label": best.group.label,
                        "among": best.among,
                        "chance": best.chance,
                        "clear": best.rival is None,
                    }
                    for best in sweeps.best_settings(task)
                ],
            }
            for task in tasks
        ],
        "groups": [
            _group(task, group) | {"seeds": [_seed(run, group) for run in group.runs]}
            for task in tasks
            for group in task.groups
        ],
        "across": across
        and {
            "ranges": {task.name: ends for task, ends in across.ranges.items()},
            "variants": [
                {
                    "label": entry.label,
                    "iqm": entry.iqm,
                    "interval": entry.interval,
                    "broken_on": entry.broken_on,
                }
                for entry in across.entries
            ],
            "notes": across.notes,
        },
        **{
            kind: [{"path": p.path, "reason": p.reason} for p in problems if p.kind == kind]
            for kind in get_args(Kind)
        },
    }
    with atomic(file) as stream:
        stream.write(json.dumps(summary, indent=1, allow_nan=False).encode() + b"\n")


def write_csv(tasks: Sequence[Task], file: Path) -> None:
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    limits = dict.fromkeys(name for task in tasks for group in task.groups for name in group.limits)
    columns = [*_COLUMNS, *(f"limits.{name}.{part}" for name in limits for part in _OF_A_LIMIT)]
    writer.writerow(columns)
    for task in tasks:
        for group in task.groups:
            low, high = group.interval or (None, None)
            row = _group(task, group)
            row |= row["task"] | {"task": task.name, "metric": task.metric.key}
            row |= {"interval_low": low, "interval_high": high}
            for name, kept in row["limits"].items():
                kept["seeds_violating"] = " ".join(kept["seeds_violating"])
                row |= {f"limits.{name}.{part}": kept[part] for part in _OF_A_LIMIT}
            writer.writerow(_not_a_formula(row.get(column)) for column in columns)
    with atomic(file) as stream:
        stream.write(sheet.getvalue().encode(errors="replace"))


def _not_a_formula(cell: Any) -> Any:
    """Spreadsheets run text that starts with one of these signs, unless a quote comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def _so_far(task: Task) -> dict[str, Any] | None:
    if not (found := standings(task)):
        return None
    rows = [
        {"label": row.group.label, "iqm": row.value, "n": row.seeds, "broken": row.broken}
        for row in found.rows
    ]
    return {"step": plain(found.step), "metric": found.logged, "variants": rows}


def _task(task: Task) -> dict[str, Any]:
    return {
        "name": task.name,
        "id": labels.task_id(task.settings),
        "gamma": task.shared("gamma"),
        "time_limit": task.settings.get("env.time_limit"),
    }


def _group(task: Task, group: Group) -> dict[str, Any]:
    return {
        "label": group.label,
        "task": _task(task) | {"gamma": group.settings.get("gamma")},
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
        "damaged": len(group.damaged),
        "cut_episodes": group.cut_episodes,
        "eval_levels_trained_on": group.levels_trained_on[0],
        "limits": {name: kept._asdict() for name, kept in group.limits.items()},
        "limits_broken": " ".join(group.broken),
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
        "answer": group.answer,
        "verdict": group.verdict,
        "full_audit": bool(group.audit and group.audit.audit.full),
        "exploit_found": group.exploited,
    }


def _seed(run: Run, group: Group) -> dict[str, Any]:
    record = {"seed": plain(run.config.seed), "status": run.result.status, "path": run.path}
    record |= {"state": run.state, "step": run.step, "score": run.score}
    final = (
        run.result.eval.model_dump(exclude_none=True, exclude={"returns"})
        if run.result.eval and run.finished
        else {}
    )
    record |= dict.fromkeys(("base_return", "discounted_base_return", "success_rate"))
    record |= {key: _finite(value) for key, value in final.items() if key in Evaluation.model_fields}
    time = steps_to_threshold(run, group.threshold)
    shaped = run.curves.get(TRAIN_SHAPED)
    return record | {
        "steps_to_threshold": plain(_finite(time)),
        "reached": None if time is None else math.isfinite(time),
        "shaped_return": float(shaped.values[-1]) if shaped else None,
        "flagged": run in group.flagged,
        "limits": {name: limit.model_dump() for name, limit in run.result.limits.items()},
    }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
