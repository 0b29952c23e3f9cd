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
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from experiments.commands.benchmark.processes import lab
from experiments.commands.benchmark.timing import Figure, one_core, settings_of
from experiments.settings.defaults import FOLDER
from shaping.evidence import iqm

_ZOO_STEPS, _TIMED_STEPS = 1_000_000, 4096


def results(size: float) -> Iterator[Figure]:
    """The first seed is timed alone on one core, as a whole command. The other four share the machine."""
    if not all(map(find_spec, ("envpool", "mujoco", "Box2D"))):
        return
    for task, zoo in yaml.safe_load((FOLDER / "zoo.yaml").read_text()).items():
        published, words = zoo.pop("return"), f"env=envpool env.id={task}"
        words += f" steps={max(1, int(settings_of(words).steps * size))} eval.every=0 eval.episodes=20"
        with tempfile.TemporaryDirectory() as out:
            with one_core():
                stock, before = _stock_seconds(task, size, **zoo), os.times()
                lab(words, out)
                ours = sum(os.times()[2:4]) - sum(before[2:4])
            lab(f"-m {words} seed=range(1,5)", out)
            ends = [json.loads(file.read_bytes()) for file in Path(out).rglob("result.json")]
        returns = [end["eval"]["base_return"] for end in ends]
        yield Figure(f"{task}: stock with Zoo's settings", stock, "CPU s", 1.0)
        yield Figure(f"{task}: the preset, on EnvPool", ours, "CPU s", stock / ours)
        yield Figure(
            f"{task}: IQM return, to Zoo's", float(iqm(returns)), "", float(iqm(returns)) / published
        )
        yield Figure(f"{task}: the worst seed", min(returns), "")


def _stock_seconds(task: str, size: float, n_envs: int, normalize: bool, **arguments: Any) -> float:
    """Its measured rate, over Zoo's steps."""
    venv, network = make_vec_env(task, n_envs), arguments.pop("policy_kwargs", {})
    network = network | {"activation_fn": getattr(torch.nn, network.get("activation_fn", "Tanh"))}
    venv = VecNormalize(venv, gamma=arguments.get("gamma", 0.99)) if normalize else venv
    model = PPO("MlpPolicy", venv, policy_kwargs=network, seed=0, device="cpu", **arguments)
    started = time.process_time()
    model.learn(max(1, int(_TIMED_STEPS * size)))
    return (time.process_time() - started) * _ZOO_STEPS * size / model.num_timesteps
