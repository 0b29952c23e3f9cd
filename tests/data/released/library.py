"""A user's script, written against the release. `figures()` gave library.json there."""

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env

import agents
import shaping
from shaping.history import Bonus


class Right(Bonus):
    def signal(self, step):
        return 1.0 * (step.action == 2)


def height(obs):
    return np.sin(3 * obs[:, 0])


def speed(step):
    return abs(step.next_obs[:, 1])


def shaped():
    terms = {
        "height": shaping.PotentialShaping(height, 2.0, offset=1.0),
        "right": shaping.with_form(Right(0.1), "pbim"),
        "count": shaping.with_form(shaping.Count(scale=0.5), "bampf"),
        "visits": shaping.with_form(shaping.EpisodicCount(first_visit=True), "anneal", until=1000),
        "speed": shaping.with_form(speed, "grm", delay=3),
    }
    return shaping.ShapedVecEnv(make_vec_env("MountainCar-v0", n_envs=2, seed=0), terms, 0.99, horizon=200)


def rewards(venv):
    venv.seed(0)
    venv.reset()
    return [venv.step(np.array([step % 3, 2]))[1].tolist() for step in range(8)]


def figures():
    venv = shaped()
    model = agents.PPO("MlpPolicy", venv, n_steps=32, seed=0, device="cpu").learn(64)
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    report = shaping.audit(lambda step: 0.1 * (step.action == 0), lake, gamma=0.99)
    step = shaping.Step(*np.ones((4, 1)), np.zeros(1, bool), np.zeros(1, bool))
    return {
        "bias": model.policy.action_net.bias.tolist(),
        "rewards": np.ravel(rewards(shaped())).tolist(),
        "audit": [report.verdict, report.regret, report.safe_scale],
        "bandit": [shaping.solve(shaping.Bandit([(1, 1), (1, 1)], 4), 1.0).bayes_value],
        "term": shaping.FunctionTerm(lambda step: step.base_reward, 3.0)(step).tolist(),
    }
