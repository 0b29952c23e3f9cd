"""Make PPO learn the same whatever the unit of its rewards."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

_MEMORY = 0.9  # The weight of earlier rollouts in the mean square of the returns.


class NormalizeValues(BaseCallback):
    """For each update, the critic's targets and its last layer are divided by the targets' root mean square.

    That is PopArt (van Hasselt et al. 2016) without the shift. The layer is multiplied back afterwards, so
    values are in the reward's own unit whenever anything else reads them. No reward is touched, which leaves
    every guarantee alone. The critic starts at 0, since a random start would be large beside small rewards.
    """

    def __init__(self) -> None:
        super().__init__()
        self._unit = 1.0

    def _on_training_start(self) -> None:
        if not hasattr(self.model, "mean_square_return"):
            self.model.mean_square_return = 0.0  # type: ignore[attr-defined]
            self._multiply_critic(0.0)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        model: Any = self.model
        buffer = model.rollout_buffer
        now = float(np.mean(np.square(buffer.returns, dtype=float)))
        model.mean_square_return = max(now, _MEMORY * model.mean_square_return + (1 - _MEMORY) * now)
        self._unit = model.mean_square_return**0.5 if model.mean_square_return > 1e-40 else 1.0
        for part in (buffer.returns, buffer.values, buffer.advantages):
            part /= self._unit
        self._multiply_critic(1 / self._unit)

    def _on_rollout_start(self) -> None:
        self._multiply_critic(self._unit)
        self._unit = 1.0

    _on_training_end = _on_rollout_start

    @torch.no_grad()
    def _multiply_critic(self, factor: float) -> None:
        for weight in self.model.policy.value_net.parameters():  # type: ignore[union-attr]
            weight.mul_(factor)
