"""Measure limits on the behaviour that is evaluated, which does not explore."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import FloatSchedule

from experiments.settings.schema import Settings
from experiments.training.late_resets import SkipResets
from experiments.training.wrappers import Stack
from shaping.step import Array, take

SHARE = 8


def needs_greedy_copies(settings: Settings, stack: Stack) -> bool:
    is_plain = settings.agent["name"] == "ppo" and not stack.engine.masked
    return bool(settings.limits) and settings.eval.deterministic and is_plain and settings.n_envs >= SHARE


def needs_greedy_episodes(settings: Settings) -> bool:
    return bool(settings.limits) and settings.eval.deterministic and settings.agent["name"] == "sac"


class GreedyEpisodes(BaseCallback):
    """A learner that replays can learn from any action, so every other episode takes its best ones."""

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self._stack, self._copies = stack, np.arange(stack.engine.num_envs) % 2 == 1

    def _on_training_start(self) -> None:
        self._stack.viewed.overrule = self._with_best

    def _with_best(self, actions: Array) -> Array:
        model: Any = self.model
        limits = self._stack.shaped.limits.values()
        greedy = self._copies & (model.num_timesteps > model.learning_starts)
        for limit in limits:
            limit.greedy = greedy
        self._taken = actions.copy()
        if greedy.any():
            self._taken[greedy] = model.predict(take(model._last_obs, greedy), deterministic=True)[0]
        return self._taken

    def _on_step(self) -> bool:
        self.locals["buffer_actions"][:] = self.model.policy.scale_action(self._taken)
        self._copies = self._copies ^ self.locals["dones"]
        return True


class GreedyCopies(BaseCallback):
    """Exploring spends a limit otherwise than the trained policy will. So from when a limit first binds, one
    copy in eight takes the policy's best action, and the learner is not shown its steps. A learning rate that
    falls does so faster from then on, or the last updates would move the policy off its bound unseen.
    """

    def __init__(self, stack: Stack, skipping: SkipResets, decays: bool) -> None:
        super().__init__()
        self._stack, self._skipping, self._decays = stack, skipping, decays
        self._copies = np.arange(stack.engine.num_envs) % SHARE == SHARE - 1

    def _on_rollout_start(self) -> None:
        limits = self._stack.shaped.limits.values()
        if any(limit.price or limit.greedy.any() for limit in limits):
            self._stack.viewed.overrule = self._with_best
            if isinstance(falling := self.model.lr_schedule, FloatSchedule) and self._decays:
                self.model.lr_schedule = lambda left: falling(left) * max(left, 0)
            for limit in limits:
                limit.greedy = self._copies

    def _with_best(self, actions: Array) -> Array:
        model: Any = self.model
        actions = actions.copy()
        actions[self._copies] = model.predict(take(model._last_obs, self._copies), deterministic=True)[0]
        return actions

    def _on_step(self) -> bool:
        if self._stack.viewed.overrule:
            self._skipping.skip(self._copies)
        return True
