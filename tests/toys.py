"""Tiny environments whose right answers are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv

from shaping import ShapedVecEnv, Step
from shaping.terms.base import Context


class Corridor(gym.Env):
    """Observes 0, 1, …, `length`, whatever the action, and then ends as told. Pays nothing."""

    def __init__(self, length=2, terminates=True, truncates=False):
        self.observation_space = spaces.Box(0, 100, (1,))
        self.action_space = spaces.Discrete(2)
        self.length, self.flags = length, (terminates, truncates)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        flags = self.flags if self.t == self.length else (False, False)
        return np.array([self.t], np.float32), 0.0, *flags, {}


class Noise(gym.Env):
    """Random observations from any space, in episodes of random length. Action 1 pays 1."""

    SPACES = {  # noqa: RUF012
        "box": lambda: spaces.Box(-np.inf, np.inf, (3,)),
        "discrete": lambda: spaces.Discrete(5),
        "image": lambda: spaces.Box(0, 255, (36, 36, 3), np.uint8),
        "small_image": lambda: spaces.Box(0, 255, (7, 7, 3), np.uint8),
        "dict": lambda: spaces.Dict(a=spaces.Box(-1, 1, (2,)), b=spaces.Discrete(3)),
        "bits": lambda: spaces.MultiBinary(4),
        "choices": lambda: spaces.MultiDiscrete([2, 3]),
        "channels_first": lambda: spaces.Box(0, 255, (2, 36, 36), np.uint8),
        "camera": lambda: spaces.Dict(a=spaces.Box(-1, 1, (2,)), b=spaces.Box(0, 255, (36, 36, 3), np.uint8)),
    }

    def __init__(self, kind="box", continuous=False, limit=9, actions=None):
        self.observation_space = self.SPACES[kind]()
        self.action_space = spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(2)
        if actions:
            self.action_space = self.SPACES[actions]()
        self.limit = limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.t += 1
        ends = self.np_random.random() < 0.15
        return self.observation_space.sample(), float(np.all(action == 1)), ends, self.t >= self.limit, {}


gym.register("Noise-v0", Noise)


def shaped(term, gamma=0.9, make=Corridor, n=1, **options):
    venv = DummyVecEnv([make] * n)
    venv.seed(0)
    return ShapedVecEnv(venv, {"term": term}, gamma, **options)


def rewards_of(venv, steps, reset=True):
    """What the term paid, by step and copy."""
    if reset:
        venv.reset()
    paid = []
    for step in range(steps):
        venv.step(np.full(venv.num_envs, step % 2))
        paid.append(venv.last_rewards[1])
    return np.array(paid)


def walk(term, states, actions=None, gamma=0.9):
    """What a term pays one copy for passing through these discrete states."""
    term.setup(Context(1, gamma, spaces.Discrete(8), spaces.Discrete(3)))
    term.reset(np.array(states[:1]), np.ones(1, bool))
    no = np.zeros(1, bool)
    moves = zip(states, actions or [0] * (len(states) - 1), states[1:], strict=False)
    return [
        term(Step(np.array([s]), np.array([a]), np.zeros(1), np.array([t]), no, no))[0] for s, a, t in moves
    ]
