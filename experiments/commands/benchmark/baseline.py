"""Stock Stable-Baselines3 on the upstream environment, with a preset's hyperparameters, inputs and network.

`python -m experiments.commands.benchmark.baseline KEY=VALUE…` trains it as a whole process.
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from experiments.envs.minigrid.encoding import Encoder
from experiments.envs.task import Task
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.training.agent import build_agent
from experiments.training.normalizer import normalizer_for
from shaping.step import Array


def stock_agent(settings: Settings) -> BaseAlgorithm:
    def make() -> gym.Env[Any, Any]:
        env = gym.make(settings.env.id, disable_env_checker=True)
        if settings.env.name != "minigrid":
            return env
        encoder = Encoder(settings.env.inputs, 7)

        def encode(obs: dict[str, Any]) -> Array:
            return np.asarray(encoder({"image": obs["image"][None]})[0])

        scaled = gym.wrappers.TransformReward(env, lambda reward: settings.env.reward_scale * float(reward))
        return gym.wrappers.TransformObservation(scaled, encode, spaces.MultiBinary(encoder.width))

    venv = make_vec_env(make, settings.n_envs)
    stock = settings.model_copy(update={"agent": settings.agent | {"learner": "stock"}})
    return build_agent(stock, Task(stock), normalizer_for(venv, settings, VecNormalize) or venv, "cpu")


if __name__ == "__main__":
    import minigrid  # noqa: F401  (It registers its ids.)

    chosen = checked(Settings, compose(sys.argv[1:]))
    stock_agent(chosen).learn(chosen.steps)
