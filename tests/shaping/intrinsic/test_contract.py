"""What every intrinsic term must do."""

import copy
import itertools
from functools import partial

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN
from toys import Noise, rewards_of, shaped

import shaping
from shaping import ShapingError, with_form

NEURAL = [partial(getattr(shaping, name), update_every=8) for name in ("RND", "ICM", "RIDE", "NovelD", "E3B")]
TABULAR = [shaping.Count, shaping.EpisodicCount, shaping.InformationGain, shaping.NegativeSurprise]
TERMS = [*NEURAL, *TABULAR, shaping.Explore, partial(shaping.Entropy, bins=2), shaping.BestSoFar]


def each(terms):
    return pytest.mark.parametrize("term", terms, ids=lambda term: getattr(term, "func", term).__name__)


@each(TERMS)
@pytest.mark.parametrize("kind", ["box", "discrete", "dict", "image"])
@pytest.mark.parametrize("n", [1, 3])
def test_pays_finite_rewards_in_proportion_to_its_scale(term, kind, n):
    if term is shaping.BestSoFar and kind in ("discrete", "image"):  # Their length beats no record.

        def term(scale):
            rising = itertools.count()
            return shaping.BestSoFar(lambda obs: np.full(len(obs), next(rising)), scale)

    one, three = (
        rewards_of(shaped(term(scale=scale), make=partial(Noise, kind), n=n), 30) for scale in (1, 3)
    )
    assert np.isfinite(one).all()
    # No noisy picture ever recurs, so each has seen one action, and its entropy is 0.
    assert one.any() != (kind == "image" and getattr(term, "func", None) is shaping.Entropy)
    assert three == pytest.approx(3 * one)


@each(TERMS)
def test_depends_on_its_own_seed_and_leaves_the_global_streams_alone(term):
    before = np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    first = rewards_of(shaped(term(), make=Noise, n=3), 30)
    assert before == (np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())
    torch.rand(3)
    assert first.any()
    assert np.array_equal(first, rewards_of(shaped(term(), make=Noise, n=3), 30))


@each(TERMS)
@pytest.mark.parametrize("form", ["raw", "bampf"])
def test_goes_on_the_same_after_saving_and_restoring(term, form):
    original, restored = (shaped(with_form(term(), form), make=Noise, n=3) for _ in range(2))
    rewards_of(original, 20)
    restored.load_terms(original.dump_terms())
    restored.venv = copy.deepcopy(original.venv)
    assert np.array_equal(rewards_of(original, 20), rewards_of(restored, 20))


@each(TERMS)
def test_is_paid_for_the_true_last_observation_and_not_the_next_start(term):
    def paid(start):
        class Restarting(Noise):
            def reset(self, *, seed=None, options=None):
                obs, info = super().reset(seed=seed)
                return (obs if seed is not None else np.full(3, start, np.float32)), info

        seen, bonus = [], term()
        signal = bonus.signal
        bonus.signal = lambda step: seen.append(step.next_obs.copy()) or signal(step)
        venv = shaped(bonus, make=partial(Restarting, limit=1))
        venv.reset()
        obs, _, _, (info,) = venv.step(np.zeros(1, int))
        assert (obs == start).all()
        assert np.array_equal(seen, [[info["terminal_observation"]]])
        return venv.last_rewards[1]

    assert paid(0.0) == paid(50.0)


@each(TERMS)
def test_dqn_with_one_copy_stores_the_bonus(term):
    venv = shaped(term(), make=Noise)
    buffer = (
        DQN("MlpPolicy", venv, buffer_size=99, learning_starts=8, seed=0, device="cpu")
        .learn(64)
        .replay_buffer
    )
    assert np.isfinite(buffer.rewards).all()
    assert (buffer.rewards != buffer.actions[..., 0]).any()
    assert buffer.rewards[63] == pytest.approx(venv.last_rewards.sum(axis=0))


@each(NEURAL)
def test_neural_terms_log_losses_and_take_continuous_actions(term):
    venv = shaped(term(), make=partial(Noise, continuous=True), n=2)
    venv.reset()
    for _ in range(5):
        venv.step(np.ones((2, 2), np.float32))
    losses = [value for name, value in venv.pop_metrics().items() if name.endswith("_loss")]
    assert losses
    assert all(loss > 0 for loss in losses)


@each(NEURAL)
@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["box", "image"])
def test_neural_terms_pay_the_same_on_the_gpu(term, kind):
    on_cpu, on_gpu = (shaped(term(), make=partial(Noise, kind), n=3, device=name) for name in ("cpu", "cuda"))
    assert rewards_of(on_gpu, 8) == pytest.approx(rewards_of(on_cpu, 8), rel=0.05, abs=0.02)
    on_gpu.load_terms(on_gpu.dump_terms())
    assert all(weight.is_cuda for weight in on_gpu.terms["term"].networks.parameters())


@each([*NEURAL, *TABULAR, shaping.Explore])
def test_a_key_that_does_not_exist_is_refused(term):
    with pytest.raises(ShapingError, match="among a, b"):
        shaped(term(key="c"), make=partial(Noise, "dict"))
