"""The base of every batched environment: auto-resets, seeds and the time-limit rule."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from experiments.envs.contract import ACTION_SEED
from experiments.envs.copies import Copies, Make
from shaping.lockstep import Lockstep
from shaping.masks import allowed
from shaping.outcomes import Outcomes
from shaping.step import Array, Flags, Floats, Infos, Obs, Step, take
from shaping.wrapper import transition

Outcome = tuple[Floats, Flags, Flags]
"""Rewards, `terminated` and `truncated`, with Gymnasium's meaning."""


class Engine(Lockstep):
    """Subclasses define `start`, `advance` and `observe`, and never hand out an array twice.

    Each episode takes the next of `seeds`, so Stable-Baselines3's reseeding has no effect. Without
    `bootstrap`, a time limit is reported as a termination. Rewards are float64, and `infos` are `Outcomes`.
    """

    seeds: Iterator[int]
    bootstrap = True
    steps = 0
    masked = False
    resetting: Flags | None = None
    """The copies that spent the last step on a late reset."""
    lost_last = False
    """Whether an episode has ended without its last observation."""

    def start(self, index: int, seed: int) -> None:
        raise NotImplementedError

    def advance(self, actions: Array) -> Outcome:
        raise NotImplementedError

    def observe(self) -> Obs:
        raise NotImplementedError

    def infos(self) -> Infos:
        """Each copy's `info` from the last `advance`."""
        return Infos([{}] * self.num_envs)

    def succeeded(self, index: int, reward: float, terminated: bool) -> bool | None:
        """Whether the episode that just ended was a success; None if the task has no such notion."""
        return None

    def successes(self, ended: Flags, rewards: Floats, terminated: Flags) -> tuple[Floats, Flags]:
        """`succeeded` for the copies that `ended`, with NaN for None; and whether it held on any step."""
        flags = np.full(self.num_envs, np.nan)
        for index in ended.nonzero()[0].tolist():
            flags[index] = self.succeeded(index, rewards[index], bool(terminated[index]))
        return flags, flags == 1

    def masks(self) -> Array | None:
        """The actions that each copy allows now, where the task forbids any."""
        return None

    def picture(self, index: int) -> Array | str | None:
        """An RGB picture of one copy, or its state in words, where this engine was made to draw."""
        return None

    def reset(self) -> Obs:
        for index in range(self.num_envs):
            self.start(index, next(self.seeds))
        return self.observe()

    def step_wait(self) -> Any:
        self.steps += self.num_envs
        rewards, terminated, truncated = self.advance(self._actions)
        obs, ended = self.observe(), terminated | truncated
        terminated_for_learner = terminated if self.bootstrap else ended
        flags = terminated_for_learner, ended ^ terminated_for_learner
        moved = Outcomes(obs, *flags, self.infos(), *self.turnover(ended), self.resetting)
        if moved.done.any():
            moved.last, moved.success = take(obs, moved.done), self.successes(ended, rewards, terminated)
            obs = self.restart(moved.done)
        return obs, rewards, moved.done, moved

    def turnover(self, ended: Flags) -> tuple[Flags, Flags]:
        """The copies that are done for the learner, and those that now start an episode."""
        return ended, ended

    def restart(self, done: Flags) -> Obs:
        for index in done.nonzero()[0].tolist():
            self.start(index, next(self.seeds))
        return self.observe()

    def random_steps(self) -> Iterator[Step]:
        """Of one copy, through one episode after another."""
        self.seeds, space = itertools.count(), copy.deepcopy(self.action_space)
        space.seed(ACTION_SEED)
        obs = self.reset()
        while True:
            masks = self.masks()
            action = np.array([allowed(space, masks if masks is None else masks[0], space.sample())])
            outcome = self.step(action)
            yield transition(obs, action, outcome)
            obs = outcome[0]

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks" or (masks := self.masks()) is None:
            return super().env_method(method_name)
        return list(masks)

    def has_attr(self, attr_name: str) -> bool:
        return self.masked if attr_name == "action_masks" else hasattr(self, attr_name)


class GymEngine(Engine):
    """Gymnasium environments: the reference for every other engine."""

    def __init__(self, make: Make | Copies, n: int, reseed: bool = True) -> None:
        self.copies = make if isinstance(make, Copies) else Copies(make, n)
        super().__init__(n, *self.copies.spaces())
        self._reseed = reseed
        self._obs: list[Any] = [None] * n

    @property
    def envs(self) -> list[gym.Env[Any, Any]]:
        return self.copies.envs

    def start(self, index: int, seed: int) -> None:
        # Seeding can be costly (Atari reloads its ROM), so training may seed each copy only once.
        fresh = self._reseed or self._obs[index] is None
        self._obs[index] = self.copies.reset(index, seed if fresh else None)

    def advance(self, actions: Array) -> Outcome:
        obs, rewards, terminated, truncated, self._infos = zip(*self.copies.step(actions), strict=True)  # type: ignore[arg-type]
        self._obs = list(obs)
        # A reward may be an array of one number, on some steps or on all.
        numbers = [each if isinstance(each, float) else np.asarray(each, float).item() for each in rewards]
        return np.array(numbers), np.array(list(map(bool, terminated))), np.array(list(map(bool, truncated)))

    def observe(self) -> Obs:
        return _batch(self.observation_space, self._obs)

    def masks(self) -> Array | None:
        return np.array(list(map(self.copies.masks_of, range(self.num_envs)))) if self.masked else None

    def picture(self, index: int) -> Array | None:
        frame = self.copies.render(index)
        return None if frame is None else np.asarray(frame)

    def close(self) -> None:
        self.copies.close()


def _batch(space: gym.Space[Any], observations: Sequence[Any]) -> Obs:
    if isinstance(space, gym.spaces.Dict):
        return {key: _batch(part, [obs[key] for obs in observations]) for key, part in space.items()}
    return np.array(observations, dtype=space.dtype).reshape(len(observations), *(space.shape or ()))


class OneCopy(gym.Env[Any, Any]):
    """An engine of one copy as a Gymnasium environment."""

    def __init__(self, engine: Engine, time_limit: int | None = None) -> None:
        self.engine = engine
        self.observation_space = engine.observation_space
        self.action_space = engine.action_space
        self.spec = EnvSpec("OneCopy", max_episode_steps=time_limit)
        if engine.masked:
            self.action_masks = engine.masks

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.engine.start(0, seed or 0)
        return take(self.engine.observe(), 0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated = self.engine.advance(np.array([action]))
        obs, info = take(self.engine.observe(), 0), dict(self.engine.infos().rows[0])
        return obs, float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def close(self) -> None:
        self.engine.close()
