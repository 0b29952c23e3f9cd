"""The base of every `Env` that steps a simulator: autoreset, seeds, and the rule for time limits."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from shaping.arrays import copy_of, is_tensor, like, may_hold, where_rows
from shaping.envs.env import Env
from shaping.envs.group import EnvGroup
from shaping.step import Array, Flags, Floats, Infos, Obs, Step, stack

Outcome = tuple[Floats, Flags, Flags]
"""Rewards, `terminated` and `truncated`, with Gymnasium's meaning."""


class Engine(Env):
    """Subclasses define `start`, `advance` and `observe`, and never hand out an array twice.

    Without `bootstrap`, a time limit is reported as a termination. Rewards are float64.
    """

    seeds: Iterator[int]
    bootstrap = True
    steps = 0
    masked = False
    resetting: Flags | None = None
    """The envs that spent the last step on a late reset."""
    check_info: Callable[[Infos], None] | None = None
    """An engine with an `info` shows it the ends of episodes, and a sample of the other steps."""
    lost_final_obs = False
    """Whether an episode has ended without its last observation."""

    def __init__(
        self, num_envs: int, observation_space: gym.Space[Any], action_space: gym.Space[Any]
    ) -> None:
        self.num_envs, self.observation_space, self.action_space = num_envs, observation_space, action_space

    def start(self, index: int, seed: int) -> None:
        raise NotImplementedError

    def advance(self, actions: Array) -> Outcome:
        raise NotImplementedError

    def observe(self) -> Obs:
        raise NotImplementedError

    def infos(self) -> Infos:
        """Each env's `info` from the last `advance`."""
        return Infos([{}] * self.num_envs)

    def succeeded(self, index: int, reward: float, terminated: bool) -> bool | None:
        """Whether the episode that just ended was a success; None if the task has no such notion."""
        return None

    def successes(self, ended: Flags, rewards: Floats, terminated: Flags) -> tuple[Floats, Flags]:
        """`succeeded` for the envs that `ended`, with NaN for None; and whether it held on any step."""
        flags = np.full(self.num_envs, np.nan)
        for index in ended.nonzero()[0].tolist():
            flags[index] = self.succeeded(index, rewards[index], bool(terminated[index]))
        return flags, flags == 1

    def picture(self, index: int) -> Array | str | None:
        """An RGB picture of one env, or its state in words, where this engine was made to draw."""
        return None

    def check(self) -> None:
        """Raise for what went wrong in steps of tensors, which are not read as they pass."""

    def reset(self, seeds: Iterator[int] | None = None) -> Obs:
        self.seeds = self.seeds if seeds is None else seeds
        self.start_all()
        self.obs, self.starting = self.observe(), np.ones(self.num_envs, bool)
        self._prev_action: Any = None
        return self.obs

    def start_all(self) -> None:
        for index in range(self.num_envs):
            self.start(index, next(self.seeds))

    def step(self, action: Array) -> tuple[Step, Obs]:
        self.steps += self.num_envs
        given, action = action, copy_of(action)  # A simulator may alter what it is given.
        reward, terminated, truncated = self.advance(given)
        next_obs, ended = self.observe(), terminated | truncated
        final = terminated if self.bootstrap else ended
        step = self.transition(action, reward, next_obs, final, ended ^ final)
        self.obs, self._prev_action = next_obs, step.action
        self.done, self.starting = self.turnover(ended)
        if may_hold(self.done):
            self.success = self.successes(ended, reward, terminated)
            self.obs, self._prev_action = self.restart(self.done), where_rows(self.done, 0, step.action)
        return step, self.obs

    def transition(
        self, action: Array, reward: Floats, next_obs: Obs, terminated: Flags, truncated: Flags
    ) -> Step:
        """From `obs`. If the rewards are tensors, so is all of it."""
        resetting = self.resetting
        if is_tensor(reward):
            action, terminated, truncated = (like(reward, array) for array in (action, terminated, truncated))
            resetting = None if resetting is None else like(reward, resetting)
        info = self.infos()
        return Step(
            self.obs, action, reward, next_obs, terminated, truncated, info, resetting, self._prev_action
        )

    def turnover(self, ended: Flags) -> tuple[Flags, Flags]:
        """The envs that are done for the learner, and those that now start an episode."""
        return ended, ended

    def restart(self, done: Flags) -> Obs:
        for index in done.nonzero()[0].tolist():
            self.start(index, next(self.seeds))
        return self.observe()


class GymEngine(Engine):
    """Gymnasium environments: the reference for every other engine."""

    def __init__(self, group: EnvGroup, n: int, reseed: bool = True) -> None:
        self.group = group
        super().__init__(n, *self.group.spaces())
        self._reseed = reseed
        self._observations: list[Any] = [None] * n

    @property
    def envs(self) -> list[gym.Env[Any, Any]]:
        return self.group.envs

    def start(self, index: int, seed: int) -> None:
        # Seeding can be costly (Atari reloads its ROM), so training may seed each env only once.
        fresh = self._reseed or self._observations[index] is None
        self._observations[index] = self.group.reset(index, seed if fresh else None)

    def advance(self, actions: Array) -> Outcome:
        obs, rewards, terminated, truncated, self._infos = zip(*self.group.step(actions), strict=True)  # type: ignore[arg-type]
        self._observations = list(obs)
        # A reward may be an array of one number, on some steps or on all.
        numbers = [
            reward if isinstance(reward, float) else np.asarray(reward, float).item() for reward in rewards
        ]
        return np.array(numbers), np.array(list(map(bool, terminated))), np.array(list(map(bool, truncated)))

    def observe(self) -> Obs:
        return _batch(self.observation_space, self._observations)

    def masks(self) -> Array | None:
        return np.array(list(map(self.group.masks_of, range(self.num_envs)))) if self.masked else None

    def picture(self, index: int) -> Array | None:
        frame = self.group.render(index)
        return None if frame is None else np.asarray(frame)

    def close(self) -> None:
        self.group.close()


def _batch(space: gym.Space[Any], observations: Sequence[Any]) -> Obs:
    if isinstance(space, gym.spaces.Dict):
        return {key: _batch(part, [obs[key] for obs in observations]) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(_batch(part, [obs[at] for obs in observations]) for at, part in enumerate(space))
    if space.dtype is None:
        return stack(list(observations))
    return np.array(observations, dtype=space.dtype).reshape(len(observations), *(space.shape or ()))
