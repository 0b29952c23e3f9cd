"""The defaults for a simulator that has no preset."""

import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from experiments.envs.catalog import build_task
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.settings.tree import value_at
from experiments.training import normalizer
from experiments.training.fitting import fitted

WALK = "env=gym env.id=line.py:Walk eval.episodes=1 eval.every=0 audit.enabled=false"


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        ("", [32, "coarse", 64, 256]),
        ("env.id=Pendulum-v1", [16, "coarse", 128, 256]),
        ("env.id=Acrobot-v1", [8, "coarse", 256, 256]),
        ("env.id=LunarLanderContinuous-v3", [32, "coarse", 64, 256]),
        ("steps=4000", [1, "coarse", 256, 64]),
        ("n_envs=4096 steps=1e7", [4096, "coarse", 32, 16384]),
        ("n_envs=1024", [1024, "coarse", 6, 768]),
        ("agent.n_steps=2048", [1, "coarse", 2048, 256]),
        ("env.id=line.py:Shared", [1, "coarse", 2048, 256]),
        ("env.id=line.py:Server", [1, "coarse", 2048, 256]),
        ("env.id=line.py:Camera", [16, False, 128, 256]),
        ("env.id=FrozenLake-v1 steps=10000", [8, False, 32, 64]),
    ],
)
def test_they_follow_from_the_task_and_from_what_is_set(line, words, chosen):
    config = compose(f"{WALK} {words}".split())
    config = fitted(config, build_task(checked(Settings, config)))
    assert [
        value_at(config, key) for key in ("n_envs", "env.normalize_obs", "agent.n_steps", "agent.batch_size")
    ] == chosen
    assert config["agent"]["n_epochs"] == (10 if chosen[0] == 1 else 5)


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        ("", [16, 128, 4, 8, 3, True]),
        ("n_envs=1", [1, 128, 64, 8, 3, True]),
        ("n_envs=4096 steps=1e7", [4096, 1024, 1, 64, 3, True]),
        ("agent.learner=stock agent.batch_size=32", [16, 32, 4, 32, 3, False]),
        ("env.id=toys:Noise-v0 env.kwargs.kind=dict", [16, 128, 4, 8, 1, True]),
        ("env.id=line.py:Camera", [16, 128, 4, 4, 3, True]),
    ],
)
def test_dqn_replays_each_transition_equally_often_with_any_number_of_envs(line, words, chosen):
    config = compose(f"{WALK} agent=dqn {words}".split())
    config = fitted(config, build_task(checked(Settings, config)))
    keys = "batch_size", "train_freq", "gradient_steps", "n_steps", "normalize_values"
    assert [config["n_envs"], *(config["agent"][key] for key in keys)] == chosen


@pytest.mark.parametrize(("steps", "rate"), [(1e5, 3e-3), (1e6, 9e-4), (1e8, 3e-4)])
def test_a_longer_run_gets_a_lower_learning_rate(line, steps, rate):
    config = compose(f"{WALK} steps={steps}".split())
    assert fitted(config, build_task(checked(Settings, config)))["agent"]["learning_rate"] == rate


def test_a_run_stores_its_values_and_an_unstarted_one_joins_its_variant(run, line):
    done = run(f"{WALK} steps=512 resume=true")
    assert yaml.safe_load((done.folder / "config.yaml").read_text())["agent"]["n_steps"] == 256
    assert run(f"{WALK} steps=512 resume=true").folder == done.folder
    Path("runs/waiting").mkdir()
    Path("runs/waiting/config.yaml").write_text(yaml.safe_dump(compose(f"{WALK} steps=512 seed=1".split())))
    (group,) = run("compare runs figures=false").json("summary.json")["groups"]
    assert (group["n"], group["unfinished"]) == (1, 1)


@pytest.mark.parametrize("learner", ["tuned", "stock"])
def test_ppo_learns_the_same_in_any_unit(run, line, learner):
    def actor(unit):
        weights = run.weights(
            run(f"{WALK} steps=1024 agent.learner={learner} env.reward_scale={unit}").folder
        )
        return weights[:-65].numpy()  # All but the critic's last layer, which is in the reward's unit.

    assert actor(2.0**-10) == pytest.approx(actor(2.0**10), abs=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_compiled_normaliser_rounds_as_stock_does(dtype):
    rows, ours, stock = (
        np.random.default_rng(0).normal(3, 2, (300, 7)).astype(dtype),
        *(RunningMeanStd(shape=(7,)) for _ in "ab"),
    )
    ours.update_from_moments(*normalizer._moments(rows), len(rows))
    stock.update(rows)
    assert np.array_equal([ours.mean, ours.var], [stock.mean, stock.var])


@pytest.mark.parametrize("in_dict", [False, True])
def test_coarse_normalising_mends_only_gross_scales_and_is_saved_as_it_acts(in_dict):
    env, box = gym.Env(), spaces.Box(-np.inf, np.inf, (4,))
    env.observation_space, env.action_space = spaces.Dict(x=box) if in_dict else box, spaces.Discrete(2)
    settings = checked(Settings, compose(["env=mountaincar", "env.normalize_obs=coarse"]))
    ours = normalizer.normalizer_for(DummyVecEnv([lambda: env]), settings)
    measured = ours.obs_rms["x"] if in_dict else ours.obs_rms
    measured.mean, measured.var = np.array([0.5, 0, 0, -300]), np.array([3, 0.01, 1000, 2]) ** 2
    rows = np.array([[3.5, 0.01, 2000, -298]], np.float32)
    saved = pickle.loads(pickle.dumps(ours))
    assert type(saved) is VecNormalize
    for each in (ours, saved):
        seen = each.normalize_obs({"x": rows} if in_dict else rows)
        back = each.unnormalize_obs(seen)
        assert (seen["x"] if in_dict else seen)[0] == pytest.approx([3.5, 0.5, 20, 1], rel=1e-3)
        assert (back["x"] if in_dict else back) == pytest.approx(rows)
