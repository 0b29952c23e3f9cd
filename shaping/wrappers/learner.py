"""One look at the Stable-Baselines3 learner that steps a shaped environment."""

import inspect
from typing import Any

from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from shaping.history import Bonus
from shaping.reward.manager import RewardManager
from shaping.terms.base import FunctionTerm, require
from shaping.terms.learned import LearnedPotential


def _callers(kind: type) -> list[Any]:
    """The objects of this kind whose methods are running. Nothing else of them reaches a wrapper."""
    frames, frame = [], inspect.currentframe()
    while frame := frame and frame.f_back:
        frames.append(frame)
    return [it for frame in frames if isinstance(it := frame.f_locals.get("self"), kind)]


def refuse_a_monitor_outside() -> None:
    """A VecMonitor asks its environment about monitors while it is being built."""
    require(
        all("episode_returns" in vars(monitor) for monitor in _callers(VecMonitor)),
        "a VecMonitor outside ShapedVecEnv would report the shaped return as the base return: put it inside",
    )


def meet_learner(venv: VecEnv, manager: RewardManager, gamma: float) -> None:
    """Refuse a learner under which the terms would not be what their verdicts say."""
    spec, moving, heads = manager.spec, manager.moving, manager.value_heads.heads
    ignore_gamma = all(isinstance(entry.term, FunctionTerm | Bonus) for entry in spec.terms.values())
    for model in _callers(BaseAlgorithm):
        layer = model.env
        while layer is not venv and "venv" in getattr(layer, "__dict__", ()):
            layer = layer.venv
        if layer is not venv:  # It is only evaluated here.
            continue
        require(
            abs(model.gamma - gamma) < 1e-9 or (ignore_gamma and not heads),
            f"the learner has gamma={model.gamma} and ShapedVecEnv has {gamma}: give both the same, "
            "or a potential changes which policy is best",
        )
        require(
            not heads or hasattr(model, "value_heads"),
            f"{type(model).__module__}.{type(model).__name__} has no value head for {', '.join(heads)}, and "
            "would never see that reward: use agents.PPO or agents.DQN, or another form",
        )
        buffer = getattr(model, "replay_buffer", None)
        require(
            not isinstance(buffer, HerReplayBuffer),
            "HerReplayBuffer computes rewards anew, and would drop the shaping from every relabelled "
            "transition: use a plain replay buffer, or put the terms into compute_reward",
        )
        require(
            not moving or buffer is None or hasattr(buffer, "reward_parts"),
            f"the replay buffer would keep {', '.join(moving)} at old weights: "
            "pass ForgetAnnealed(venv) to learn",
        )
        for entry in spec.terms.values():
            if isinstance(entry.term, LearnedPotential) and not entry.term.follows:
                entry.term.follow(model)
