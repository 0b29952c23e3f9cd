"""A line to walk along, with a goal that another module of the user's holds."""

import gymnasium as gym
import numpy as np
from rules import GOAL


class Track(gym.Env):
    observation_space = gym.spaces.Box(-30, 30, (1,))

    def __init__(self, continuous=False):
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = float(self.np_random.uniform(-1, 1))
        return np.float32([self.x]), {}

    def step(self, action):
        move = float(action[0]) if np.ndim(action) else 2.0 * action - 1
        self.x += move
        arrived = bool(self.x >= GOAL)
        info = {"is_success": arrived, "arrived": float(arrived), "right": move > 0, "left": move < 0}
        return np.float32([self.x]), float(arrived) - 0.01, arrived, False, info


def state(env):
    return {"left_to_go": GOAL - env.x}


def near(obs):
    return -obs["left_to_go"] / GOAL
