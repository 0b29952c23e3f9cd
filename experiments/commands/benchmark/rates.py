"""Steps a second on the built-in tasks, on one thread. `size` multiplies the amount of work."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from experiments.commands.benchmark.baseline import stock_agent
from experiments.commands.benchmark.stand_ins import PIXELS, ROBOT
from experiments.commands.benchmark.timing import (
    Figure,
    agent_of,
    our_rate,
    settings_of,
    side_by_side,
    training_rate,
)
from experiments.envs.catalog import build_task
from experiments.envs.task import training_seeds

_ENVS = 256
_TERMS = (
    *("potential", "intrinsic", "count", "episodic_count"),
    *("information_gain", "entropy", "negative_surprise", "rnd", "explore"),
)


def _stepping(step: Callable[[Any], Any], num_envs: int, steps: float) -> float:
    actions = np.random.default_rng(0).integers(7, size=(max(1, int(steps)), num_envs))
    started = time.perf_counter()
    for action in actions:
        step(action)
    return actions.size / (time.perf_counter() - started)


def engine(size: float) -> Iterator[Figure]:
    settings = settings_of("env=minigrid")
    ours = build_task(settings).engine(_ENVS, training_seeds(0, settings.env.levels), reads=())
    for _ in range(1 + int(60 * size)):  # Fills the pool of levels, as the start of a long run does.
        ours.reset()
    upstream = gym.make(settings.env.id, disable_env_checker=True)
    upstream.reset(seed=0)

    def step_upstream(action: Any) -> None:
        if any(upstream.step(action[0])[2:4]):
            upstream.reset()

    rates = {
        "upstream MiniGrid": partial(_stepping, step_upstream, 1, 12_800 * size),
        "compiled engine": partial(_stepping, ours.step, _ENVS, 12_800 * size),
    }
    if find_spec("envpool"):
        pool = import_module("envpool").make_gymnasium(settings.env.id, num_envs=_ENVS, num_threads=1)
        pool.reset()
        rates["EnvPool"] = partial(_stepping, pool.step, _ENVS, 1280 * size)
    figures = list(side_by_side(rates))
    yield from figures
    for peer in figures[2:]:
        yield Figure(
            "compiled engine, to EnvPool", figures[1].value, "steps/s", figures[1].value / peer.value
        )


def _shares(overrides: str, steps: float) -> Iterator[Figure]:
    return side_by_side(
        {
            "stock learner, upstream environment": partial(
                training_rate, partial(stock_agent, settings_of(overrides)), steps
            ),
            "stock learner, compiled engine": our_rate(f"{overrides} agent.learner=stock", steps),
            "tuned learner, reference engine": our_rate(f"{overrides} env.engine=reference", steps),
            "tuned learner, compiled engine": our_rate(overrides, steps),
        }
    )


def ppo(size: float) -> Iterator[Figure]:
    return _shares("env=minigrid", 40_960 * size)


def dqn(size: float) -> Iterator[Figure]:
    return _shares("env=mountaincar agent=dqn", 24_000 * size)


def dqn_learner(size: float) -> Iterator[Figure]:
    """The two learners on the same engine, at equal settings, with the options of neither."""
    plain = "agent=dqn agent.layer_norm=false"
    defaults = "n_envs=1 agent.train_freq=4 agent.gradient_steps=1 agent.batch_size=32 agent.n_steps=1"
    for name, overrides, steps in (
        ("MountainCar", "env=mountaincar", 24_000),
        ("MiniGrid", "env=minigrid", 24_000),
        ("one env", f"env=mountaincar env.normalize_obs=false {defaults}", 8_000),
    ):
        yield from side_by_side(
            {
                f"{name}: stock DQN": our_rate(f"{plain} {overrides} agent.learner=stock", steps * size),
                f"{name}: tuned DQN": our_rate(f"{plain} {overrides}", steps * size),
            }
        )


def shaping(size: float) -> Iterator[Figure]:
    """At scale 0 every term does all its work, and the agent behaves exactly as with none.

    The differences are small, so each agent goes on training through many short rounds.
    """
    lines = {"none": "shaping=none"}
    for term in _TERMS:
        lines[term] = f"shaping={term} shaping.{term}.scale=0 steps=1e12"  # So that no annealing ends.
    rates = {
        name: partial(training_rate, cache(partial(agent_of, line)), 8192) for name, line in lines.items()
    }
    return side_by_side(rates, rounds=max(1, int(60 * size)))


def advice(size: float) -> Iterator[Figure]:
    """While it lasts, beside the same bonus in the summed reward.

    Both do all their updates, at a rate too small to learn. An agent that learned would end more episodes.
    """
    for name, task in (("MiniGrid", "env=minigrid"), ("MountainCar", "env=mountaincar")):
        for agent in ("ppo", "dqn"):
            line = f"{task} agent={agent} shaping=arbitrary steps=1e12 agent.learning_rate=1e-12"
            line += " shaping.arbitrary.form="
            rates = {
                f"{name}, {agent}: {form}": partial(
                    training_rate, cache(partial(agent_of, line + form)), 8192
                )
                for form in ("raw", "advice")
            }
            yield from side_by_side(rates, rounds=max(1, int(15 * size)))


def cuda(size: float) -> Iterator[Figure]:
    if not torch.cuda.is_available():
        return
    images = "env=gym n_envs=32 agent.n_steps=64 agent.batch_size=256 agent.n_epochs=4"
    for name, overrides, steps, on_cpu in (
        ("images", f"{images} env.id={PIXELS}", 20_480, 2048),
        ("Dict, continuous", f"{images} env.id={ROBOT}", 20_480, 2048),
        ("MiniGrid", "env=minigrid", 40_960, 40_960),
    ):
        yield from side_by_side(
            {
                f"{name}: stock PPO, GPU": our_rate(
                    f"{overrides} device=cuda agent.learner=stock", steps * size
                ),
                f"{name}: tuned PPO, GPU": our_rate(f"{overrides} device=cuda", steps * size),
                f"{name}: tuned PPO, CPU": our_rate(overrides, on_cpu * size),
            }
        )
