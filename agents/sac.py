"""SAC that takes a faster path for MLPs on the CPU, and the stock path elsewhere."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3

from agents.inputs import is_batch
from agents.kernels import Array
from agents.sac_cpu import CpuPath
from agents.tunable import Tunable


class SAC(Tunable[CpuPath], sb3.SAC):
    """A drop-in `stable_baselines3.SAC`. `tuned` tells whether the faster path is in use.

    Both paths draw the same random numbers, so they explore alike and replay the same batches.
    """

    def _parts(self) -> list[Any]:
        networks = [self.policy, self.actor, self.critic, self.critic_target]
        lists = [*getattr(self.critic, "q_networks", ()), *getattr(self.critic_target, "q_networks", ())]
        return [*networks, *lists, getattr(self.actor, "action_dist", None), self.log_ent_coef]

    def _new_path(self) -> CpuPath | None:
        return CpuPath.of(self)

    def _can_train(self, path: CpuPath) -> bool:
        return path.can_train(self)

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        if gradient_steps < 1 or (path := self._training_path()) is None:
            return super().train(gradient_steps, batch_size)
        optimizers = [self.actor.optimizer, self.critic.optimizer, self.ent_coef_optimizer]
        self._update_learning_rate([optimizer for optimizer in optimizers if optimizer is not None])
        figures = path.update(self, gradient_steps, batch_size)
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        for name in figures[0]:
            self.logger.record(f"train/{name}", np.mean([step[name] for step in figures]))

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Array, Any]:
        # Deterministic actions stay stock's to the last bit, so that a saved agent scores the same
        # whichever class opens it.
        exploring = not deterministic and is_batch(observation, self.observation_space)
        if not exploring or (path := self._acting_path()) is None:
            return super().predict(observation, state, episode_start, deterministic)
        actions = path.explore(observation).reshape(-1, *self.action_space.shape or ())
        return self.policy.unscale_action(actions), state
