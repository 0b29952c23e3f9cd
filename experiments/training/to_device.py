"""Hand a NumPy simulator's images to PPO as tensors, so that each goes to the GPU once."""

from dataclasses import replace
from typing import Any

import torch
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from shaping.arrays import as_numpy, copy_of
from shaping.step import Obs, each, put


class ToDevice(VecEnvWrapper):
    """Otherwise the host would store the rollout, and send all of it again for the update."""

    def __init__(self, venv: VecEnv, device: str) -> None:
        super().__init__(venv)
        self._device = device

    def _sent(self, arrays: Obs) -> Any:
        return each(lambda array: torch.asarray(array, device=self._device, copy=True), arrays)

    def reset(self) -> Any:
        return self._sent(self.venv.reset())

    def step_async(self, actions: Any) -> None:
        self.venv.step_async(as_numpy(actions))

    def step_wait(self) -> Any:
        outcome: Any = self.venv.step_wait()
        obs, rewards, dones, moved = outcome
        last = obs = self._sent(obs)
        if moved.last is not None:
            put(last := each(copy_of, obs), dones, self._sent(moved.last))
        rewards, dones, truncated = self._sent((rewards, dones, moved.truncated))
        return obs, rewards, dones, replace(moved, done=dones, truncated=truncated, last=last)
