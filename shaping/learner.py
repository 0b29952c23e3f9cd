"""One look at the Stable-Baselines3 learner that steps a shaped environment."""

import inspect
from collections.abc import Mapping
from typing import Any

from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from shaping.forms import Annealed
from shaping.history import Bonus
from shaping.learned import LearnedPotential
from shaping.limits import Limit
from shaping.schedule import Scheduled
from shaping.term import FunctionTerm, Term, require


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


def _ignores_gamma(term: Term) -> bool:
    return (
        _ignores_gamma(term.term)
        if isinstance(term, Annealed | Scheduled)
        else isinstance(term, FunctionTerm | Bonus)
    )


def meet_learner(venv: VecEnv, terms: Mapping[str, Term], limits: Mapping[str, Limit], gamma: float) -> None:
    """Refuse a learner under which the terms would not be what their verdicts say."""
    for model in _callers(BaseAlgorithm):
        layer = model.env
        while layer is not venv and "venv" in getattr(layer, "__dict__", ()):
            layer = layer.venv
        if layer is not venv:  # It is only evaluated here.
            continue
        require(
            abs(model.gamma - gamma) < 1e-9 or all(map(_ignores_gamma, terms.values())),
            f"the learner has gamma={model.gamma} and ShapedVecEnv has {gamma}: give both the same, "
            "or a potential changes which policy is best",
        )
        buffer = getattr(model, "replay_buffer", None)
        require(
            not isinstance(buffer, HerReplayBuffer),
            "HerReplayBuffer computes rewards anew, and would drop the shaping from every relabelled "
            "transition: use a plain replay buffer, or put the terms into compute_reward",
        )
        for name, term in (*terms.items(), *limits.items()):
            require(
                not isinstance(term, Annealed | Scheduled | Limit)
                or buffer is None
                or hasattr(buffer, "shaping_parts"),
                f"the replay buffer would keep {name} at old weights: pass ForgetAnnealed(venv) to learn",
            )
            if isinstance(inner := getattr(term, "term", term), LearnedPotential) and not inner.follows:
                inner.follow(model)
