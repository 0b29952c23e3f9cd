"""A saved run's agent, behind Stable-Baselines3's `predict`."""

from typing import Any

import numpy as np

from experiments.envs.as_gymnasium import TaskEnv
from experiments.training.saved import SavedRun
from experiments.training.trained_policy import TrainedPolicy
from shaping.step import Array, Obs, batch_size, each


class LoadedAgent:
    """It takes the task's own observations, and gives its own actions. `model` is the learner inside."""

    def __init__(self, run: SavedRun) -> None:
        self._run, self.model = run, run.agent[0]
        self.observation_space, self.action_space = run.spaces
        self._latest: TrainedPolicy | None = None

    def predict(
        self,
        observation: Obs,
        state: TrainedPolicy | None = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, TrainedPolicy | None]:
        """For one observation or a batch. The state is the memory of an agent that has one, or else None.

        Observations that come straight from `make_env` need no `state`, `episode_start` or `action_masks`.
        """
        if env := TaskEnv.that_gave(observation):
            episode_start = env.episode_start if episode_start is None else episode_start
            action_masks = env.action_masks() if action_masks is None else action_masks
        if is_single := self._is_single(observation):
            observation = each(lambda part: np.asarray(part)[None], observation)
        policy = state or self._latest or self._run.policy()
        if policy.remembers:
            if episode_start is None:
                raise ValueError(
                    "this agent has a memory, so predict needs episode_start: a flag for each env"
                )
            starting = np.broadcast_to(np.asarray(episode_start, bool), batch_size(observation))
            policy = self._run.policy() if starting.all() else policy
            policy.restart(observation, starting)
        if self._run.task.masked and action_masks is None:
            raise ValueError("this task forbids some actions, so predict needs action_masks")
        policy.deterministic, self._latest = deterministic, policy
        actions = policy.with_masks(observation, action_masks)
        return actions[0] if is_single else actions, policy if policy.remembers else None

    def _is_single(self, obs: Obs) -> bool:
        space: Any = self.observation_space
        while isinstance(obs, dict | tuple):
            key = next(iter(obs)) if isinstance(obs, dict) else 0
            obs, space = obs[key], space[key]
        if space.shape is None or np.shape(obs) not in (space.shape, (*np.shape(obs)[:1], *space.shape)):
            raise ValueError(f"predict takes the observations of make_env: {self.observation_space}")
        return bool(np.shape(obs) == space.shape)
