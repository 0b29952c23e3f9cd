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


class Cruise(gym.Env):
    """A cart is paid its speed, which follows the throttle slowly. Drag costs the cube of the speed.

    It starts at 1, so under a mean drag of 1 it is best to stay there, which earns 100.
    """

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.speed = 1.0
        return np.float32([self.speed]), {}

    def step(self, action):
        self.speed += 0.1 * (1.5 * (1 + float(action[0])) - self.speed)
        return np.float32([self.speed]), self.speed, False, False, {"drag": self.speed**3}


class Orchard(gym.Env):
    """Each step offers a fruit of a size from 0 to 1. Picking it pays the size, and uses one basket.

    With baskets for a share b of the steps it is best to pick the largest, which pays b − b² / 2 a step.
    """

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def offer(self):
        self.size = self.np_random.random()
        return np.float32([self.size])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.offer(), {}

    def step(self, action):
        picked = self.size * int(action)
        return self.offer(), picked, False, False, {"baskets": int(action)}


gym.register("Cruise-v0", Cruise, max_episode_steps=100)
gym.register("Orchard-v0", Orchard, max_episode_steps=100)
