"""Steps a second within this process, on one thread. `size` multiplies the amount of work."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger

from experiments.commands.benchmark.baseline import stock_agent
from experiments.envs.catalog import build_task
from experiments.envs.task import training_seeds
from experiments.settings import overrides
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.training.experiment import build
from shaping.randomness import private_randomness

_COPIES = 256
_TERMS = (
    *("potential", "intrinsic", "count", "episodic_count"),
    *("information_gain", "entropy", "negative_surprise", "rnd"),
)


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    ratio: float | None = None
    """To the first figure of its part, unless the name says otherwise."""


def _settings(words: str) -> Settings:
    return checked(Settings, compose(overrides.single(words.split())))


def _side_by_side(rates: Mapping[str, Callable[[], float]], rounds: int = 3) -> Iterator[Figure]:
    """Medians over rounds that take the contenders in turn.

    Each ratio is taken within a round, so that a slow spell hits both its sides.
    """
    table = np.array([[rate() for rate in rates.values()] for _ in range(rounds)])
    medians = np.median([table, table / table[:, :1]], axis=1).T.tolist()
    for name, (rate, ratio) in zip(rates, medians, strict=True):
        yield Figure(name, rate, "steps/s", ratio)


def _stepping(step: Callable[[Any], Any], copies: int, steps: float) -> float:
    actions = np.random.default_rng(0).integers(7, size=(max(1, int(steps)), copies))
    started = time.perf_counter()
    for action in actions:
        step(action)
    return actions.size / (time.perf_counter() - started)


def engine(size: float) -> Iterator[Figure]:
    settings = _settings("env=minigrid")
    ours = build_task(settings).engine(_COPIES, training_seeds(0, settings.env.levels), reads=())
    for _ in range(1 + int(60 * size)):  # Fills the pool of levels, as the start of a long run does.
        ours.reset()
    upstream = gym.make(settings.env.id, disable_env_checker=True)
    upstream.reset(seed=0)

    def step_upstream(action: Any) -> None:
        if any(upstream.step(action[0])[2:4]):
            upstream.reset()

    rates = {
        "upstream MiniGrid": partial(_stepping, step_upstream, 1, 12_800 * size),
        "compiled engine": partial(_stepping, ours.step, _COPIES, 12_800 * size),
    }
    if find_spec("envpool"):
        pool = import_module("envpool").make_gymnasium(settings.env.id, num_envs=_COPIES, num_threads=1)
        pool.reset()
        rates["EnvPool"] = partial(_stepping, pool.step, _COPIES, 1280 * size)
    figures = list(_side_by_side(rates))
    yield from figures
    for peer in figures[2:]:
        yield Figure(
            "compiled engine, to EnvPool", figures[1].value, "steps/s", figures[1].value / peer.value
        )


def _learning(make: Callable[[], BaseAlgorithm], steps: float) -> float:
    model = make()
    model.set_logger(Logger(None, []))
    before = model.num_timesteps
    with private_randomness(before):  # Agents that take turns would otherwise get different draws.
        started = time.perf_counter()
        model.learn(max(1, int(steps)), log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        return (model.num_timesteps - before) / (time.perf_counter() - started)


def _agent(words: str) -> BaseAlgorithm:
    line = f"device=cpu audit.enabled=false eval.episodes=1 {words}"
    return build(compose(overrides.single(line.split()))).model


def _ours(words: str, steps: float) -> Callable[[], float]:
    rate = partial(_learning, partial(_agent, words))
    rate(min(steps, 4096))  # Loads the compiled code.
    return partial(rate, steps)


def _shares(words: str, steps: float) -> Iterator[Figure]:
    return _side_by_side(
        {
            "stock learner, upstream environment": partial(
                _learning, partial(stock_agent, _settings(words)), steps
            ),
            "stock learner, compiled engine": _ours(f"{words} agent.learner=stock", steps),
            "tuned learner, reference engine": _ours(f"{words} env.engine=reference", steps),
            "tuned learner, compiled engine": _ours(words, steps),
        }
    )


def ppo(size: float) -> Iterator[Figure]:
    return _shares("env=minigrid", 40_960 * size)


def dqn(size: float) -> Iterator[Figure]:
    return _shares("env=mountaincar agent=dqn", 12_000 * size)


def shaping(size: float) -> Iterator[Figure]:
    """At scale 0 every term does all its work, and the agent behaves exactly as with none.

    The differences are small, so each agent goes on training through many short rounds.
    """
    lines = {"none": "shaping=none"}
    for term in _TERMS:
        lines[term] = f"shaping={term} shaping.{term}.scale=0 steps=1e12"  # So that no annealing ends.
    rates = {name: partial(_learning, cache(partial(_agent, line)), 8192) for name, line in lines.items()}
    return _side_by_side(rates, rounds=max(1, int(60 * size)))


class _Pixels(gym.Env[Any, Any]):
    """Images that cost nothing to make, so that the learner alone is timed."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
        self.action_space = gym.spaces.Discrete(4)
        self._image = self.observation_space.sample()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._image, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._image, float(action == 0), False, False, {}


gym.register("BenchmarkPixels-v0", f"{__name__}:_Pixels", max_episode_steps=100)


def cuda(size: float) -> Iterator[Figure]:
    if not torch.cuda.is_available():
        return
    images = (
        "env=gym env.id=BenchmarkPixels-v0 n_envs=32 agent.n_steps=64 agent.batch_size=256 agent.n_epochs=4"
    )
    for name, words, steps, on_cpu in (
        ("images", images, 20_480, 2048),
        ("MiniGrid", "env=minigrid", 40_960, 40_960),
    ):
        yield from _side_by_side(
            {
                f"{name}: stock PPO, GPU": _ours(f"{words} device=cuda agent.learner=stock", steps * size),
                f"{name}: tuned PPO, GPU": _ours(f"{words} device=cuda", steps * size),
                f"{name}: tuned PPO, CPU": _ours(words, on_cpu * size),
            }
        )
