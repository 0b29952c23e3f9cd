"""What only the benchmark trains on. Workers import this file, so it stays clear of torch."""

import time
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

PIXELS, SLOW = (f"{__name__}:Benchmark{name}-v0" for name in ("Pixels", "Slow"))


class _Constant(gym.Env[Any, Any]):
    """Its observation costs nothing to make, and each step keeps a core busy for `seconds`."""

    def __init__(self, space: gym.Space[Any], seconds: float = 0.0) -> None:
        self.observation_space, self.action_space = space, gym.spaces.Discrete(4)
        self._obs, self._seconds = space.sample(), seconds

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._obs, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        until = time.thread_time() + self._seconds
        while time.thread_time() < until:
            pass
        return self._obs, float(action == 0), False, False, {}


def north(step: Any) -> Any:
    """A bonus that Taxi's driver can farm."""
    return 3.0 * (step.action == 1)


_register = partial(gym.register, entry_point=f"{__name__}:_Constant", max_episode_steps=100)
_register("BenchmarkPixels-v0", kwargs={"space": gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)})
_register("BenchmarkSlow-v0", kwargs={"space": gym.spaces.Box(-1, 1, (8,)), "seconds": 0.002})
