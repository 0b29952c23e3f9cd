"""Sort runs into tasks and variants, counting each seed once."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from experiments.commands.compare import labels, verdicts
from experiments.commands.compare.baselines import compare_with_baselines
from experiments.commands.compare.folders import FoundAudit, Problem, Run
from experiments.commands.compare.model import Group, Task
from experiments.commands.compare.settings import Settings, fingerprint, objective, plain, split
from experiments.commands.compare.text import one_line


@dataclass
class _Variant:
    task: Settings
    settings: Settings
    label: str
    runs: list[Run] = field(default_factory=list)


def group_runs(
    runs: Sequence[Run], audits: Sequence[FoundAudit], threshold: float | None
) -> tuple[list[Task], list[Problem]]:
    """The tasks, and the runs that were left out as duplicates."""
    by_task: dict[str, list[_Variant]] = defaultdict(list)
    duplicates: list[Problem] = []
    for variant in _variants(runs):
        variant.runs = _one_for_each_seed(variant.runs, duplicates)
        by_task[fingerprint(variant.task)].append(variant)
    full: dict[str, list[FoundAudit]] = defaultdict(list)
    for found in audits:
        full[objective(*split(found.audit.settings, found.audit.sources))].append(found)

    names = labels.task_names([variants[0].task for variants in by_task.values()])
    tasks = [
        _task(name, slug, variants, full, threshold)
        for name, slug, variants in zip(names, labels.slugs(names), by_task.values(), strict=True)
    ]
    return sorted(tasks, key=lambda task: (not task.groups[0].n, task.name.lower())), duplicates


def _variants(runs: Sequence[Run]) -> list[_Variant]:
    # A run that stopped early may not have hashed the user's files. It belongs with its siblings,
    # provided that they agree on the hashes.
    configs = [fingerprint(split(run.config, {})) for run in runs]
    hashes: dict[str, dict[str, Settings]] = defaultdict(dict)
    for run, config in zip(runs, configs, strict=True):
        if run.result.sources or run.finished:
            hashes[config][fingerprint(run.result.sources)] = run.result.sources

    variants: dict[str, _Variant] = {}
    for run, config in zip(runs, configs, strict=True):
        known = list(hashes[config].values())
        task, settings = split(run.config, known[0] if len(known) == 1 else run.result.sources)
        label = "" if run.config.label is None else one_line(run.config.label)
        variants.setdefault(
            fingerprint([task, settings, label]), _Variant(task, settings, label)
        ).runs.append(run)
    return [variants[key] for key in sorted(variants)]


def _one_for_each_seed(runs: Sequence[Run], duplicates: list[Problem]) -> list[Run]:
    """Keeps a finished run before any other, and then the first by path: never the one that scored best."""
    kept: dict[str, Run] = {}
    for run in sorted(runs, key=lambda run: (not run.finished, not run.curves, run.path)):
        first = kept.setdefault(fingerprint(plain(run.config.seed)), run)
        if first is not run:
            reason = f"the same settings and seed as {first.path}, which counts instead"
            if run.finished and run.score != first.score:
                reason += f" (their returns differ: {run.score} here, {first.score} there)"
            duplicates.append(Problem("duplicate", run.path, reason))
    return [kept[seed] for seed in sorted(kept, key=lambda seed: (len(seed), seed))]


def _task(
    name: str, slug: str, variants: list[_Variant], full: dict[str, list[FoundAudit]], threshold: float | None
) -> Task:
    task = Task(name, slug, variants[0].task, threshold, [])
    if threshold is None:
        _use_own_threshold(task, [run for variant in variants for run in variant.runs])
    settings = [variant.settings for variant in variants]
    swept = labels.swept(settings)
    names = labels.variant_labels(settings, [variant.label for variant in variants])
    for variant, label, apart in zip(variants, names, swept, strict=True):
        verdict, audit = verdicts.weakest_verdict(
            variant.runs, full[objective(task.settings, variant.settings)]
        )
        family = labels.family(variant.settings, settings)
        task.groups.append(
            Group(label, family, variant.settings, apart, variant.runs, task.threshold, verdict, audit)
        )
    task.groups.sort(key=_rank)
    compare_with_baselines(task)
    return task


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


def _rank(group: Group) -> tuple[float, float, str]:
    time = math.inf if group.median_time is None else group.median_time
    return math.inf if group.iqm is None else -round(group.iqm, 12), time, group.label
