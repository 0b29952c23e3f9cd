"""One task, written as a single environment and as a batched simulator of every habit.

Walk right to 3, within 7 steps. Tests copy this file as track.py.
"""

import os

import gymnasium as gym
import numpy as np
from gymnasium import spaces

OBSERVED = spaces.Dict(seen=spaces.Box(-9, 9, (1,)), clock=spaces.Box(0, 9, (1,)))
POISON = 1000.0


class Single(gym.Env):
    observation_space, action_space = OBSERVED, spaces.Discrete(2)

    def obs(self):
        return {"seen": np.float32([self.x]), "clock": np.float32([self.t])}

    def reset(self, *, seed=None, options=None):
        self.x = self.t = 0
        return self.obs(), {"speed": POISON}

    def step(self, action):
        self.x, self.t = self.x + 2 * int(action) - 1, self.t + 1
        info = {"speed": 2.0 * action - 1, "parts": {"time": self.t}, "is_success": self.x == 3}
        return (
            self.obs(),
            float(self.x == 3),
            self.x == 3,
            self.t == 7,
            info | ({"rare": 5} if self.x == 1 else {}),
        )


class Masked(Single):
    def action_masks(self):
        return [True, self.x < 1]


def gathered(num_envs, mode="NextStep", masked=False):
    return gym.vector.SyncVectorEnv(
        [Masked if masked else Single] * num_envs, copy=False, autoreset_mode=mode
    )


class Track(gym.vector.VectorEnv):
    """It reuses its arrays, has no masks in `info`, and obeys `reset_mask` only where it has to."""

    single_observation_space, single_action_space = OBSERVED, spaces.Discrete(2)

    def __init__(self, num_envs, mode="NextStep", tensors=False, final=True, uneven=False, fault=None):
        self.num_envs, self.mode, self.final, self.fault = num_envs + (fault == "count"), mode, final, fault
        self.metadata = {} if fault == "undeclared" else {"autoreset_mode": mode}
        n = self.num_envs
        self.x, self.t, self.speed = np.zeros((3, n), np.float32)
        self.over, self.limit = np.zeros(n, bool), 1 + 19 * (np.arange(n) % 2) if uneven else 7
        self.goal = 99 if uneven else 3
        self.out = __import__("torch").from_numpy if tensors else lambda array: array
        self.tensors = tensors

    def obs(self, copy=lambda array: array):
        shape = (-1, 1, 1) if self.fault == "deep" else (1, -1) if self.fault == "shape" else (-1, 1)
        return {
            key: self.out(copy(part).reshape(shape)) for key, part in (("seen", self.x), ("clock", self.t))
        }

    def reset(self, *, seed=None, options=None):
        if seed is not None and self.fault == "seedless":
            raise NotImplementedError("it takes only its own seed")
        rows = (
            options["reset_mask"]
            if options and self.mode == "Disabled" and self.fault != "deaf"
            else slice(None)
        )
        self.x[rows] = self.t[rows] = self.over[rows] = 0
        self.speed[:] = POISON
        return self.obs(), {}

    def step(self, actions):
        assert hasattr(actions, "detach") == self.tensors and not (
            self.mode == "Disabled" and self.over.any()
        )
        dead = self.over.copy()
        self.speed[:] = np.where(dead, POISON, 2 * np.asarray(actions) - 1)
        self.x[:], self.t[:] = np.where(dead, 0, self.x + self.speed), np.where(dead, 0, self.t + 1)
        arrived, cut = self.x == self.goal, self.t == self.limit
        info = {"speed": self.out(self.speed), "parts": {"time": self.t.copy()}, "is_success": arrived | dead}
        info |= {"rare": 5 * (self.x == 1), "one": 1, "handle": os}
        self.over = arrived | cut
        if self.mode == "SameStep":
            info |= {"final_obs": self.obs(np.copy)} if self.final else {}
            self.x[self.over] = self.t[self.over] = 0
            self.over = np.zeros_like(dead)
        reward = np.where(dead, POISON, arrived)[: 1 if self.fault == "reward" else None]
        return self.obs(), self.out(reward), self.out(arrived), self.out(cut), info


def once(num_envs, **options):
    if os.environ.get("TRACK_IS_MADE"):
        raise RuntimeError("there can be only one")
    os.environ["TRACK_IS_MADE"] = "1"
    return Track(num_envs, **options)


def single(num_envs):
    return Single()


def near(obs):
    return obs["seen"][:, 0] + 0.1 * obs["clock"][:, 0]


def sees_all(step):
    return (
        near(step.next_obs) ** 2
        - near(step.obs)
        + step.terminated
        + 2 * step.truncated
        + step.info.get("rare", 0)
    )


def left(step):
    return 1.0 * (step.action == 0)
