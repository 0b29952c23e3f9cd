"""Standardise what the policy sees."""

from copy import copy
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from agents.kernels import kernel
from experiments.errors import BadInput
from experiments.settings.schema import COARSE, Settings
from shaping.arrays import add_moments, as_numpy, is_tensor, like, namespace
from shaping.step import Array, each, first_part

_LEAST_SPREAD, _MOST_SPREAD = 0.5, 10.0
_NEVER = 1e-12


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


@kernel
def _count_flags(rows: Array, counts: Array) -> None:
    """Add each column's number of zeros and of ones to the two rows of `counts`."""
    for row in rows:
        for column in range(len(row)):
            counts[0, column] += row[column] == 0
            counts[1, column] += row[column] == 1


def _clipped(values: Any, least: Any, most: Any) -> Any:
    """NumPy's own `clip` takes three times as long."""
    return values.clamp(least, most) if is_tensor(values) else np.minimum(np.maximum(values, least), most)


def _start_empty(statistics: Any) -> None:
    """Stable-Baselines3's first guess of a mean of 0 would count as spread, if the true mean is large."""
    statistics.count = 0
    statistics.flag_counts = np.zeros((2, *statistics.mean.shape), np.int64)


class _Normalizer(VecNormalize):
    """Stock's arithmetic, with no loop over envs, and no statistics of rewards that it does not scale.

    Tensors have statistics of their own on their device, which `read_device` takes over.
    """

    _on_device: Any = None

    def reset(self) -> Any:
        obs: Any = self.venv.reset()
        self.old_obs, self.returns = obs, np.zeros(self.num_envs)
        self._measure(obs)
        return self.normalize_obs(obs)

    def read_device(self) -> None:
        def on_host(statistics: Any) -> Any:
            read = copy(statistics)
            vars(read).update({name: as_numpy(x) for name, x in vars(read).items() if is_tensor(x)})
            return read

        self.obs_rms = each(on_host, self._on_device)

    def step_wait(self) -> Any:
        outcome: Any = self.venv.step_wait()
        obs, rewards, dones, moved = outcome
        self.old_obs, self.old_reward = obs, rewards
        self._measure(obs)
        if self.training and self.norm_reward:
            self._update_reward(rewards)
            self.returns[dones] = 0
        if moved.last is not None:
            moved.last = self.normalize_obs(moved.last)
        rewards = rewards if is_tensor(rewards) else self.normalize_reward(rewards)  # No tensor is scaled.
        return self.normalize_obs(obs), rewards, dones, moved

    def _measure(self, obs: Any) -> None:
        if not (self.training and self.norm_obs):
            return
        if is_tensor(first_part(obs)):
            self._on_device = self._on_device or each(copy, self.obs_rms)
            each(self._update_on_device, self._on_device, obs)
            self._units = each(self._applied, self._on_device)
        else:
            each(self._update, self.obs_rms, obs)

    def _update_on_device(self, statistics: Any, batch: Any) -> None:
        add_moments(statistics, batch.double())
        if hasattr(statistics, "flag_counts"):
            flags = torch.stack([batch == 0, batch == 1]).sum(dim=1)
            statistics.flag_counts = like(batch, statistics.flag_counts) + flags

    def _standardised_tensor(self, units: Any, batch: Any) -> Any:
        standard = (batch - units.mean) * (units.var + self.epsilon).rsqrt()
        return standard.clamp_(-self.clip_obs, self.clip_obs).float()

    def _update(self, statistics: Any, batch: Array) -> None:
        if _is_table(batch):
            statistics.update_from_moments(*_moments(batch), len(batch))
        else:
            statistics.update(batch)

    def normalize_obs(self, obs: Any) -> Any:
        if self.norm_obs and is_tensor(first_part(obs)):
            return each(self._standardised_tensor, self._units, obs)
        if not (self.norm_obs and _is_table(obs)):
            return super().normalize_obs(obs)
        statistics = self._applied(self.obs_rms)
        return _standardised(obs, statistics.mean, np.sqrt(statistics.var + self.epsilon), self.clip_obs)

    def _applied(self, measured: Any) -> Any:
        return measured

    def __reduce__(self) -> tuple[Any, ...]:
        """It is saved as the stock class, which opens without this project."""
        applied = {"obs_rms": each(self._applied, self.obs_rms)} if self.norm_obs else {}
        state = {key: x for key, x in self.__getstate__().items() if key not in ("_on_device", "_units")}
        if self._on_device is not None:  # A GPU's tensors would not open without one.
            state |= {"old_obs": np.array([]), "old_reward": np.array([])}
        return object.__new__, (VecNormalize,), state | applied


class _Coarse(_Normalizer):
    """Changes each number only as far as it takes to bring its spread within bounds, and its mean within ±1.

    A simulator's own units often hold what matters: a speed that is large beside an angle gives the policy
    a strong response to it from the start, which standardising would take away.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        each(_start_empty, self.obs_rms)

    def _update(self, statistics: Any, batch: Array) -> None:
        rows = np.ascontiguousarray(
            batch.reshape(len(batch), -1), float
        )  # A float32 loses a large mean's spread.
        mean, variance = (moment.reshape(batch.shape[1:]) for moment in _moments(rows))
        statistics.update_from_moments(mean, variance, len(batch))
        if hasattr(statistics, "flag_counts"):  # An earlier release's checkpoint has none.
            _count_flags(rows, statistics.flag_counts.reshape(2, -1))

    def _applied(self, measured: Any) -> Any:
        xp = namespace(measured.mean)
        applied, spread = copy(measured), xp.sqrt(measured.var + self.epsilon)
        if hasattr(measured, "flag_counts"):
            # A number that is nearly always 0, or 1, is measured by the times when it is not.
            usual = xp.astype(xp.maximum(*measured.flag_counts), xp.float64)
            unusual = 1 - usual / max(measured.count, 1)
            spread = xp.where(unusual > _NEVER, spread / xp.sqrt(_clipped(unusual, _NEVER, 1.0)), 1.0)
        unit = spread / _clipped(spread, _LEAST_SPREAD, _MOST_SPREAD)
        applied.mean = measured.mean - _clipped(measured.mean, -unit, unit)
        applied.var = unit**2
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
