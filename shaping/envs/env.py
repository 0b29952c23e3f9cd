"""The one interface through which training, evaluation and the audit step a vectorized environment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space

from shaping.step import Array, Flags, Floats, Obs, Step, take, take_step


class Env:
    """`num_envs` environments that reset by themselves. Nobody may alter the arrays that it hands out."""

    num_envs: int
    observation_space: Space[Any]
    action_space: Space[Any]
    obs: Obs
    """What the next action is chosen on."""
    done: Flags
    """The envs whose episode the last step ended, or that spent it on their reset."""
    starting: Flags
    """The envs whose `obs` is the first of an episode."""
    success: tuple[Floats, Flags]
    """For the envs that are `done`: the last success flag, or NaN; and whether it was ever set."""

    def reset(self, seeds: Iterator[int] | None = None) -> Obs:
        """Each episode takes the next of `seeds`, or of those that were given last."""
        raise NotImplementedError

    def step(self, action: Array) -> tuple[Step, Obs]:
        """The transition, with each episode's true last observation, and the observation to act on next."""
        raise NotImplementedError

    def masks(self) -> Array | None:
        """The actions that each env allows now, where the task forbids any."""
        return None

    def close(self) -> None:
        pass


class FirstEnv(Env):
    """The first of several envs that cannot be stepped apart. They all take its action."""

    def __init__(self, envs: Env) -> None:
        self._envs, self.num_envs = envs, 1
        self.observation_space, self.action_space = envs.observation_space, envs.action_space

    def reset(self, seeds: Iterator[int] | None = None) -> Obs:
        self.obs = take(self._envs.reset(seeds), slice(1))
        return self.obs

    def step(self, action: Array) -> tuple[Step, Obs]:
        step, obs = self._envs.step(np.repeat(action, self._envs.num_envs, axis=0))
        self.obs, self.done, self.starting = take(obs, slice(1)), self._envs.done[:1], self._envs.starting[:1]
        return take_step(step, np.zeros(1, int)), self.obs

    def masks(self) -> Array | None:
        masks = self._envs.masks()
        return None if masks is None else masks[:1]
