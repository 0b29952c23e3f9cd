"""Evaluate a policy on the base reward: its own environments, seeds and random stream."""

import itertools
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

_SCORES = ("base_return", "discounted_base_return", "success_rate", "length")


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
        self._model, self._normalizer, self.first_actions = model, normalizer, []
        n, wanted = self.engine.num_envs, len(self.seeds)
        with private_randomness(self.seeds[0]):
            batches = [self._play(self.seeds[first : first + n]) for first in range(0, wanted, n)]
        sums = {name: np.concatenate([batch[name] for batch in batches])[:wanted] for name in batches[0]}
        if not np.isfinite(sums["base_return"]).all():
            raise FloatingPointError("the environment gave a reward that is not finite during evaluation")
        result: dict[str, Any] = {name: float(np.nan_to_num(each).mean()) for name, each in sums.items()}
        result |= {"success_rate": None} if np.isnan(sums["success_rate"]).all() else {}
        result |= {key: float(sums[key].sum() / sums["length"].sum()) for key in self._task.gauges}
        return (
            result | self._task.exact_scores(self._probabilities) | {"returns": sums["base_return"].tolist()}
        )

    def _play(self, seeds: list[int]) -> dict[str, Array]:
        """One batch of episodes. Success is NaN where the task does not say."""
        engine, n = self.engine, self.engine.num_envs
        engine.seeds = itertools.cycle(seeds)
        obs, running = engine.reset(), np.arange(n) < len(seeds)
        sums = {name: np.zeros(n) for name in (*_SCORES, *self._task.gauges)} | {
            "success_rate": np.full(n, np.nan)
        }
        cap = self._task.horizon or self._settings.eval.max_steps
        for step in itertools.count() if self._task.always_ends else range(cap):
            actions = self._act(obs)
            self.first_actions += [actions[0]] if running[0] and seeds[0] == self.seeds[0] else []
            for key in self._task.gauges:
                sums[key] += running * obs[key]
            obs, rewards, dones, infos = engine.step(actions)
            rewards = np.where(running, rewards, 0.0)
            sums["base_return"] += rewards
            sums["discounted_base_return"] += self._settings.gamma**step * rewards
            sums["length"] += running
            for index in np.flatnonzero(running & dones):
                sums["success_rate"][index] = infos[index]["is_success"]
            running &= ~dones
            if not running.any():
                break
        return sums

    def _seen(self, obs: Obs) -> Obs:
        obs = self._task.view.of(obs) if self._task.view else obs
        return self._normalizer.normalize_obs(obs) if self._normalizer else obs

    def _epsilon(self) -> float:
        """DQN has no distribution to sample, so it explores at its final rate, in each copy by itself."""
        explores = isinstance(self._model, DQN) and not self._settings.eval.deterministic
        return getattr(self._model, "exploration_final_eps", 0) * explores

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
