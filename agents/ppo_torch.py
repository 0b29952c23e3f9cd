"""PPO's steps and update in torch, for a GPU: the update waits for it only at its end."""

from collections.abc import Callable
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
from torch import Tensor

from agents.graphs import Graphed, can_capture
from agents.inputs import Obs, as_tensors, each_part
from agents.kernels import HALF_LOG_TAU, Array
from agents.plain import is_untouched
from agents.rollout import Choice, Steps, batches


class TorchPath(Steps):
    """It calls the policy's own layers and optimiser, so those may be of any kind.

    It builds no distribution object, which would wait for the device to check its input.
    With `graphs`, acting and each minibatch's gradient are CUDA graphs, if the policy's layers allow it.
    """

    def __init__(self, policy: Any, graphs: bool = False) -> None:
        super().__init__(policy)
        self._device = policy.device
        self._gaussian = isinstance(policy.action_dist, DiagGaussianDistribution)
        self._weights = [weight for weight in policy.parameters() if weight.requires_grad]
        self.is_graphed = graphs and can_capture(policy)
        self._choose = Graphed(self._choice) if self.is_graphed else self._choice
        self._differentiate: Callable[..., Any] = (
            Graphed(self._gradients) if self.is_graphed else self._gradients
        )

    @classmethod
    def of(cls, policy: Any, graphs: bool = False) -> Self | None:
        fits = (
            is_untouched(policy, ActorCriticPolicy, ActorCriticCnnPolicy, MultiInputActorCriticPolicy)
            and is_untouched(policy.action_dist, CategoricalDistribution, DiagGaussianDistribution)
            and policy.share_features_extractor
        )
        return cls(policy, graphs) if fits else None

    def can_train(self) -> bool:
        trained = [weight for weight in self.policy.parameters() if weight.requires_grad]
        return list(map(id, trained)) == list(map(id, self._weights))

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
    def _choice(self, obs: Obs, noise: Tensor) -> Tensor:
        """[envs, log-probability + actions]."""
        policy = self.policy
        outputs = policy.action_net(policy.mlp_extractor.forward_actor(policy.extract_features(obs)))
        if self._gaussian:
            actions = outputs + policy.log_std.exp() * noise
        else:  # The Gumbel-max trick.
            outputs = outputs.log_softmax(dim=1)
            actions = (outputs - noise.log()).argmax(dim=1, keepdim=True)
        return torch.column_stack([self._log_prob(outputs, actions), actions])

    def _table(self, obs: Obs) -> Tensor:
        n = len(next(iter(obs.values())) if isinstance(obs, dict) else obs)
        noise = torch.empty(n, self.policy.action_net.out_features, device=self._device)
        table: Tensor = self._choose(obs, noise.normal_() if self._gaussian else noise.exponential_())
        return table

    def sample(self, obs: Obs) -> tuple[Tensor, Tensor]:
        table = self._table(obs).clone()
        return table[:, 1:] if self._gaussian else table[:, 1].long(), table[:, 0]

    def act(self, obs: Obs) -> Choice:
        """It waits for the device once."""
        tensors = as_tensors(obs, self._device)
        table = torch.column_stack([self.value_tensors(tensors), self._table(tensors)]).cpu().numpy()
        return table[:, 2:] if self._gaussian else table[:, 2].astype(np.int64), table[:, 1], table[:, 0]

    def update(self, model: PPO, clip_range: float) -> Array:
        losses = self.losses_of_update(model, clip_range).cpu().numpy()
        if not np.isfinite(losses).all():
            raise FloatingPointError("the loss is not finite: training has diverged")
        return losses

    def losses_of_update(self, model: PPO, clip_range: float) -> Tensor:
        """Run the epochs. Returns a row per batch: policy, value and entropy loss, KL, clip fraction."""
        buffer, optimizer, losses = model.rollout_buffer, self.policy.optimizer, []

        def sent(array: Array) -> Tensor:
            tensor = torch.as_tensor(array, device=self._device)
            return tensor if buffer.generator_ready else tensor.flatten(0, 1)

        figures = [sent(x).flatten() for x in (buffer.log_probs, buffer.advantages, buffer.returns)]
        columns = [each_part(sent, buffer.observations), sent(buffer.actions).float(), *figures]
        # What may change between updates is an input, since a graph would keep a plain number.
        numbers = clip_range, model.ent_coef, model.vf_coef, model.max_grad_norm, model.normalize_advantage
        settings = torch.tensor(numbers, dtype=torch.float32, device=self._device)
        for chosen in batches(model):
            rows = torch.from_numpy(chosen).to(self._device, non_blocking=True)
            batch = [each_part(lambda part, rows=rows: part[rows], column) for column in columns]  # type: ignore[misc]
            loss, gradients = self._differentiate(*batch, settings)
            for weight, gradient in zip(self._weights, gradients, strict=True):
                weight.grad = gradient
            optimizer.step()
            losses.append(loss.clone())
        return torch.stack(losses)

    def _gradients(
        self,
        obs: Obs,
        action: Tensor,
        old_log_prob: Tensor,
        advantage: Tensor,
        target: Tensor,
        settings: Tensor,
    ) -> tuple[Tensor, list[Tensor | None]]:
        """A minibatch's row of losses, and its clipped gradients."""
        clip_range, ent_coef, vf_coef, max_grad_norm, normalize = settings
        if len(advantage) > 1:
            standardised = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            advantage = torch.where(normalize > 0, standardised, advantage)
        outputs, values = self._forward(obs)
        log_ratio = self._log_prob(outputs, action) - old_log_prob
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.min(advantage * ratio, advantage * clipped).mean()
        value_loss = torch.nn.functional.mse_loss(values, target)
        entropy_loss = -self._entropy(outputs)
        loss = policy_loss + ent_coef * entropy_loss + vf_coef * value_loss
        gradients = torch.autograd.grad(loss, self._weights, allow_unused=True)
        with torch.no_grad():
            norm = torch.nn.utils.get_total_norm([gradient for gradient in gradients if gradient is not None])
            factor = (max_grad_norm / (norm + 1e-6)).clamp(max=1)
            kl, clip_fraction = (ratio - 1 - log_ratio).mean(), (ratio != clipped).float().mean()
            row = torch.stack([policy_loss, value_loss, entropy_loss, kl, clip_fraction])
            return row, [None if gradient is None else gradient * factor for gradient in gradients]
