"""DQN's actions and update for an MLP on the CPU."""

from typing import Any, Self

import numpy as np
from stable_baselines3.dqn.policies import DQNPolicy, MultiInputPolicy, QNetwork
from torch import nn

from agents import replay
from agents.inputs import Obs, as_inputs
from agents.kernels import Array, F, kernel
from agents.mlp import Mlp
from agents.parameters import FlatParameters
from agents.plain import is_perceptron, is_plain_adam, is_plain_policy
from agents.q_layers import Dueling

_ROWS_AT_ONCE = 1024


def _mlp_of(network: QNetwork) -> list[nn.Module]:
    layers = list(network.q_net)
    return layers[:-1] if type(layers[-1]) is Dueling else layers


class _Network:
    def __init__(self, network: QNetwork) -> None:
        self.parameters = FlatParameters(network.parameters())
        self._mlp = Mlp(_mlp_of(network), self.parameters)
        self._dueling: Array | None = None
        if type(network.q_net[-1]) is Dueling:  # It is linear, so a matrix of [1 + actions, actions].
            n = int(network.action_space.n)
            self._dueling = np.vstack([np.ones(n), np.eye(n) - 1 / n]).astype(F)

    def __call__(self, inputs: Any, keep: bool = False) -> Array:
        outputs = self._mlp(inputs, keep)
        return outputs if self._dueling is None else outputs @ self._dueling

    def backward(self, delta: Array) -> None:
        self._mlp.backward(delta if self._dueling is None else delta @ self._dueling.T)

    @staticmethod
    def fits(network: QNetwork) -> bool:
        return (
            type(network.q_net) is nn.Sequential
            and is_perceptron(layers := _mlp_of(network))
            and len(list(network.parameters())) == len(layers) + 1
        )


class CpuPath:
    def __init__(self, model: Any) -> None:
        self._space = model.policy.observation_space
        self._online, self._target = _Network(model.q_net), _Network(model.q_net_target)

    @classmethod
    def of(cls, model: Any) -> Self | None:
        policy, networks = model.policy, (model.q_net, model.q_net_target)
        fits = (
            is_plain_policy(policy, DQNPolicy, MultiInputPolicy, QNetwork, Dueling)
            and networks == (policy.q_net, policy.q_net_target)
            and all(map(_Network.fits, networks))
            and [x.shape for x in networks[0].parameters()] == [x.shape for x in networks[1].parameters()]
        )
        return cls(model) if fits else None

    def can_train(self, optimizer: Any) -> bool:
        return is_plain_adam(optimizer, self._online.parameters.weights)

    def q_values(self, obs: Obs) -> Array:
        self._online.parameters.read()
        return self._online(as_inputs(obs, self._space))

    def update_target(self, tau: float) -> None:
        online, target = self._online.parameters, self._target.parameters
        online.read()
        target.read()
        target.move_towards(online, tau)
        target.write()

    def update(self, model: Any, gradient_steps: int, batch_size: int) -> float:
        """Returns the mean loss. Several minibatches are sampled at once, which shares the fixed costs."""
        buffer, normalizer = model.replay_buffer, model._vec_normalize_env
        at_once = max(1, _ROWS_AT_ONCE // batch_size) if replay.can_sample_at_once(buffer, normalizer) else 1
        self._target.parameters.read()
        total = 0.0
        with self._online.parameters.trained_by(model.policy.optimizer):
            for done in range(0, gradient_steps, at_once):
                count = min(at_once, gradient_steps - done)
                total += self._learn(
                    model, replay.sample(buffer, batch_size, model.gamma, normalizer, count), count
                )
        return total / gradient_steps

    def _learn(self, model: Any, sampled: replay.Transitions, count: int) -> float:
        """Take a gradient step on each of `count` minibatches. Returns the sum of their losses."""
        inputs, next_inputs = as_inputs(sampled.obs, self._space), as_inputs(sampled.next_obs, self._space)
        actions = sampled.actions.ravel().astype(np.int64, copy=False)
        rewards, size, total = sampled.rewards / F(model.value_unit), len(actions) // count, 0.0
        for start in range(0, len(actions), size):
            rows = slice(start, start + size)
            next_values = self._target(next_inputs[rows])
            choosing = self._online(next_inputs[rows]) if model.double else next_values
            values = self._online(inputs[rows], keep=True)
            total += _huber_gradient(
                values, actions[rows], rewards[rows], sampled.discounts[rows], next_values, choosing
            )
            self._online.backward(values)
            self._online.parameters.step(model.max_grad_norm)
        return total


@kernel
def _huber_gradient(
    values: Array, actions: Array, rewards: Array, discounts: Array, next_values: Array, choosing: Array
) -> float:
    """Replace `values` by the gradient of the mean Huber loss of the TD errors. Returns that loss.

    The next action is the best by `choosing`. That and both `values` are [batch, actions].
    """
    n, total = len(values), 0.0
    for index in range(n):
        target = rewards[index] + discounts[index] * next_values[index, np.argmax(choosing[index])]
        error = values[index, actions[index]] - target
        slope = F(1) if error > 1 else F(-1) if error < -1 else error  # A NaN stays one.
        values[index] = 0
        values[index, actions[index]] = slope / F(n)
        total += slope * (error - slope / 2)
    return total / n
