"""Small tasks on which a search, or its repair, can go wrong."""

import gymnasium as gym
import numpy as np


class Vault(gym.Env):
    """Six steps of work open it, for 1. Actions 1, 2 and 3 in a row force it, for 0. A feature is noise."""

    observation_space, action_space = gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(5)

    def see(self):
        return np.float32([self.work / 6, self.forced / 3, self.np_random.random()])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.work = self.forced = 0
        return self.see(), {}

    def step(self, action):
        self.work += action == 0
        self.forced = (self.forced + 1) * (action == self.forced + 1)
        is_open, is_forced = self.work == 6, self.forced == 3
        info = {"open": is_open or is_forced, "forced": is_forced, "fire": 0, "is_success": is_open}
        return self.see(), float(is_open), is_open or is_forced, False, info


class Stall(gym.Env):
    """Action 0 sells something, for 1, and draws half a crowd. Action 1 draws a whole one."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, sale=1.0):
        self.sale = sale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([0]), {}

    def step(self, action):
        return np.float32([action]), self.sale * (action == 0), False, False, {"crowd": (1 + action) / 2}


for kind in (Vault, Stall):
    if f"{kind.__name__}-v0" not in gym.registry:
        gym.register(f"{kind.__name__}-v0", kind, max_episode_steps=20, disable_env_checker=True)
