"""Statistics over seeds and tasks, after Agarwal et al. (2021)."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from scipy import stats

from shaping import evidence
from shaping.evidence import bootstrap, iqm
from shaping.step import Floats

_RESAMPLES = 4_000
_KEPT = 4096  # Resampling is slow, and a running sweep changes few variants from one refresh to the next.

interval = lru_cache(_KEPT)(evidence.interval)
lead = lru_cache(_KEPT)(evidence.lead)
"""These two take tuples."""


def band(curves: Floats) -> tuple[Floats, Floats]:
    """The ends of the IQM's interval at each point of `curves`, of shape (seeds, points)."""
    low, high = bootstrap([_resampled(curves.T)], n_resamples=1_000).confidence_interval
    return low, high


def probability_of_improvement(values: Sequence[float], baseline: Sequence[float]) -> float:
    """P(X > Y) + P(X = Y) / 2, over all pairs of a value X and a baseline value Y."""
    wins = stats.mannwhitneyu(values, baseline, method="asymptotic").statistic
    return float(wins) / (len(values) * len(baseline))


def chances_of_first(samples: Sequence[Sequence[float]]) -> Floats:
    """For each sample, the share of bootstrap resamples in which its IQM is the highest. Ties are shared."""
    return _chances_of_first(tuple(map(tuple, samples)))


@lru_cache(_KEPT)
def _chances_of_first(samples: Sequence[Sequence[float]]) -> Floats:
    def each(*drawn: Floats, axis: int) -> Floats:
        return np.array([iqm(values) for values in drawn])

    resampled = bootstrap(list(map(_resampled, samples)), each, n_resamples=_RESAMPLES)
    first = (iqms := resampled.bootstrap_distribution.round(12)) == iqms.max(axis=0)
    return np.asarray((first / first.sum(axis=0)).mean(axis=1))


def pooled_iqm(tasks: Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """The IQM of the scores on all tasks, and the ends of its interval. Each task is resampled by itself."""
    samples, count = list(map(_resampled, tasks)), sum(map(len, tasks))
    figure = partial(_weighted_iqm, count // 4 / count)
    low, high = bootstrap(samples, figure, n_resamples=_RESAMPLES).confidence_interval
    return float(figure(*samples)), float(low), float(high)


def profile(tasks: Sequence[Sequence[float]], levels: Floats) -> tuple[Floats, Floats, Floats]:
    """The share of runs that reach each level, and the ends of its interval. Tasks count alike."""

    def shares(*drawn: Floats, axis: int = -1) -> Floats:
        reached = [np.less_equal.outer(levels - 1e-12, scores).mean(axis=-1) for scores in drawn]
        return np.asarray(np.mean(reached, axis=0))

    samples = list(map(_resampled, tasks))
    low, high = bootstrap(samples, shares, n_resamples=_RESAMPLES).confidence_interval
    return shares(*samples), low, high


def importance(levels: Sequence[object], scores: Sequence[float]) -> float:
    """The share of the scores' variance that their levels explain, beyond what luck would (ε²)."""
    values, (_, groups) = np.array(scores), np.unique(list(map(str, levels)), return_inverse=True)
    means, free = np.bincount(groups, values) / np.bincount(groups), len(values) - groups.max() - 1
    within = ((values - means[groups]) ** 2).sum() / max(free, 1)
    return max(0.0, float(1 - within / values.var(ddof=1))) if np.ptp(values) else 0.0


def _weighted_iqm(cut: float, *tasks: Floats, axis: int = -1) -> Floats:
    """Without the share `cut` of the weight at each end. Tasks count alike."""
    scores = np.concatenate(tasks, axis=-1)
    weights = np.concatenate([np.full(task.shape[-1], 1 / task.shape[-1] / len(tasks)) for task in tasks])
    order = np.argsort(scores)
    above = np.cumsum(weights[order], axis=-1)
    kept = np.clip(above, cut, 1 - cut) - np.clip(above - weights[order], cut, 1 - cut)
    return np.asarray(np.average(np.take_along_axis(scores, order, axis=-1), axis=-1, weights=kept))


def _resampled(values: Sequence[float] | Floats) -> Floats:
    """As SciPy takes them: a single seed counts twice, which changes no figure."""
    ordered = np.sort(np.asarray(values, float))
    return ordered.repeat(2, axis=-1) if ordered.shape[-1] == 1 else ordered
