"""Keep from the learner the step that a vectorized simulator spends on a late reset."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from shaping.envs.engine import Engine
from shaping.step import Flags, each

_OF_A_ROLLOUT = ("observations", "actions", "values", "log_probs", "advantages", "returns", "action_masks")
_OF_A_REPLAY = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class SkipResets(BaseCallback):
    """The other envs move meanwhile, so the learner stores that step, as an episode of its own.

    Before it learns, each such row is replaced by a real one drawn at random. The step is not counted.
    """

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self._engine = engine
        self._dead: dict[int, Flags] = {}

    def _on_training_start(self) -> None:
        self._replay: Any = getattr(self.model, "replay_buffer", None)

    def _on_rollout_start(self) -> None:
        self._first_call = self.n_calls + 1

    def _on_step(self) -> bool:
        if self._replay is not None:  # The step before is stored by now, and a checkpoint may follow.
            self._mend_replay()
        if (resetting := self._engine.resetting) is not None:
            self.skip(resetting)
            self.model.num_timesteps -= int(resetting.sum())
        return True

    def skip(self, num_envs: Flags) -> None:
        """Keep these envs' latest step from the learner."""
        row = self._replay.pos if self._replay else self.n_calls - self._first_call
        self._dead[row] = num_envs | self._dead.get(row, False)

    def _on_rollout_end(self) -> None:
        if self._dead:
            self._mend_rollout() if self._replay is None else self._mend_replay()

    def _on_training_end(self) -> None:
        if self._replay is not None:
            self._dead.pop(self._replay.pos, None)  # That step was not stored.
            self._mend_replay()

    def _mend_rollout(self) -> None:
        buffer = self.model.rollout_buffer  # type: ignore[attr-defined]
        dead = np.zeros(buffer.rewards.shape, bool)
        dead[list(self._dead)] = list(self._dead.values())
        # A policy with a memory meets the new row with an empty one, as it does an episode's first step.
        firsts = ~dead & (buffer.episode_starts == 1)
        real = np.argwhere(firsts if hasattr(buffer, "hidden_states_pi") and firsts.any() else ~dead)
        _replace(buffer, _OF_A_ROLLOUT, dead, tuple(real[np.random.randint(len(real), size=dead.sum())].T))
        self._dead.clear()

    def _mend_replay(self) -> None:
        buffer = self._replay
        while self._dead:
            row, dead = self._dead.popitem()
            real = np.random.choice(np.flatnonzero(~dead), dead.sum())
            _replace(buffer, _OF_A_REPLAY, (row, dead), (row, real))
            _replace(buffer, ("reward_parts", "head_rewards"), (..., row, dead), (..., row, real))
            if getattr(buffer, "n_steps", 1) > 1:  # A return over several steps must stop here.
                going_on = dead & (buffer.dones[row] == 0)
                buffer.dones[row, going_on] = buffer.timeouts[row, going_on] = 1


def _replace(buffer: Any, names: tuple[str, ...], dead: Any, real: Any) -> None:
    for name in filter(vars(buffer).__contains__, names):
        each(lambda part: part.__setitem__(dead, part[real]), getattr(buffer, name))
