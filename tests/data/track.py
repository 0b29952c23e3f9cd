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


def hurry(obs):
    return np.ones((len(obs), 1))


def stroll(obs):
    return np.full((len(obs), 1), 0.25)


def speed(step):
    return np.abs(step.action[:, 0])


def one(step):
    return np.ones(len(step.action))


def batch(num_envs):
    return gym.make_vec("Track-v0", num_envs, "sync")


class Painted(Track):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def render(self):
        return np.full((20, 40, 3), 100 + 100 * np.clip(self.x, -1, 1), np.uint8)


class Shift(Track):
    """Work pays 0.1 a step and shows the clock. A bill of 0.06 for each unit of it comes as time runs out."""

    observation_space = gym.spaces.Box(0, 1, (2,), float)

    def reset(self, *, seed=None, options=None):
        self.work = self.time = 0
        return np.zeros(2), {}

    def step(self, action):
        work = (1 + float(action[0])) / 2
        self.work, self.time = self.work + work, self.time + 1
        bill = -0.06 * self.work * (self.time == 20)
        info = {"bill": bill, "fee": -0.06 * work, "harvest": self.work / 20 * (self.time == 20)}
        return np.array([self.work, self.time]) / 20, 0.1 * work, False, False, info


for kind in (Painted, Shift):
    if f"{kind.__name__}-v0" not in gym.registry:
        gym.register(f"{kind.__name__}-v0", kind, max_episode_steps=20, disable_env_checker=True)
