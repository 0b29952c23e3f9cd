"""Filling and reading a stock rollout buffer, for any of PPO's paths."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.utils import obs_as_tensor
from torch import Tensor

from agents.inputs import Obs, as_tensors, each_part
from agents.kernels import Array, F, kernel

Choice: TypeAlias = tuple[Array, Array, Array | None]
"""Actions, their log-probabilities, and the states' values unless those are left for later."""


class Steps:
    """Acting through the policy's own methods. The faster paths override it."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def is_stale(self) -> bool:
        """Whether the policy's weights have changed since the last `read`."""
        return False

    def read(self) -> None:
        pass

    @torch.no_grad()
    def act(self, obs: Obs) -> Choice:
        actions, values, log_probs = self.policy(obs_as_tensor(obs, self.policy.device))
        return actions.cpu().numpy(), log_probs.cpu().numpy(), values.flatten().cpu().numpy()

    @torch.no_grad()
    def sample(self, obs: Obs) -> tuple[Tensor, Tensor]:
        """Actions and their log-probabilities, for observations that are tensors."""
        actions, _, log_probs = self.policy(obs)
        return actions, log_probs

    @torch.no_grad()
    def value_tensors(self, obs: Obs) -> Tensor:
        values: Tensor = self.policy.predict_values(as_tensors(obs, self.policy.device))
        return values.flatten()

    def values(self, obs: Obs) -> Array:
        return self.value_tensors(obs).cpu().numpy()


class Rollout:
    """Values that are not needed for acting are computed together, which is quicker than step by step."""

    def __init__(self, buffer: RolloutBuffer, path: Steps, gamma: float) -> None:
        self._buffer, self._path, self._gamma = buffer, path, gamma
        self._acted = self._valued = 0
        self._cuts: list[tuple[Array, Array, Obs]] = []
        path.read()

    def act(self, obs: Obs) -> Array:
        buffer, step = self._buffer, self._acted
        actions, buffer.log_probs[step], values = self._path.act(obs)
        stored: Obs = buffer.observations
        if isinstance(stored, dict):
            for key, part in stored.items():
                part[step] = obs[key].reshape(part.shape[1:])
        else:
            stored[step] = obs.reshape(stored.shape[1:])
        buffer.actions[step] = actions.reshape(buffer.actions.shape[1:])
        self._acted, self._obs = step + 1, obs
        if values is not None:
            buffer.values[step], self._valued = values, step + 1
        return actions

    def go_on_with(self, path: Steps) -> None:
        """After a callback, which may have changed the policy. Past steps keep the values that they had."""
        if path is not self._path or path.is_stale():
            self._settle()
            self._path = path
            path.read()

    def add(self, rewards: Array, starts: Any, dones: Array, infos: Any) -> None:
        """`infos` may name its `cuts` itself, which spares a loop over the envs."""
        buffer, step = self._buffer, self._acted - 1
        buffer.rewards[step], buffer.episode_starts[step], buffer.pos = rewards, starts, step + 1
        if cuts := infos.cuts() if hasattr(infos, "cuts") else _cuts(dones, infos):
            self._cuts.append((np.full(len(cuts[0]), step), cuts[0], cuts[1]))

    def _settle(self) -> None:
        buffer, pending = self._buffer, slice(self._valued, self._acted)
        if self._cuts:
            steps, env_ids, last = (
                joined(np.concatenate, column) for column in zip(*self._cuts, strict=True)
            )
            buffer.rewards[steps, env_ids] += self._gamma * self._path.values(last)
        if self._valued < self._acted:
            values = self._path.values(each_part(lambda part: part[pending], buffer.observations))
            buffer.values[pending] = values.reshape(-1, buffer.n_envs)
        self._cuts, self._valued = [], self._acted

    def finish(self, obs: Obs, dones: Array) -> Array:
        """Compute the advantages and returns. Returns the values of `obs`, which follows the last step."""
        self._settle()
        buffer, last_values = self._buffer, self._path.values(obs)
        values, ends = np.vstack([buffer.values, last_values]), np.vstack([buffer.episode_starts[1:], dones])
        gamma, decay = F(1) * buffer.gamma, F(1) * (buffer.gamma * buffer.gae_lambda)
        _estimate_advantages(buffer.rewards, values, 1 - ends.astype(F), gamma, decay, buffer.advantages)
        buffer.returns, buffer.full = buffer.advantages + buffer.values, buffer.pos == buffer.buffer_size
        return last_values

    def tensor(self, name: str) -> Any:
        """One of the tensors that stock has at hand during a step."""
        if name == "obs_tensor":
            return obs_as_tensor(self._obs, self._buffer.device)
        if name == "values":
            return self._buffer.to_torch(self._path.values(self._obs)[:, None])
        return self._buffer.to_torch(self._buffer.log_probs[self._acted - 1])


def _cuts(dones: Array, infos: list[dict[str, Any]]) -> tuple[Array, Obs] | None:
    """The envs that were truncated, with their last observations."""
    ended = ((index, infos[index]) for index in np.flatnonzero(dones).tolist())
    cut = {
        index: info.get("terminal_observation") for index, info in ended if info.get("TimeLimit.truncated")
    }
    cut = {index: last for index, last in cut.items() if last is not None}
    return (np.array(list(cut)), joined(np.stack, list(cut.values()))) if cut else None


def last_observations(dones: Array, infos: Any) -> Obs:
    """Of the envs that are done."""
    if hasattr(infos, "cuts") and not infos.is_unpacked:
        return infos.last
    return joined(
        np.stack, [infos[index]["terminal_observation"] for index in np.flatnonzero(dones).tolist()]
    )


def joined(join: Any, observations: Sequence[Obs]) -> Obs:
    if isinstance(observations[0], dict):
        return {key: join([obs[key] for obs in observations]) for key in observations[0]}
    return join(observations)


@kernel
def _estimate_advantages(
    rewards: Array, values: Array, going_on: Array, gamma: Any, decay: Any, out: Array
) -> None:
    """Stock's generalised advantage estimate, rounded as stock rounds it."""
    for env in range(rewards.shape[1]):
        advantage = F(0)
        for step in range(len(rewards) - 1, -1, -1):
            future = gamma * values[step + 1, env] * going_on[step, env]
            error = rewards[step, env] + future - values[step, env]
            advantage = error + decay * going_on[step, env] * advantage
            out[step, env] = advantage


def batches(model: PPO) -> Iterator[Array]:
    """Stock's batches of every epoch, as rows of the buffer's flattened arrays."""
    buffer = model.rollout_buffer
    for _ in range(model.n_epochs):
        order = np.random.permutation(buffer.buffer_size * buffer.n_envs)
        if not buffer.generator_ready:  # Stock numbers samples env by env, and its `get` stores them so.
            env_ids, steps = np.divmod(order, buffer.buffer_size)
            order = steps * buffer.n_envs + env_ids
        size = model.batch_size or len(order)
        for start in range(0, len(order), size):
            yield order[start : start + size]


class WithStockLocals(CallbackList):
    """Lets callbacks read the tensors among stock's `locals`. Each is made only when it is asked for."""

    def on_training_start(self, locals_: dict[str, Any], globals_: dict[str, Any]) -> None:
        super().on_training_start(_Locals(locals_), globals_)

    def on_rollout_start(self) -> None:
        for name in (*_Locals.TENSORS, "rollout"):
            self.locals.pop(name, None)
        super().on_rollout_start()


class _Locals(dict[str, Any]):
    TENSORS = ("obs_tensor", "values", "log_probs")

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or (name in self.TENSORS and "rollout" in self)

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self["rollout"].tensor(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401
