"""A shop that orders crates for five days, as one env, as a vectorized env, and as a grey picture."""

import gymnasium as gym
import numpy as np

from shaping import Bonus


class Shop(gym.Env):
    observation_space = gym.spaces.Box(0, 1000, (3,))

    def __init__(self, continuous=False):
        self.action_space = gym.spaces.Box(0, 100, (1,)) if continuous else gym.spaces.Discrete(3)

    def observe(self):
        return np.float32([self.day / 500, 100 * self.demand, self.demand > 1.9])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.demand = 0, self.np_random.uniform(0, 2)
        return self.observe(), {}

    def step(self, action):
        crates = float(np.ravel(action)[0])
        info = {"sales": min(crates, self.demand), "waste": max(crates - self.demand, 0.0)}
        self.day, self.demand = self.day + 1, self.np_random.uniform(0, 2)
        return self.observe(), info["sales"] - info["waste"], False, self.day == 5, info


class Window(Shop):
    observation_space = gym.spaces.Box(0, 255, (36, 36), np.uint8)

    def observe(self):
        return np.full((36, 36), int(self.demand), np.uint8)


def shops(num_envs):
    return gym.vector.SyncVectorEnv([Shop] * num_envs)


class Habit(Bonus):
    """It keeps a running mean of the actions, and rewards staying near it."""

    def setup(self, context):
        super().setup(context)
        self.usual = 0.0

    def signal(self, step):
        actions = step.action.reshape(-1)
        self.usual += 0.1 * (actions.mean() - self.usual)
        return -np.abs(actions - self.usual)
