"""PPO that takes a faster path where one does the same mathematics, and the stock path elsewhere."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv

from agents.inputs import are_tensors, as_arrays, as_tensors, is_batch
from agents.kernels import Array
from agents.plain import is_untouched
from agents.ppo_cpu import CpuPath
from agents.ppo_torch import TorchPath
from agents.ppo_value_heads import OnPolicyValueHeads
from agents.rollout import Rollout, Steps, WithStockLocals
from agents.tensor_rollout import TensorRollout
from agents.tunable import Tunable

_LOSSES = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")

WORK_FOR_A_GPU = 5e7
"""Weights times batch size. A CPU core takes about as long over this as a GPU takes to launch any update."""


class PPO(OnPolicyValueHeads, Tunable[CpuPath | TorchPath], sb3.PPO):
    """A drop-in `stable_baselines3.PPO`. `tuned` tells whether a faster path is in use.

    On the CPU's, the buffer's values and bootstrapped rewards are filled in when the rollout ends.
    `cuda_graphs` replays acting and the gradient as CUDA graphs, in TF32.
    """

    def __init__(self, *args: Any, cuda_graphs: bool = False, **kwargs: Any) -> None:
        self.cuda_graphs = cuda_graphs
        super().__init__(*args, **kwargs)

    @property
    def sees_tensors(self) -> bool:
        """Whether the env gives tensors, which then stay on their device."""
        return are_tensors(self._last_obs)

    def _maybe_recommend_cpu(self, mlp_class_name: str = "ActorCriticPolicy") -> None:
        if self.batch_size * sum(weight.numel() for weight in self.policy.parameters()) < WORK_FOR_A_GPU:
            super()._maybe_recommend_cpu(mlp_class_name)

    def _parts(self) -> list[Any]:
        return [self.policy, getattr(self.policy, "action_dist", None), self.sees_tensors, self.cuda_graphs]

    def _new_path(self) -> CpuPath | TorchPath | None:
        if self.device.type == "cpu" and not self.sees_tensors:
            return CpuPath.of(self.policy)
        return TorchPath.of(self.policy, self.cuda_graphs and self.device.type == "cuda")

    def _excluded_save_params(self) -> list[str]:
        of_the_env = ["_last_obs", "_last_original_obs", "_last_episode_starts"] if self.sees_tensors else []
        return [*super()._excluded_save_params(), *of_the_env]  # A GPU's tensors would not open without one.

    def _can_train(self, path: CpuPath | TorchPath) -> bool:
        plain_buffer = is_untouched(self.rollout_buffer, RolloutBuffer, DictRolloutBuffer)
        return plain_buffer and self.clip_range_vf is None and self.target_kl is None and path.can_train()

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        outermost = WithStockLocals([])
        outermost.init_callback(self)
        outermost.callbacks.append(super()._init_callback(callback, progress_bar))
        return outermost

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        if not (self.sees_tensors or (self.tuned and rollout_buffer is self.rollout_buffer)):
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        kind = TensorRollout if self.sees_tensors else Rollout
        rollout = kind(rollout_buffer, self._acting_path() or Steps(self.policy), self.gamma)
        box = self.action_space if isinstance(self.action_space, spaces.Box) else None
        if box is not None:
            low, high = (
                as_tensors(end, self.device) if self.sees_tensors else end for end in (box.low, box.high)
            )
            xp: Any = torch if self.sees_tensors else np
        for n_steps in range(n_rollout_steps):  # noqa: B007  (Callbacks know stock's names for these.)
            actions = clipped_actions = rollout.act(self._last_obs)
            if box is not None:
                actions = actions.reshape(-1, *box.shape)
                clipped_actions = xp.minimum(xp.maximum(actions, low), high)
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._update_info_buffer(infos, dones)
            rollout.go_on_with(self._acting_path() or Steps(self.policy))
            rollout.add(rewards, self._last_episode_starts, dones, infos)
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        values = rollout_buffer.to_torch(rollout.finish(new_obs, dones)[:, None])
        n_steps = n_rollout_steps
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _update(self) -> None:
        if (path := self._training_path()) is None:
            buffer = self.rollout_buffer
            buffer.observations, buffer.actions = as_arrays(buffer.observations), as_arrays(buffer.actions)
            return super()._update()
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        clip_range = float(self.clip_range(self._current_progress_remaining))  # type: ignore[operator]
        losses = path.update(self, clip_range)
        self._n_updates += self.n_epochs

        figures = dict(zip(_LOSSES, losses.mean(axis=0), strict=True))
        figures["approx_kl"] = losses[-len(losses) // self.n_epochs :, 3].mean()  # Stock: the last epoch.
        figures["loss"] = losses[-1, :3] @ [1, self.vf_coef, self.ent_coef]
        buffer = self.rollout_buffer
        figures["explained_variance"] = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        if hasattr(self.policy, "log_std"):
            figures["std"] = self.policy.log_std.exp().mean().item()
        for name, value in {**figures, "clip_range": clip_range}.items():
            self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Array, Any]:
        # Continuous actions stay stock's to the last bit: a simulator with contacts magnifies rounding,
        # and a saved agent should score the same whichever class opens it.
        if isinstance(self.action_space, spaces.Discrete) and is_batch(observation, self.observation_space):
            path = self._acting_path()
            if isinstance(path, CpuPath):
                return path.choose(observation, deterministic), state
        return super().predict(observation, state, episode_start, deterministic)
