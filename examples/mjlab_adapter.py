"""An mjlab task as a Gymnasium vector environment, with each term of its reward manager in `info`."""

import gymnasium as gym
import mjlab.tasks  # noqa: F401  (It registers the tasks.)
import numpy as np
import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.tasks.registry import load_env_cfg


class Mjlab(gym.vector.VectorEnv):
    """It resets on request, which is how mjlab gives an episode's true last observation."""

    autoreset_mode = gym.vector.AutoresetMode.DISABLED

    def __init__(self, num_envs, task="Mjlab-Velocity-Flat-Unitree-Go1", device="cpu"):
        config = load_env_cfg(task)
        config.scene.num_envs, config.auto_reset = num_envs, False
        self.world, self.num_envs = ManagerBasedRlEnv(config, device), num_envs
        self.max_episode_steps = self.world.max_episode_length
        groups = self.world.single_observation_space.spaces
        self.single_observation_space = gym.spaces.Dict({key: _box(it) for key, it in groups.items()})
        self.single_action_space = _box(self.world.single_action_space)

    def reset(self, *, seed=None, options=None):
        if not options:
            return self.world.reset(seed=seed)[0], {}
        mask = torch.as_tensor(options["reset_mask"], device=self.world.device)
        fresh, _ = self.world.reset(env_ids=mask.nonzero()[:, 0])
        # mjlab draws new sensor noise for every copy, and the others must keep what they saw.
        for key, part in self.obs.items():
            part[mask] = fresh[key][mask]
        return self.obs, {}

    def step(self, actions):
        obs, reward, terminated, truncated, _ = self.world.step(actions)
        self.obs = {key: part.clone() for key, part in obs.items()}
        manager = self.world.reward_manager
        # The manager holds each term's pay per second. In `info` they add up to the step's reward.
        paid = manager._step_reward * (self.world.step_dt if self.world.cfg.scale_rewards_by_dt else 1)
        info = {f"reward_{name}": paid[:, column] for column, name in enumerate(manager.active_terms)}
        return self.obs, reward, terminated, truncated, info

    def close_extras(self, **kwargs):
        self.world.close()


def _box(space):
    return gym.spaces.Box(-np.inf, np.inf, space.shape)
