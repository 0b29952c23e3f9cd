"""PPO's steps and update for an MLP on the CPU."""

from typing import Any, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
from torch import nn

from agents.inputs import Obs, as_inputs
from agents.kernels import Array, kernel
from agents.mlp import Mlp
from agents.parameters import FlatParameters
from agents.plain import is_perceptron, is_plain_adam, is_plain_policy, is_untouched
from agents.ppo_distributions import Categorical, Gaussian
from agents.rollout import Choice, Steps, batches


class CpuPath(Steps):
    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._space = policy.observation_space
        self._parameters = FlatParameters(policy.parameters())
        self._actor, self._critic = (Mlp(layers, self._parameters) for layers in _towers(policy))
        self._head: Categorical | Gaussian
        if isinstance(policy.action_dist, DiagGaussianDistribution):
            self._head = Gaussian(*self._parameters.views[policy.log_std][:2])
        else:  # A stored agent that samples its actions must evaluate to its stored returns.
            self._head = Categorical(stock_noise=not isinstance(self._space, spaces.Box | spaces.MultiBinary))

    @classmethod
    def of(cls, policy: Any) -> Self | None:
        fits = (
            is_plain_policy(policy, ActorCriticPolicy, MultiInputActorCriticPolicy)
            and is_untouched(policy.action_dist, CategoricalDistribution, DiagGaussianDistribution)
            and all(type(tower) is nn.Sequential for tower in policy.mlp_extractor.children())
            and all(map(is_perceptron, towers := _towers(policy)))
            and len(list(policy.parameters()))
            == sum(len(layers) + 1 for layers in towers) + isinstance(policy.action_space, spaces.Box)
        )
        return cls(policy) if fits else None

    def can_train(self) -> bool:
        return is_plain_adam(self.policy.optimizer, self._parameters.weights)

    def is_stale(self) -> bool:
        return self._parameters.is_stale()

    def read(self) -> None:
        self._parameters.read()

    def choose(self, obs: Obs, deterministic: bool) -> Array:
        """For discrete actions."""
        self.read()
        logits = self._actor(as_inputs(obs, self._space))
        return logits.argmax(axis=1) if deterministic else self._head.sample(logits)[0]

    def act(self, obs: Obs) -> Choice:
        return *self._head.sample(self._actor.few(as_inputs(obs, self._space))), None

    def values(self, obs: Obs) -> Array:
        return self._critic(as_inputs(obs, self._space)).ravel()

    def update(self, model: PPO, clip_range: float) -> Array:
        """Run the epochs. Returns a row per batch: policy, value and entropy loss, KL, clip fraction."""
        buffer = model.rollout_buffer
        inputs, actions = as_inputs(buffer.observations, self._space), self._head.stored(buffer.actions)
        old, advantages, returns = (x.ravel() for x in (buffer.log_probs, buffer.advantages, buffer.returns))
        ent_coef, vf_coef, normalize = float(model.ent_coef), float(model.vf_coef), model.normalize_advantage
        losses = []
        with self._parameters.trained_by(self.policy.optimizer):
            for rows in batches(model):
                batch, sums = inputs[rows], np.zeros(5)
                outputs, values = self._actor(batch, keep=True), self._critic(batch, keep=True)
                advantage = _advantages(advantages, rows, normalize)
                self._head.gradient(outputs, rows, actions, old, advantage, clip_range, ent_coef, sums)
                sums[1] = _value_gradient(values, rows, returns, vf_coef)
                self._actor.backward(outputs)
                self._critic.backward(values)
                self._parameters.step(model.max_grad_norm)
                losses.append(sums / len(rows))
        return np.array(losses)


def _towers(policy: Any) -> tuple[list[nn.Module], list[nn.Module]]:
    hidden = policy.mlp_extractor
    return [*hidden.policy_net, policy.action_net], [*hidden.value_net, policy.value_net]


@kernel
def _advantages(advantages: Array, rows: Array, normalize: bool) -> Array:
    n, chosen = len(rows), advantages[rows].astype(np.float64)
    if normalize and n > 1:
        chosen = (chosen - chosen.mean()) / (chosen.std() * np.sqrt(n / (n - 1)) + 1e-8)
    return chosen


@kernel
def _value_gradient(values: Array, rows: Array, returns: Array, vf_coef: float) -> float:
    """Replace `values` by the gradient of the loss with respect to them. Returns the summed squared error."""
    total = 0.0
    for index in range(len(rows)):
        error = values[index, 0] - returns[rows[index]]
        values[index, 0] = 2 * vf_coef * error / len(rows)
        total += error * error
    return total
