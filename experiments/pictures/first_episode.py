"""The rewards along the episode that a video shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from experiments.display import warn
from experiments.training.evaluator import Evaluator
from experiments.training.terms import reward_spec
from experiments.training.trained_terms import AsTrained
from shaping import Step, Term
from shaping.randomness import private_randomness
from shaping.reward.manager import RewardManager
from shaping.reward.spec import RewardSpec, TermSpec


class FirstEpisode:
    """Notes the base reward along an episode, and the reward of each term, `trained` if it was."""

    def __init__(self, evaluator: Evaluator, trained: dict[str, Term]) -> None:
        self._evaluator, self._trained = evaluator, trained
        self._manager: RewardManager | None = None
        self.episode: dict[str, Any] = {"actions": [], "rewards": {"base reward": []}}

    def _shown(self) -> RewardSpec:
        """With titles for names. An annealed term would show only zeros, so it is at its full weight."""
        settings, shown = self._evaluator.settings, {}
        for name, entry in reward_spec(settings, self._evaluator.task).terms.items():
            title = f"{name} ({'advice' if entry.is_advice else 'not annealed'})" if entry.anneal else name
            term = AsTrained(self._trained[name]) if name in self._trained else entry.term
            weight = entry.scale * replace(entry, anneal=None).factor_at(settings.steps)
            shown[title if entry.scale else f"{name} (only logged)"] = TermSpec(
                term, weight if entry.scale else 1.0
            )
        return RewardSpec(shown)

    def __call__(self, step: Step) -> None:
        actions, rewards, settings = (
            self.episode["actions"],
            self.episode["rewards"],
            self._evaluator.settings,
        )
        rewards["base reward"].append(float(step.base_reward[0]))
        try:
            with private_randomness(len(actions)):
                if not actions:
                    self._manager = RewardManager(self._shown(), self._evaluator.context(1), settings.seed)
                    self._manager.reset(step.obs, np.ones(1, bool))
                if self._manager is not None:
                    self._manager.reward(step)
                    for title, reward in zip(
                        self._manager.terms, self._manager.last_rewards[1:, 0], strict=True
                    ):
                        rewards.setdefault(title, []).append(float(reward))
        except Exception as error:  # The evaluation itself needs none of the terms.
            self._manager, self.episode["rewards"] = None, {"base reward": rewards["base reward"]}
            warn(f"the video leaves terms out: {error}")
        actions.append(step.action[0])
