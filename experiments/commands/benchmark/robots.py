"""A legged robot's sizes in torch tensors, at almost no cost. It is on a GPU if there is one."""

from typing import Any

import gymnasium as gym
import torch

ROBOTS, TERMS, LENGTH = f"{__name__}:Robots", 16, 200


class Robots(gym.vector.VectorEnv[Any, Any, Any]):
    """The state is a running mean of the actions. The envs end their episodes in turn."""

    single_observation_space, single_action_space = gym.spaces.Box(-9, 9, (48,)), gym.spaces.Box(-1, 1, (12,))

    def __init__(self, num_envs: int) -> None:
        self.num_envs, self.device = num_envs, "cuda" if torch.cuda.is_available() else "cpu"
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        self.max_episode_steps = LENGTH

    def reset(self, **_: Any) -> Any:
        self.state = torch.zeros(self.num_envs, 48, device=self.device)
        self._clock = torch.arange(self.num_envs, device=self.device) % LENGTH
        return self.state, {}

    def step(self, actions: Any) -> Any:
        final = 0.9 * self.state + 0.1 * actions.repeat(1, 4)
        self._clock = (self._clock + 1) % LENGTH
        truncated = self._clock == 0
        self.state = final * ~truncated[:, None]
        info = {f"reward_t{term}": -0.01 * final[:, term + 1] ** 2 for term in range(TERMS)}
        return self.state, final[:, 0], torch.zeros_like(truncated), truncated, info | {"final_obs": final}
