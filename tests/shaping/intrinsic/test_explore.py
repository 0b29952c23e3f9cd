"""The distance that `explore` learns, against worked values and brute force."""

from itertools import pairwise

import numpy as np
import pytest
from gymnasium import spaces

from shaping import Context, Explore, ShapingError, Step
from shaping.terms.intrinsic.metric import SlowMetric


def fitted(walk, size, lag=200):
    metric = SlowMetric(walk.shape[1], size)
    metric.add_steps(walk[:-1], walk[1:])
    metric.add_stretches(walk[:-lag], walk[lag:])
    metric.fit()
    return metric


def length(metric, change):
    return np.linalg.norm(np.float32(change) @ metric.directions)


def ready(space, n=1, **options):
    term = Explore(**options)
    term.setup(Context(n, 0.99, space, spaces.Discrete(2)))
    return term


def paid(term, path, resetting=None):
    """`path` is indexed by time and copy."""
    n = path.shape[1]
    term.reset(path[0], np.ones(n, bool))
    no = np.zeros(n, bool)
    steps = pairwise(path)
    return np.array(
        [term(Step(a, np.zeros(n), np.zeros(n), b, no, no, resetting=resetting)) for a, b in steps]
    )


def test_one_number_is_measured_in_typical_steps():
    walk = np.cumsum(np.random.default_rng(0).choice([-7.0, 7.0], (2000, 1)), axis=0)
    assert length(fitted(walk, 4), [21]) == pytest.approx(3, rel=1e-4)


def test_a_walk_counts_for_more_than_noise_of_any_size():
    rng = np.random.default_rng(0)
    walk = np.column_stack([np.cumsum(rng.normal(size=20_000)), 1000 * rng.normal(size=20_000) / 2**0.5])
    metric = fitted(walk, 2)  # The slowness of a walk is the lag, and that of noise is 1.
    assert length(metric, [1, 0]) / length(metric, [0, 1000]) == pytest.approx(200**0.5, rel=0.25)
    assert length(fitted(walk, 1), [0, 1000]) < 0.01


def test_cells_of_a_corridor_are_farther_apart_the_more_steps_lie_between_them():
    place, places = 0, []
    for move in np.random.default_rng(0).choice([-1, 1], 50_000):
        places.append(place := min(max(place + move, 0), 11))
    cells = np.eye(12, dtype=np.int8)
    metric = fitted(cells[places], 4)
    assert (np.diff([length(metric, cells[0] - cell) for cell in cells[::2]]) > 0).all()


def test_pays_the_standardised_distance_to_the_nearest_state_of_the_episode():
    path = np.cumsum(np.random.default_rng(0).choice([-1, 1], (200, 4, 1)), axis=0).astype(np.float32)
    bonus = paid(ready(spaces.Box(-np.inf, np.inf, (1,)), 4), path)
    nearest = np.array([np.abs(path[:t] - path[t]).min(axis=0)[:, 0] for t in range(1, 200)])
    expected = [
        (row - nearest[: t + 1].mean()) / (nearest[: t + 1].std() + 1e-3) for t, row in enumerate(nearest)
    ]
    assert bonus[5:] == pytest.approx(np.array(expected)[5:], abs=1e-3)


def test_the_units_of_the_observation_do_not_matter():
    path = np.cumsum(np.random.default_rng(0).normal(size=(100, 8, 3)), axis=0).astype(np.float32)
    space = spaces.Box(-np.inf, np.inf, (3,))
    scaled = paid(ready(space, 8), path * np.float32([1024, 1, 1 / 1024]))
    assert scaled == pytest.approx(paid(ready(space, 8), path), abs=1e-3)


def test_staying_alive_earns_nothing_where_every_step_is_new():
    path = np.cumsum(np.random.default_rng(0).normal(size=(1000, 8, 11)), axis=0).astype(np.float32)
    bonus = paid(ready(spaces.Box(-np.inf, np.inf, (11,)), 8, memory=16), path)[500:]
    assert abs(bonus.mean()) < 0.2 * bonus.std()


def test_a_copy_that_is_only_resetting_teaches_nothing():
    path = np.cumsum(np.random.default_rng(0).normal(size=(60, 2, 1)), axis=0).astype(np.float32)
    wild, space = path * np.float32([[1], [1000]]), spaces.Box(-np.inf, np.inf, (1,))
    first, second = (paid(ready(space, 2), each, np.array([False, True])) for each in (path, wild))
    assert np.array_equal(first[:, 0], second[:, 0])


@pytest.mark.parametrize("space", [spaces.Discrete(5000), spaces.Box(0, 255, (84, 84, 3), np.uint8)])
def test_a_wide_observation_is_shrunk_and_still_tells_new_from_old(space):
    space.seed(0)
    states = np.array([space.sample() for _ in range(6)])
    term = ready(space)
    paid(term, states[[0, 1, 2, 3, 4, 5] * 3][:, None])
    bonus = paid(term, states[[0, 1, 0, 2, 1]][:, None])[:, 0]
    assert min(bonus[[0, 2]]) > 0 > max(bonus[[1, 3]])


def test_an_observation_that_is_not_finite_is_not_hidden():
    path = np.float32([[[0]], [[1]], [[np.nan]]])
    assert np.isnan(paid(ready(spaces.Box(-1, 1, (1,))), path)[-1]).all()


@pytest.mark.parametrize("option", [{"features": 0}, {"memory": 10**9}])
def test_a_size_out_of_range_is_refused(option):
    with pytest.raises(ShapingError, match=next(iter(option))):
        Explore(**option)
