"""Test each shaped variant against the nearest variant without shaping."""

from collections.abc import Sequence

import numpy as np

from experiments.commands.compare import statistics
from experiments.commands.compare.model import Difference, Group, Task
from experiments.commands.compare.settings import differences, fingerprint, plain
from experiments.commands.compare.text import listing


def compare_with_baselines(task: Task) -> None:
    """Fill in each group's `baseline`, `final` and `speed`, with p-values adjusted over the task."""
    other_schedule = []
    for group in task.groups:
        baseline = group.baseline = _baseline(group, task.groups)
        if baseline is None or min(group.n, baseline.n) < statistics.MIN_SEEDS:
            continue
        gain = statistics.iqm(group.scores) - statistics.iqm(baseline.scores)
        group.final = _difference(group.scores, baseline.scores, gain)
        if min(len(group.times), len(baseline.times)) < statistics.MIN_SEEDS:
            continue
        if _schedules(group) != _schedules(baseline):  # whoever is evaluated more often is seen sooner
            other_schedule.append(group.label)
        elif group.reached or baseline.reached:
            ours, theirs = -np.array(group.times), -np.array(baseline.times)
            same = group.median_time == baseline.median_time
            gain = group.reached / len(ours) - baseline.reached / len(theirs)
            gain = gain if same else float(np.median(ours) - np.median(theirs))
            group.speed = _difference(list(ours), list(theirs), gain)

    tests = [test for group in task.groups for test in (group.final, group.speed) if test]
    for test, p_value in zip(tests, statistics.adjust([test.p_value for test in tests]), strict=True):
        test.p_value = p_value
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


def _difference(values: Sequence[float], baseline: Sequence[float], gain: float) -> Difference:
    """Higher is better. It has a direction only if the ranks agree with the `gain` that tables show."""
    by_rank = np.sign(statistics.probability_of_improvement(values, baseline) - 0.5)
    return Difference(int(by_rank) if by_rank == np.sign(gain) else 0, statistics.p_value(values, baseline))


def _schedules(group: Group) -> list[tuple[str, float]]:
    """Each value of eval.every, with its share of the group's curves."""
    every = [fingerprint(plain(run.config.eval.get("every"))) for run in group.runs if run.curves]
    return sorted((value, every.count(value) / len(every)) for value in set(every))
