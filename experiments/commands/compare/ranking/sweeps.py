"""Sweeps over settings: which setting did best, and how sure that is."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from experiments.commands.compare import text
from experiments.commands.compare.ranking import statistics
from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.reading.settings import HASH
from shaping.evidence import MIN_SEEDS, lead

_MOST_LEVELS = 8


class Best(NamedTuple):
    group: Group
    among: int
    chance: float | None  # of ranking first when the seeds are resampled; None with too few seeds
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
    groups = [group for group in task.groups if group.n and group not in task.searched]
    return [_best(members) for members in families(groups).values()]


def _best(groups: list[Group]) -> Best:
    """Resampling a few seeds overstates a lead, so only rank-sum tests against all others make it clear."""
    first, *others = groups
    if (keeping := [group for group in others if not group.broken]) and not first.broken:
        groups, others = [first, *keeping], keeping
    if min(group.n for group in groups) < MIN_SEEDS:
        return Best(first, len(groups), None, others[0])
    chance = float(statistics.chances_of_first([group.scores for group in groups])[0])
    rivals = (other for other in others if lead(first.scores, other.scores).sign() < 1)
    return Best(first, len(groups), chance, next(rivals, None))


def importances(groups: list[Group]) -> dict[str, float]:
    """How much each swept setting matters among these groups, the most first."""
    found = {}
    for key in sorted({key for group in groups for key in group.swept if not key.endswith(HASH)}):
        runs = [(group.swept[key], score) for group in groups if key in group.swept for score in group.scores]
        levels = [level for level, _ in runs]
        if len(set(map(str, levels))) > _MOST_LEVELS and all(type(level) in (int, float) for level in levels):
            levels = list(np.digitize(levels, np.quantile(levels, [0.25, 0.5, 0.75])))  # Drawn at random.
        if len(set(map(str, levels))) > 1:
            found[key] = statistics.importance(levels, [score for _, score in runs])
    return dict(sorted(found.items(), key=lambda entry: -entry[1]))


def what_matters(task: Task) -> list[str]:
    """A sentence for each family that was swept."""
    return [
        f"Of the variance in the scores of {family}, each setting explains by itself: "
        + ", ".join(f"{text.one_line(key)} {share:.0%}" for key, share in shares.items())
        + "."
        for family, groups in families(swept_groups(task)).items()
        if (shares := importances(groups)) and sum(group.n for group in groups) >= MIN_SEEDS
    ]


def headline(best: Best) -> str:
    if best.rival is None:
        return f"“{best.group.label}” is clearly the best of {best.among} settings."
    return f"“{best.group.label}” ranks first of {best.among} settings, which may be luck."


def answer(best: Best) -> str:
    if best.chance is None:
        return f"{headline(best)} Each needs {MIN_SEEDS} finished seeds to tell."
    share = "over 99%" if best.chance > 0.99 else f"{best.chance:.0%}"
    rival = f", and is not clearly ahead of “{best.rival.label}”" if best.rival else ""
    return f"{headline(best)} It comes first in {share} of resamples of the seeds{rival}."
