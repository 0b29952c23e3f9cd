"""Keep the rewards in a replay buffer at today's weights."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from shaping.step import Floats
from shaping.wrappers.vec_env import ShapedVecEnv

_REWRITTEN_PER_STEP = 2000  # Numbers. It bounds the cost of following a weight that changes on every step.


class ForgetAnnealed(BaseCallback):
    """For DQN and SAC, which would go on replaying each reward as it was collected.

    Beside each stored reward this keeps its unweighted parts. When annealing, a schedule or a constraint
    moves a weight, the rewards are computed again, so no experience is thrown away. The parts live on the
    buffer, and are saved with it. `reward_scale` is any constant factor between `venv` and the learner.
    """

    _buffer: Any

    def __init__(self, venv: ShapedVecEnv, reward_scale: float = 1.0) -> None:
        super().__init__()
        self._manager = venv.manager
        self._reward_scale = reward_scale

    def _on_training_start(self) -> None:
        manager = self._manager
        self._buffer = getattr(self.model, "replay_buffer", None)
        self._is_needed = self._buffer is not None and bool(manager.moving)
        for limit in manager.constraints.values():
            limit.is_replayed = self._buffer is not None
        self._seen: list[float] = []
        self._written: list[float] = []
        self._written_at = self.num_timesteps
        if hasattr(self._buffer, "shaping_parts"):
            self._buffer.reward_parts = self._upgraded(vars(self._buffer).pop("shaping_parts"))
        elif self._is_needed and not hasattr(self._buffer, "reward_parts"):
            # What is already stored counts as base reward.
            self._buffer.reward_parts = np.zeros((len(manager.last_parts), *self._buffer.rewards.shape))
            self._buffer.reward_parts[0] = self._buffer.rewards / self._reward_scale

    def _on_step(self) -> bool:
        if self._is_needed:
            self._buffer.reward_parts[:, self._buffer.pos] = self._manager.last_parts
        return True

    def _on_rollout_end(self) -> None:
        if not self._is_needed:
            return
        weights, size = self._manager.weights, self._buffer.size()
        # A potential's last change of weight enters the reward one step later.
        now = [
            *weights.factors,
            *(limit.price for limit in self._manager.constraints.values()),
            *self._manager.last_weights.factors,
        ]
        parts = self._buffer.reward_parts[:, :size]
        is_affordable = (self.num_timesteps - self._written_at) * _REWRITTEN_PER_STEP >= parts.size
        if now != self._written and (is_affordable or now == self._seen):
            self._buffer.rewards[:size] = self._reward_scale * weights.combine(parts)
            self._written, self._written_at = now, self.num_timesteps
        self._seen = now

    def _upgraded(self, parts: Floats) -> Floats:
        """Earlier releases kept a row for the floor, and each term's scale and annealing inside its row."""
        manager, buffer = self._manager, self._buffer
        ages = (buffer.pos - 1 - np.arange(buffer.buffer_size)) % buffer.buffer_size + 1
        collected_at = manager.steps - ages * manager.num_envs
        for row, entry in enumerate(manager.spec.terms.values(), start=1):
            parts[row] /= entry.scale or 1.0
            if entry.anneal is not None:
                factors = np.interp(collected_at, entry.anneal.steps, entry.anneal.factors)
                parts[row] /= np.where(factors, factors, 1.0)[:, None]
        return parts if manager.spec.floor is None else np.delete(parts, 1 + len(manager.terms), axis=0)
