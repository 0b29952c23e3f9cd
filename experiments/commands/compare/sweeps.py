"""Sweeps over settings: which setting did best, and how sure that is."""

from collections import defaultdict
from typing import NamedTuple

from experiments.commands.compare import statistics
from experiments.commands.compare.model import Group, Task
from experiments.commands.compare.statistics import MIN_SEEDS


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
    searched = [
        group
        for search in task.searches
        for group in (*search.trials.values(), *search.fresh, *search.others)
    ]
    groups = [group for group in task.groups if group.n and group not in searched]
    return [_best(members) for members in families(groups).values()]


def _best(groups: list[Group]) -> Best:
    """Resampling a few seeds overstates a lead, so only rank-sum tests against all others make it clear."""
    first, *others = groups
    if min(group.n for group in groups) < MIN_SEEDS:
        return Best(first, len(groups), None, others[0])
    chance = float(statistics.chances_of_first([group.scores for group in groups])[0])
    rivals = (other for other in others if not _clearly_beats(first.scores, other.scores))
    return Best(first, len(groups), chance, next(rivals, None))


def _clearly_beats(ours: list[float], theirs: list[float]) -> bool:
    ahead = statistics.probability_of_improvement(ours, theirs) > 0.5
    return ahead and statistics.p_value(ours, theirs) < statistics.SIGNIFICANCE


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
