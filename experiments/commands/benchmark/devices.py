"""Training where a GPU matters: a simulator of tensors beside rsl_rl, and Atari beside its emulator.

Without a GPU these run on the CPU, with fewer envs.
"""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from experiments.commands.benchmark.robots import LENGTH, ROBOTS, Robots
from experiments.commands.benchmark.timing import Figure, agent_of, settings_of, side_by_side, training_rate
from experiments.envs.atari import Atari

_STEPS, _MINIBATCHES, _EPOCHS, _LAYERS = 24, 4, 5, [512, 256, 128]  # rsl_rl's, for legged robots.
_GAME = "env=atari env.id=MontezumaRevenge-v5"


def _warm(overrides: str, steps: float) -> Callable[[], float]:
    """The same agent goes on training, once it has compiled and captured all that it needs."""
    model = agent_of(f"{overrides} device=auto steps=1e12 eval.every=0")
    training_rate(lambda: model, 1)
    return partial(training_rate, lambda: model, steps)


def robots(size: float) -> Iterator[Figure]:
    """PPO with 16 terms and normalised observations, at equal settings."""
    has_gpu = torch.cuda.is_available()
    n, rollouts = (4096, max(1, int(40 * size))) if has_gpu else (64, max(1, int(4 * size)))
    overrides = (
        f"env=batched env.make={ROBOTS} reward.terms=info.reward_* env.normalize_obs=true n_envs={n} "
        f"agent.n_steps={_STEPS} agent.batch_size={n * _STEPS // _MINIBATCHES} agent.n_epochs={_EPOCHS} "
        f"agent.policy_kwargs.net_arch={str(_LAYERS).replace(' ', '')} agent.policy_kwargs.activation_fn=ELU "
        "agent.learning_rate=1e-3 agent.normalize_values=false"
    )
    ways = (
        {"eager": "", "CUDA graphs": "agent.cuda_graphs=true"}
        if has_gpu
        else {"NumPy": "", "tensors": "env.arrays=native"}
    )
    rates = {"rsl_rl": _rsl_rl(n, rollouts)} if find_spec("rsl_rl") else {}
    rates |= {
        f"ours, {name}": _warm(f"{overrides} {more}", rollouts * n * _STEPS) for name, more in ways.items()
    }
    return side_by_side(rates)


class _ForRslRl:
    def __init__(self, n: int) -> None:
        self._robots, self.cfg = Robots(n), dict[str, Any]()
        self._robots.reset()
        self.num_envs, self.num_actions, self.device = n, 12, self._robots.device
        self.max_episode_length = LENGTH
        self.episode_length_buf = torch.zeros(n, dtype=torch.long, device=self.device)

    def _seen(self, state: torch.Tensor) -> Any:
        return import_module("tensordict").TensorDict({"policy": state}, [self.num_envs])

    def get_observations(self) -> Any:
        return self._seen(self._robots.state)

    def step(self, actions: torch.Tensor) -> Any:
        state, reward, terminated, truncated, info = self._robots.step(actions.clamp(-1, 1))
        extras = {"time_outs": truncated, "final_obs": self._seen(info.pop("final_obs"))}
        reward = reward + torch.stack([*info.values()]).sum(dim=0)
        return self._seen(state), reward, (terminated | truncated).long(), extras


def _rsl_rl(n: int, rollouts: int) -> Callable[[], float]:
    network = {
        "class_name": "MLPModel",
        "hidden_dims": _LAYERS,
        "activation": "elu",
        "obs_normalization": True,
    }
    algorithm = {"num_mini_batches": _MINIBATCHES, "num_learning_epochs": _EPOCHS, "schedule": "fixed"}
    config = {
        "num_steps_per_env": _STEPS,
        "save_interval": 10**9,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "algorithm": algorithm | {"class_name": "PPO", "rnd_cfg": None, "symmetry_cfg": None},
        "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 1.0}},
        "critic": dict(network),
    }
    env = _ForRslRl(n)
    with redirect_stdout(io.StringIO()):
        runner = import_module("rsl_rl.runners").OnPolicyRunner(env, config, None, env.device)

    def rate(count: int = rollouts) -> float:
        precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision(
            "high" if torch.cuda.is_available() else precision
        )  # As Isaac Lab does.
        started = time.perf_counter()
        runner.learn(count)
        seconds = time.perf_counter() - started
        torch.set_float32_matmul_precision(precision)
        return count * n * _STEPS / seconds

    rate(1)
    return rate


def atari(size: float) -> Iterator[Figure]:
    """PPO with the preset, on as many threads as the machine has."""
    if not find_spec("ale_py"):
        return
    overrides = (
        _GAME if torch.cuda.is_available() else f"{_GAME} n_envs=4 agent.n_steps=16 agent.batch_size=32"
    )
    settings = settings_of(overrides)
    n, steps = settings.n_envs, max(1, int(4 * size)) * settings.agent["n_steps"]
    emulator = Atari(settings.env.id, n, **settings.env.kwargs)
    emulator.reset(seed=0)

    def emulating() -> float:
        started = time.perf_counter()
        for actions in np.random.default_rng(0).integers(emulator.single_action_space.n, size=(steps, n)):  # type: ignore[attr-defined]
            emulator.step(actions)
        return float(steps * n / (time.perf_counter() - started))

    rates = {f"PPO, {name}": _warm(f"{overrides} shaping={name}", steps * n) for name in ("none", "rnd")}
    _, plain, shaped = figures = list(side_by_side({"the emulator alone": emulating} | rates))
    yield from figures
    yield Figure("rnd, to none", shaped.value, "steps/s", shaped.value / plain.value)
