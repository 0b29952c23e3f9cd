"""What only the benchmark trains on. Workers import this file, so it stays clear of torch."""

import time
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

PIXELS, ROBOT, SLOW = (f"{__name__}:Benchmark{name}-v0" for name in ("Pixels", "Robot", "Slow"))


class _Constant(gym.Env[Any, Any]):
    """Its observation costs nothing to make, and each step keeps a core busy for `seconds`."""

    def __init__(self, space: gym.Space[Any], seconds: float = 0.0, joints: int = 0) -> None:
        self.observation_space = space
        self.action_space = gym.spaces.Box(-1, 1, (joints,)) if joints else gym.spaces.Discrete(4)
        self._obs, self._seconds = space.sample(), seconds

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._obs, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        until = time.thread_time() + self._seconds
        while time.thread_time() < until:
            pass
        return self._obs, float(np.all(action == 0)), False, False, {}


def north(step: Any) -> Any:
    """A bonus that Taxi's driver can farm."""
    return 3.0 * (step.action == 1)


_register = partial(gym.register, entry_point=f"{__name__}:_Constant", max_episode_steps=100)
_CAMERA, _STATE = gym.spaces.Box(0, 255, (4, 84, 84), np.uint8), gym.spaces.Box(-1, 1, (48,))
_register("BenchmarkPixels-v0", kwargs={"space": _CAMERA})
_register("BenchmarkRobot-v0", kwargs={"space": gym.spaces.Dict(camera=_CAMERA, state=_STATE), "joints": 12})
_register("BenchmarkSlow-v0", kwargs={"space": gym.spaces.Box(-1, 1, (8,)), "seconds": 0.002})


FREE, FREE_TERMS = f"{__name__}:Free", [f"t{number}" for number in range(16)]


class Free(gym.vector.VectorEnv[Any, Any, Any]):
    """A batch of Go1's size that costs nothing. A hundredth of its envs end on each step."""

    single_observation_space, single_action_space = gym.spaces.Box(-9, 9, (48,)), gym.spaces.Box(-1, 1, (12,))

    def __init__(self, num_envs: int, mode: str) -> None:
        self.num_envs, self.metadata, self._steps = num_envs, {"autoreset_mode": mode}, 0
        self._obs, self._reward = np.ones((num_envs, 48), np.float32), np.ones(num_envs, np.float32)
        self._ends, self._no = np.arange(num_envs) % 100 == np.arange(100)[:, None], np.zeros(num_envs, bool)
        self._info: dict[str, Any] = {f"reward_{name}": self._reward for name in FREE_TERMS}
        self._info |= {"final_obs": self._obs} if mode == "SameStep" else {}

    def reset(self, **_: Any) -> Any:
        return self._obs, {}

    def step(self, actions: Any) -> Any:
        self._steps += 1
        return self._obs, self._reward, self._no, self._ends[self._steps % 100], self._info


CHEAP = f"{__name__}:Cheap"


class Cheap(gym.Env[Any, Any]):
    """A point that must reach the origin, in plain Python."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (4,)), gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        (self._x, self._y), self._steps = self.np_random.uniform(-3, 3, 2).tolist(), 0
        return np.array([self._x, self._y, 0, 0], np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        dx, dy = action.tolist()
        self._x, self._y, self._steps = self._x + 0.05 * dx, self._y + 0.05 * dy, self._steps + 1
        is_near = abs(self._x) + abs(self._y) < 0.1
        return (
            np.array([self._x, self._y, dx, dy], np.float32),
            float(is_near),
            is_near,
            self._steps == 200,
            {},
        )
