"""A cheap one-legged hopper, rewarded as legged robots are. It reports its weighted terms in `info`."""

import math

import gymnasium as gym
import numpy as np

DT, TARGET = 0.02, 1.0
WEIGHTS = {
    "track": 1.0,
    "torque": -0.3,
    "action_rate": -0.1,
    "dof_acc": -2e-4,
    "air_time": 5.0,
    "orientation": -2.0,
    "alive": 0.5,
    "termination": -20.0,
}


class Pogo(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (6,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (3,), np.float32)

    def __init__(self, clip=False):
        self.clip = clip

    def obs(self):
        return np.float32([self.z - 1, self.vz, self.vx, self.pitch, self.spin, self.z < 1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.z, self.pitch, self.before = 0.975, self.np_random.uniform(-0.05, 0.05), (0, 0, 0)
        self.vz = self.vx = self.spin = self.air = 0.0
        return self.obs(), {}

    def step(self, action):
        thrust, push, hip = now = tuple(min(1.0, max(-1.0, float(x))) for x in action)
        ground = self.z < 1
        turn = 12 * hip - self.spin + ground * (10 * push - 4 * self.pitch)
        self.vz += DT * (ground * (400 * (1 - self.z) - 6 * self.vz + 12 * thrust) - 9.8)
        self.z += DT * self.vz
        self.vx += DT * ground * (9 * push - 6 * self.vx)
        self.spin += DT * turn
        self.pitch += DT * self.spin
        flight = self.air - 0.05 if self.z < 1 and self.air > 0 else 0.0
        self.air = 0.0 if self.z < 1 else self.air + DT
        fell = abs(self.pitch) > 0.5
        raw = {
            "track": math.exp(-((self.vx - TARGET) ** 2) / 0.25),
            "torque": sum(x * x for x in now),
            "action_rate": sum((x - y) ** 2 for x, y in zip(now, self.before, strict=True)),
            "dof_acc": turn**2,
            "air_time": flight,
            "orientation": self.pitch**2,
            "alive": 1.0,
            "termination": float(fell),
        }
        self.before, paid = now, {f"reward_{name}": WEIGHTS[name] * value for name, value in raw.items()}
        total = sum(paid.values())
        return (
            self.obs(),
            max(total, 0.0) if self.clip else total,
            fell,
            False,
            {"raw": raw, "vx": self.vx, "fell": fell, **paid},
        )


def push(obs):
    """A policy that pushes hard, and leans against the tilt that this causes."""
    return np.column_stack([0 * obs[:, 0], 1 + 0 * obs[:, 0], -0.8 - 2 * obs[:, 3]])


gym.register("Pogo-v0", Pogo, max_episode_steps=150)
