"""Test each variant against its baseline: by default, the nearest variant without shaping."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np

from experiments.commands.compare.ranking.across import by_name
from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.ranking.statistics import lead
from experiments.commands.compare.reading.settings import differences, fingerprint, plain
from experiments.commands.compare.text import listing
from experiments.errors import unknown
from shaping.evidence import MIN_SEEDS, adjusted


def compare_with_baselines(tasks: Sequence[Task], name: str) -> None:
    """Fill in each group's `baseline`, `final` and `speed`, with p-values adjusted over each task."""
    named = by_name(tasks)
    candidates = {task: _going_by(name, task, named[task]) for task in tasks}
    if name != "none" and not any(candidates.values()):
        raise unknown(
            f"variant baseline={name}", name, {group.label for task in tasks for group in task.groups}
        )
    for task in tasks:
        task.baseline = name
        _test(task, candidates[task])


def _going_by(name: str, task: Task, across: dict[str, Group]) -> list[Group]:
    """A label names one variant. A name that is only terms, such as `rnd`, names all that have those."""
    exact = [group for group in task.groups if group.label == name or across.get(name) is group]
    terms = [] if name == "none" else sorted(name.split("+"))
    alike = [group for group in task.groups if name == group.given_label or _has_just(group, terms)]
    if name == "none":  # An agent that was pre-trained has had a shaping, or other steps.
        return [group for group in alike if "init_from" not in group.settings] or alike
    return exact[:1] or alike


def _has_just(group: Group, terms: list[str]) -> bool:
    """Until a job begins, the terms that its `reward.terms` will match are not known."""
    return group.settings["shaping"] == terms and bool(terms or not group.settings.get("reward.terms"))


def _test(task: Task, candidates: Sequence[Group]) -> None:
    other_schedule = []
    for group in task.groups:
        baseline = group.baseline = _baseline(group, candidates, task.baseline)
        if baseline is None or min(group.n, baseline.n) < MIN_SEEDS:
            continue
        group.final = lead(tuple(group.scores), tuple(baseline.scores))
        if min(len(group.times), len(baseline.times)) < MIN_SEEDS or not task.metric.is_a_score:
            continue
        if _schedules(group) != _schedules(baseline):  # whoever is evaluated more often is seen sooner
            other_schedule.append(group.label)
        elif group.reached or baseline.reached:
            ours, theirs = -np.array(group.times), -np.array(baseline.times)
            same = group.median_time == baseline.median_time
            gain = group.reached / len(ours) - baseline.reached / len(theirs)
            gain = gain if same else float(np.median(ours) - np.median(theirs))
            group.speed = lead(tuple(ours), tuple(theirs), gain)

    tested = [(group, name) for group in task.groups for name in ("final", "speed") if getattr(group, name)]
    for (group, name), test in zip(tested, adjusted(list(starmap(getattr, tested))), strict=True):
        setattr(group, name, test)
    if other_schedule:
        task.notes.append(
            f"Steps to the threshold are not tested for {listing(other_schedule)}: "
            "eval.every differs from the baseline's."
        )


def _baseline(group: Group, candidates: Sequence[Group], name: str) -> Group | None:
    """The closest with the same agent and steps; of equals, the one with most seeds."""
    if group in candidates:
        return None
    if name != "none" and len(candidates) == 1:
        return candidates[0]
    apart = {other: differences(group.settings, other.settings) for other in candidates}
    fitting = [other for other, keys in apart.items() if not {"agent.name", "steps"} & set(keys)]
    return min(fitting, key=lambda other: (not other.n, len(apart[other]), -other.n), default=None)


def _schedules(group: Group) -> list[tuple[str, float]]:
    """Each value of eval.every, with its share of the group's curves."""
    every = [fingerprint(plain(run.config.eval.get("every"))) for run in group.runs if run.curves]
    return sorted((value, every.count(value) / len(every)) for value in set(every))
