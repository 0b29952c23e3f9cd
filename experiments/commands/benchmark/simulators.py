"""Steps a second on Gymnasium's simulators. A part leaves out what needs an extra that is not installed."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle, islice

import psutil
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm

from experiments.commands.benchmark.baseline import stock_agent
from experiments.commands.benchmark.stand_ins import CHEAP, SLOW, Cheap
from experiments.commands.benchmark.timing import (
    Figure,
    agent_of,
    one_core,
    settings_of,
    side_by_side,
    training_rate,
)

_PENDULUM, _HOPPER = "env=gym env.id=Pendulum-v1", "env=gym env.id=Hopper-v5"
_HOPPERS_INFO = ("reward_forward", "reward_ctrl", "reward_survive", "x_velocity", "x_position")


def _going_on(make: Callable[[], BaseAlgorithm], steps: float, warm_up: int) -> Callable[[], float]:
    """One agent trains through all rounds. Its first steps load or compile code, and are not timed."""
    rate = partial(training_rate, cache(make))
    rate(warm_up)
    return partial(rate, steps)


def sac(size: float) -> Iterator[Figure]:
    """With Stable-Baselines3's default network, and with the preset's."""
    has_sbx = bool(find_spec("sbx")) and hasattr(psutil.Process, "cpu_affinity")
    os.environ["JAX_PLATFORMS"] = "cpu"
    with one_core() if has_sbx else nullcontext():
        for width in (256, 64):
            overrides = f"{_PENDULUM} agent=sac agent.policy_kwargs.net_arch=[{width},{width}]"
            makers = {
                "stock": partial(stock_agent, settings_of(overrides)),
                "tuned": partial(agent_of, overrides),
            }
            if has_sbx:
                model = makers["stock"]()
                options = {"learning_rate": model.learning_rate, "policy_kwargs": {"net_arch": [width] * 2}}
                makers["SBX"] = partial(import_module("sbx").SAC, "MlpPolicy", model.env, seed=0, **options)
            yield from side_by_side(
                {
                    f"Pendulum, {width} wide: {kind} SAC": _going_on(make, 200 * size, 200)
                    for kind, make in makers.items()
                },
                rounds=5,
            )


def cheap(size: float) -> Iterator[Figure]:
    """Each with its own defaults."""
    stock, ours = (
        partial(PPO, "MlpPolicy", Cheap(), device="cpu"),
        partial(agent_of, f"env=gym env.id={CHEAP}"),
    )
    rates = {"stock PPO": _going_on(stock, 2048 * size, 1), "no setting": _going_on(ours, 40_960 * size, 1)}
    return side_by_side(rates, rounds=5)


def terms(size: float) -> Iterator[Figure]:
    """The terms are added, at a scale too small to change what the agent does."""
    if find_spec("mujoco"):
        keys = dict(enumerate(islice(cycle(_HOPPERS_INFO), 10)))
        ten = [f"shaping.t{n}.fn=info.{key} shaping.t{n}.scale=1e-30" for n, key in keys.items()]
        lines = {
            "Hopper: none": _HOPPER,
            "Hopper: ten terms": f"{_HOPPER} shaping=[{','.join(f't{n}' for n in keys)}] {' '.join(ten)}",
        }
        rates = {name: _going_on(partial(agent_of, line), 1024, 1) for name, line in lines.items()}
        yield from side_by_side(rates, rounds=max(1, int(20 * size)))


def workers(size: float) -> Iterator[Figure]:
    overrides = f"env=gym env.id={SLOW} n_envs=8 agent.n_steps=128"
    one, two = (agent_of(f"{overrides} env.processes={count}") for count in (0, 2))
    with closing(two.env):  # type: ignore[type-var]
        yield from side_by_side(
            {
                "2 ms a step, in this process": _going_on(lambda: one, 1024 * size, 1),
                "2 ms a step, in 2 workers": _going_on(lambda: two, 1024 * size, 1),
            }
        )
