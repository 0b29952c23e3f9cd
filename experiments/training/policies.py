"""The policies that a user names: a run's folder, a Stable-Baselines3 .zip, or a function."""

import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from experiments.envs.actions import Actions
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.stored import read_stored
from experiments.settings.user_code import load_function
from experiments.training.frames import Frames
from experiments.training.saved_models import opened, run_of
from shaping.policy import Misfit, policy_of
from shaping.randomness import private_randomness
from shaping.rollout import Act, Policy, random_steps
from shaping.step import Array, Obs

_STEPS_SAMPLED, _STARTS_SAMPLED = 1000, 200


def is_policy_file(reference: str) -> bool:
    return bool(re.search(r"\.zip(\+.*)?$|(\.py|^[\w.]+):\w+$", reference)) and not Path(reference).is_dir()


def policy_from_file(reference: str, key: str, task: Task, greedy: bool) -> Policy:
    """It sees what a policy that is trained here would: no privileged keys, and `env.frame_stack` frames."""
    with closing(task.simulator()) as env:
        observed, actions = env.observation_space, env.action_space
    rescaled = False
    if files := re.fullmatch(r"(.*\.zip)(?:\+(.*))?", reference):
        archive = Path(files[1]).expanduser()
        policy = opened(archive, files[2], key, partial(_random_play, task))
        rescaled = task.settings.rescale_actions is True and policy[0].action_space != actions
        if run := run_of(archive):
            rescaled = read_stored(run / "config.yaml")["env"].get("rescale_actions", False)
    else:
        policy = _blaming(load_function(reference, key), f"{key}={reference}")
    decode = Actions(actions, rescale=True) if rescaled else None
    try:
        seen = Frames(task, observed, actions).space
        given = policy_of(policy, seen, decode.space if decode else actions, f"{key}={reference}", greedy)
    except Misfit as error:
        raise BadInput(
            f"{error}. env.observe, env.frame_stack, env.past_actions, env.flatten_frames and env.wrappers "
            "alter what it is shown, and env.rescale_actions how it acts"
        ) from None

    def begin(seeds: Sequence[int]) -> Act:
        choose, frames = given(seeds), Frames(task, observed, actions)

        def act(obs: Obs, masks: Array | None) -> Array:
            chosen = frames.acted(choose(frames.next(obs), masks))
            return decode(chosen) if decode else chosen

        return act

    return begin


def _random_play(task: Task) -> tuple[list[Obs], list[Obs], list[Obs]]:
    """What a policy sees before and after random steps, and at the starts of episodes."""
    with private_randomness(0), closing(task.trial_engine()) as engine:
        frames = Frames(task, engine.observation_space, engine.action_space)
        before, after, is_start = list[Obs](), list[Obs](), True
        for step in islice(random_steps(engine), _STEPS_SAMPLED):
            before.append(frames.first(step.obs) if is_start else after[-1])
            frames.acted(step.action)
            after.append(frames.next(step.next_obs))
            is_start = bool(np.any(step.terminated | step.truncated))
        return before, after, [frames.first(engine.reset()) for _ in range(_STARTS_SAMPLED)]


def _blaming(function: Any, setting: str) -> Any:
    def call(obs: Any) -> Any:
        try:
            return function(obs)
        except Exception as error:
            raise Misfit(
                f"{setting}, given a batch of observations, raised {type(error).__name__}: {error}"
            ) from error

    return call
