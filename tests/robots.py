"""A vectorized simulator of torch tensors, which never reads them. Tests copy this file as robots.py."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

from shaping import Bonus


class Robots(gym.vector.VectorEnv):
    def __init__(
        self, num_envs, device="cpu", mode="SameStep", reach=1, keys=False, discrete=False, fault=None
    ):
        if fault == "full" and num_envs > 1:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 9 GiB")
        self.num_envs, self.device, self.mode, self.keys, self.fault = num_envs, device, mode, keys, fault
        self.metadata, self.max_episode_steps, self.steps = {"autoreset_mode": mode}, 10, 0
        body = spaces.Box(-np.inf, np.inf, (6,))
        clock = spaces.Box(0, 10, (1,))
        self.single_observation_space = spaces.Dict(body=body, clock=clock) if keys else body
        self.single_action_space = spaces.Discrete(3) if discrete else spaces.Box(-reach, reach, (3,))

    def seen(self):
        return {"body": self.x, "clock": self.t[:, None].float()} if self.keys else self.x

    def restart(self, ended):
        self.x, self.t = self.x * ~ended[:, None], self.t * ~ended

    def reset(self, *, seed=None, options=None):
        if options:
            self.restart(torch.as_tensor(options["reset_mask"], device=self.device))
        else:
            self.x = torch.zeros(self.num_envs, 6, device=self.device)
            self.t = torch.arange(self.num_envs, device=self.device) % 10
        return self.seen(), {}

    def step(self, actions):
        self.steps += self.num_envs > 1
        if self.fault == "fills" and self.steps == 31:
            raise RuntimeError("Failed to allocate 4096 bytes on device 'cuda:0'")
        push = actions if actions.ndim == 2 else (actions[:, None] - 1.0).repeat(1, 3)
        self.x, self.t = 0.9 * self.x + 0.1 * push.repeat(1, 2), self.t + 1
        info = {f"reward_t{i}": -0.3 * self.x[:, i + 1] ** 2 for i in range(4)} | {"heat": (push**2).sum(1)}
        if self.steps == 30 and self.fault == "obs":
            self.x[1, 2] = np.nan
        if self.steps == 30 and self.fault == "term":
            info["reward_t1"][1] = np.inf
        info["log"] = {"speed": self.x.mean()}
        reward, fell, cut = self.x[:, 0], self.x[:, 0] < -0.2, self.t >= 10
        if self.mode == "SameStep":
            info["final_obs"] = self.seen()
            self.restart(fell | cut)
        return self.seen(), reward, fell, cut, info


def forward(step):
    return step.next_obs[:, 0] - 0.1 * step.info["heat"] + 0.1 * step.prev_action[:, 0]


def only_tensors(step):
    return torch.where(step.terminated, 0.0, step.next_obs[:, 0].exp() + step.info["heat"].sqrt())


def height(obs):
    return obs[:, 1] * 2


class Jerk(Bonus):
    def signal(self, step):
        return abs(step.action - step.prev_action).sum(1)


def flat(obs):
    return np.concatenate(list(obs.values())) if isinstance(obs, dict) else obs
