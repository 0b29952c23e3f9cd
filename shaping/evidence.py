"""The one test of "A beats B", for `compare`, `tune` and the audit, and the one interval.

Resampling is seeded, and ignores the order of the values.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

SIGNIFICANCE = 0.05
MIN_SEEDS = 5
"""With fewer, bootstrap intervals are far too narrow, and no difference between runs is claimed."""


def iqm(values: ArrayLike, axis: int = -1) -> Any:
    """The interquartile mean: the mean after dropping the lowest and the highest ⌊n/4⌋ values."""
    return stats.trim_mean(np.sort(np.asarray(values, float), axis), 0.25, axis=axis)


@dataclass(frozen=True)
class Lead:
    direction: int
    """1 if the first is ahead, both by its ranks and by the figure that is shown; −1 if behind; or else 0."""
    p_value: float

    def sign(self, level: float = SIGNIFICANCE) -> int:
        """The direction, if luck does not explain it."""
        return self.direction if self.p_value < level else 0


def lead(ours: ArrayLike, theirs: ArrayLike, gain: float | None = None, paired: bool = False) -> Lead:
    """Wilcoxon's two-sided test of ranks. `gain` is the difference that is shown, by default of the IQMs.

    Episodes from the same starts are `paired`. Values may be infinite, as steps to a threshold are. The test
    is by permutation, because values often tie, and the normal approximation then overstates the evidence.
    """
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    if paired:
        differences = np.sort(ours - theirs)
        samples = [np.sign(differences) * stats.rankdata(np.abs(differences))]
    else:
        ranks = stats.rankdata([*np.sort(ours), *np.sort(theirs)])
        samples = np.split(ranks - ranks.mean(), [len(ours)])
    test = stats.permutation_test(
        samples,
        lambda first, *_, axis: first.sum(axis=axis),
        permutation_type="samples" if paired else "independent",
        vectorized=True,
        n_resamples=4_999,
        rng=0,
    )
    by_rank = int(np.sign(test.statistic))
    shown = iqm(ours) - iqm(theirs) if gain is None else gain
    return Lead(by_rank * int(by_rank == np.sign(shown)), float(test.pvalue))


def adjusted(leads: Sequence[Lead]) -> list[Lead]:
    """Benjamini and Hochberg's correction: among many tests, some look clear by luck."""
    p_values = stats.false_discovery_control([tested.p_value for tested in leads])
    return [replace(tested, p_value=float(p)) for tested, p in zip(leads, p_values, strict=True)]


def bootstrap(samples: Sequence[ArrayLike], figure: Callable[..., Any] = iqm, **options: Any) -> Any:
    """SciPy's percentile bootstrap of `figure(*samples, axis)`, at 95%. Each sample needs two values."""
    options = {"n_resamples": 10_000, "batch": 1_000, "vectorized": True} | options
    return stats.bootstrap(samples, figure, axis=-1, method="percentile", rng=0, **options)


def interval(values: ArrayLike, figure: Callable[..., Any] = iqm) -> tuple[float, float] | None:
    """None for fewer than two values."""
    if np.size(values) < 2:
        return None
    low, high = bootstrap([np.sort(np.asarray(values, float))], figure).confidence_interval
    return float(low), float(high)
