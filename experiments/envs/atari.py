"""Atari's aids to training: clipped rewards, and an episode for each life. Evaluation plays the game."""

import re
from typing import Any

from gymnasium import Space, spaces

from experiments.settings.schema import Env

_KWARGS = ("episodic_life", "reward_clip", "reward_clipping")  # EnvPool's and ale-py's.
_WRAPPER_ARGUMENTS = {
    "AtariWrapper": {"clip_reward": False, "terminal_on_life_loss": False},
    "AtariPreprocessing": {"terminal_on_life_loss": False},
}
_WRAPPERS = ("ClipRewardEnv", "EpisodicLifeEnv")


def _is_atari(env: Env, actions: Space[Any]) -> bool:
    is_of_envpool = env.name == "envpool" and env.id.endswith("-v5") and isinstance(actions, spaces.Discrete)
    return is_of_envpool or bool(re.search("ALE/|NoFrameskip-v", env.id))


def without_training_aids(env: Env, actions: Space[Any]) -> Env:
    """On another simulator, Gymnasium's `ClipReward` is taken to be part of the task."""
    left_out = (*_WRAPPERS, "ClipReward") if _is_atari(env, actions) else _WRAPPERS
    kwargs = env.kwargs | {key: False for key in _KWARGS if key in env.kwargs}
    wrappers: list[Any] = []
    for entry in env.wrappers:
        for reference, arguments in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            name = re.split("[.:]", reference)[-1]
            if name in _WRAPPER_ARGUMENTS:
                wrappers.append({reference: (arguments or {}) | _WRAPPER_ARGUMENTS[name]})
            elif name not in left_out:
                wrappers.append({reference: arguments} if isinstance(entry, dict) else entry)
    return env.model_copy(update={"kwargs": kwargs, "wrappers": wrappers})
