"""Weights under which the policies in an archive are ranked as the objective ranks them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from shaping.auditing.blame import MARGIN
from shaping.auditing.search.archive import Archive
from shaping.auditing.search.search import LUCK
from shaping.reward.weights import Weights
from shaping.step import Floats

WIDE_MARGIN = 0.15
"""An exploit that gets a little less than the optimum is often still where a learner ends."""
_WORSE = 0.05  # Of the range.
_DOWN, _UP, _BISECTIONS = np.geomspace(1, 1e-6, 49), np.geomspace(1, 1e6, 49), 4
_LEAST_OBJECTIVE = 1e-3


def is_worse(archive: Archive, base: float) -> bool:
    best, shown = max(rival.base for rival in archive.rivals), archive.shown_worse
    return base < best - _WORSE * archive.span or bool(shown and base <= shown.base < best)


def is_sound(archive: Archive, weights: Weights) -> bool:
    """Whether a good policy gets more reward than every worse one. A tie is not enough."""
    values: dict[bool, list[float]] = {False: [], True: [-np.inf]}
    for rival in archive.rivals:
        values[is_worse(archive, rival.base)].append(archive.shaped_value(rival, weights))
    best = max(values[False])
    return best > max(values[True]) + 1e-9 * abs(best)


def guilty_rows(archive: Archive, written: Weights) -> tuple[list[int], Weights]:
    """Terms join, the most tempting first, until the reward is sound without them or nothing else tempts.

    The weights are those as written, less the floor if that is guilty too.
    """
    rows: list[int] = []
    while not is_sound(archive, rest := written.times(rows, 0)):
        comparison = archive.compare(rest)
        leads = comparison.leads[1:]
        if leads.max() <= 0 or not is_worse(archive, comparison.best_on_reward.base):
            break
        if leads.argmax() == len(leads) - 1:
            written = replace(written, floor=None)
        else:
            rows.append(1 + int(leads.argmax()))
    return rows, written


def rescalings(archive: Archive, written: Weights, for_a_learner: bool) -> Iterator[Weights]:
    """From the least change to the boldest. Each follows from the archive as it then is.

    A narrow margin mends the ranking, but a learner still ends at the exploit on some seeds.
    """
    tried = [(written.factors.tolist(), written.floor)]
    narrow = WIDE_MARGIN if for_a_learner else MARGIN * min(1, LUCK / (archive.luck(written) or LUCK))
    ladder = (_lowered, narrow), (_lowered, WIDE_MARGIN), (_raised, WIDE_MARGIN), (_all_lowered, WIDE_MARGIN)
    for change, margin in (*ladder, (_raised, WIDE_MARGIN**2), (_dropped, WIDE_MARGIN)):
        weights = change(archive, written, margin)
        if weights is not None and (key := (weights.factors.tolist(), weights.floor)) not in tried:
            tried.append(key)
            yield weights


def with_objective(archive: Archive, weights: Weights) -> Weights | None:
    """At its own scale, or at 1 where the reward lacks it; or else at a scale that makes the reward sound."""
    added = replace(weights, factors=np.r_[weights.factors[0] or 1.0, weights.factors[1:]])
    if is_sound(archive, added):
        return added
    return None if weights.factors[0] else _along(archive, added, [0], _UP, WIDE_MARGIN)


def _lowered(archive: Archive, written: Weights, margin: float) -> Weights | None:
    rows, written = guilty_rows(archive, written)
    if rows:
        return _along(archive, written, rows, _DOWN, margin)
    return written if is_sound(archive, written) else None


def _dropped(archive: Archive, written: Weights, margin: float) -> Weights | None:
    rows, written = guilty_rows(archive, written)
    return with_objective(archive, written.times(rows, 0))


def _all_lowered(archive: Archive, written: Weights, margin: float) -> Weights | None:
    """That is the same as raising the objective."""
    rows = np.flatnonzero(~archive.alike)[1:].tolist()
    return _along(archive, written, rows, _DOWN, margin) if written.factors[0] else None


def _raised(archive: Archive, written: Weights, margin: float) -> Weights | None:
    """The objective, if the reward lacks it. Or else the term, such as a penalty, that must rise least."""
    if not written.factors[0]:
        least = replace(written, factors=np.r_[_LEAST_OBJECTIVE, written.factors[1:]])
        return _along(archive, least, [0], _UP, margin)
    rows = np.flatnonzero(archive.compare(written).leads[1:-1] < 0) + 1
    found = filter(None, (_along(archive, written, [int(row)], _UP, margin) for row in rows))
    sizes = np.where(written.factors, written.factors, 1)
    return min(found, key=lambda weights: (weights.factors / sizes).max(), default=None)


def _along(
    archive: Archive, start: Weights, rows: Sequence[int], grid: Floats, margin: float
) -> Weights | None:
    """One factor on these rows: a `margin` past the first that is sound, and at most half way to the last."""

    def holds(factor: float) -> bool:
        return is_sound(archive, start.times(rows, factor))

    first = next((index for index, factor in enumerate(grid) if holds(factor)), None)
    if first is None:
        return None
    unsound, tie = grid[max(first - 1, 0)], grid[first]
    for _ in range(_BISECTIONS):
        middle = np.sqrt(unsound * tie)
        unsound, tie = (unsound, middle) if holds(middle) else (middle, tie)
    reach = -np.log(margin)
    for last, factor in zip(grid[first:], grid[first + 1 :], strict=False):
        if abs(np.log(last / tie)) > 2 * reach:
            break
        if not holds(factor):
            reach = abs(np.log(last / tie)) / 2
            break
    factor = tie * np.exp(reach if grid[1] > 1 else -reach)
    return start.times(rows, float(f"{factor:.2g}"))
