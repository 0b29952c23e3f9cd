import math

import numpy as np
import pytest
from scipy import stats

from experiments.commands.compare.ranking import statistics
from shaping import evidence


def test_iqm_drops_a_quarter_at_each_end():
    assert evidence.iqm([100, 1, 2, 3, 4, 5, 6, -100]) == 3.5
    assert evidence.iqm([1, 2, 6]) == 3


def test_interval_of_a_coin():
    # The IQM of a resample of ten 0s and ten 1s is (ones - 5) / 10, and 95% of resamples have 6 to 14 ones.
    assert evidence.interval([0, 1] * 10) == pytest.approx((0.1, 0.9))


def test_interval_ignores_order_and_needs_two_values():
    values = np.random.default_rng(0).normal(size=9)
    assert evidence.interval(values) == evidence.interval(values[::-1])
    assert evidence.interval([2, 2, 2]) == (2, 2)
    assert evidence.interval([2]) is None


def test_ties_count_half_in_the_probability_of_improvement():
    assert statistics.probability_of_improvement([1, 2, 3], [2, 2]) == 0.5
    assert statistics.probability_of_improvement([2, 3], [1, 2]) == 3.5 / 4


def test_p_values_are_exact_with_ties_and_censoring():
    assert evidence.lead([1, 2, 3, 4, 5], [math.inf] * 5).p_value == pytest.approx(2 / 252)
    assert evidence.lead([1, 1, 1, 1, 0, 0], [0] * 6).p_value == pytest.approx(2 * 15 / 495)  # Fisher's test
    assert evidence.lead([1] * 5, [1] * 5).p_value == 1


def test_the_pooled_iqm_is_the_trimmed_mean_and_weighs_tasks_alike():
    scores = np.random.default_rng(0).normal(size=(3, 5))
    assert statistics.pooled_iqm(scores)[0] == pytest.approx(stats.trim_mean(scores.ravel(), 0.25))
    # Seeds are resampled within each task, so constant tasks leave no doubt, however many seeds each has.
    assert statistics.pooled_iqm([[0] * 2, [1] * 10]) == pytest.approx((0.5, 0.5, 0.5))


def test_the_pooled_interval_is_scipys_stratified_bootstrap():
    scores = np.random.default_rng(0).normal([[0], [3]], size=(2, 10))
    expected = stats.bootstrap(
        scores,
        lambda *tasks, axis: stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis),
        method="percentile",
        rng=1,
    )
    assert statistics.pooled_iqm(scores)[1:] == pytest.approx(expected.confidence_interval, abs=0.03)


def test_a_profile_is_the_mean_share_of_each_tasks_runs():
    shares, low, high = statistics.profile([[0, 1], [0.5, 0.5, 0.5, 1]], np.array([0, 0.5, 0.6]))
    assert shares == pytest.approx([1, 0.75, 0.375])
    assert (low[1], high[1]) == pytest.approx((0.5, 1))


def test_chances_of_first_share_ties():
    # Resamples of (0, 2) have the means 0, 1, 1 and 2.
    assert statistics.chances_of_first([[0, 2], [1, 1], [-1]]) == pytest.approx([0.5, 0.5, 0], abs=0.02)


def test_the_paired_test_is_wilcoxons_and_sees_what_luck_hides():
    luck = np.random.default_rng(0).normal(0, 100, 10)
    ours = luck + np.random.default_rng(1).normal(1, 0.7, 10)
    paired = evidence.lead(ours, luck, paired=True)
    assert paired.p_value == pytest.approx(stats.wilcoxon(ours, luck).pvalue)
    assert (paired.sign(), evidence.lead(ours, luck).sign()) == (1, 0)


def test_a_lead_has_no_direction_where_the_ranks_and_the_figure_disagree():
    assert evidence.lead(range(10, 20), range(10), gain=-1).sign() == 0
    assert evidence.lead(range(10), range(10, 20)).sign() == -1


def test_importance_is_the_variance_explained_beyond_luck():
    assert statistics.importance("aabb", [0, 0, 1, 1]) == 1
    assert statistics.importance("abab", [0, 0, 1, 1]) == 0
    # The variance is 20/3 in all, and 2 within each level.
    assert statistics.importance("aabb", [0, 2, 4, 6]) == pytest.approx(0.7)
