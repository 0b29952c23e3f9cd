"""The least change to the guilty terms under which an exploit clearly gets less, even after it adapts."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from shaping.auditing.blame import MARGIN
from shaping.auditing.search.archive import MATTERS, Archive, Comparison
from shaping.auditing.search.learning import Goal
from shaping.auditing.search.play import BudgetSpent
from shaping.auditing.search.search import LUCK, Search
from shaping.reward.weights import Weights

_FACTORS = np.geomspace(1, 1e-6, 200)
_ATTEMPTS = 3


def repaired(search: Search, exploit: Comparison) -> Weights | None:
    """Where no scale holds, the last attempt drops the guilty terms. None if that fails too."""
    archive, search.reserve = search.archive, 0
    with suppress(BudgetSpent):
        leads = exploit.leads[1:]
        guilty = Weights(search.weights.factors * np.r_[0, leads[:-1] >= leads.max() / 2])
        if any((guilty.combine(candidate.episodes.rewards) > 0).any() for candidate in archive.candidates):
            search.push(
                Goal(guilty), archive.best_by(guilty, search.learned()), lambda: search.has_room_for(2)
            )
        for attempt in range(_ATTEMPTS):
            margin = MARGIN * min(1, LUCK / (archive.luck(search.weights) or LUCK))
            is_last = attempt + 1 == _ATTEMPTS or (attempt and not search.has_room_for(2))
            if (weights := least_change(archive, search.weights, 0 if is_last else margin)) is None:
                return None
            worse = [candidate for candidate in search.learned() if _is_worse(archive, candidate.base)]
            search.train(Goal(weights), archive.best_by(search.weights, worse or search.learned() or None))
            if _holds(search, exploit, weights):
                return weights
    return None


def _holds(search: Search, exploit: Comparison, weights: Weights) -> bool:
    archive = search.archive
    exploiters = [
        rival for rival in archive.rivals if rival.base <= exploit.best_on_task.base - exploit.loss / 2
    ]
    comparison = archive.between(
        archive.best_by(weights), archive.best_by(weights, exploiters or [exploit.best_on_reward]), weights
    )
    return _is_sound(archive, weights) and search.judge(comparison).shaped_order < 0


def _is_worse(archive: Archive, base: float) -> bool:
    return base < max(rival.base for rival in archive.rivals) - MATTERS / 2 * archive.span


def _is_sound(archive: Archive, weights: Weights) -> bool:
    return not _is_worse(archive, archive.best_by(weights).base)


def least_change(archive: Archive, written: Weights, margin: float) -> Weights | None:
    """Terms join the guilty, the most tempting first, until the reward would be sound without them."""
    guilty: list[int] = []
    if _is_sound(archive, written):
        return None
    while not _is_sound(archive, rest := written.times(guilty, 0)):
        leads = archive.compare(rest).leads[1:]
        if leads.max() <= 0:
            return None
        if leads.argmax() == len(leads) - 1:
            written = replace(written, floor=None)
        else:
            guilty.append(1 + int(leads.argmax()))
    low, high = 0, len(_FACTORS)
    while guilty and low < high:
        middle = (low + high) // 2
        is_sound = _is_sound(archive, written.times(guilty, _FACTORS[middle]))
        low, high = (low, middle) if is_sound else (middle + 1, high)
    return written.times(guilty, float(f"{margin * _FACTORS[low]:.2g}") if low < len(_FACTORS) else 0)


def harm_of_truncation(search: Search) -> tuple[Comparison, bool] | None:
    """Where the learner did fall for a closing sum that it takes to repeat; and whether an end mends that."""
    archive, weights, learner = search.archive, search.weights, search.as_written

    def as_it_seems(comparison: Comparison) -> Comparison:
        best_on_task, best_on_reward = (
            episodes.with_closing_sums_repeated()
            for episodes in (comparison.of_best_on_task, comparison.of_best_on_reward)
        )
        return replace(comparison, of_best_on_task=best_on_task, of_best_on_reward=best_on_reward)

    search.reserve, found = 0, None
    with suppress(BudgetSpent):
        comparison = archive.between(archive.best(weights), learner or archive.best(weights), weights)
        if (
            comparison.gain <= 0
            and as_it_seems(comparison).is_suspect
            and (comparison := as_it_seems(search.judge(comparison))).is_exploit
        ):
            found = comparison, False
            mended = search.train(Goal(weights, terminate=True))
            found = comparison, not archive.between(comparison.best_on_task, mended, weights).matters
    return found
