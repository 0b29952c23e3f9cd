"""How far a running sweep is, and who leads so far."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.commands.compare.ranking.model import Group, Task, is_met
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
            value = float(iqm([np.interp(step, *run.so_far[key]) for run in there]))
            rows.append(Standing(group, value, len(there), _broken(there, step)))
    rows.sort(key=lambda row: (bool(row.broken), -row.value, row.group.label))
    return Standings(float(step), key, rows)


def _broken(runs: Sequence[Run], step: float) -> list[str]:
    """By the rule of the final table. Until a run is evaluated, training's estimate stands in."""
    broken = []
    for name, bounds in (getattr(runs[0].config, "limits", None) or {}).items():
        values = [_latest(run, [f"eval/limits/{name}", f"limits/{name}/value"], step) for run in runs]
        known: list[float | None] = [value for value in values if value is not None]
        if known and not is_met(known, bounds.get("min"), bounds.get("max")):
            broken.append(name)
    return broken


def _latest(run: Run, keys: Sequence[str], step: float) -> float | None:
    """Of the first of these metrics that was logged by that step."""
    for steps, values in (run.so_far[key] for key in keys if key in run.so_far):
        if steps[0] <= step:
            return float(values[steps <= step][-1])
    return None
