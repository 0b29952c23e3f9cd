"""The tasks of the tuner's study. Each has a sound reward, and one whose weights are up to 30 times off."""

import runpy
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
DEVELOPMENT = {"Drone": 6, "Courier": 0, "Scooter": 1}
TEST = {"Car": 4, "Swing": 3, "Crane": 10, "Arm": 0, "Rover": 1, "Cheetah": 0}
"""Each task's draw is the first whose mean on the seeds 900 and 901 was under half of the sound reward's."""
_LIMITS = {
    "Scooter": {"effort": {"fn": "info.effort", "max": 0.07}},
    "Crane": {"sway": {"fn": "info.sway", "max": 0.015}},
}
_COMMON = {
    "reward": {"objective_scale": 0},
    "agent": {"n_steps": 32, "policy_kwargs": {"net_arch": [32, 32], "log_std_init": -0.5}},
    "n_envs": 64,
    "gamma": 0.97,
    "steps": 81_920,
    "eval": {"every": 0, "episodes": 64},
    "wandb": {"mode": "disabled"},
}


def settings(task, draw=None):
    """With the sound weights; or, given the number of a `draw`, each times a log-uniform factor."""
    if task == "Cheetah":
        weights, source = runpy.run_path(str(HERE / "cheetah.py"))["SOUND"], f"{HERE}/cheetah.py:"
        env = {"name": "envpool", "id": "HalfCheetah-v5", "objective": f"{source}objective"}
        own = {"env": env | {"kwargs": {"max_episode_steps": 100}}, "eval": {"every": 0, "episodes": 16}}
        own |= {"n_envs": 32}
    else:
        weights, source = runpy.run_path(str(HERE / "robots.py"))[task].SOUND, "info."
        own = {"env": {"name": "batched", "make": f"{HERE}/robots.py:{task}"}}
    powers = np.random.default_rng([draw or 0, *task.encode()]).uniform(-1, 1, len(weights)) * (
        draw is not None
    )
    terms = {
        name: {"fn": f"{source}{name}", "scale": float(f"{scale * 30**power:.2g}")}
        for (name, scale), power in zip(weights.items(), powers, strict=True)
    }
    return _COMMON | own | {"shaping": terms, "limits": _LIMITS.get(task, {})}
