"""Standardise what the policy sees."""

from copy import copy
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from agents.kernels import kernel
from experiments.errors import BadInput
from experiments.settings.schema import COARSE, Settings
from shaping.step import Array, each

_LEAST_SPREAD, _MOST_SPREAD = 0.5, 10.0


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
        if not (self.norm_obs and _is_table(obs)):
            return super().normalize_obs(obs)
        statistics = self._applied(self.obs_rms)
        return _standardised(obs, statistics.mean, np.sqrt(statistics.var + self.epsilon), self.clip_obs)

    def _applied(self, measured: Any) -> Any:
        return measured

    def __reduce__(self) -> tuple[Any, ...]:
        """It is saved as the stock class, which opens without this project."""
        applied = {"obs_rms": each(self._applied, self.obs_rms)} if self.norm_obs else {}
        return object.__new__, (VecNormalize,), self.__getstate__() | applied


class _Coarse(_Normalizer):
    """Changes each number only as far as it takes to bring its spread within bounds, and its mean within ±1.

    A simulator's own units often hold what matters: a speed that is large beside an angle gives the policy
    a strong response to it from the start, which standardising would take away.
    """

    def _applied(self, measured: Any) -> Any:
        applied, spread = copy(measured), np.sqrt(measured.var + self.epsilon)
        unit = spread / np.minimum(np.maximum(spread, _LEAST_SPREAD), _MOST_SPREAD)
        applied.mean, applied.var = (
            measured.mean - np.minimum(np.maximum(measured.mean, -unit), unit),
            unit**2,
        )
        return applied

    def _normalize_obs(self, obs: Array, obs_rms: RunningMeanStd) -> Array:
        return super()._normalize_obs(obs, self._applied(obs_rms))

    def _unnormalize_obs(self, obs: Array, obs_rms: RunningMeanStd) -> Array:
        return super()._unnormalize_obs(obs, self._applied(obs_rms))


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
        raise BadInput(f"env.normalize_obs needs Box observations, and the agent sees {space}")
    kind, most = (_Coarse, 10 * _MOST_SPREAD) if env.normalize_obs == COARSE else (kind, 10.0)
    is_on = bool(env.normalize_obs)
    return kind(venv, True, is_on, env.normalize_reward, most, gamma=settings.gamma, norm_obs_keys=keys)
