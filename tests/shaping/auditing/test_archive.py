"""Values of episodes that were cut, against worked ones."""

import numpy as np
import pytest

from shaping.auditing.search.archive import span_of
from shaping.auditing.search.episodes import Episodes
from shaping.reward.weights import Weights

GAMMA = 0.9


def episodes(paid, lengths, cut):
    paid, lengths, cut = np.array(paid, float), np.array(lengths), np.array(cut)
    paid *= np.arange(paid.shape[2]) < lengths[:, None]
    none = np.zeros(len(cut), bool)
    closing, actions = paid[:, np.arange(len(cut)), lengths - 1], np.zeros(paid.shape[1:])
    return Episodes(
        GAMMA, paid, closing, closing[:0], actions, lengths, ~cut, cut, none, none * np.nan, lengths
    )


def test_a_steady_payment_goes_on_past_a_cut_and_a_closing_sum_is_counted_once():
    closing = np.eye(20)[-1]
    played = episodes([[np.ones(20)], [5 * closing]], [20], [True])
    assert played.values[:, 0] == pytest.approx([10, 5 * GAMMA**19])
    assert played.doubt_of(played.rewards) == pytest.approx([0, 0])
    assert played.with_closing_sums_repeated().values[:, 0] == pytest.approx([10, 50 * GAMMA**19])


def test_what_follows_a_cut_counts_the_risk_of_ending():
    lengths = np.random.default_rng(0).geometric(0.05, 20_000)
    played = episodes(np.ones((1, len(lengths), 10)), lengths.clip(max=10), lengths > 10)
    assert played.base == pytest.approx(1 / (1 - GAMMA * 0.95), rel=0.01)


@pytest.mark.parametrize("period", [3.3, 5, 7.7])
def test_the_doubt_covers_the_true_value_of_a_potential(period):
    phi = 1000 * np.sin(2 * np.pi * np.arange(41) / period + 1)
    played = episodes([[GAMMA * phi[1:] - phi[:-1]]], [40], [True])
    assert 1 < abs(played.base + phi[0]) < 3 * played.doubt_of(played.rewards)[0]


def test_episodes_of_any_length_join_and_the_weights_of_their_steps_give_their_value():
    rng = np.random.default_rng(0)
    parts = [episodes(rng.normal(size=(2, 2, size)), [size, 3], [size == 12, False]) for size in (12, 7)]
    played = Episodes.joined(parts)
    assert played.lengths.tolist() == [12, 3, 7, 3]
    assert played.values[:, 1:] == pytest.approx(np.hstack([each.values for each in parts])[:, 1:])
    assert (played.rewards * played.step_weights).sum(axis=(1, 2)) == pytest.approx(
        played.values.mean(axis=1)
    )


def test_the_floor_adds_what_the_weighted_sum_lacks():
    paid = np.array([[1.0, 1], [-3, 0.25]])
    assert Weights(np.array([1.0, 2]), 0).added_by_floor(paid).tolist() == [5, 0]


def test_one_ruinous_behaviour_does_not_stretch_the_range():
    assert span_of(-12, [-100, -100, -100, -1000, -10_000], -10_000, -1000) == 88
    assert span_of(30, [29, 28, 0], 0, 29) == 15
    assert span_of(60, [-90, -300, -400], -400, -90) == 150


def test_one_early_cut_does_not_change_what_follows_the_others():
    late = [[np.arange(40) >= 12] * 2]
    assert episodes(late, [40, 10], [True, True]).values[0, 0] == pytest.approx(10 * GAMMA**12)
