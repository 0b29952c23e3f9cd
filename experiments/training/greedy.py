"""Measure constraints on the policy that is evaluated, which does not explore."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import FloatSchedule

from experiments.settings.schema import Settings
from experiments.training.late_resets import SkipResets
from experiments.training.wrappers import Stack
from shaping.arrays import as_numpy, copy_of, like
from shaping.step import Array, Flags, each, take

SHARE = 8


def needs_greedy_envs(settings: Settings, stack: Stack) -> bool:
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


class GreedyEnvs(BaseCallback):
    """The stochastic policy incurs a different cost than the deterministic one. So once a constraint
    binds, one env in eight takes the policy's best action, and the learner is not shown its steps.

    Envs may differ, so the eight take turns, an episode each. A learning rate that falls does so faster from
    then on, or the last updates would move the policy off its bound unseen.
    """

    def __init__(self, stack: Stack, skipping: SkipResets, decays: bool) -> None:
        super().__init__()
        self._stack, self._skipping, self._decays = stack, skipping, decays
        self._limits, n = list(stack.shaped.limits.values()), stack.engine.num_envs
        groups = np.array_split(np.arange(n), n // SHARE)
        self._next_in_group = np.concatenate([np.roll(group, -1) for group in groups])
        self._on_turn = np.array([group[-1] for group in groups])
        self._has_played = np.zeros(len(groups), bool)
        self._greedy = np.isin(np.arange(n), self._on_turn)

    def _on_rollout_start(self) -> None:
        if any(limit.price or limit.greedy.any() for limit in self._limits):
            self._stack.viewed.overrule = self._with_best
            if isinstance(falling := self.model.lr_schedule, FloatSchedule) and self._decays:
                self.model.lr_schedule = lambda left: falling(left) ** 2 / (falling(1) or 1)
            for limit in self._limits:
                limit.greedy = self._greedy

    def _with_best(self, actions: Array) -> Array:
        model: Any = self.model
        chosen: Array = copy_of(actions)
        obs = each(as_numpy, take(model._last_obs, self._greedy))
        chosen[self._greedy] = like(chosen, model.predict(obs, deterministic=True)[0])
        return chosen

    def _on_step(self) -> bool:
        if self._stack.viewed.overrule:
            self._skipping.skip(self._greedy.copy())
            if (starting := as_numpy(self._stack.engine.starting)).any():
                self._take_turns(starting)
        return True

    def _take_turns(self, starting: Flags) -> None:
        """An env changes sides only as an episode starts, and stays greedy until the next has taken over."""
        self._has_played |= starting[self._on_turn]
        following = self._next_in_group[self._on_turn]
        moves = self._has_played & starting[following]
        for limit in self._limits:
            limit.hand_over(self._on_turn[moves], following[moves])
        self._on_turn[moves], self._has_played[moves] = following[moves], False
        self._greedy[starting] = False
        self._greedy[self._on_turn] = True
