"""SAC's update for MLPs on the CPU."""

from contextlib import ExitStack
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN, Actor, MultiInputPolicy, SACPolicy
from torch import nn

from agents import replay
from agents.inputs import Obs, as_dense
from agents.kernels import HALF_LOG_TAU, NOT_A_NUMBER, Array, F
from agents.mlp import Mlp
from agents.parameters import FlatParameters
from agents.plain import is_perceptron, is_plain_adam, is_plain_policy, is_plain_weight, is_untouched


class _Actor:
    """a = tanh(μ + σ ε), with ε drawn from torch's generator just as stock draws it."""

    def __init__(self, actor: Any) -> None:
        self.parameters = FlatParameters(actor.parameters(), by_input=False)
        pieces = list(actor.latent_pi), [actor.mu], [actor.log_std]
        self._trunk, self._mean, self._log_std = (Mlp(layers, self.parameters) for layers in pieces)
        self._distribution = actor.action_dist

    def sample(self, obs: Array, keep: bool = False) -> tuple[Array, Array]:
        """Actions, and their log-probabilities."""
        hidden = self._trunk(obs, keep)
        mean, wanted = self._mean(hidden, keep), self._log_std(hidden, keep)
        log_std, noise = wanted.clip(LOG_STD_MIN, LOG_STD_MAX), np.empty_like(mean)
        torch.from_numpy(noise).normal_()
        spread = np.exp(log_std) * noise
        # Near ±1 the loss feels the last bit of tanh, so this is torch's.
        actions = torch.from_numpy(mean + spread).tanh_().numpy()
        slope = 1 - actions * actions
        floored = slope + self._distribution.epsilon
        if keep:
            self._kept = actions, slope, floored, spread, wanted == log_std
        return actions, -(noise * noise / 2 + log_std + HALF_LOG_TAU + np.log(floored)).sum(axis=1)

    def backward(self, q_slope: Array, ent_coef: float) -> None:
        """Set the gradients of the mean of α ln π(a) − Q(a) over the kept sample, given ∂Q/∂a."""
        actions, slope, floored, spread, unclipped = self._kept
        to_mean = (2 * ent_coef * actions / floored - q_slope) * slope / len(actions)
        to_log_std = (to_mean * spread - ent_coef / len(actions)) * unclipped
        self._mean.backward(to_mean)
        self._log_std.backward(to_log_std)
        to_hidden = self._mean.input_gradient(to_mean)
        to_hidden += self._log_std.input_gradient(to_log_std)
        self._trunk.backward(to_hidden)


class _Critics:
    def __init__(self, critic: Any) -> None:
        self.parameters = FlatParameters(critic.parameters(), by_input=False)
        self.networks = [Mlp(list(layers), self.parameters) for layers in critic.q_networks]

    def __call__(self, obs: Array, actions: Array, keep: bool = False) -> Array:
        """A row of values for each network."""
        inputs = np.concatenate([obs, actions], axis=1, dtype=F)
        return np.array([network(inputs, keep)[:, 0] for network in self.networks])

    def least(self, obs: Array, actions: Array) -> tuple[Array, Array]:
        """The least value, and its slope in the action. Each row goes back through one network only."""
        values, slope = self(obs, actions, keep=True), np.empty_like(actions)
        lowest = values.argmin(axis=0)
        for index, network in enumerate(self.networks):
            (rows,) = np.nonzero(lowest == index)
            slope[rows] = network.input_gradient(np.ones((len(rows), 1), F), rows)[:, obs.shape[1] :]
        return values.min(axis=0), slope


class CpuPath:
    def __init__(self, model: Any) -> None:
        self._space = model.policy.observation_space
        self._actor = _Actor(model.actor)
        self._critics, self._targets = _Critics(model.critic), _Critics(model.critic_target)
        self._log_ent_coef = None if model.log_ent_coef is None else FlatParameters([model.log_ent_coef])

    @classmethod
    def of(cls, model: Any) -> Self | None:
        policy, actor, critics = model.policy, model.actor, (model.critic, model.critic_target)
        fits = (
            is_plain_policy(policy, SACPolicy, MultiInputPolicy, Actor, ContinuousCritic)
            and (actor, *critics) == (policy.actor, policy.critic, policy.critic_target)
            and is_untouched(actor.action_dist, SquashedDiagGaussianDistribution)
            and type(actor.latent_pi) is nn.Sequential
            and all(is_perceptron([*actor.latent_pi, head]) for head in (actor.mu, actor.log_std))
            and len(list(actor.parameters())) == len(actor.latent_pi) + 4
            and all(map(_is_plain_critic, critics))
            and [x.shape for x in critics[0].parameters()] == [x.shape for x in critics[1].parameters()]
            and (model.log_ent_coef is None or is_plain_weight(model.log_ent_coef))
        )
        return cls(model) if fits else None

    def _trained(self, model: Any) -> list[tuple[FlatParameters, Any]]:
        pairs = [
            (self._actor.parameters, model.actor.optimizer),
            (self._critics.parameters, model.critic.optimizer),
        ]
        if self._log_ent_coef is not None and model.ent_coef_optimizer is not None:
            pairs.append((self._log_ent_coef, model.ent_coef_optimizer))
        return pairs

    def can_train(self, model: Any) -> bool:
        return all(is_plain_adam(optimizer, flat.weights) for flat, optimizer in self._trained(model))

    def explore(self, obs: Obs) -> Array:
        self._actor.parameters.read()
        actions, log_probs = self._actor.sample(as_dense(obs, self._space))
        if np.isnan(log_probs).any():
            raise FloatingPointError(NOT_A_NUMBER)
        return actions

    def update(self, model: Any, gradient_steps: int, batch_size: int) -> list[dict[str, float]]:
        """Returns what stock logs, for each step."""
        figures, targets = [], self._targets.parameters
        with ExitStack() as stack:
            for flat, optimizer in self._trained(model):
                stack.enter_context(flat.trained_by(optimizer))
            targets.read()
            stack.callback(targets.write)
            for step in range(gradient_steps):
                batch = replay.sample(model.replay_buffer, batch_size, model.gamma, model._vec_normalize_env)
                figures.append(self._learn(model, batch))
                if step % model.target_update_interval == 0:
                    targets.move_towards(self._critics.parameters, model.tau)
        return figures

    def _learn(self, model: Any, batch: replay.Transitions) -> dict[str, float]:
        obs, next_obs = as_dense(batch.obs, self._space), as_dense(batch.next_obs, self._space)
        actions, log_probs = self._actor.sample(obs, keep=True)
        figures = self._learn_ent_coef(model, log_probs)
        ent_coef = figures["ent_coef"]

        next_actions, next_log_probs = self._actor.sample(next_obs)
        future = self._targets(next_obs, next_actions).min(axis=0) - ent_coef * next_log_probs
        targets = batch.rewards + batch.discounts * future
        errors = (self._critics(obs, batch.actions, keep=True) - targets).astype(F)
        for network, error in zip(self._critics.networks, errors, strict=True):
            network.backward(error[:, None] / len(obs))
        self._critics.parameters.step()

        values, slope = self._critics.least(obs, actions)
        self._actor.backward(slope, ent_coef)
        self._actor.parameters.step()
        actor_loss, critic_loss = (
            (ent_coef * log_probs - values).mean(),
            np.square(errors).sum() / len(obs) / 2,
        )
        return figures | {"actor_loss": float(actor_loss), "critic_loss": float(critic_loss)}

    def _learn_ent_coef(self, model: Any, log_probs: Array) -> dict[str, float]:
        """Returns the coefficient as it was before, which this step's losses use."""
        if self._log_ent_coef is None or model.ent_coef_optimizer is None:
            return {"ent_coef": float(model.ent_coef_tensor)}
        weight, grad = self._log_ent_coef.views[model.log_ent_coef][:2]
        grad[:] = -(log_probs + model.target_entropy).mean()
        figures = {"ent_coef": np.exp(weight).item(), "ent_coef_loss": (weight * grad).item()}
        self._log_ent_coef.step()
        return figures


def _is_plain_critic(critic: Any) -> bool:
    networks = critic.q_networks
    return all(type(network) is nn.Sequential and is_perceptron(list(network)) for network in networks) and [
        id(weight) for network in networks for weight in network.parameters()
    ] == list(map(id, critic.parameters()))
