"""Each term against its equation, worked independently."""

import itertools
from collections import Counter
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy import stats
from toys import Corridor, rewards_of, shaped, walk

import shaping
from shaping import Context, Step, with_form
from shaping.terms.intrinsic.inputs import Cells
from shaping.terms.intrinsic.networks import ReturnScaler
from shaping.terms.intrinsic.table import Table

STATES = [0, 1, 1, 2, 1]
FROZEN = {"normalize": False, "update_every": 1000}


def output(term, name, inputs):
    return term.networks[name](torch.as_tensor(inputs, dtype=torch.float32)).detach().double().numpy()


def test_count():
    assert walk(shaping.Count(0.5), [0, 0, 0]) == pytest.approx([0.5, 0.35355], abs=1e-5)
    assert rewards_of(shaped(shaping.Count()), 4).ravel() ** -2 == pytest.approx([1, 2, 3, 4])  # One bin.


def test_episodic_count_starts_again():
    assert rewards_of(shaped(shaping.EpisodicCount()), 4).ravel() ** -2 == pytest.approx([1, 2, 1, 2])
    assert walk(shaping.EpisodicCount(first_visit=True), STATES) == [1, 0, 1, 0]


def test_each_event_pays_once_an_episode_and_not_for_how_the_episode_began():
    space = spaces.Dict({"place": spaces.Discrete(2), "bits": spaces.MultiBinary(3)})
    no, yes = np.zeros(2, bool), np.ones(2, bool)

    def at(*bits):
        return {"place": np.zeros(2, int), "bits": np.array([bits, (0, 0, 0)])}

    def paid(form):
        term = shaping.EpisodicCount(0.5, key="place", first_visit=True, events="bits", event_weight=10)
        term, rewards = with_form(term, form), []
        term.setup(Context(2, 1.0, space, spaces.Discrete(1)))
        for episode in ([(1, 0, 0), (1, 1, 1), (0, 0, 0), (1, 1, 0)], [(0, 0, 0), (0, 0, 0), (1, 0, 0)]):
            term.reset(at(*episode[0]), yes)
            for old, new in pairwise(episode):
                rewards.append(term(Step(at(*old), np.zeros(2, int), np.zeros(2), at(*new), no, no)))
        return np.transpose(rewards).tolist()

    # Undiscounted, the BAMPF's differences are the bonus itself.
    assert paid("raw") == paid("bampf") == [[10.5, 0, 0, 0.5, 5], [0.5, 0, 0, 0.5, 0]]
    with pytest.raises(shaping.ShapingError, match="events='place' is not a MultiBinary"):
        shaping.EpisodicCount(events="place").setup(Context(2, 1.0, space, spaces.Discrete(1)))


def test_information_gain_is_the_fall_in_dirichlet_entropy():
    entropies = np.array([stats.dirichlet([1 + seen, 1, 1]).entropy() for seen in range(4)])
    assert walk(shaping.InformationGain(outcomes=3), [0] * 4) == pytest.approx(-np.diff(entropies))
    phi = entropies[0] - entropies
    safe = with_form(shaping.InformationGain(outcomes=3), "bampf")
    assert walk(safe, [0] * 4) == pytest.approx(0.9 * phi[1:] - phi[:-1])


def test_entropy_of_the_actions_tried():
    expected = [stats.entropy(counts) for counts in ([1], [1, 1], [2, 1], [2, 1, 1])]
    assert walk(shaping.Entropy(), [0] * 5, [0, 1, 0, 2]) == pytest.approx(expected)


def test_negative_surprise():
    # What follows state 0 is 1, 1, 2 and then 1.
    paid = walk(shaping.NegativeSurprise(), [0, 1, 0, 1, 0, 2, 0, 1])[::2]
    assert paid == pytest.approx([-1, 0, -2, -2 / 9])


def test_best_so_far_outlasts_the_episode_and_pays_a_gain_once():
    venv = shaped(shaping.BestSoFar(lambda obs: obs[:, 0]), make=Corridor, n=2)
    assert rewards_of(venv, 4).sum(axis=1).tolist() == [1, 1, 0, 0]


def novelty(term):
    return np.linalg.norm(output(term, "predictor", np.eye(8)) - output(term, "target", np.eye(8)), axis=1)


def test_rnd_and_that_its_error_falls_only_where_it_has_been():
    term = shaping.RND(**FROZEN)
    assert walk(term, STATES) == pytest.approx(novelty(term)[STATES[1:]] ** 2, rel=1e-5)
    paid = walk(shaping.RND(normalize=False, update_every=1), [0] * 200 + [5])
    assert paid[-2] < paid[0] / 100 < paid[-1]


def test_noveld():
    term = shaping.NovelD(**FROZEN)
    paid, n = walk(term, STATES), novelty(term)
    assert paid == pytest.approx([n[1] - n[0] / 2, 0, n[2] - n[1] / 2, 0], rel=1e-5)


def test_icm():
    term = shaping.ICM(**FROZEN)
    paid, phi = walk(term, [3, 4], [2]), output(term, "embed", np.eye(8))
    predicted = output(term, "dynamics", np.append(phi[3], [0, 0, 1]))
    assert paid == pytest.approx([((predicted - phi[4]) ** 2).sum() / 2], rel=1e-5)


def test_ride():
    term = shaping.RIDE(**FROZEN)
    paid, phi = walk(term, STATES), output(term, "embed", np.eye(8))
    assert paid == pytest.approx(
        np.linalg.norm(np.diff(phi[STATES], axis=0), axis=1) / np.sqrt([1, 2, 1, 3]), rel=1e-5
    )


def test_e3b():
    term = shaping.E3B(**FROZEN)
    paid, phi = walk(term, STATES), output(term, "embed", np.eye(8))[STATES]
    expected = [phi[t] @ np.linalg.solve(0.1 * np.eye(32) + phi[:t].T @ phi[:t], phi[t]) for t in range(1, 5)]
    assert paid == pytest.approx(expected, rel=1e-4)


def test_returns_are_filtered_along_time_and_not_across_copies():
    scaler, seen = ReturnScaler(2, 0.5), []
    for _ in range(3):
        scaler(np.array([1.0, 0.0]))
        seen.append(scaler.returns.tolist())
    assert seen == [[1, 0], [1.5, 0], [1.75, 0]]


def test_a_table_counts_like_a_counter_until_it_is_full():
    names = np.random.default_rng(0).integers(2**63, size=300).astype(np.uint64)
    table, counter = Table(capacity=300), Counter()
    for batch in np.random.default_rng(1).choice(names, (50, 64)):
        assert table.add(batch).tolist() == [counter.update([name]) or counter[name] for name in batch]
    with pytest.warns(UserWarning, match="full"):
        table.add(np.arange(1000, 5000, 2, dtype=np.uint64))
    assert len(table) == 300


def test_unbounded_values_fall_in_bins_that_widen():
    names = Cells([spaces.Box(-np.inf, np.inf, (1,))], 20)(
        [np.array([[0.01], [0.1], [0.5], [1e6], [1.001e6]])]
    )
    assert np.unique(names, return_inverse=True)[0].size == 3
    assert names[0] == names[1] and names[3] == names[4]


@pytest.mark.parametrize(("kind", "moves"), [(shaping.RIDE, True), (shaping.ICM, False)])
def test_the_forward_loss_trains_rides_embedding_only(kind, moves):
    term = kind(**FROZEN)
    walk(term, STATES)
    term.loss(torch.eye(8)[:2], torch.eye(3)[:2], torch.eye(8)[2:4])["forward_loss"].backward()
    assert all((weight.grad is not None) == moves for weight in term.networks["embed"].parameters())


@pytest.mark.parametrize("width", [11, 300])
def test_on_wide_observations_an_episodic_count_pays_for_moving_and_not_for_staying_alive(width):
    """Two copies wander, and two only tremble. With bins, all four would find nearly every step new."""
    rng, no, term = (
        np.random.default_rng(0),
        np.zeros(4, bool),
        shaping.EpisodicCount(first_visit=True, new_share=0.25),
    )
    term.setup(Context(4, 0.99, gym.spaces.Box(-np.inf, np.inf, (width,)), gym.spaces.Discrete(2), 100))
    for _ in range(8):
        walks = rng.normal(size=(101, 4, width))
        walks[:, :2], walks[:, 2:] = walks[:, :2].cumsum(axis=0), 0.1 * walks[:, 2:]
        term.reset(walks[0], ~no)
        paid = np.array([term(shaping.Step(a, no, no, b, no, no)) for a, b in itertools.pairwise(walks)])
    assert abs(paid.mean()) < 0.08
    assert paid[:, :2].mean() > 0.1 > -0.1 > paid[:, 2:].mean()


def test_from_start_counts_the_first_state_as_visited():
    assert walk(shaping.EpisodicCount(first_visit=True), [0, 1, 0]) == [1, 1]
    assert walk(shaping.EpisodicCount(first_visit=True, from_start=True), [0, 1, 0]) == [1, 0]


def test_information_gain_learns_which_entries_are_noise_and_then_stops_paying_for_them():
    """The first entry counts round, and the last action draws the next twelve anew. A draw lasts."""
    rng, n, space = np.random.default_rng(0), 32, spaces.MultiDiscrete([5] + [2] * 12)
    terms, no = [shaping.InformationGain(ignore_noise=ignore) for ignore in (False, True)], np.zeros(n, bool)
    for term in terms:
        term.setup(Context(n, 0.9, space, spaces.Discrete(2)))
    for _ in range(20):
        obs, paid = np.zeros((n, 13), int), []
        for action in rng.integers(2, size=(10, n)):
            drawn = np.where(action[:, None], rng.integers(2, size=(n, 12)), obs[:, 1:])
            after = np.column_stack([(obs[:, 0] + 1 - action) % 5, drawn])
            paid.append([term(Step(obs, action, np.zeros(n), after, no, no)).mean() for term in terms])
            obs = after
    assert terms[1]._noise.entries.tolist() == [False] + [True] * 12
    plain, ignoring = np.mean(paid, axis=0)
    assert plain > 0.3 > 0.03 > ignoring
    with pytest.raises(shaping.ShapingError, match="discrete actions"):
        terms[1].setup(Context(n, 0.9, space, spaces.Box(0, 1)))


@pytest.mark.parametrize(("kind", "weights"), [(shaping.RND, 3_881_280), (shaping.ICM, 326_692)])
def test_images_get_the_papers_networks_and_stay_bytes_until_they_are_used(kind, weights):
    """RND: twice 71,840 + 1,606,144 on one frame, and 2 × 262,656. ICM: 28,928 + 148,740 + 149,024."""
    space, term = spaces.Box(0, 255, (4, 84, 84), np.uint8), kind()
    term.setup(Context(2, 0.99, space, spaces.Discrete(4)))
    frames, no = (
        np.random.default_rng(0).integers(256, size=(2, 2, 4, 84, 84), dtype=np.uint8),
        np.zeros(2, bool),
    )
    assert (term(Step(frames[0], np.zeros(2, int), np.zeros(2), frames[1], no, no)) > 0).all()
    assert sum(weight.numel() for weight in term.networks.parameters()) == weights
    assert term._recent[0][2].dtype == torch.uint8
    latest = frames[1, :, -term.inputs.shape[0] :]
    assert term.inputs._moments.mean.numpy() == pytest.approx(latest.mean(axis=0), abs=0.02)


@pytest.mark.parametrize("dtype", [np.float64, np.bool_])
def test_an_image_may_have_any_type(dtype):
    frames, no = np.random.default_rng(0).integers(2, size=(2, 2, 1, 20, 20)), np.zeros(2, bool)
    rewards = []
    for kind in (dtype, np.float32):
        (term := shaping.RND()).setup(
            Context(2, 0.99, spaces.Box(0, 1, (1, 20, 20), kind), spaces.Discrete(2))
        )
        rewards.append(
            term(Step(frames[0].astype(kind), np.zeros(2, int), np.zeros(2), frames[1].astype(kind), no, no))
        )
    assert rewards[0] == pytest.approx(rewards[1])


def test_e3b_takes_a_vector_env_that_resets_a_step_late():
    env = shaping.ShapedVectorEnv(gym.make_vec("CartPole-v1", 2, "sync"), {"e3b": shaping.E3B()}, 0.99)
    env.reset(seed=0)
    assert sum(env.step(np.zeros(2, int))[2].sum() for _ in range(30)) > 2


def test_a_grid_gets_the_network_of_rides_authors():
    """Three convolutions of 3 × 3: 896 + 9,248 + 36,992 weights."""
    (term := shaping.RIDE()).setup(
        Context(2, 0.99, spaces.Box(0, 255, (7, 7, 3), np.uint8), spaces.Discrete(7))
    )
    assert (sum(weight.numel() for weight in term.networks["embed"].parameters()), term.features) == (
        47_136,
        128,
    )
