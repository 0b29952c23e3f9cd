"""Writing to and sampling from Stable-Baselines3's replay buffers, as NumPy arrays with no loop over envs."""

from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.vec_env import VecNormalize

from agents.device_replay import OnDevice
from agents.inputs import Obs, as_arrays, each_part
from agents.kernels import Array, F, kernel
from agents.plain import is_untouched


class Transitions(NamedTuple):
    """A minibatch. The TD target is `rewards + discounts × value(next_obs)`."""

    obs: Obs
    actions: Array
    rewards: Array
    """[batch]: the discounted sum over the steps from `obs` to `next_obs`."""
    discounts: Array
    """[batch]: 0 after a termination."""
    next_obs: Obs


def is_plain_buffer(buffer: Any) -> bool:
    kinds = ReplayBuffer, NStepReplayBuffer, DictReplayBuffer
    return is_untouched(buffer, *kinds) and not buffer.optimize_memory_usage


def store(
    buffer: Any, obs: Obs, next_obs: Obs, last: Obs, actions: Array, rewards: Array, infos: Any
) -> None:
    """A plain buffer's `add`, for `infos` held as arrays. `last` replaces the ended rows of `next_obs`."""
    row = buffer.pos
    _write(buffer.observations, row, obs)
    _write(buffer.next_observations, row, next_obs)
    if last is not None:
        _write(buffer.next_observations, (row, infos.done), last)
    buffer.actions[row, :, 0], buffer.rewards[row], buffer.dones[row] = actions, rewards, infos.done
    if buffer.handle_timeout_termination:
        buffer.timeouts[row] = infos.truncated
    buffer.pos = (row + 1) % buffer.buffer_size
    buffer.full |= buffer.pos == 0


def _write(stored: Obs, index: Any, obs: Obs) -> None:
    if isinstance(stored, dict):
        for key, part in stored.items():
            _write(part, index, obs[key])
    else:
        stored[index] = obs.reshape(-1, *stored.shape[2:])


def can_sample_at_once(buffer: Any, normalizer: VecNormalize | None) -> bool:
    return is_plain_buffer(buffer) and not (normalizer is not None and normalizer.norm_reward)


def sample(
    buffer: Any, size: int, gamma: float, normalizer: VecNormalize | None, count: int = 1
) -> Transitions:
    """The minibatch of the buffer's own `sample`, from the same random numbers.

    Where it `can_sample_at_once`, it may be `count` of them, one after another.
    """
    if not can_sample_at_once(buffer, normalizer):
        return _from_tensors(buffer.sample(size, env=normalizer), gamma)
    return _sample(
        buffer, buffer.rewards, buffer.timeouts, size, getattr(buffer, "gamma", gamma), normalizer, count
    )[0]


def sample_through_endings(
    buffer: Any, rewards: Array, size: int, gamma: float, normalizer: VecNormalize | None
) -> tuple[Transitions, Array]:
    """A minibatch of a plain buffer with other `rewards`, in which every ending counts as a truncation.

    With it comes each sample's last transition, as an index into the buffer's flattened arrays.
    """
    return _sample(buffer, rewards, buffer.dones, size, gamma, normalizer, 1)


def _sample(
    buffer: Any,
    rewards: Array,
    timeouts: Array,
    size: int,
    gamma: float,
    normalizer: VecNormalize | None,
    count: int,
) -> tuple[Transitions, Array]:
    rows, envs = np.empty((2, count * size), np.int64)
    for start in range(0, count * size, size):
        rows[start : start + size] = np.random.randint(0, buffer.size(), size=size)
        envs[start : start + size] = np.random.randint(0, buffer.n_envs, size=size)
    firsts, lasts, returns, discounts = _n_step_returns(
        rewards, buffer.dones, timeouts, buffer.pos, rows, envs, getattr(buffer, "n_steps", 1), F(gamma)
    )
    obs, next_obs = _take(buffer.observations, firsts), _take(buffer.next_observations, lasts)
    if normalizer is not None:
        obs, next_obs = normalizer.normalize_obs(obs), normalizer.normalize_obs(next_obs)
    return Transitions(obs, _take(buffer.actions, firsts), returns, discounts, next_obs), lasts


def _from_tensors(batch: Any, gamma: float) -> Transitions:
    discounts = gamma if batch.discounts is None else as_arrays(batch.discounts).ravel()
    rewards, dones = as_arrays(batch.rewards).ravel(), as_arrays(batch.dones).ravel()
    obs, actions, next_obs = map(as_arrays, (batch.observations, batch.actions, batch.next_observations))
    return Transitions(obs, actions, rewards, (1 - dones) * discounts, next_obs)


def _take(stored: Obs, indices: Array) -> Obs:
    """From arrays of [steps, envs, …], by indices into their first two axes together."""

    def rows(part: Any) -> Any:
        if isinstance(part, OnDevice):
            return part[np.divmod(indices, part.shape[1])]
        return part.reshape(-1, *part.shape[2:]).take(indices, axis=0)

    return each_part(rows, stored)


@kernel
def _n_step_returns(
    rewards: Array,
    dones: Array,
    timeouts: Array,
    pos: int,
    rows: Array,
    envs: Array,
    n_steps: int,
    gamma: Any,
) -> tuple[Array, Array, Array, Array]:
    """Each sample's first and last transition, its return between them, and the discount after.

    A return stops at the end of an episode, and at the newest row, which precedes `pos`.
    """
    length, n_envs = rewards.shape
    lasts = np.empty(len(rows), np.int64)
    returns, discounts = np.zeros(len(rows), F), np.ones(len(rows), F)
    for index in range(len(rows)):
        row, env = rows[index], envs[index]
        for step in range(n_steps):
            returns[index] += discounts[index] * rewards[row, env]
            discounts[index] *= gamma
            following = row + 1 if row + 1 < length else 0
            if dones[row, env] or timeouts[row, env] or following == pos or step == n_steps - 1:
                break
            row = following
        lasts[index] = row * n_envs + env
        if dones[row, env] and not timeouts[row, env]:
            discounts[index] = 0
    return rows * n_envs + envs, lasts, returns, discounts
