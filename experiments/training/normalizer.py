"""Standardise what the policy sees."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from agents.kernels import kernel
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from shaping.step import Array


def _is_table(obs: Any) -> bool:
    """Whether the compiled loops round as NumPy does, which sums a single column in another order."""
    is_real = isinstance(obs, np.ndarray) and obs.dtype in (np.float32, np.float64)
    return is_real and obs.ndim == 2 and obs.shape[1] > 1 and obs.flags.c_contiguous


@kernel
def _moments(rows: Array) -> tuple[Array, Array]:
    mean, variance = np.zeros((2, rows.shape[1]), rows.dtype)
    for row in rows:
        for column in range(len(mean)):
            mean[column] += row[column]
    mean /= len(rows)
    for row in rows:
        for column in range(len(mean)):
            variance[column] += (row[column] - mean[column]) * (row[column] - mean[column])
    variance /= len(rows)
    return mean, variance


@kernel
def _standardised(rows: Array, mean: Array, spread: Array, most: float) -> Array:
    out = np.empty(rows.shape, np.float32)
    for row in range(len(rows)):
        for column in range(len(mean)):
            out[row, column] = min(max((rows[row, column] - mean[column]) / spread[column], -most), most)
    return out


class _Normalizer(VecNormalize):
    """Stock's arithmetic, with no loop over copies, and no statistics of rewards that it does not scale."""

    def step_wait(self) -> Any:
        outcome: Any = self.venv.step_wait()
        obs, rewards, dones, moved = outcome
        self.old_obs, self.old_reward = obs, rewards
        if self.training and self.norm_obs:
            parts = self.obs_rms.items() if isinstance(self.obs_rms, dict) else [(None, self.obs_rms)]
            for key, statistics in parts:
                if _is_table(part := obs if key is None else obs[key]):
                    statistics.update_from_moments(*_moments(part), len(part))
                else:
                    statistics.update(part)
        if self.training and self.norm_reward:
            self._update_reward(rewards)
            self.returns[dones] = 0
        if moved.last is not None:
            moved.last = self.normalize_obs(moved.last)
        return self.normalize_obs(obs), self.normalize_reward(rewards), dones, moved

    def normalize_obs(self, obs: Any) -> Any:
        statistics: Any = self.norm_obs and self.obs_rms
        if not (statistics and _is_table(obs)):
            return super().normalize_obs(obs)
        return _standardised(obs, statistics.mean, np.sqrt(statistics.var + self.epsilon), self.clip_obs)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is saved as the stock class, which opens without this project."""
        return object.__new__, (VecNormalize,), self.__getstate__()


def normalizer_for(
    venv: VecEnv, settings: Settings, kind: type[VecNormalize] = _Normalizer
) -> VecNormalize | None:
    env, space = settings.env, venv.observation_space
    if not (env.normalize_obs or env.normalize_reward):
        return None
    keys = None
    if isinstance(space, spaces.Dict):
        keys = [key for key, part in space.items() if isinstance(part, spaces.Box)]
    if env.normalize_obs and not (keys or isinstance(space, spaces.Box)):
        raise BadInput(f"env.normalize_obs=true needs Box observations, and the agent sees {space}")
    return kind(venv, True, env.normalize_obs, env.normalize_reward, gamma=settings.gamma, norm_obs_keys=keys)
