"""The engines of a user's simulator. They pass `info` on, and give the objective as the base reward."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from shaping.arrays import as_numpy, is_tensor, like, may_hold, namespace
from shaping.envs.engine import Engine, GymEngine, Outcome
from shaping.envs.group import EnvGroup
from shaping.envs.info import InfoKey, Infos, copied
from shaping.step import Array, Flags, Floats, Obs, Step, copy_step, filler, on_host, without_resets
from shaping.terms.base import one_each, takes_tensors

_MOST_UNCHECKED = 256  # Batches of observations.
SUCCESS_KEY = "is_success"
BUILTIN = "builtin_reward"
"""The key of `info` that holds the environment's own reward minus the objective."""


class Scored(Engine):
    """Mixed in before an engine. `success` is a key of `info`, or None where terminating is success.

    The `hidden` keys of an observation are privileged, and may be infinite.
    """

    def score(
        self,
        objective: Callable[[Step], Any] | None,
        success: str | None,
        hidden: Collection[str],
        masked: bool,
        training: bool,
    ) -> Self:
        self._objective, self._success, self.masked, self._training = objective, success, masked, training
        self._checked: Obs = None
        self._unchecked: list[tuple[str | None, Any, int]] = []
        self._terminated = np.zeros(self.num_envs, bool)
        self._once, space = np.zeros(self.num_envs, bool), self.observation_space
        parts: Any = space.spaces if isinstance(space, spaces.Dict) else {None: space}
        self._real_keys = [
            key for key, part in parts.items() if key not in hidden and getattr(part.dtype, "kind", "") == "f"
        ]
        return self

    def advance(self, actions: Array) -> Outcome:
        own, terminated, truncated = super().advance(actions)
        self._terminated = terminated
        info = self.infos()
        if self.check_info and (self.steps // self.num_envs % 31 == 0 or may_hold(terminated | truncated)):
            self.check_info(info)
        if self._success and not self._training:  # Only evaluation asks.
            self._once |= info.flags(self._success) == 1
        if self._objective is None:
            return own, terminated, truncated
        rewards = self._objective_of(actions, own, terminated, truncated & ~terminated)
        if not is_tensor(rewards) and not np.isfinite(rewards).all():  # The wrapper checks tensors later.
            bad = rewards[~np.isfinite(rewards)][0]
            raise FloatingPointError(f"env.objective gave a reward of {float(bad)} at step {self.steps}")
        if self.resetting is not None:
            rewards[self.resetting] = 0.0
        info.add(BUILTIN, own - rewards)
        return rewards, terminated, truncated

    def _objective_of(self, actions: Array, own: Floats, terminated: Flags, truncated: Flags) -> Any:
        if isinstance(self._objective, InfoKey):
            step = self.transition(actions, own, None, terminated, truncated)
            if self.resetting is not None:
                step = replace(step, info=step.info.each(filler(self.resetting)))
            return like(own, self._objective(step))
        step = without_resets(self.transition(actions, own, self.observe(), terminated, truncated))
        needs_numpy = is_tensor(own) and not takes_tensors(self._objective)
        step = on_host(step) if needs_numpy else copy_step(step)  # A function may alter its step.
        return one_each(self._objective(step), self.num_envs, self._objective, own)  # type: ignore[misc]

    def observe(self) -> Obs:
        """No learner reads a terminal observation. Where that is not finite, the one before is used."""
        obs = super().observe()
        before, self._checked = self._checked, obs
        for key in [] if obs is before else self._real_keys:
            values = obs if key is None else obs[key]
            xp = namespace(values)
            if xp is np and np.isfinite(values).all():
                continue
            if before is not None:
                terminated = like(values, self._terminated).reshape(-1, *[1] * (values.ndim - 1))
                is_lost = ~xp.isfinite(values) & terminated
                values[...] = xp.where(is_lost, before if key is None else before[key], values)
            if xp is np:
                self._require_finite(key, values, self.steps)
            else:
                self._unchecked.append((key, values, self.steps))
        if len(self._unchecked) >= _MOST_UNCHECKED:
            self.check()
        return obs

    def check(self) -> None:
        unchecked, self._unchecked = self._unchecked, []
        if unchecked:
            xp = namespace(unchecked[0][1])
            finite = as_numpy(xp.stack([xp.isfinite(values).all() for _, values, _ in unchecked]))
            for key, values, step in compress(unchecked, ~finite):
                self._require_finite(key, as_numpy(values), step)

    @staticmethod
    def _require_finite(key: str | None, values: Array, step: int) -> None:
        if not np.isfinite(values).all():
            index, *entry = np.argwhere(~np.isfinite(values))[0].tolist()
            raise FloatingPointError(
                f"the environment gave an observation with {float(values[index, *entry])} in "
                f"obs{[key] if key else ''}{entry}, at step {step} (env {index})"
            )

    def start_all(self) -> None:
        self._once[:], self._checked = False, None
        super().start_all()

    def restart(self, done: Flags) -> Obs:
        if not self._training:
            self._once[as_numpy(done)] = False
        self._terminated = self._terminated & ~self.turnover(done)[1]  # Some envs may reset a step late.
        return super().restart(done)

    def successes(self, ended: Flags, rewards: Floats, terminated: Flags) -> tuple[Floats, Flags]:
        flags = np.full(self.num_envs, np.nan)
        if is_tensor(ended):
            if self._training:  # Nothing there asks.
                return flags, self._once
            ended, terminated = as_numpy(ended), as_numpy(terminated)
        if ended.any():
            rows = ended.nonzero()[0]
            flags[rows] = self.infos().take(rows).flags(self._success) if self._success else terminated[rows]
        return flags, self._once | (flags == 1)


class _WithInfo(GymEngine):
    def advance(self, actions: Array) -> Outcome:
        outcome = super().advance(actions)
        self._own_infos = Infos(list(map(copied, self._infos)))
        return outcome

    def infos(self) -> Infos:
        return self._own_infos


class SimulatorEngine(Scored, _WithInfo):
    """Of single environments."""


class _OfBatch(Engine):
    """`group` holds one `Batch`, here or in a worker. One that is `borrowed` stays open."""

    def __init__(self, group: EnvGroup, n: int, borrowed: bool = False) -> None:
        self._group, self._borrowed = group, borrowed
        super().__init__(n, *group.spaces())

    def start(self, index: int, seed: int) -> None:
        """Every env starts anew, since a batch takes one seed."""
        self._obs, self.resetting = self._group.reset(0, seed), None

    def start_all(self) -> None:
        self.start(0, next(self.seeds))

    def advance(self, actions: Array) -> Outcome:
        """In a video, the action of the first env serves all."""
        actions = namespace(actions).broadcast_to(actions, (self.num_envs, *actions.shape[1:]))
        (self._moved,) = self._group.step([actions])
        self._obs, self.resetting = self._moved.next_obs, self._moved.resetting
        self.lost_final_obs = self._moved.lacks_final_obs
        return self._moved.reward, self._moved.terminated, self._moved.truncated

    def observe(self) -> Obs:
        return self._obs

    def infos(self) -> Infos:
        return self._moved.info  # type: ignore[no-any-return]

    def turnover(self, ended: Flags) -> tuple[Flags, Flags]:
        return self._moved.done, self._moved.starting

    def restart(self, done: Flags) -> Obs:
        self._obs = self._moved.obs
        return self.observe()

    def masks(self) -> Array | None:
        return self._group.call(0, "action_masks") if self.masked else None

    def picture(self, index: int) -> Array | None:
        return self._group.render(0)  # type: ignore[no-any-return]

    def close(self) -> None:
        if not self._borrowed:
            self._group.close()


class BatchedEngine(Scored, _OfBatch):
    """Of a vectorized simulator."""
