"""How a rate is measured: contenders take turns within this process."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import psutil
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger

from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.training.experiment import build
from shaping.randomness import private_randomness


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    ratio: float | None = None
    """To the first figure of its part, unless the name says otherwise."""


def settings_of(overrides: str) -> Settings:
    return checked(Settings, compose(overrides.split()))


@contextmanager
def one_core() -> Iterator[None]:
    """JAX and EnvPool start threads of their own, which keep to the core that started them."""
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:1])
    try:
        yield
    finally:
        process.cpu_affinity(cores)


def side_by_side(rates: Mapping[str, Callable[[], float]], rounds: int = 3) -> Iterator[Figure]:
    """Medians over rounds that take the contenders in turn.

    Each ratio is taken within a round, so that a slow spell hits both its sides.
    """
    table = np.array([[rate() for rate in rates.values()] for _ in range(rounds)])
    medians = np.median([table, table / table[:, :1]], axis=1).T.tolist()
    for name, (rate, ratio) in zip(rates, medians, strict=True):
        yield Figure(name, rate, "steps/s", ratio)


def training_rate(make: Callable[[], BaseAlgorithm], steps: float) -> float:
    model = make()
    model.set_logger(Logger(None, []))
    before = model.num_timesteps
    with private_randomness(before):  # Agents that take turns would otherwise get different draws.
        started = time.perf_counter()
        model.learn(max(1, int(steps)), log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        return (model.num_timesteps - before) / (time.perf_counter() - started)


def agent_of(overrides: str) -> BaseAlgorithm:
    line = f"device=cpu audit.enabled=false eval.episodes=1 {overrides}"
    return build(compose(line.split())).model


def our_rate(overrides: str, steps: float) -> Callable[[], float]:
    rate = partial(training_rate, partial(agent_of, overrides))
    rate(min(steps, 4096))  # Loads the compiled code.
    return partial(rate, steps)
