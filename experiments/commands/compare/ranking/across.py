"""Variants across several tasks: normalised IQM and performance profiles, after Agarwal et al. (2021)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from experiments.commands.compare import text
from experiments.commands.compare.ranking import statistics
from experiments.commands.compare.ranking.labels import show, variant_labels
from experiments.commands.compare.ranking.model import Group, Task
from shaping.evidence import MIN_SEEDS


@dataclass
class Entry:
    label: str
    scores: list[list[float]]  # normalised, for each task
    iqm: float
    interval: tuple[float, float] | None
    broken_on: list[str]  # the tasks on which it violates a constraint


@dataclass
class Across:
    ranges: dict[Task, tuple[float, float]]  # the scores that count as 0 and 1
    entries: list[Entry]  # the best first
    names: dict[str, str]  # for a group's label, that of its entry
    notes: list[str]


def across_tasks(tasks: Sequence[Task]) -> Across | None:
    """None unless two variants have each been run on two tasks."""
    scored = by_name(tasks)
    ranges = {task: _range(task) for task in tasks if len(scored[task]) > 1}
    ranges = {task: (low, high) for task, (low, high) in ranges.items() if low < high}
    everywhere = {key for task in ranges for key in scored[task] if all(key in scored[t] for t in ranges)}
    if len(ranges) < 2 or len(everywhere) < 2:
        return None
    entries = [_entry(key, {task: scored[task][key] for task in ranges}, ranges) for key in everywhere]
    entries.sort(key=lambda entry: (len(entry.broken_on), -round(entry.iqm, 12), entry.label))

    notes = []
    if others := [task.name for task in tasks if task not in ranges]:
        notes.append(
            f"Left out, for lack of two variants or of any spread in scores: {text.listing(others)}."
        )
    if partial := sorted({key for task in ranges for key in scored[task].keys() - everywhere}):
        notes.append(f"Left out, for lack of a score on every task: {text.listing(partial)}.")
    groups = [scored[task][key] for task in ranges for key in everywhere]
    if min(group.n for group in groups) < MIN_SEEDS:
        notes.append(f"With under {MIN_SEEDS} seeds on some tasks, the intervals are too narrow.")
    if lost := sum(
        group.failed + group.unfinished + group.unscored + len(group.left_out) for group in groups
    ):
        notes.append(
            f"This ranking lacks {text.count(lost, 'run')} with no score, which can flatter a variant."
        )
    names = {scored[task][key].label: key for task in ranges for key in sorted(everywhere)}
    return Across(ranges, entries, names, notes)


def by_name(tasks: Sequence[Task]) -> dict[Task, dict[str, Group]]:
    """The variants that have a score, in the order of their rank."""
    agents = {show(group.settings.get("agent.name")) for task in tasks for group in task.groups if group.n}
    return {task: _by_name(task, name_agent=len(agents) > 1) for task in tasks}


def _by_name(task: Task, name_agent: bool) -> dict[str, Group]:
    """Names that do not depend on what else was run on the task: the user's label, or else the terms with
    the settings that tell the variant from others with those terms."""
    alike: dict[tuple[str, str], list[Group]] = defaultdict(list)
    for group in task.groups:
        if group.n:
            agent = show(group.settings.get("agent.name")) if name_agent else ""
            alike[agent, group.given_label or "+".join(group.settings["shaping"])].append(group)
    named: dict[str, Group] = {}
    for (agent, _), groups in alike.items():
        labels = variant_labels([group.settings for group in groups], [group.given_label for group in groups])
        named |= {f"{agent} {label}".strip(): group for label, group in zip(labels, groups, strict=True)}
    return dict(sorted(named.items(), key=lambda entry: task.groups.index(entry[1])))


def _range(task: Task) -> tuple[float, float]:
    """From the lowest evaluation at any step, which stands for an untrained agent, to the best final one.

    The lowest final score would blow up the noise on a task that every run solves.
    """
    if task.metric.key.startswith("success"):
        return 0.0, 1.0
    scores = [score for group in task.groups for score in group.scores]
    curves = (run.curves.get(task.metric.logged) for group in task.groups for run in group.runs)
    return min([*scores, *(float(curve.values.min()) for curve in curves if curve)]), max(scores)


def _entry(label: str, groups: dict[Task, Group], ranges: dict[Task, tuple[float, float]]) -> Entry:
    scores = [
        [(score - low) / (high - low) for score in groups[task].scores]
        for task, (low, high) in ranges.items()
    ]
    iqm, low, high = statistics.pooled_iqm(scores)
    broken_on = [task.name for task, group in groups.items() if group.broken]
    return Entry(label, scores, iqm, (low, high) if min(map(len, scores)) > 1 else None, broken_on)
