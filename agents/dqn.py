"""DQN with four options that Stable-Baselines3's lacks, and a faster path for an MLP on the CPU."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor, nn

from agents import replay
from agents.device_replay import is_on_device, move_if_it_fits
from agents.dqn_cpu import CpuPath
from agents.dqn_value_heads import DqnValueHeads
from agents.inputs import Obs, as_tensors, is_batch
from agents.kernels import Array
from agents.q_layers import make_dueling, with_layer_norm
from agents.tunable import Tunable
from agents.value_heads import WithValueHeads

_LARGEST_VALUE = 10.0  # What the largest discounted sum of rewards so far comes to, in `value_unit`s.


class DQN(WithValueHeads, Tunable[CpuPath], sb3.DQN):
    """A drop-in `stable_baselines3.DQN`. `tuned` tells whether the faster path is in use.

    Both paths draw the same random numbers, so they explore alike and replay the same batches.

    - `layer_norm` normalises each hidden layer of the MLP (Gallici et al. 2025), with no gain or bias.
    - `double` lets the online network choose the target's next action (van Hasselt et al. 2016).
    - `dueling` learns Q as a value plus advantages. Only this class opens a model that was saved with it.
    - `normalize_values` learns Q in `value_unit`s, which makes it the same whatever the reward's unit.
    """

    _heads_class = DqnValueHeads

    def __init__(
        self,
        *args: Any,
        layer_norm: bool = False,
        double: bool = False,
        dueling: bool = False,
        normalize_values: bool = False,
        **kwargs: Any,
    ) -> None:
        self.double, self.dueling, self.normalize_values = double, dueling, normalize_values
        self._largest_return = 0.0
        if layer_norm:
            kwargs["policy_kwargs"] = with_layer_norm(kwargs.get("policy_kwargs"))
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        if (
            self._vec_normalize_env is None
            and self.env is not None
            and replay.is_plain_buffer(self.replay_buffer)
        ):
            move_if_it_fits(self.replay_buffer, self.device)
        if self.dueling:
            make_dueling(self.q_net.q_net)
            make_dueling(self.q_net_target.q_net)
            self.q_net_target.load_state_dict(self.q_net.state_dict())
            self.policy.optimizer.param_groups[0]["params"] = list(self.q_net.parameters())

    @property
    def value_unit(self) -> float:
        """Q in the reward's unit is this times the network's output."""
        return self._largest_return / _LARGEST_VALUE or 1.0

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        self._running_returns = np.zeros(self.n_envs)
        return super()._setup_learn(*args, **kwargs)

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Array, new_obs: Any, reward: Array, dones: Array, infos: Any
    ) -> None:
        if hasattr(infos, "cuts") and not infos.is_unpacked and replay.is_plain_buffer(replay_buffer):
            self._store_arrays(replay_buffer, buffer_action, new_obs, reward, infos)
        else:
            super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        if self.normalize_values:
            self._running_returns = self.gamma * self._running_returns + reward
            if (largest := float(np.abs(self._running_returns).max())) > self._largest_return:
                self._change_unit(largest)
            self._running_returns[dones] = 0

    def _store_arrays(self, buffer: Any, actions: Array, new_obs: Any, rewards: Array, infos: Any) -> None:
        """What Stable-Baselines3's method does, with no loop over the envs."""
        obs, original, last = self._last_obs, new_obs, infos.last
        if (normalizer := self._vec_normalize_env) is not None:
            obs, original, rewards = self._last_original_obs, normalizer.old_obs, normalizer.old_reward
            last = last if last is None else normalizer.unnormalize_obs(last)
        replay.store(buffer, obs, original, last, actions, rewards, infos)
        self._last_obs, self._last_original_obs = new_obs, obs if normalizer is None else original

    @torch.no_grad()
    def _change_unit(self, largest_return: float) -> None:
        """As in PopArt (van Hasselt et al. 2016), the last layer keeps what has been learned unchanged."""
        if self._n_updates and self._largest_return:
            for network in (self.q_net, self.q_net_target):
                last = [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1]
                for weight in last.parameters():
                    weight.mul_(self._largest_return / largest_return)
        self._largest_return = largest_return

    def _parts(self) -> list[Any]:
        return [self.policy, self.q_net, self.q_net_target]

    def _new_path(self) -> CpuPath | None:
        return CpuPath.of(self)

    def _can_train(self, path: CpuPath) -> bool:
        return path.can_train(self.policy.optimizer)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if self.value_heads is not None:
            self.value_heads.train(gradient_steps, batch_size)
        path = self._training_path()
        is_stock = not (self.double or self.normalize_values or is_on_device(self.replay_buffer))
        if gradient_steps < 1 or (path is None and is_stock):
            return super().train(gradient_steps, batch_size)
        self._update_learning_rate(self.policy.optimizer)
        if path is None:
            loss = self._train_in_torch(gradient_steps, batch_size)
        else:
            loss = path.update(self, gradient_steps, batch_size)
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", loss)

    def _train_in_torch(self, gradient_steps: int, batch_size: int) -> float:
        """For any network and device. Returns the mean loss."""
        self.policy.set_training_mode(True)
        losses = []
        for _ in range(gradient_steps):
            batch = self._sample(batch_size)
            values = self.q_net(batch.observations).gather(1, batch.actions.long())
            loss = torch.nn.functional.smooth_l1_loss(values, self._targets(batch))
            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    def _sample(self, size: int) -> ReplayBufferSamples:
        buffer: Any = self.replay_buffer
        if not is_on_device(buffer):
            return buffer.sample(size, env=self._vec_normalize_env)  # type: ignore[no-any-return]
        sampled = replay.sample(buffer, size, self.gamma, None)
        obs, actions, rewards, discounts, next_obs = (as_tensors(part, self.device) for part in sampled)
        dones = torch.zeros(size, 1, device=self.device)  # The discounts hold them.
        return ReplayBufferSamples(obs, actions, next_obs, dones, rewards[:, None], discounts[:, None])

    @torch.no_grad()
    def _targets(self, batch: ReplayBufferSamples) -> Tensor:
        next_values: Tensor = self.q_net_target(batch.next_observations)
        choosing = self.q_net(batch.next_observations) if self.double else next_values
        future = next_values.gather(1, choosing.argmax(dim=1, keepdim=True))
        discounts = self.gamma if batch.discounts is None else batch.discounts
        return batch.rewards / self.value_unit + (1 - batch.dones) * discounts * future

    def _on_step(self) -> None:
        is_due = (self._n_calls + 1) % max(self.target_update_interval // self.n_envs, 1) == 0
        if not is_due or (path := self._acting_path()) is None:
            return super()._on_step()
        self._n_calls += 1
        path.update_target(self.tau)
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Array, Any]:
        if not is_batch(observation, self.observation_space) or (path := self._acting_path()) is None:
            return super().predict(observation, state, episode_start, deterministic)
        if not deterministic and np.random.rand() < self.exploration_rate:
            return self._random_actions(observation), state
        return path.q_values(observation).argmax(axis=1), state

    def _random_actions(self, obs: Obs) -> Array:
        """These are the draws of one `sample` for each row."""
        space: Any = self.action_space
        rows = next(iter(obs.values())) if isinstance(obs, dict) else obs
        actions: Array = space.start + space.np_random.integers(space.n, size=len(rows), dtype=space.dtype)
        return actions

    def _sample_action(self, learning_starts: int, *args: Any, **kwargs: Any) -> tuple[Array, Array]:
        heads, obs = self.value_heads, self._last_obs
        if heads is None or not heads.live or self.num_timesteps < learning_starts:
            return super()._sample_action(learning_starts, *args, **kwargs)
        if np.random.rand() < self.exploration_rate:
            actions = self._random_actions(obs)
        else:
            actions = heads.greedy_actions(obs, self.value_unit * self._q_values(obs))
        return actions, actions

    def _q_values(self, obs: Obs) -> Array:
        if (path := self._acting_path()) is not None:
            return path.q_values(obs)
        with torch.no_grad():
            values: Array = self.q_net(as_tensors(obs, self.device)).cpu().numpy()
        return values
