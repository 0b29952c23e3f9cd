"""Atari on ale-py, and its aids to training: clipped rewards, and an episode for each life."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import AutoresetMode, VectorWrapper

from experiments.errors import BadInput, unknown
from experiments.settings.schema import Env

_KWARGS = ("episodic_life", "reward_clip", "reward_clipping")  # EnvPool's and ale-py's.
_WRAPPER_ARGUMENTS = {
    "AtariWrapper": {"clip_reward": False, "terminal_on_life_loss": False},
    "AtariPreprocessing": {"terminal_on_life_loss": False},
}
_MOST_FRAMES, _FRAME_SKIP = 108_000, 4  # ale-py's defaults.
_WRAPPERS = ("ClipRewardEnv", "EpisodicLifeEnv")


class Atari(VectorWrapper):
    """ale-py's threaded emulator. Its picture is the frame that the agent sees."""

    def __init__(self, task: str, num_envs: int, render_mode: str | None = None, **kwargs: Any) -> None:
        if not find_spec("ale_py"):
            raise BadInput("env=atari needs the extra: pip install 'shaping-lab[atari]'")
        emulator = import_module("ale_py.vector_env").AtariVectorEnv  # That registers the games too.
        games = {name.removeprefix("ALE/"): spec for name, spec in gym.registry.items() if "ALE/" in name}
        if (spec := games.get(task.removeprefix("ALE/"))) is None:
            raise unknown(f"game env.id={task}", task, games)
        super().__init__(
            emulator(spec.kwargs["game"], num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **kwargs)
        )
        frames = kwargs.get("max_num_frames_per_episode", _MOST_FRAMES)
        self.env.max_episode_steps = -(-frames // kwargs.get("frameskip", _FRAME_SKIP))  # type: ignore[attr-defined]
        self.env.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    @property
    def render_mode(self) -> str:  # type: ignore[override]
        return "rgb_array"

    def reset(self, **options: Any) -> Any:
        self._obs, info = self.env.reset(**options)
        return self._obs, info

    def step(self, actions: Any) -> Any:
        self._obs, *rest = self.env.step(actions)
        return self._obs, *rest

    def render(self) -> Any:
        frame = self._obs[0, -1]
        return frame if frame.ndim == 3 else np.stack([frame] * 3, axis=-1)


def _is_atari(env: Env, actions: Space[Any]) -> bool:
    is_of_envpool = env.name == "envpool" and env.id.endswith("-v5") and isinstance(actions, spaces.Discrete)
    return env.name == "atari" or is_of_envpool or bool(re.search("ALE/|NoFrameskip-v", env.id))


def without_training_aids(env: Env, actions: Space[Any]) -> Env:
    """Evaluation plays the game. On another simulator, Gymnasium's `ClipReward` is part of the task."""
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
