"""Statistics over seeds, after Agarwal et al. (2021). Resampling is seeded, and ignores the seeds' order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

Floats = NDArray[np.float64]

MIN_SEEDS = 5  # below this, bootstrap intervals are far too narrow and no difference is claimed
SIGNIFICANCE = 0.05
_ENDS = (2.5, 97.5)


def iqm(values: ArrayLike) -> float:
    """The interquartile mean: the mean after dropping the lowest and the highest ⌊n/4⌋ values."""
    return float(_iqm(np.sort(np.asarray(values, dtype=float))))


def interval(values: ArrayLike) -> tuple[float, float] | None:
    """The 95% percentile bootstrap interval of the IQM, or None for fewer than two values."""
    scores = np.asarray(values, dtype=float)
    if len(scores) < 2:
        return None
    low, high = _bootstrap(scores, resamples=10_000)
    return float(low), float(high)


def pointwise_iqm(curves: Floats) -> Floats:
    """The IQM at each point of `curves`, of shape (seeds, points)."""
    return _iqm(curves.T)


def band(curves: Floats) -> tuple[Floats, Floats]:
    """The ends of the interval at each point of `curves`. It has no width for a single seed."""
    return _bootstrap(curves.T, resamples=1_000) if len(curves) > 1 else (curves[0], curves[0])


def probability_of_improvement(values: Sequence[float], baseline: Sequence[float]) -> float:
    """P(X > Y) + P(X = Y) / 2, over all pairs of a value X and a baseline value Y."""
    wins = stats.mannwhitneyu(values, baseline, method="asymptotic").statistic
    return float(wins) / (len(values) * len(baseline))


def p_value(values: Sequence[float], baseline: Sequence[float]) -> float:
    """The two-sided rank-sum test. Values may be infinite, for runs that never reach a threshold.

    By permutation, because seeds often tie, and the normal approximation then overstates the evidence.
    """
    ranks = stats.rankdata([*sorted(values), *sorted(baseline)])
    test = stats.permutation_test(
        (ranks[: len(values)], ranks[len(values) :]),
        lambda ours, _, axis: ours.sum(axis=axis),
        vectorized=True,
        n_resamples=4_999,
        rng=0,
    )
    return float(test.pvalue)


def adjust(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's correction: among many variants, some look better by luck."""
    return [float(p) for p in stats.false_discovery_control(p_values)]


def chances_of_first(samples: Sequence[Sequence[float]]) -> Floats:
    """For each sample, the share of bootstrap resamples in which its IQM is the highest. Ties are shared."""
    rng = np.random.default_rng(0)
    resampled = np.array([_iqm(_resamples(values, rng)) for values in samples]).round(12)
    first = resampled == resampled.max(axis=0)
    return np.asarray((first / first.sum(axis=0)).mean(axis=1))


def pooled_iqm(tasks: Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """The IQM of the scores on all tasks, and the ends of its stratified bootstrap interval."""
    scores, weights = _pooled(tasks)
    order = np.argsort(scores)
    above = np.cumsum(weights[order], axis=-1)
    cut = len(weights) // 4 / len(weights)
    kept = np.clip(above, cut, 1 - cut) - np.clip(above - weights[order], cut, 1 - cut)
    means = np.average(np.take_along_axis(scores, order, axis=-1), axis=-1, weights=kept)
    low, high = np.percentile(means[1:], _ENDS)
    return float(means[0]), float(low), float(high)


def profile(tasks: Sequence[Sequence[float]], levels: Floats) -> tuple[Floats, Floats, Floats]:
    """The share of runs that reach each level, and the ends of its stratified bootstrap interval."""
    scores, weights = _pooled(tasks)
    shares = np.array([(scores >= level - 1e-12) @ weights for level in levels])
    low, high = np.percentile(shares[:, 1:], _ENDS, axis=1)
    return shares[:, 0], low, high


def _pooled(tasks: Sequence[Sequence[float]]) -> tuple[Floats, Floats]:
    """A row of all scores, then rows resampled within each task; and weights by which tasks count alike."""
    rng = np.random.default_rng(0)
    scores = np.hstack([np.vstack([values, _resamples(values, rng)]) for values in tasks])
    return scores, np.concatenate([np.full(len(values), 1 / len(values) / len(tasks)) for values in tasks])


def _resamples(values: Sequence[float], rng: np.random.Generator) -> Floats:
    return rng.choice(np.sort(np.asarray(values, dtype=float)), size=(4_000, len(values)))


def _iqm(values: Floats, axis: int = -1) -> Floats:
    return np.asarray(stats.trim_mean(values, 0.25, axis=axis))


def _bootstrap(values: Floats, resamples: int) -> tuple[Floats, Floats]:
    result = stats.bootstrap(
        (np.sort(values),), _iqm, axis=-1, n_resamples=resamples, batch=1_000, method="percentile", rng=0
    )
    return result.confidence_interval.low, result.confidence_interval.high
