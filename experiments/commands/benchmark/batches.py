"""What lies between a vectorized simulator and the learner."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from experiments.commands.benchmark.stand_ins import FREE, FREE_TERMS
from experiments.commands.benchmark.timing import Figure, agent_of, one_core, side_by_side, training_rate

_ENVS, _GO1_COPIES = 1024, 32
_GO1 = "Go1JoystickFlatTerrain-v1"


def _rate(step: Callable[[Any], Any], actions: Any) -> float:
    started = time.perf_counter()
    for action in actions:
        step(action)
    return actions.shape[0] * actions.shape[1] / (time.perf_counter() - started)  # type: ignore[no-any-return]


def _terms(names: list[str]) -> str:
    return f"shaping=[{','.join(names)}] " + " ".join(
        f"shaping.{name}.fn=info.reward_{name}" for name in names
    )


def batched(size: float) -> Iterator[Figure]:
    """With an objective, 16 terms and normalised observations."""
    for mode in ("NextStep", "SameStep", "Disabled"):
        overrides = f"env=batched env.make={FREE} env.kwargs.mode={mode} env.objective=info.reward_t0"
        venv: Any = agent_of(f"{overrides} env.normalize_obs=true n_envs={_ENVS} {_terms(FREE_TERMS)}").env
        with closing(venv):
            venv.reset()
            actions = np.zeros((max(1, int(500 * size)), _ENVS, 12), np.float32)
            rate = np.median([_rate(venv.step, actions) for _ in range(5)])
        yield Figure(f"{_ENVS:,} envs, {mode}", 1e9 / float(rate), "ns/step")
    if find_spec("envpool"):
        yield from _go1(size)


def _go1(size: float) -> Iterator[Figure]:
    with one_core():
        pool = import_module("envpool").make_gymnasium(_GO1, num_envs=_GO1_COPIES, num_threads=1)
        names = [key.removeprefix("reward_") for key in pool.reset()[1] if key.startswith("reward_")]
        overrides = f"env=envpool env.id={_GO1} env.observe=state env.normalize_obs=true n_envs={_GO1_COPIES}"
        model = agent_of(f"{overrides} {_terms(names)}")
        training_rate(lambda: model, 1)
        # As the untrained policy acts, since a robot's contacts set the cost of a step.
        actions = np.random.default_rng(0).normal(size=(max(1, int(256 * size)), _GO1_COPIES, 12)).clip(-1, 1)
        yield from side_by_side(
            {
                "Go1: the bare pool": partial(_rate, pool.step, actions),
                "Go1: PPO on its 16 terms": partial(training_rate, lambda: model, actions.size / 12),
            }
        )
