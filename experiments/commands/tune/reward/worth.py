"""Each term's effect: estimated from the trials, or measured by dropping it on fresh seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.runs import Outcome, finished
from shaping import evidence
from shaping.step import Floats

_NEGLIGIBLE = 0.1  # Of the distance between the best and the worst score.
_RESAMPLES, _FEWEST_TRIALS = 200, 4


@dataclass(frozen=True)
class Worth:
    finding: str
    change: float | None = None
    """The score of the written reward without the term, minus that with it."""
    interval: tuple[float, float] | None = None


def against(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> str:
    """`better`, `worse`, `level`, or `untested` where the seeds are too few to tell."""
    if min(len(finished(ours)), len(finished(theirs))) < evidence.MIN_SEEDS:
        return "untested"
    return {1: "better", 0: "level", -1: "worse"}[evidence.lead(finished(ours), finished(theirs)).sign()]


def measured(present: Sequence[Outcome], absent: Sequence[Outcome], worst: float, best: float) -> Worth:
    """`worst` and `best` are the extremes of all the rewards' interquartile means."""
    having, lacking = finished(present), finished(absent)
    if not (having and lacking):
        return Worth("unclear")

    def change(first: Any, second: Any, axis: int = -1) -> Any:
        return evidence.iqm(first) - evidence.iqm(second)

    ends = (0.0, 0.0) if having == lacking else None  # The term changed no run.
    if not ends and min(len(having), len(lacking)) > 1:
        low, high = evidence.bootstrap([lacking, having], change).confidence_interval
        ends = float(low), float(high)
    test, margin = against(absent, present), _NEGLIGIBLE * (best - worst)
    finding = {"better": "harmful", "worse": "helpful"}.get(test, "unclear")
    if ends and max(map(abs, ends)) <= margin and (test == "level" or having == lacking):
        learns = best == worst or max(map(evidence.iqm, (having, lacking))) > worst + margin
        finding = "useless" if learns else "hidden"
    return Worth(finding, float(change(lacking, having)), ends)


def estimated(search: Search) -> dict[str, Worth]:
    """With an interval from resampling the trials.

    A bonus is judged by the policies that the written reward would choose without it. A potential leaves
    that choice alone, and the user's trainer shows no policies, so those are judged by a regression.
    """
    weights, seen = search.weights, search.behaviours()
    trials = [trial for trial in search.trials if trial.has_score]
    if search.written not in trials:  # It failed, or lies outside `tune.ranges`.
        return dict.fromkeys(weights.names, Worth("unclear"))
    written, scores = weights.lasting(weights.written), np.array([trial.score for trial in trials])
    factors = np.array([[*weights.scales_of(trial.params).values()] for trial in trials]) / [
        scale or 1 for scale in weights.scales.values()
    ]
    is_priced, is_varied = (written != 0) & seen.vary, np.ptp(factors, axis=0) > 0

    # No change can take the written reward's score beyond all that was seen.
    room = np.quantile([*scores, *seen.scores], [0, 1]) - scores[0]

    def changes(drawn: Any) -> Floats:
        found = -_slopes(2 * factors[drawn] / (1 + factors[drawn]), scores[drawn])
        if len((again := seen.of_trials([trials[draw].number for draw in drawn])).scores):
            for index in np.flatnonzero(is_priced):
                found[index] = again.expected(np.where(np.arange(len(written)) == index, 0, written))
            found[is_priced] = np.clip(found[is_priced] - again.expected(written), *room)
        return found

    centres, ends = _resampled(changes, len(trials))
    margin, worths = _NEGLIGIBLE * np.ptp(scores), {}
    for index, name in enumerate(weights.names):
        change, (low, high) = float(centres[index]), ends[:, index].tolist()
        if seen.is_silent[index]:
            worths[name] = Worth("useless", 0.0, (0.0, 0.0))
        elif len(trials) < _FEWEST_TRIALS or not (is_priced[index] or is_varied[index]):
            worths[name] = Worth("unclear")
        else:
            is_clear = abs(change) > margin and low * high > 0
            finding = "unclear" if not is_clear else "harmful" if change > 0 else "helpful"
            worths[name] = Worth(finding, change, (low, high))
    return worths


def _slopes(amounts: Floats, scores: Floats) -> Floats:
    """By ridge, since there may be more terms than trials. An amount is 0 if off, and 1 as written."""
    centred = amounts - amounts.mean(axis=0)
    return np.asarray(
        np.linalg.solve(centred.T @ centred + np.eye(amounts.shape[1]), centred.T @ scores), float
    )


def _resampled(figures: Callable[[Any], Floats], count: int) -> tuple[Floats, Floats]:
    """The first trial is the written reward, to which every figure refers, so each draw holds it."""
    draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    draws[:, 0] = 0
    return figures(np.arange(count)), np.quantile(list(map(figures, draws)), [0.025, 0.975], axis=0)
