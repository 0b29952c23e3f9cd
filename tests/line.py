"""A line to walk along, and simulators that each add one awkward habit to it. Tests copy it as line.py."""

import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

WORLD, STEPS, LOCK = {"x": 0.0, "goal": 0}, [0], threading.Lock()


class Walk(gym.Env):
    observation_space = gym.spaces.Box(-10, 10, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, limit=40, goal=5):
        self.limit, self.goal = limit, goal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = 0.0, 0
        return self.obs(), {}

    def obs(self):
        return np.float32([self.x])

    def move(self, action):
        return 1.0 if action else -1.0

    def step(self, action):
        dx = self.move(action)
        self.x, self.t = max(self.x + dx, -10), self.t + 1
        arrived = self.x >= self.goal
        info = {"is_success": arrived, "right": dx > 0, "left": dx < 0, "second": self.t == 2}
        info |= {"nan": 1.0 if arrived else np.nan, "text": str(arrived), "half": 0.5}
        return self.obs(), float(arrived), arrived, self.t >= self.limit, info


class Forward(Walk):
    def move(self, action):
        return 1.0


class Shared(Forward):
    x = property(lambda self: WORLD["x"], lambda self, value: WORLD.update(x=value))


class SharedNoisy(Shared):
    def obs(self):
        return super().obs() + 1e-3 * random.SystemRandom().random()


class SharedUnseen(Forward):
    """What it shares shows in no short play."""

    def reset(self, *, seed=None, options=None):
        WORLD["goal"] = seed
        return super().reset(seed=seed)


class SharedFile(Forward):
    x = property(
        lambda self: float(Path("x").read_text()), lambda self, value: Path("x").write_text(str(value))
    )


class Counting(Walk):
    def step(self, action):
        STEPS[0] += 1
        return super().step(action)


class Course(Forward):
    """It reads its goal in one of several ways, and keeps a log."""

    def __init__(self, how):
        name = "goal" + ".txt"
        readers = {
            "open": lambda: Path(__file__).with_name(name).read_text(),
            "numpy": lambda: np.loadtxt(name),
            "literal": lambda: subprocess.check_output(["cat", "goal.dat"]),
            "folder": lambda: max(file.read_text() for file in Path("levels").iterdir()),
        }
        super().__init__(limit=7, goal=int(readers.get(how, lambda: subprocess.check_output(["cat", how]))()))
        with Path("sim.log").open("a") as log:
            log.write("made\n")


class Late(Forward):
    """Only a long run reads the file."""

    total = 0

    def step(self, action):
        self.total += 1
        if self.total == 100:
            Path("goal" + ".txt").read_text()
        return super().step(action)


class Masked(Walk):
    action_space = gym.spaces.Discrete(3)

    def action_masks(self):
        return np.arange(3) != self.t % 3

    def move(self, action):
        assert action != self.t % 3, "a forbidden action"
        return action - 1.0


class Orders(Walk):
    action_space = gym.spaces.Box(-2, 2, (1,), np.int64)

    def move(self, action):
        assert action.dtype == np.int64 and self.action_space.contains(action)
        return float(action[0])


class Unbounded(Walk):
    action_space = gym.spaces.Box(-np.inf, np.inf, (1,))

    def move(self, action):
        return float(np.tanh(action[0]))


class Grid(Walk):
    observation_space = action_space = gym.spaces.MultiDiscrete([[2, 3], [3, 2]])

    def obs(self):
        return np.full((2, 2), self.x > 0, np.int64)

    def move(self, action):
        assert self.action_space.contains(action)
        return action[0, 1] - 1.0


class Server(Walk):
    """It starts a program of its own, which starts another that nobody ends."""

    def __init__(self):
        super().__init__()
        self.server = subprocess.Popen(["sh", "-c", "sleep 300 & echo $$ $! >> pids; exec sleep 300"])

    def close(self):
        self.server.terminate()
        self.server.wait(5)


class Fragile(Walk):
    """Ctrl-C ends its server too."""

    def step(self, action):
        if Path("stop").exists():
            os.kill(os.getpid(), 2)
            raise ConnectionError
        return super().step(action)


class Camera(Walk):
    observation_space = gym.spaces.Box(0, 255, (100, 100, 3), np.uint8)

    def __init__(self):
        super().__init__(limit=300, goal=999)

    def obs(self):
        return np.ones(self.observation_space.shape, np.uint8)


class Slow(Walk):
    def step(self, action):
        time.sleep(0.002)
        return super().step(action)


class Wide(Unbounded):
    observation_space, action_space = gym.spaces.Box(-10, 10, (100,)), gym.spaces.Box(-1, 1, (1,))

    def obs(self):
        return np.full(100, self.x, np.float32)


def near(obs):
    return obs[:, 0] / 5


def is_whole(step):
    return step.action[:, 0] % 1 == 0


def infinite(step):
    return np.where(step.truncated, np.inf, 0.0)


def locked(step):
    with LOCK:
        print(end="", file=sys.stderr)
        return step.action * 0.1
