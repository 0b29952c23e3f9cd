"""The engine of a user's simulator. It passes `info` on, and pays the objective as the base reward."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from experiments.envs.copies import Copies
from experiments.envs.engine import GymEngine, Outcome
from shaping.info import InfoKey, Infos, as_flag, copied
from shaping.step import Array, Obs, Step, copy_step
from shaping.term import one_each

BUILTIN = "builtin_reward"
"""The key of `info` that holds the environment's own reward minus the objective."""


class SimulatorEngine(GymEngine):
    """`success` is a key of `info`, or None where terminating is success.

    The `hidden` keys of an observation are privileged, and may be infinite.
    """

    def __init__(
        self,
        copies: Copies,
        n: int,
        reseed: bool,
        objective: Callable[[Step], Any] | None,
        success: str | None,
        hidden: Collection[str],
        masked: bool,
    ) -> None:
        super().__init__(copies, n, reseed)
        self._objective, self._success, self.masked = objective, success, masked
        self._once, space = np.zeros(n, bool), self.observation_space
        parts: Any = space.spaces if isinstance(space, spaces.Dict) else {None: space}
        self._real_keys = [key for key, part in parts.items() if key not in hidden and part.dtype.kind == "f"]

    def advance(self, actions: Array) -> Outcome:
        reads_obs = self._objective is not None and not isinstance(self._objective, InfoKey)
        before = self.observe() if reads_obs else None
        own, terminated, truncated = super().advance(actions)
        self._own_infos = infos = list(map(copied, self._infos))
        if self._reseed:  # Only evaluation asks.
            self._once |= [bool(self._flag(info)) for info in infos]
        if self._objective is None:
            return own, terminated, truncated
        step = Step(before, actions, own, None, terminated, truncated, Infos(infos))
        if reads_obs:  # A function gets copies, which it may alter.
            step = copy_step(replace(step, next_obs=self.observe(), truncated=truncated & ~terminated))
        rewards = one_each(self._objective(step), self.num_envs, self._objective)
        if not np.isfinite(rewards).all():
            bad = rewards[~np.isfinite(rewards)][0]
            raise FloatingPointError(f"env.objective gave a reward of {bad} at step {self.steps}")
        for info, rest in zip(infos, (own - rewards).tolist(), strict=True):
            info[BUILTIN] = rest
        return rewards, terminated, truncated

    def infos(self) -> list[dict[str, Any]]:
        return self._own_infos

    def observe(self) -> Obs:
        obs = super().observe()
        for key in self._real_keys:
            values = obs if key is None else obs[key]
            if not np.isfinite(values).all():
                index, *entry = np.argwhere(~np.isfinite(values))[0].tolist()
                raise FloatingPointError(
                    f"the environment gave an observation with {values[index, *entry]} in "
                    f"obs{[key] if key else ''}{entry}, at step {self.steps} (copy {index})"
                )
        return obs

    def start(self, index: int, seed: int) -> None:
        super().start(index, seed)
        self._once[index] = False

    def _flag(self, info: dict[str, Any]) -> bool | None:
        flag = info.get(key := self._success or "")
        if flag is None and "." in key:
            (flag,) = Infos([info]).values_of(key, None)
        return flag if flag is None or flag is True or flag is False else as_flag(flag, key)

    def succeeded(self, index: int, reward: float, terminated: bool) -> bool | None:
        return terminated if self._success is None else self._flag(self._own_infos[index])

    def succeeded_once(self, index: int) -> bool:
        return bool(self._once[index])
