"""Evaluate a policy on the base reward: its own environments, seeds and random stream."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from experiments.envs.task import Task, evaluation_seeds
from experiments.settings.schema import Settings
from shaping.randomness import private_randomness
from shaping.step import Array, Obs


@dataclass
class _Episodes:
    """Sums per episode, for one batch of them."""

    base_return: Array
    discounted_base_return: Array
    length: Array
    gauges: dict[str, Array]
    success: list[bool | None]
    actions: list[Array] = field(default_factory=list)


class Evaluator:
    """Plays the same episodes every time. No shaping is built, so none can leak into the result."""

    def __init__(self, settings: Settings, task: Task) -> None:
        self._settings = settings
        self._task = task
        self.seeds = evaluation_seeds(settings.seed, settings.eval.episodes)
        with private_randomness(self.seeds[0]):
            self.engine = task.engine(min(len(self.seeds), task.evaluation_copies), iter(()), reads=())
        self.first_actions: list[Any] = []

    def __call__(self, model: BaseAlgorithm, normalizer: VecNormalize | None) -> dict[str, Any]:
        self._model, self._normalizer = model, normalizer
        n, wanted = self.engine.num_envs, len(self.seeds)
        with private_randomness(self.seeds[0]):
            batches = [self._play(self.seeds[first : first + n]) for first in range(0, wanted, n)]
        self.first_actions = [actions[0] for actions in batches[0].actions[: batches[0].length[0]]]

        def joined(name: str) -> Array:
            return np.concatenate([getattr(batch, name) for batch in batches])[:wanted]

        if not np.isfinite(joined("base_return")).all():
            raise FloatingPointError("the environment gave a reward that is not finite during evaluation")
        success = joined("success").tolist()
        defined = any(outcome is not None for outcome in success)
        result: dict[str, Any] = {
            "base_return": float(joined("base_return").mean()),
            "discounted_base_return": float(joined("discounted_base_return").mean()),
            "success_rate": sum(map(bool, success)) / wanted if defined else None,
            "length": float(joined("length").mean()),
        }
        for key in self._task.gauges:
            total = np.concatenate([batch.gauges[key] for batch in batches])[:wanted].sum()
            result[key] = float(total / joined("length").sum())
        return (
            result
            | self._task.exact_scores(self._probabilities)
            | {"returns": joined("base_return").tolist()}
        )

    def _play(self, seeds: list[int]) -> _Episodes:
        engine, n = self.engine, self.engine.num_envs
        engine.seeds = itertools.cycle(seeds)
        obs = engine.reset()
        gauges = {key: np.zeros(n) for key in self._task.gauges}
        episodes = _Episodes(np.zeros(n), np.zeros(n), np.zeros(n, dtype=int), gauges, [None] * n)
        running = np.arange(n) < len(seeds)
        cap = self._task.horizon or self._settings.eval.max_steps
        for step in itertools.count() if self._task.always_ends else range(cap):
            episodes.actions.append(self._act(obs))
            for key, total in gauges.items():
                total += running * obs[key]
            obs, rewards, dones, infos = engine.step(episodes.actions[-1])
            rewards = np.where(running, rewards, 0.0)
            episodes.base_return += rewards
            episodes.discounted_base_return += self._settings.gamma**step * rewards
            episodes.length += running
            for index in np.flatnonzero(running & dones):
                episodes.success[index] = infos[index]["is_success"]
            running &= ~dones
            if not running.any():
                break
        return episodes

    def _seen(self, obs: Obs) -> Obs:
        obs = self._task.view.of(obs) if self._task.view else obs
        return self._normalizer.normalize_obs(obs) if self._normalizer else obs

    def _epsilon(self) -> float:
        """DQN has no distribution to sample, so it explores at its final rate, in each copy by itself."""
        model = self._model
        return (
            model.exploration_final_eps
            if isinstance(model, DQN) and not self._settings.eval.deterministic
            else 0
        )

    def _act(self, obs: Obs) -> Array:
        greedy = self._settings.eval.deterministic or isinstance(self._model, DQN)
        actions, _ = self._model.predict(self._seen(obs), deterministic=greedy)
        if epsilon := self._epsilon():
            random = np.random.randint(self.engine.action_space.n, size=len(actions))  # type: ignore[attr-defined]
            return np.where(np.random.random(len(actions)) < epsilon, random, actions)
        return actions

    def _probabilities(self, obs: Obs) -> Array:
        """The probability with which `_act` takes each action."""
        policy: Any = self._model.policy
        with torch.no_grad():
            tensor, _ = policy.obs_to_tensor(self._seen(obs))
            sampled = not isinstance(self._model, DQN)
            scores = policy.get_distribution(tensor).distribution.probs if sampled else policy.q_net(tensor)
        table = scores.double().cpu().numpy()
        if sampled and not self._settings.eval.deterministic:
            return np.asarray(table / table.sum(axis=1, keepdims=True))
        greedy = np.eye(table.shape[1])[table.argmax(axis=1)]
        return np.asarray((1 - self._epsilon()) * greedy + self._epsilon() / table.shape[1])
