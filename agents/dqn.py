"""DQN that takes a faster path for a perceptron on the CPU, and the stock path elsewhere."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.dqn.policies import DQNPolicy, MultiInputPolicy, QNetwork
from torch import Tensor, nn

from agents.inputs import Obs, as_inputs, each_part, is_batch
from agents.kernels import Array
from agents.mlp import Mlp
from agents.parameters import FlatParameters
from agents.plain import is_perceptron, is_plain_adam, is_plain_policy
from agents.tunable import Tunable


class _Network:
    def __init__(self, network: QNetwork) -> None:
        self.parameters = FlatParameters(network.parameters())
        self.layers = Mlp(list(network.q_net), self.parameters)
        self._space = network.observation_space

    def __call__(self, obs: Obs, keep: bool = False) -> Array:
        return self.layers(as_inputs(obs, self._space), keep)

    @staticmethod
    def fits(network: QNetwork) -> bool:
        return (
            type(network.q_net) is nn.Sequential
            and is_perceptron(list(network.q_net))
            and len(list(network.parameters())) == len(network.q_net) + 1
        )


class DQN(Tunable[tuple[_Network, _Network]], sb3.DQN):
    """A drop-in `stable_baselines3.DQN`. `tuned` tells whether the faster path is in use.

    Both paths draw the same random numbers, so they explore alike and replay the same batches.
    """

    def _parts(self) -> list[Any]:
        return [self.policy, self.q_net, self.q_net_target]

    def _new_path(self) -> tuple[_Network, _Network] | None:
        fits = (
            is_plain_policy(self.policy, DQNPolicy, MultiInputPolicy, QNetwork)
            and (self.q_net, self.q_net_target) == (self.policy.q_net, self.policy.q_net_target)
            and _Network.fits(self.q_net)
            and _Network.fits(self.q_net_target)
        )
        return (_Network(self.q_net), _Network(self.q_net_target)) if fits else None

    def _can_train(self, path: tuple[_Network, _Network]) -> bool:
        return is_plain_adam(self.policy.optimizer, path[0].parameters.weights)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if self.replay_buffer is None or gradient_steps < 1 or (path := self._training_path()) is None:
            return super().train(gradient_steps, batch_size)
        self._update_learning_rate(self.policy.optimizer)
        online, target = path
        target.parameters.read()
        total = 0.0
        with online.parameters.trained_by(self.policy.optimizer):
            for _ in range(gradient_steps):
                batch = self.replay_buffer.sample(batch_size, env=self._vec_normalize_env)
                total += self._set_gradients(online, target, batch)
                online.parameters.step(self.max_grad_norm)
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", total / gradient_steps)

    def _set_gradients(self, online: _Network, target: _Network, batch: Any) -> float:
        """Returns the loss."""
        discounts = self.gamma if batch.discounts is None else batch.discounts.numpy().ravel()
        future = target(each_part(Tensor.numpy, batch.next_observations)).max(axis=1)
        targets = batch.rewards.numpy().ravel() + (1 - batch.dones.numpy().ravel()) * discounts * future
        values = online(each_part(Tensor.numpy, batch.observations), keep=True)
        rows, actions = np.arange(len(values)), batch.actions.numpy().ravel().astype(np.int64)
        error = values[rows, actions] - targets
        slope = np.minimum(np.maximum(error, -1), 1)  # The derivative of the Huber loss.
        delta = np.zeros_like(values)
        delta[rows, actions] = slope / len(rows)
        online.layers.backward(delta)
        return float(slope @ (error - slope / 2)) / len(rows)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Array, Any]:
        if not is_batch(observation, self.observation_space) or (path := self._acting_path()) is None:
            return super().predict(observation, state, episode_start, deterministic)
        if not deterministic and np.random.rand() < self.exploration_rate:
            rows = next(iter(observation.values())) if isinstance(observation, dict) else observation
            return np.array([self.action_space.sample() for _ in rows]), state
        path[0].parameters.read()
        return path[0](observation).argmax(axis=1), state
