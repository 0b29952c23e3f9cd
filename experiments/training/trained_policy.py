"""A trained agent as a function from a task's observations to actions."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from experiments.envs.actions import Actions
from experiments.envs.task import Task
from experiments.training.frames import Frames
from shaping.step import Array, Flags, Obs, batch_size, take


class TrainedPolicy:
    """Plays one episode in each row of the batches that it is called with, remembering what it has seen."""

    def __init__(
        self,
        model: BaseAlgorithm,
        normalizer: VecNormalize | None,
        task: Task,
        observed: Space[Any],
        actions: Space[Any],
        deterministic: bool,
    ) -> None:
        self._model, self._normalizer, self._task = model, normalizer, task
        self._frames, self.deterministic = Frames(task, observed, actions), deterministic
        self._actions = Actions(actions, task.settings.rescale_actions)
        self._memory: Any = None
        self._has_acted = False

    @property
    def _epsilon(self) -> float:
        """DQN has no distribution to sample, so it explores at its final rate, in each env by itself."""
        model = self._model
        return model.exploration_final_eps if isinstance(model, DQN) and not self.deterministic else 0

    def restart(self, obs: Obs, starting: Flags) -> None:
        """Forget the past of the rows that are `starting` an episode with `obs`."""
        if self._has_acted and starting.any():
            self._frames.last(take(obs, starting), starting)
            if self._memory is not None:
                self._memory = tuple(np.where(starting[:, None], 0, part) for part in self._memory)

    @property
    def remembers(self) -> bool:
        return self._task.settings.shows_the_past or hasattr(self._model.policy, "lstm_actor")

    def _seen(self, obs: Obs) -> Obs:
        obs = self._frames.next(obs)
        return self._normalizer.normalize_obs(obs) if self._normalizer else obs

    def __call__(self, obs: Obs) -> Array:
        return self.with_masks(obs, None)

    def with_masks(self, obs: Obs, masks: Array | None) -> Array:
        self._has_acted = True
        return self._actions(self._frames.acted(self._choose(obs, masks)))

    def _choose(self, obs: Obs, masks: Array | None) -> Array:
        model: Any = self._model
        if model.use_sde and not self.deterministic:
            return self._with_own_noise(obs)
        greedy = self.deterministic or isinstance(model, DQN)
        told = {} if masks is None else {"action_masks": masks}
        actions, self._memory = model.predict(self._seen(obs), self._memory, deterministic=greedy, **told)
        if self._epsilon:
            random = np.random.randint(model.action_space.n, size=len(actions))
            return np.where(np.random.random(len(actions)) < self._epsilon, random, actions)
        return np.asarray(actions)

    def branching(self, obs: Obs, parents: Array) -> Array:
        """Each row goes on from the memory of the row of the last call that `parents` names."""
        if self._memory is not None:
            self._memory = tuple(part[:, parents] for part in self._memory)
        return self(obs)

    def _with_own_noise(self, obs: Obs) -> Array:
        """State-dependent exploration keeps its noise on the policy. Training's is neither used nor lost."""
        actor: Any = getattr(self._model.policy, "actor", self._model.policy)
        training = dict(vars(actor.action_dist))
        actor.reset_noise(batch_size(obs))
        actions, self._memory = self._model.predict(self._seen(obs), self._memory)
        vars(actor.action_dist).update(training)
        return actions

    def probabilities(self, obs: Obs) -> Array:
        """The probability of each action, for an agent that remembers nothing."""
        policy: Any = self._model.policy
        with torch.no_grad():
            tensor, _ = policy.obs_to_tensor(self._seen(obs))
            sampled = not isinstance(self._model, DQN)
            scores = policy.get_distribution(tensor).distribution.probs if sampled else policy.q_net(tensor)
        table = scores.double().cpu().numpy()
        if sampled and not self.deterministic:
            return np.asarray(table / table.sum(axis=1, keepdims=True))
        greedy = np.eye(table.shape[1])[table.argmax(axis=1)]
        return np.asarray((1 - self._epsilon) * greedy + self._epsilon / table.shape[1])
