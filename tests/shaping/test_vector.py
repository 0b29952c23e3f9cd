"""In each of Gymnasium's autoreset modes, terms pay what they pay under Stable-Baselines3."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import simulators
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.vec_env import DummyVecEnv

import shaping
from shaping import PotentialShaping, ShapedVecEnv, ShapedVectorEnv, with_form

Sim = partial(simulators.Sim, reuses=False)
each_mode = pytest.mark.parametrize("mode", AutoresetMode)
# One copy terminates, one is cut, and one has both flags set on its last step.
MAKERS = [Sim, lambda: gym.wrappers.TimeLimit(Sim(), 4), lambda: gym.wrappers.TimeLimit(Sim(), 10)]


def terms():
    return {
        "phi": PotentialShaping(lambda obs: 1 + obs[:, 0]),
        "info": lambda step: step.info["clock"] * step.info["parts"]["alive"] + step.info.get("last", 0),
        "late": with_form(lambda step: step.next_obs[:, 0], "grm", delay=2),
        "new": shaping.EpisodicCount(bins=1000),
    }


def play(envs, mode, steps):
    """Each copy's rewards on its real steps, and the number of them."""
    envs.reset(seed=0)
    paid, resetting = [[] for _ in range(envs.num_envs)], np.zeros(envs.num_envs, bool)
    for _ in range(steps):
        _, rewards, terminated, truncated, _ = envs.step(np.ones(envs.num_envs, int))
        assert not rewards[resetting].any()
        for index in np.flatnonzero(~resetting):
            paid[index].append(rewards[index])
        dones = terminated | truncated
        resetting = dones & (mode == AutoresetMode.NEXT_STEP)
        if mode == AutoresetMode.DISABLED and dones.any():
            envs.reset(options={"reset_mask": dones})
    return paid


@each_mode
@pytest.mark.parametrize("copy", [True, False])
def test_each_copy_is_paid_as_under_stable_baselines(mode, copy):
    venv = ShapedVecEnv(DummyVecEnv(MAKERS), terms(), 0.9)
    venv.reset()
    expected = np.array([venv.step(np.ones(3, int))[1] for _ in range(25)]).T
    envs = ShapedVectorEnv(SyncVectorEnv(MAKERS, copy, autoreset_mode=mode), terms(), 0.9)
    for ours, theirs in zip(play(envs, mode, 25), expected, strict=True):
        assert len(ours) >= 20
        assert ours == pytest.approx(theirs[: len(ours)], rel=1e-6)


@each_mode
def test_the_worked_values_of_a_potential_and_its_metrics(mode):
    cut = SyncVectorEnv([lambda: gym.wrappers.TimeLimit(Sim(), 2)], autoreset_mode=mode)
    envs = ShapedVectorEnv(cut, {"phi": PotentialShaping(lambda obs: 1 + 2 * obs[:, 0])}, 0.9)
    assert play(envs, mode, 5)[0][:4] == pytest.approx([2 + 1.7, 2 + 1.5] * 2)
    metrics = envs.pop_metrics()
    assert (metrics["train/episodes"], metrics["train/length"], metrics["train/base_return"]) == (2, 2, 4)


def test_a_step_spent_on_a_reset_is_not_counted_as_a_visit():
    envs = ShapedVectorEnv(SyncVectorEnv(MAKERS), {"count": shaping.Count(bins=1)}, 0.9)
    paid = np.concatenate(play(envs, AutoresetMode.NEXT_STEP, 25)) - 2
    assert sorted(1 / paid**2) == pytest.approx(np.arange(1, len(paid) + 1))


@pytest.mark.parametrize(
    "name", ["RND", "E3B", "RIDE", "InformationGain", "Entropy", "NegativeSurprise", "BestSoFar"]
)
def test_a_safe_form_sums_to_the_same_in_every_episode_across_resets(name):
    form = "grm" if name != "InformationGain" else "bampf"
    envs = ShapedVectorEnv(SyncVectorEnv(MAKERS), {"term": with_form(getattr(shaping, name)(), form)}, 0.9)
    episodes = np.reshape(play(envs, AutoresetMode.NEXT_STEP, 21)[0], (2, 10)) - 2
    assert episodes @ 0.9 ** np.arange(10) == pytest.approx([0, 0], abs=1e-9)


class Unmasked(gym.vector.VectorWrapper):
    """As EnvPool, whose `info` has no masks."""

    def step(self, actions):
        *outcome, info = super().step(actions)
        return *outcome, {"speed": info["speed"], "parts": {"alive": info["parts"]["alive"]}, "dt": 0.5}


def test_a_key_with_no_mask_is_every_copys():
    def paid(step):
        return step.info.get("speed", 0) + step.info["parts.alive"] + step.info["dt"]

    envs = ShapedVectorEnv(Unmasked(SyncVectorEnv([Sim, Sim])), {"all": paid}, 0.9)
    envs.reset(seed=0)
    assert envs.step(np.array([0, 1]))[1].tolist() == [1 + 1.5, 2 + 2.5]


@each_mode
def test_tuple_observations(mode):
    envs = gym.make_vec("Blackjack-v1", 3, "sync", vector_kwargs={"autoreset_mode": mode})
    envs = ShapedVectorEnv(envs, {"hand": PotentialShaping(lambda obs: obs[0])}, 1.0)
    (hand, _, _), _ = envs.reset(seed=0)
    assert envs.step(np.zeros(3, int))[1] - envs.last_rewards[0] == pytest.approx(-hand)
    assert len(play(envs, mode, 9)[0]) > 4
