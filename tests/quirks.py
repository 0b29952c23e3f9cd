"""Simulators with the habits of real ones, and with right answers that can be worked out by hand."""

import ctypes
import os
import signal
import time

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv

from shaping import Bonus


class Lamp(gym.Env):
    """Ten steps. Naming the state of a lamp, which the seed draws, is rewarded with 1."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=10, offset=0.0):
        self.length, self.offset = length, offset

    def observe(self):
        self.lit = int(self.np_random.integers(2))
        return np.float32([self.offset + self.lit, self.t / self.length + self.np_random.random() / 100])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t += 1
        reward = self.reward(action)
        return self.observe(), reward, False, self.t == self.length, {"one": 1.0}

    def reward(self, action):
        return float(action == self.lit)


class Mishap(Lamp):
    """Does $MISHAP on an instance's 200th step of training, or with $IN_EVALUATION on its third there."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.is_evaluated, self.steps = seed >= 2**31, 0
        return super().reset(seed=seed)

    def step(self, action):
        obs, reward, terminated, truncated, info = super().step(action)
        self.steps += 1
        in_evaluation = "IN_EVALUATION" in os.environ
        if (self.is_evaluated, self.steps) != (in_evaluation, 3 if in_evaluation else 200):
            return obs, reward, terminated, truncated, info
        match os.environ.get("MISHAP"):
            case "raise":
                raise ConnectionError("the simulator went away")
            case "socket":
                try:
                    raise BrokenPipeError
                except OSError as error:
                    raise RuntimeError("the simulator's socket closed") from error
            case "exit":
                raise SystemExit(0)
            case "nan":
                reward = np.nan
            case "nan_info":
                info["one"] = np.nan
            case "hang":
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(600)
            case "hang_for_good":
                self.close = lambda: time.sleep(600)
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(600)
            case "native_hang":  # As a native library that blocks signals and never returns.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
                print("hanging", flush=True)
                ctypes.CDLL(None).sleep(600)
            case str(name):
                os.kill(os.getpid(), getattr(signal, name))
        return obs, reward, terminated, truncated, info


class Calendar(Lamp):
    """It ignores the seed, and plays the next of ten recorded days. Day d is worth d."""

    def __init__(self):
        super().__init__(length=4)
        self.day = 0

    def observe(self):
        self.day += self.t == self.length
        return np.float32([0, self.t / 4])

    def reward(self, action):
        return self.day % 10 / 4


class StockedCalendar(Calendar):
    """The seed sets a stock to start with, and not the day."""

    def reset(self, *, seed=None, options=None):
        obs, info = super().reset(seed=seed)
        return obs + np.float32([self.np_random.random(), 0]), info


class Curriculum(Lamp):
    """After 300 steps of its own, an instance gives a fifth of the reward."""

    steps = 0

    def reward(self, action):
        self.steps += 1
        return 1.0 if self.steps < 300 else 0.2


class Diverging(Lamp):
    """Every episode ends on its fifth step with an observation of NaN."""

    def __init__(self, terminates=True):
        super().__init__()
        self.terminates = terminates

    def step(self, action):
        if self.t == 4:
            return np.full(2, np.nan, np.float32), 0.0, self.terminates, not self.terminates, {}
        return super().step(action)


class Wear(Lamp):
    """`wear` is 0.8 while the lamp is lit, and else the integer 0."""

    def step(self, action):
        lit = self.lit
        *outcome, _ = super().step(action)
        return *outcome, {"wear": 0.8 if lit else 0, "parts": {"lit": lit}}


class Stock(Lamp):
    """Order from 0 to 100. The reward is greatest, and 0, at 60."""

    action_space = gym.spaces.Box(0, 100, (1,))

    def reward(self, action):
        return -abs(float(action[0]) - 60)


class Jackpot(Lamp):
    """The reward is its two terms, and 100 more for forty right answers in a row."""

    def __init__(self):
        super().__init__(length=50)

    def reset(self, *, seed=None, options=None):
        self.streak = 0
        return super().reset(seed=seed)

    def step(self, action):
        obs, hit, _, truncated, _ = super().step(action)
        self.streak = (self.streak + 1) * hit
        info = {"reward_hit": hit, "reward_fee": -0.1 * action}
        terminated = self.streak == 40 or (self.t > 45 and not hit)
        return obs, sum(info.values()) + 100 * (self.streak == 40), terminated, truncated, info


class Quiz(Lamp):
    """The reward is exactly its two terms."""

    def step(self, action):
        obs, hit, terminated, truncated, _ = super().step(action)
        info = {"reward_hit": hit, "reward_fee": -0.01 * action}
        return obs, sum(info.values()), terminated, truncated, info


class Dice(Lamp):
    """Calling a hidden die of 50 sides is rewarded."""

    action_space = gym.spaces.Discrete(50)

    def observe(self):
        return np.float32([0, 0])

    def step(self, action):
        hit = float(action == self.np_random.integers(50))
        return self.observe(), hit - 0.1, False, False, {"reward_hit": hit, "reward_fee": -0.1}


class Tip(Lamp):
    """One step, whose reward is $TIP."""

    def __init__(self):
        super().__init__(length=1)

    def reward(self, action):
        return float(os.environ.get("TIP", 0))


class Camera(Lamp):
    observation_space = gym.spaces.Box(0, 255, (36, 40, 3), np.uint8)
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__(length=3)
        self.render_mode = render_mode

    def observe(self):
        return np.full((36, 40, 3), 255 * super().observe()[0], np.uint8)

    def render(self):
        return np.full((8, 8, 3), 0.8)


class Pair(Lamp):
    observation_space = gym.spaces.Tuple([gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)])


class SumsInfo(gym.Wrapper):
    """It repeats each action twice, and sums `info` as it does the reward."""

    def step(self, action):
        first, second = self.env.step(action), self.env.step(action)
        return second[0], first[1] + second[1], *second[2:4], {"one": first[4]["one"] + second[4]["one"]}


class Fleet(VectorEnv):
    """Env i's episodes last 2 + i % 4 steps. The reward is the action, and the cost its square."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012
    single_observation_space, single_action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, num_envs, length=None, cheap_env=None):
        self.num_envs = num_envs
        self.lengths = length or 2 + np.arange(num_envs) % 4
        self.factors = np.where(np.arange(num_envs) == cheap_env, 0.1, 1.0)

    def reset(self, *, seed=None, options=None):
        self.t = np.zeros(self.num_envs, np.float32)
        return self.t[:, None].copy(), {}

    def step(self, actions):
        self.t += 1
        ended, push = self.t >= self.lengths, actions[:, 0]
        info = {
            "final_obs": self.t[:, None].copy(),
            "cost": self.factors * push**2,
            "one": np.ones(len(push)),
        }
        info["log"] = {"reward_push": push.mean(), "reward_alive": 0.0}
        self.t[ended] = 0
        return self.t[:, None].copy(), push, ended, np.zeros_like(ended), info


class Guessers(Fleet):
    """It draws its secrets as an action space does, from the same seed."""

    single_action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        return super().reset()

    def step(self, actions):
        right = actions == self.rng.integers(2, size=self.num_envs)
        return super().step(1.0 * right[:, None])


class Arms(Fleet):
    """ManiSkill's conventions: when any env ends, the step's `info` of all envs moves to `final_info`."""

    @property
    def unwrapped(self):
        return gym.Env()

    def step(self, actions):
        obs, reward, ended, truncated, info = super().step(actions)
        last = info.pop("final_obs")
        info = {"one": torch.ones(self.num_envs), "elapsed": torch.as_tensor(last[:, 0])}
        if ended.any():
            info = {"elapsed": obs[:, 0], "_elapsed": ended, "final_info": info, "_final_info": ended}
            info |= {"final_observation": last, "_final_observation": ended}
        return obs, reward, ended, truncated, info


def gathered(num_envs, kind="Lamp", repeats=1, vector="Sync", normalized=False):
    single = globals()[kind]

    def make():
        env = single()
        env = gym.wrappers.NormalizeReward(env) if normalized else env
        return gym.wrappers.RepeatAction(env, repeats) if repeats > 1 else env

    return getattr(gym.vector, f"{vector}VectorEnv")([make] * num_envs)


class Experience(Bonus):
    """The number of steps that it has seen before an episode, in thousands."""

    def setup(self, context):
        super().setup(context)
        self.steps, self.at_start = 0, np.zeros(context.n_envs)

    def reset(self, obs, starting):
        self.at_start[starting] = self.steps // 1000

    def signal(self, step):
        self.steps += len(step.action)
        return self.at_start.copy()


class Heat(Bonus):
    def signal(self, step):
        return np.zeros(len(step.action))

    def metrics(self):
        return {"visits": np.ones(5)}


def clock(obs):
    return obs[:, 1]


def ones(obs):
    return np.ones((len(obs), 1))


def first(obs):
    return np.zeros(len(obs), int)


def follow(obs):
    return obs[:, 0].astype(int)


def fire(obs):
    return np.ones(len(obs), int)
