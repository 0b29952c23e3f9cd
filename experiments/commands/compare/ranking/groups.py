"""Sort runs into tasks and variants, counting each seed once."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from experiments.commands.compare.ranking import labels, verdicts
from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.ranking.searches import searches_in
from experiments.commands.compare.reading.metric import BASE_RETURN, Metric
from experiments.commands.compare.reading.runs import Found, FoundAudit, Problem, Run
from experiments.commands.compare.reading.settings import fingerprint, objective, plain, split
from experiments.commands.compare.reading.variants import Variant, variants_of
from experiments.commands.compare.text import count, listing


def group_runs(found: Found, metric: Metric, threshold: float | None) -> list[Task]:
    """Runs that are left out as duplicates are added to the problems."""
    by_task: dict[str, list[Variant]] = defaultdict(list)
    for variant in variants_of(found.runs):
        variant.runs = _one_for_each_seed(variant.runs, found.problems)
        if metric.discounted:
            variant.task["gamma"] = variant.settings["gamma"]
        by_task[fingerprint(variant.task)].append(variant)
    full: dict[str, list[FoundAudit]] = defaultdict(list)
    for candidate in found.audits:
        full[objective(*split(candidate.audit.settings, candidate.audit.sources))].append(candidate)

    names = labels.task_names([variants[0].task for variants in by_task.values()])
    tasks = []
    for name, slug, variants in zip(names, labels.slugs(names), by_task.values(), strict=True):
        task = Task(name, slug, variants[0].task, metric, threshold, [])
        if threshold is None and metric == BASE_RETURN:
            _use_own_threshold(task, [run for variant in variants for run in variant.runs])
        task.groups = sorted(_groups(task, variants, full), key=_rank)
        task.searches = searches_in(task, found.searches)
        tasks.append(task)
    _name_strays(tasks, found)
    return sorted(tasks, key=lambda task: (not task.groups[0].n, task.name.lower()))


def _one_for_each_seed(runs: Sequence[Run], duplicates: list[Problem]) -> list[Run]:
    """Keeps a finished run first, then a live one, then the first by path: never the one that scored best."""
    kept: dict[str, Run] = {}
    for run in sorted(
        runs, key=lambda run: (not run.finished, not run.curves, not run.is_live, not run.left_out, run.path)
    ):
        first = kept.setdefault(fingerprint(plain(run.config.seed)), run)
        if first is not run and not run.left_out and not run.is_live:
            reason = f"the same settings and seed as {first.path}, which counts instead"
            if run.finished and run.score != first.score:
                reason += f" (their returns differ: {run.score} here, {first.score} there)"
            duplicates.append(Problem("duplicate", run.path, reason))
    return [kept[seed] for seed in sorted(kept, key=lambda seed: (len(seed), seed))]


def _groups(task: Task, variants: Sequence[Variant], full: dict[str, list[FoundAudit]]) -> Iterator[Group]:
    settings = [variant.settings for variant in variants]
    names = labels.variant_labels(settings, [variant.label for variant in variants])
    for variant, label, apart in zip(variants, names, labels.swept(settings), strict=True):
        runs = [run for run in variant.runs if not run.left_out]
        left_out = [run for run in variant.runs if run.left_out]
        verdict, audit = verdicts.weakest_verdict(runs, full[objective(task.settings, variant.settings)])
        family = labels.family(variant.settings, settings)
        yield Group(label, family, variant.settings, apart, runs, left_out, task.threshold, verdict, audit)


def _name_strays(tasks: Sequence[Task], found: Found) -> None:
    """A run with no settings may belong to any task that has a run beside it, or else to any at all."""
    homes = {task: {run.folder.parent for group in task.groups for run in group.runs} for task in tasks}
    paths: dict[Task, list[str]] = defaultdict(list)
    for folder, path in found.strays.items():
        for task in [task for task in tasks if folder.parent in homes[task]] or tasks:
            paths[task].append(path)
    for task, strays in paths.items():
        task.notes.append(
            f"{count(len(strays), 'damaged run')} may belong in this table and change its ranking: "
            f"the settings of {listing(strays)} cannot be read."
        )


def _use_own_threshold(task: Task, runs: Sequence[Run]) -> None:
    """One threshold for the whole task, or its variants could not be compared."""
    given = (plain(run.config.env.get("threshold")) for run in runs)
    votes = Counter(value for value in given if isinstance(value, int | float))
    task.threshold = max(votes, key=lambda value: (votes[value], value), default=None)
    if len(votes) > 1:
        task.notes.append(
            f"The runs disagree on env.threshold. The commonest, {task.threshold:g}, is used for all; "
            "pass threshold= to choose another."
        )


def _rank(group: Group) -> tuple[bool, bool, float, float, str]:
    time = math.inf if group.median_time is None else group.median_time
    return group.iqm is None, bool(group.broken), -round(group.iqm or 0, 12), time, group.label
