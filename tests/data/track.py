"""A task whose best policies can be worked out by hand, and terms for it."""

import gymnasium as gym
import numpy as np


class Track(gym.Env):
    """A point starts at 0 and moves up to 0.25 a step. Reaching `goal` pays 1. It allows only 20 steps."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,), float), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, goal=0.9):
        self.goal = goal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.left = 0.0, 20
        return np.array([self.x]), {}

    def step(self, action):
        assert self.left and self.x < self.goal and abs(action[0]) <= 1
        self.x, self.left = self.x + 0.25 * float(action[0]), self.left - 1
        arrived = self.x >= self.goal
        return np.array([self.x]), float(arrived), arrived, False, {"alive": 1.0}


if "Track-v0" not in gym.registry:
    gym.register("Track-v0", Track, max_episode_steps=20, disable_env_checker=True)


def effort(step):
    return -0.001 * step.action[:, 0] ** 2
