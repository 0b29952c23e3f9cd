"""Tasks whose best return within their limits can be worked out by hand."""

import gymnasium as gym
import numpy as np


class Throttle(gym.Env):
    """Each of two motors pays its throttle, and heats up by the square of it, times `unit`.

    Under a mean heat of h a motor's best throttle is √h, so 50 steps earn 50 √h from it.
    """

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Box(-1, 1, (2,))

    def __init__(self, unit=1.0, pay=1.0):
        self.unit, self.pay = unit, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        left, right = map(float, action)
        info = {"left": self.unit * left**2, "right": self.unit * right**2, "coolant": 300 - 10 * left**2}
        return np.zeros(1, np.float32), self.pay * (left + right), False, False, info


gym.register("Throttle-v0", Throttle, max_episode_steps=50)
