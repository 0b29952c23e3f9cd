"""Test each shaped variant against the nearest variant without shaping."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np

from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.reading.settings import differences, fingerprint, plain
from experiments.commands.compare.text import listing
from shaping.evidence import MIN_SEEDS, adjusted, lead


def compare_with_baselines(task: Task) -> None:
    """Fill in each group's `baseline`, `final` and `speed`, with p-values adjusted over the task."""
    other_schedule = []
    for group in task.groups:
        baseline = group.baseline = _baseline(group, task.groups)
        if baseline is None or min(group.n, baseline.n) < MIN_SEEDS:
            continue
        group.final = lead(group.scores, baseline.scores)
        if min(len(group.times), len(baseline.times)) < MIN_SEEDS:
            continue
        if _schedules(group) != _schedules(baseline):  # whoever is evaluated more often is seen sooner
            other_schedule.append(group.label)
        elif group.reached or baseline.reached:
            ours, theirs = -np.array(group.times), -np.array(baseline.times)
            same = group.median_time == baseline.median_time
            gain = group.reached / len(ours) - baseline.reached / len(theirs)
            gain = gain if same else float(np.median(ours) - np.median(theirs))
            group.speed = lead(ours, theirs, gain)

    tested = [(group, name) for group in task.groups for name in ("final", "speed") if getattr(group, name)]
    for (group, name), test in zip(tested, adjusted(list(starmap(getattr, tested))), strict=True):
        setattr(group, name, test)
    if other_schedule:
        task.notes.append(
            f"Steps to the threshold are not tested for {listing(other_schedule)}: "
            "eval.every differs from the baseline's."
        )


def _baseline(group: Group, groups: Sequence[Group]) -> Group | None:
    """The closest group with no shaping and the same agent and steps; of equals, the one with most seeds."""
    if not group.shaped:
        return None
    apart = {other: differences(group.settings, other.settings) for other in groups if not other.shaped}
    candidates = [other for other, keys in apart.items() if not {"agent.name", "steps"} & set(keys)]
    return min(candidates, key=lambda other: (not other.n, len(apart[other]), -other.n), default=None)


def _schedules(group: Group) -> list[tuple[str, float]]:
    """Each value of eval.every, with its share of the group's curves."""
    every = [fingerprint(plain(run.config.eval.get("every"))) for run in group.runs if run.curves]
    return sorted((value, every.count(value) / len(every)) for value in set(every))
