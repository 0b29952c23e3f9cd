"""PPO's steps and update on a GPU: a step waits for it once, and the update only at its end."""

from typing import Any, Self

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution
from stable_baselines3.common.policies import (
    ActorCriticCnnPolicy,
    ActorCriticPolicy,
    MultiInputActorCriticPolicy,
)
from stable_baselines3.common.utils import obs_as_tensor
from torch import Tensor

from agents.inputs import Obs, each_part
from agents.kernels import HALF_LOG_TAU, Array
from agents.plain import is_untouched
from agents.rollout import Choice, Steps, batches


class CudaPath(Steps):
    """It calls the policy's own layers and optimiser, so those may be of any kind.

    It builds no distribution object, which would wait for the device to check its input.
    """

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._device = policy.device
        self._gaussian = isinstance(policy.action_dist, DiagGaussianDistribution)

    @classmethod
    def of(cls, policy: Any) -> Self | None:
        fits = (
            is_untouched(policy, ActorCriticPolicy, ActorCriticCnnPolicy, MultiInputActorCriticPolicy)
            and is_untouched(policy.action_dist, CategoricalDistribution, DiagGaussianDistribution)
            and policy.share_features_extractor
        )
        return cls(policy) if fits else None

    def can_train(self) -> bool:
        return True

    def _forward(self, obs: Obs) -> tuple[Tensor, Tensor]:
        """Means or log-probabilities, and values."""
        policy = self.policy
        actor, critic = policy.mlp_extractor(policy.extract_features(obs))
        outputs = policy.action_net(actor)
        return outputs if self._gaussian else outputs.log_softmax(dim=1), policy.value_net(critic).flatten()

    def _log_prob(self, outputs: Tensor, actions: Tensor) -> Tensor:
        if not self._gaussian:
            return outputs.gather(1, actions.long())[:, 0]
        log_std: Tensor = self.policy.log_std
        return -(((actions - outputs) / log_std.exp()).square() / 2 + log_std + HALF_LOG_TAU).sum(dim=1)

    def _entropy(self, outputs: Tensor) -> Tensor:
        if not self._gaussian:
            return -(outputs.exp() * outputs).sum(dim=1).mean()
        log_std: Tensor = self.policy.log_std
        return (log_std + HALF_LOG_TAU + 0.5).sum()

    @torch.no_grad()
    def act(self, obs: Obs) -> Choice:
        outputs, values = self._forward(obs_as_tensor(obs, self._device))
        if self._gaussian:
            actions = outputs + self.policy.log_std.exp() * torch.randn_like(outputs)
        else:  # The Gumbel-max trick.
            actions = (outputs - torch.empty_like(outputs).exponential_().log()).argmax(dim=1, keepdim=True)
        table = torch.column_stack([self._log_prob(outputs, actions), values, actions]).cpu().numpy()
        return table[:, 2:] if self._gaussian else table[:, 2].astype(np.int64), table[:, 0], table[:, 1]

    def update(self, model: PPO, clip_range: float) -> Array:
        buffer, chosen = model.rollout_buffer, list(batches(model))

        def sent(array: Array) -> Tensor:
            tensor = torch.as_tensor(array, device=self._device)
            return tensor if buffer.generator_ready else tensor.flatten(0, 1)

        order = torch.as_tensor(np.concatenate(chosen), device=self._device).split(list(map(len, chosen)))
        figures = [sent(x).flatten() for x in (buffer.log_probs, buffer.advantages, buffer.returns)]
        columns = [each_part(sent, buffer.observations), sent(buffer.actions).float(), *figures]
        losses = torch.stack([self._learn(model, columns, rows, clip_range) for rows in order]).cpu().numpy()
        if not np.isfinite(losses).all():
            raise FloatingPointError("the loss is not finite: training has diverged")
        return losses

    def _learn(self, model: PPO, columns: list[Obs], rows: Tensor, clip_range: float) -> Tensor:
        policy = self.policy
        obs, action, old_log_prob, advantage, target = (each_part(lambda x: x[rows], c) for c in columns)
        if model.normalize_advantage and len(rows) > 1:
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        outputs, values = self._forward(obs)
        log_ratio = self._log_prob(outputs, action) - old_log_prob
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.min(advantage * ratio, advantage * clipped).mean()
        value_loss = torch.nn.functional.mse_loss(values, target)
        entropy_loss = -self._entropy(outputs)
        policy.optimizer.zero_grad()
        (policy_loss + model.ent_coef * entropy_loss + model.vf_coef * value_loss).backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), model.max_grad_norm)
        policy.optimizer.step()
        with torch.no_grad():
            kl, clip_fraction = (ratio - 1 - log_ratio).mean(), (ratio != clipped).float().mean()
            return torch.stack([policy_loss, value_loss, entropy_loss, kl, clip_fraction])
