"""Sweeps over settings: which setting did best, and how sure that is."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.stats.contingency import association, crosstab

from experiments.commands.compare.ranking import statistics
from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.reading.settings import HASH, fingerprint
from shaping.evidence import MIN_SEEDS

_MOST_LEVELS = 8
_INDEPENDENT = 0.15  # Cramér's V, which a grid that lost a few runs stays below.


class Best(NamedTuple):
    group: Group
    among: int
    chance: float | None  # of ranking first when the seeds are resampled; None where that was not tested
    rival: Group | None  # the best of those that it does not clearly beat


def swept_groups(task: Task) -> list[Group]:
    """Those with a score and a swept setting, the best first. Of a search, only the trials."""
    beside = [group for search in task.searches for group in search.fresh + search.others]
    return [group for group in task.groups if group.n and group.swept and group not in beside]


def families(groups: list[Group]) -> dict[str, list[Group]]:
    """The groups with the same agent and terms, where there are several."""
    members: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        members[group.family].append(group)
    return {family: found for family, found in members.items() if len(found) > 1}


def best_settings(task: Task) -> list[Best]:
    """One for each family that was swept. A search has its own answer."""
    searched = task.searched
    groups = [group for group in task.groups if group.n and group not in searched and task.metric.is_a_score]
    return [_best(members) for members in families(groups).values()]


def _best(groups: list[Group]) -> Best:
    """Resampling a few seeds overstates a lead, so only rank-sum tests against all others make it clear.

    Those that violate a constraint are no rivals. If all do, none is clearly the best.
    """
    first, *others = [group for group in groups if not group.broken] or groups[:1]
    if first.broken or not others or min(group.n for group in (first, *others)) < MIN_SEEDS:
        return Best(first, len(groups), None, next(iter(others), groups[1]))
    chance = float(statistics.chances_of_first([group.scores for group in (first, *others)])[0])
    rivals = (
        other for other in others if statistics.lead(tuple(first.scores), tuple(other.scores)).sign() < 1
    )
    return Best(first, len(groups), chance, next(rivals, None))


def importances(groups: list[Group]) -> dict[str, float | None]:
    """The share of the variance that each swept setting explains, the most first.

    It is None for one that was not varied independently of the others, since they would share its credit.
    """
    scores, levels = [score for group in groups for score in group.scores], {}
    runs = [run for group in groups for run in group.runs if run.finished]
    for key in sorted({key for group in groups for key in group.swept if not key.endswith(HASH)}):
        if all(key in run.result.fitted for run in runs):  # It follows from the settings that were varied.
            continue
        values = [group.swept.get(key) for group in groups for _ in group.scores]
        if len(set(map(str, values))) > _MOST_LEVELS and all(type(value) in (int, float) for value in values):
            values = list(np.digitize(values, np.quantile(values, [0.25, 0.5, 0.75])))  # type: ignore[arg-type]
        if len(set(map(str, values))) > 1:
            levels[key] = list(map(str, values))
    shares = {key: statistics.importance(values, scores) for key, values in levels.items()}

    def is_confounded(key: str) -> bool:
        tables = (crosstab(levels[key], other).count for name, other in levels.items() if name != key)
        return any(association(table) > _INDEPENDENT for table in tables)

    return {
        key: None if is_confounded(key) else shares[key]
        for key in sorted(shares, key=lambda key: -shares[key])
    }


def range_alone(groups: list[Group], key: str) -> float | None:
    """The widest range of IQMs among variants that differ in this setting alone."""
    lines = defaultdict(list)
    for group in groups:
        lines[fingerprint(group.swept | {key: None})].append(group.iqm or 0.0)
    return max((max(line) - min(line) for line in lines.values() if len(line) > 1), default=None)
