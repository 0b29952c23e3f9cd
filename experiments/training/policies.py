"""The policies that a user names: a run's folder, a Stable-Baselines3 .zip, or a function."""

import pickle
import re
from collections.abc import Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any

from stable_baselines3.common.save_util import load_from_zip_file

from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.user_code import blamed_on, load_function
from experiments.training.frames import Frames
from shaping.auditing.players import Misfit, player_of
from shaping.auditing.search.policies import Act, Player
from shaping.step import each

# The algorithm that opens each family of policies, by a word of their module's name.
_ALGORITHMS = {
    **{
        name: f"sb3_contrib:{kind}"
        for name, kind in (("recurrent", "RecurrentPPO"), ("maskable", "MaskablePPO"))
    },
    **{name.lower(): f"sb3_contrib:{name}" for name in ("QRDQN", "TQC", "CrossQ", "ARS")},
    **{name.lower(): f"stable_baselines3:{name}" for name in ("SAC", "TD3")},
    "dqn": "agents:DQN",
}


_NO_REPLAY: dict[str, Any] = {"buffer_size": 1, "replay_buffer_class": None, "replay_buffer_kwargs": {}}


def is_policy_file(reference: str) -> bool:
    return bool(re.search(r"\.zip(\+.*)?$|(\.py|^[\w.]+):\w+$", reference)) and not Path(reference).is_dir()


def file_player(reference: str, key: str, task: Task, greedy: bool) -> Player:
    """It sees what a policy that is trained here would: no privileged keys, and `env.frame_stack` frames."""
    with closing(task.simulator()) as env:
        observed, actions = env.observation_space, env.action_space
    files = re.fullmatch(r"(.*\.zip)(?:\+(.*))?", reference)
    policy = (
        _opened(files[1], files[2], key)
        if files
        else _blaming(load_function(reference, key), f"{key}={reference}")
    )
    try:
        player = player_of(
            policy, Frames(task, observed, actions).space, actions, f"{key}={reference}", greedy
        )
    except Misfit as error:
        raise BadInput(
            f"{error}. env.observe, env.frame_stack, env.past_actions and env.wrappers alter what it is shown"
        ) from None

    def begin(seeds: Sequence[int]) -> Act:
        act, frames = player(seeds), Frames(task, observed, actions)
        return lambda obs, masks: frames.acted(act(frames.next(obs), masks))

    return begin


def _blaming(function: Any, setting: str) -> Any:
    def call(obs: Any) -> Any:
        try:
            return function(obs)
        except Exception as error:
            raise Misfit(
                f"{setting}, given a batch of observations, raised {type(error).__name__}: {error}"
            ) from error

    return call


def _opened(archive: str, statistics: str | None, key: str) -> tuple[Any, Any]:
    """It only has to act, so any algorithm that has its kind of policy can open it."""
    paths = [Path(it).expanduser() for it in (archive, statistics) if it]
    if len(paths) == 2 and statistics == ".pkl":
        paths[1] = paths[0].with_suffix(".pkl")
    for path in paths:
        if not path.is_file():
            raise BadInput(f"{key}: there is no file {path}")
    with blamed_on(f"{key}={archive}", "loading it as a Stable-Baselines3 model"):
        data: Any = load_from_zip_file(paths[0], device="cpu")[0]
        homes = (word for kind in data["policy_class"].__mro__ for word in kind.__module__.split("."))
        library, name = next(
            (_ALGORITHMS[it] for it in homes if it in _ALGORITHMS), "stable_baselines3:PPO"
        ).split(":")
        model = getattr(import_module(library), name).load(paths[0], device="cpu", custom_objects=_NO_REPLAY)
    with blamed_on(f"{key}={statistics}", "loading it as a VecNormalize"):
        normalizer = pickle.loads(paths[1].read_bytes()) if statistics else None
    if statistics and not hasattr(normalizer, "normalize_obs"):
        raise BadInput(f"{key}: {paths[1]} holds a {type(normalizer).__name__}, and no VecNormalize")
    if not statistics and _saw_other_numbers(data):
        raise BadInput(
            f"{key}: {archive} was trained under VecNormalize. Name its file too, as {archive}+FILE.pkl"
        )
    return model, normalizer


def _saw_other_numbers(data: dict[str, Any]) -> bool:
    """Only a VecNormalize, or a replay buffer, makes a model keep an observation as the simulator gave it."""
    is_wrapped = data.get("_last_original_obs") is not None and "buffer_size" not in data
    return is_wrapped and "float" in str(each(lambda part: part.dtype, data["_last_obs"]))
