"""The CPU time that it takes to reach RL Baselines3 Zoo's published returns."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import yaml
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from experiments.commands.benchmark.processes import lab
from experiments.commands.benchmark.timing import Figure, one_core, settings_of
from experiments.settings.defaults import FOLDER
from shaping.evidence import iqm

_TIMED_STEPS = 4096


def results(size: float) -> Iterator[Figure]:
    if all(map(find_spec, ("envpool", "mujoco", "Box2D"))):
        for task, zoo in _zoo("ppo").items():
            yield from _against_zoo(task, PPO, zoo, "env=envpool eval.episodes=20", 0, size)


def dqn_results(size: float) -> Iterator[Figure]:
    if find_spec("Box2D"):
        for task, zoo in _zoo("dqn").items():
            env = "mountaincar" if task == "MountainCar-v0" else "gym"
            yield from _against_zoo(task, DQN, zoo, f"env={env} agent=dqn eval.episodes=100", 10, size)


def _zoo(agent: str) -> Any:
    return yaml.safe_load((FOLDER / "zoo.yaml").read_text())[agent]


def _against_zoo(
    task: str, kind: Any, zoo: dict[str, Any], overrides: str, seed: int, size: float
) -> Iterator[Figure]:
    """The first `seed` is timed alone on one core, as a whole command. The other four share the machine."""
    published, overrides = zoo.pop("return"), f"{overrides} env.id={task} eval.every=0"
    overrides += f" steps={max(1, int(settings_of(overrides).steps * size))}"
    with tempfile.TemporaryDirectory() as out:
        with one_core():
            stock, before = _stock_seconds(task, kind, size, **zoo), os.times()
            lab(f"{overrides} seed={seed}", out)
            ours = sum(os.times()[2:4]) - sum(before[2:4])
        lab(f"-m {overrides} seed=range({seed + 1},{seed + 5})", out)
        ends = [json.loads(file.read_bytes()) for file in Path(out).rglob("result.json")]
    returns = [end["eval"]["base_return"] for end in ends]
    yield Figure(f"{task}: stock with Zoo's settings", stock, "CPU s", 1.0)
    yield Figure(f"{task}: the preset", ours, "CPU s", stock / ours)
    yield Figure(f"{task}: Zoo's return", published, "")
    yield Figure(f"{task}: IQM return", float(iqm(returns)), "")
    yield Figure(f"{task}: the worst seed", min(returns), "")


def _stock_seconds(
    task: str, kind: Any, size: float, steps: int, n_envs: int, normalize: bool, **arguments: Any
) -> float:
    """Its measured rate once it learns, over Zoo's steps."""
    venv, network = make_vec_env(task, n_envs), arguments.pop("policy_kwargs", {})
    network = network | {"activation_fn": getattr(torch.nn, network.get("activation_fn", "Tanh"))}
    venv = VecNormalize(venv, gamma=arguments.get("gamma", 0.99)) if normalize else venv
    model = kind("MlpPolicy", venv, policy_kwargs=network, seed=0, device="cpu", **arguments)
    if kind is DQN:
        model.learn(model.learning_starts + 1)
    first, started = model.num_timesteps, time.process_time()
    model.learn(max(1, int(_TIMED_STEPS * size)), reset_num_timesteps=False)
    learning_steps = steps - arguments.get("learning_starts", 0)
    return float((time.process_time() - started) * learning_steps * size / (model.num_timesteps - first))
