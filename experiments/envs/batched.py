"""Simulators that step many envs at once."""

import math
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, partial

from experiments.envs.contract import seed_repeats_the_episode
from experiments.envs.gym import headless
from experiments.envs.making_batches import make_batch
from experiments.envs.users_task import UsersTask
from experiments.envs.workers import Workers
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from experiments.settings.user_code import blamed_on
from shaping.envs.engine import Engine
from shaping.envs.group import EnvGroup
from shaping.envs.simulator import BatchedEngine
from shaping.randomness import private_randomness

_MOST_EVALUATED, _AFFORDABLE = 256, 32


class BatchedTask(UsersTask):
    """Many can be made only once in a process, so each instance but training's gets a process of its own."""

    is_batched = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if self.settings.privileged:
            raise BadInput(
                "env.privileged reads one environment. Put the state into a Dict observation, and name the "
                "keys that the policy sees in env.observe"
            )
        self._variables, self._played = dict(os.environ), 1
        self._for_checks: dict[int, EnvGroup] = {}
        checked = self._checked()
        observed, self.action_space = checked.spaces()
        self.horizon, self.masked = checked.call(0, "horizon"), checked.call(0, "action_masks") is not None
        self.takes_large_seeds, self.device = False, checked.call(0, "device")
        self.has_tensors, self.resets_late = checked.call(0, "has_tensors"), checked.call(0, "resets_late")
        self.show(observed, observed)

    def _instance(self, n: int, training: bool = False) -> EnvGroup:
        if training:
            return EnvGroup.of(partial(make_batch, self.settings, n, native=self.trains_on_tensors), 1)
        return Workers(partial(make_batch, self.settings, n, self._variables | headless()), 1, 1)

    def _checked(self) -> EnvGroup:
        """One env, which stays open from check to check. A forked process makes its own."""
        if os.getpid() not in self._for_checks:
            self._for_checks[os.getpid()] = self._instance(1)
        return self._for_checks[os.getpid()]

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return self.scored(BatchedEngine(self._checked(), 1, borrowed=True))

    def trial_engine(self) -> Engine:
        return self.unscored(BatchedEngine(self._checked(), 1, borrowed=True))

    def spread_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        self.objective()  # It may have to look for its key.
        if checked := self._for_checks.pop(os.getpid(), None):
            checked.close()
        self._played = n
        return self.scored(BatchedEngine(self._instance(n, training), n), training)

    def drawing_engine(self) -> Engine:
        """With as many envs as last played, or the seed might give the first env another start."""
        return self.unscored(BatchedEngine(self._instance(self._played), self._played))

    def lacks_final_obs(self) -> bool:
        return bool(self._checked().call(0, "lacks_final_obs"))

    @cached_property
    def batch_wide_keys(self) -> set[str]:
        with private_randomness(0), blamed_on(f"env.id={self.settings.id}", "step"):
            return set(self._checked().call(0, "batch_wide_keys"))

    @cached_property
    def seed_decides_the_episode(self) -> bool:
        with private_randomness(0), suppress(FloatingPointError):
            return seed_repeats_the_episode(self.trial_engine())
        return False  # Training will meet that error, and report it.

    def _drops_frames(self, key: str) -> bool:
        return bool(self._checked().call(0, "drops_frames", key))

    def envs_to_evaluate(self, settings: Settings, final: bool = True) -> int:
        """Training's number, since the envs may differ. During training, a large one is not affordable."""
        if final or settings.n_envs <= max(settings.eval.episodes, _AFFORDABLE):
            return settings.n_envs
        return envs_for(settings.eval.episodes)


def envs_for(episodes: int) -> int:
    """The fewest envs that play the episodes in the fewest rounds."""
    return math.ceil(episodes / math.ceil(episodes / _MOST_EVALUATED))


class PoolTask(BatchedTask):
    """Pools are independent of each other. Only OpenGL, which may crash, gets a process of its own."""

    seed_decides_the_episode = True

    def _instance(self, n: int, training: bool = False) -> EnvGroup:
        return EnvGroup.of(partial(make_batch, self.settings, n), 1)

    def envs_to_evaluate(self, settings: Settings, final: bool = True) -> int:
        return envs_for(settings.eval.episodes)

    def drawing_engine(self) -> Engine:
        drawing = self.settings.model_copy(
            update={"kwargs": self.settings.kwargs | {"render_mode": "rgb_array"}}
        )
        return self.unscored(BatchedEngine(Workers(partial(make_batch, drawing, 1), 1, 1, headless()), 1))
