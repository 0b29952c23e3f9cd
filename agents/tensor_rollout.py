"""PPO's rollout over an env that gives tensors."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import RolloutBuffer
from torch import Tensor

from agents.inputs import Obs, each_part
from agents.kernels import Array
from agents.rollout import Rollout, Steps, joined


class TensorRollout(Rollout):
    """No step waits for the device. Observations and actions stay there, as the buffer's own.

    The few numbers that each step has besides are read in one transfer at the end, for GAE and the logs.
    """

    def __init__(self, buffer: RolloutBuffer, path: Steps, gamma: float) -> None:
        super().__init__(buffer, path, gamma)
        self._choices: list[tuple[Obs, Tensor]] = []
        self._numbers: list[tuple[Tensor, ...]] = []
        self._last_obs: list[Obs] = []

    def act(self, obs: Obs) -> Any:
        self._obs, (actions, self._log_probs) = obs, self._path.sample(obs)
        self._choices.append((obs, actions))
        return actions

    def go_on_with(self, path: Steps) -> None:
        self._path = path

    def add(self, rewards: Any, starts: Any, dones: Any, infos: Any) -> None:
        starts = torch.as_tensor(starts).to(rewards.device, non_blocking=True)
        self._numbers.append((rewards, self._log_probs, starts, dones, infos.truncated))
        self._last_obs.append(infos.last)

    def finish(self, obs: Obs, dones: Any) -> Array:
        buffer: Any = self._buffer
        seen, actions = (joined(torch.stack, column) for column in zip(*self._choices, strict=True))
        buffer.observations, buffer.actions = seen, actions.reshape(buffer.actions.shape)
        table = torch.stack([torch.stack(column).float() for column in zip(*self._numbers, strict=True)])
        buffer.rewards, buffer.log_probs, buffer.episode_starts, ends, truncated = table.cpu().numpy()
        values = [self._path.value_tensors(step_obs) for step_obs in _in_pieces(seen)]
        buffer.values = torch.cat(values).reshape(buffer.rewards.shape).cpu().numpy()
        if truncated.any():
            rows = np.nonzero(truncated)
            buffer.rewards[rows] += self._gamma * self._path.values(rows_of_steps(self._last_obs, rows))
        buffer.pos = len(self._numbers)
        return super().finish(obs, ends[-1])

    def tensor(self, name: str) -> Any:
        if name == "values":
            return self._path.value_tensors(self._obs)[:, None]
        return self._obs if name == "obs_tensor" else self._log_probs


def rows_of_steps(steps: list[Obs], rows: tuple[Array, ...]) -> Obs:
    """`steps` hold tensors with a row for every env, and `rows` are indices into [steps, envs]."""
    return each_part(lambda part: part[rows], joined(torch.stack, steps))


def _in_pieces(obs: Obs, count: int = 4) -> list[Obs]:
    """Of [steps, envs, …], as batches that take no more memory than an update does."""
    parts = each_part(lambda part: part.flatten(0, 1).chunk(count), obs)
    if isinstance(parts, dict):
        return [dict(zip(parts, pieces, strict=True)) for pieces in zip(*parts.values(), strict=True)]
    return list(parts)
