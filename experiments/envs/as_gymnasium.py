"""An engine as a Gymnasium `VectorEnv`."""

import itertools
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from shaping.envs.engine import Engine
from shaping.envs.info import Infos
from shaping.step import Array, Flags, Obs, copy_obs, take


class TaskEnv(VectorEnv[Any, Any, Any]):
    """It resets an env in the step that ends its episode, unless the simulator does so a step later."""

    _open: ClassVar["weakref.WeakSet[TaskEnv]"] = weakref.WeakSet()

    def __init__(self, engine: Engine, resets_late: bool, seeds: Iterator[int]) -> None:
        self._engine, self._resets_late, self._seeds = engine, resets_late, seeds
        self.num_envs, self._given = engine.num_envs, None
        self.single_observation_space, self.single_action_space = (
            engine.observation_space,
            engine.action_space,
        )
        self.observation_space = batch_space(engine.observation_space, self.num_envs)
        self.action_space = batch_space(engine.action_space, self.num_envs)
        self.metadata = {
            "autoreset_mode": AutoresetMode.NEXT_STEP if resets_late else AutoresetMode.SAME_STEP
        }
        self._open.add(self)

    @classmethod
    def that_gave(cls, obs: Obs) -> "TaskEnv | None":
        """The one whose latest observation is this very object."""
        return next((env for env in cls._open if env._given is obs), None)

    @property
    def episode_start(self) -> Flags:
        """The envs whose latest observation is the first of an episode."""
        return np.array(self._engine.starting)

    def action_masks(self) -> Array | None:
        return self._engine.masks()

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Obs, dict[str, Any]]:
        """As in Gymnasium, env i gets `seed` + i. Later episodes get the seeds after those."""
        if options:
            raise ValueError(
                f"this environment takes no options in reset, and was given {', '.join(options)}"
            )
        if seed is not None:
            first = range(seed, seed + self.num_envs) if np.ndim(seed) == 0 else seed
            self._seeds = itertools.chain(map(int, first), itertools.count(int(max(first)) + 1))
        self._given = copy_obs(self._engine.reset(self._seeds))
        return self._given, {}

    def step(self, actions: Any) -> tuple[Obs, Array, Flags, Flags, dict[str, Any]]:
        actions, space = np.array(actions, self.single_action_space.dtype), self.action_space
        if self._given is None:
            raise ValueError("call reset before step")
        if actions.shape != space.shape or (actions.dtype.kind != "f" and not space.contains(actions)):
            raise ValueError(f"actions must be in {space}, and are {actions!r:.80}")
        step, obs = self._engine.step(actions)
        ended, info = step.terminated | step.truncated, _as_dict(step.info)
        if ended.any():
            known = ended & ~np.isnan(self._engine.success[0])
            info |= {"is_success": self._engine.success[0] == 1, "_is_success": known} if known.any() else {}
        if ended.any() and not self._resets_late:
            info |= {"final_obs": np.full(self.num_envs, None), "_final_obs": ended}
            for env in np.flatnonzero(ended):
                info["final_obs"][env] = copy_obs(take(step.next_obs, env))
        self._given = copy_obs(obs)
        return self._given, step.base_reward.copy(), step.terminated.copy(), step.truncated.copy(), info

    def close_extras(self, **_: Any) -> None:
        self._engine.close()


def _as_dict(info: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that all envs have."""
    return {key: _as_dict(value) if isinstance(value, Infos) else value for key, value in info.items()}
