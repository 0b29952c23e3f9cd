"""Users' simulators, each with one habit that Gymnasium allows or one mistake. `Sim-v0` is the plain one."""

import os
import struct
import sys

import gymnasium as gym
import numpy as np

SHARED = {"clock": 0}


class Sim(gym.Env):
    """Ten steps. It observes the clock and the last action, and pays 1 for being alive plus the action.

    It reuses one dict for every `info` and one array for its state, as simulators do.
    """

    observation_space = gym.spaces.Box(0, 100, (2,))

    def __init__(self, habit=None, continuous=False, payout=None, ends=True, reuses=True):
        self.action_space = gym.spaces.Box(0, 1, (1,)) if continuous else gym.spaces.Discrete(2)
        self.habit, self.payout, self.ends, self.total = habit, payout, ends, 0
        self.reuses = reuses
        self.info, self.state, self.clock = {}, np.zeros(2), SHARED if habit == "shared" else {}
        if habit == "scalar":
            self.observation_space = gym.spaces.Box(0, 100, ())
        if payout is not None:
            assert payout.pop("once", True) and payout.setdefault("once", False) is False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.habit == "int32" and seed is not None:
            struct.pack("i", seed)
        self.clock["clock"], self.state[:] = 0, 0
        self.info.clear()
        obs = np.zeros(2, np.float32)
        return obs if self.habit == "old reset" else (obs, self.info)

    def step(self, action):
        action, self.total = float(np.sum(action)), self.total + 1
        t = self.clock["clock"] = self.clock["clock"] + 1
        self.state[:] = t, -t
        self.info |= {"speed": action, "parts": {"alive": 1}, "clock": t, "list": [t, t], "won": t == 10}
        self.info["handle"] = sys.stdout if self.reuses else None  # It cannot be pickled.
        self.info |= {"last": 7} if t == 10 else {}
        obs, reward, over = np.float32([t, action]), 1 + action, t >= 10
        if self.payout:
            reward = self.payout.get(int(action), 0) + self.payout.get("speed.max", 0)
        if self.habit == "endless":
            reward, over = 1.0, t >= 60
        if self.total == 100 and self.habit in LATE:
            LATE[self.habit](obs)
        if self.habit == "old step":
            return obs, reward, over, self.info
        if self.habit == "mixed" and action:
            reward, over = np.array([reward]), np.array([over])
        reward = {"vector": np.ones(2), "none": None}.get(self.habit, reward)
        obs = obs[:1].repeat(3) if self.habit == "shape" else obs
        return (
            obs,
            reward,
            over & self.ends,
            over & (not self.ends),
            self.info if self.reuses else dict(self.info),
        )


LATE = {
    "exit": lambda obs: sys.exit(0),
    "blank": lambda obs: obs.put(1, np.nan),
    "raise": lambda obs: 1 / 0,
    "die": lambda obs: os.kill(os.getpid(), 9),
}
gym.register("Sim-v0", Sim)


class Doubled(gym.RewardWrapper):
    def __init__(self, env, factor=2):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return self.factor * reward


def state(env):
    return {"state": env.state, "late": env.state[0] > 5}


def height(obs):
    return obs["state"][:, 0] + 1


def beyond_speed(step):
    return step.base_reward - step.info["speed"]


def clock(step):
    return step.info["clock"]


def noise(step):
    return np.random.random(len(step.action))


def of_one(obs):
    return -abs(obs[1]) - 0.1 * abs(obs[0])
