"""How far a running sweep is, and who leads so far."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.reading.metric import BASE_RETURN
from experiments.commands.compare.reading.runs import TRAIN_BASE, Run
from shaping.evidence import iqm

_STATES = ("finished", "running", "queued", "interrupted", "failed", "dead")


class Progress(NamedTuple):
    share: float
    """Of all steps. A job that has ended counts in full."""
    jobs: dict[str, int]
    active: list[Run]
    """Those that run, or died."""

    @property
    def is_live(self) -> bool:
        return bool(self.jobs.keys() & {"running", "queued"})

    def __str__(self) -> str:
        return (
            f"{int(100 * self.share)}% done: {', '.join(f'{n:,} {state}' for state, n in self.jobs.items())}."
        )


class Standing(NamedTuple):
    group: Group
    value: float
    seeds: int
    broken: list[str]


class Standings(NamedTuple):
    step: float
    logged: str
    rows: list[Standing]
    """The leader first."""


def progress_of(tasks: Sequence[Task]) -> Progress:
    runs = [run for task in tasks for group in task.groups for run in group.runs]
    sizes = [run.config.steps if type(run.config.steps) in (int, float) else 1 for run in runs]
    done = sum(min(run.step, size) if run.is_live else size for run, size in zip(runs, sizes, strict=True))
    counts = Counter(run.state for run in runs)
    return Progress(
        done / (sum(sizes) or 1),
        {state: counts[state] for state in _STATES if counts[state]},  # type: ignore[index]
        [run for run in runs if run.state in ("running", "dead")],
    )


def curve_key(task: Task) -> str:
    """The metric's own, unless running jobs have only the returns of training to show."""
    running = [run for group in task.groups for run in group.runs if run.is_live and TRAIN_BASE in run.so_far]
    is_unevaluated = any(not run.config.eval.get("every") for run in running)
    is_early = running and not any(
        task.metric.logged in run.so_far for group in task.groups for run in group.runs
    )
    return TRAIN_BASE if task.metric == BASE_RETURN and (is_unevaluated or is_early) else task.metric.logged


def standings(task: Task) -> Standings | None:
    """At the last step that a seed of every variant under way has logged. None with no live job."""
    if not any(run.is_live for group in task.groups for run in group.runs):
        return None
    key = curve_key(task)
    runs = {group: [run for run in group.runs if key in run.so_far] for group in task.groups}
    runs = {group: started for group, started in runs.items() if started}
    if not runs:
        return None
    step = min(max(run.so_far[key].steps[-1] for run in started) for started in runs.values())
    rows = []
    for group, started in runs.items():
        there = [run for run in started if run.so_far[key].steps[0] <= step <= run.so_far[key].steps[-1]]
        if there:
            rows.append(Standing(group, _at(there, key, step) or 0.0, len(there), _broken(there, step)))
    rows.sort(key=lambda row: (bool(row.broken), -row.value, row.group.label))
    return Standings(float(step), key, rows)


def _at(runs: Sequence[Run], key: str, step: float) -> float | None:
    values = [np.interp(step, *run.so_far[key]) for run in runs if key in run.so_far]
    return float(iqm(values)) if values else None


def _broken(runs: Sequence[Run], step: float) -> list[str]:
    broken = []
    for name, bounds in (getattr(runs[0].config, "limits", None) or {}).items():
        value, low, high = _at(runs, f"eval/limits/{name}", step), bounds.get("min"), bounds.get("max")
        if value is not None and ((low is not None and value < low) or (high is not None and value > high)):
            broken.append(name)
    return broken
