"""Fill in what depends on the task: each setting that is `auto`, and the terms that a pattern matches.

Nothing here reads a clock or counts cores, so that every machine chooses the same.
"""

import math
import re
from contextlib import closing
from itertools import compress
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

from experiments.envs.actions import needs_rescaling
from experiments.envs.catalog import build_task
from experiments.envs.contract import parts_of
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.defaults import own_term
from experiments.settings.schema import AUTO, COARSE, FITTED, ON_IMAGES, Count, Settings, checked
from experiments.settings.tree import Config, merged, nested, value_at
from experiments.training.agent import is_stock
from shaping.randomness import private_randomness
from shaping.rollout import random_steps

_STOCK_ROLLOUT, _STOCK_EPOCHS, _STOCK_RATE = 2048, 10, 3e-4
_ROLLOUTS, _SHORTEST_ROLLOUT, _LONGEST_ROLLOUT = 48, 256, 2048
_MOST_ENVS, _EPISODES_EACH, _EPISODES_IN_STEP, _LONG_EPISODE = 32, 3, 20, 1000
_STEPS_EACH, _FEWEST_STEPS_EACH, _FEW_ROLLOUTS, _FEWEST_ROLLOUTS = 32, 4, 16, 8
_BATCHES, _EPOCHS, _FEW_COPIES = 8, 5, 4
_HIGHEST_RATE, _SHORT_RUN = 3e-3, 300_000

_DQN_ENVS, _DQN_RATE, _DQN_BATCH, _DQN_LARGEST_BATCH = 16, 2e-3, 128, 1024
_REPLAYS, _STEPS_BETWEEN_UPDATES, _LARGEST_BUFFER = 16, 64, 1_000_000
_DQN_ON_IMAGES = {  # The rate and the replay of the original DQN, which a CNN's cost allows.
    "env.normalize_obs": False,
    "agent.layer_norm": False,
    "agent.learning_rate": 1e-4,
    "agent.policy_kwargs.net_arch": None,
}
_REPLAYS_OF_IMAGES, _BYTES_OF_A_BUFFER = 8, 6e9


def fitted(config: Config, task: Task) -> Config:
    config = with_matches(config, task)
    open_keys = [key for key in FITTED if value_at(config, key) == AUTO]
    if not open_keys:
        return config
    values = {
        "env.rescale_actions": needs_rescaling(task.action_space),
        "env.flatten_frames": not task.has_frames,
    } | dict.fromkeys(ON_IMAGES, "paper" if task.has_frames or _has_images(task) else "small")
    if not values.keys() >= set(open_keys):
        values |= _for_dqn(config, task) if config["agent"]["name"] == "dqn" else _for_ppo(config, task)
    for key in (key for key in open_keys if key not in values):
        raise BadInput(f"{key}=auto: agent={config['agent']['name']} needs a value for it")
    return dict(merged(config, nested((key, values[key]) for key in open_keys)))


def fitted_alone(config: Config) -> Config:
    """For settings whose task is not built yet."""
    return fitted(config, build_task(checked(Settings, config)))


def with_matches(config: Config, task: Task) -> Config:
    """Each key that matches `reward.terms` is a term, unless it is the objective or has a term already."""
    if not (pattern := value_at(config, "reward.terms")):
        return config
    terms = dict(config["shaping"])
    taken = {config["env"]["objective"], *(term.get("fn") for term in terms.values())}
    for name, fn in task.info_matches(pattern).items():
        if fn in taken:
            continue
        if name in terms and not re.search(
            r":|^info\.", str(terms[name].get("fn") or terms[name].get("potential"))
        ):
            raise BadInput(
                f"shaping.{name} is a shipped term, and matches {pattern} too: add shaping.{name}.fn={fn}"
            )
        terms.setdefault(name, own_term(fn, value_at(config, "reward.form")))
    for name, term in terms.items():
        if term.get("fn") == config["env"]["objective"] == pattern.replace("*", name):
            raise BadInput(f"shaping.{name} would add the objective again: set reward.objective_scale")
    return config | {"shaping": terms}


def _given(config: Config, key: str, removed: int) -> int | None:
    """A count among the agent's keys, unless it is `auto`. After `~agent.KEY`, it is `removed`."""
    value = config["agent"].get(key, removed)
    return None if value == AUTO else int(checked(Count, value, f"agent.{key}"))


def _has_images(task: Task) -> bool:
    return task.seen is not None and any(map(is_image_space, parts_of(task.seen)))


def _normalization(task: Task) -> bool | str:
    return any(isinstance(part, spaces.Box) for part in parts_of(task.seen)) and COARSE


def _for_ppo(config: Config, task: Task) -> dict[str, Any]:
    """A small budget still gets many updates. A short run's rate would make a long one stop exploring."""
    settings, length = checked(Settings, config), _given(config, "n_steps", _STOCK_ROLLOUT)
    n = settings.n_envs
    has_images = _has_images(task)
    if config["agent"]["name"] != "ppo":
        return {
            "n_envs": 1,
            "env.normalize_obs": False,
            "agent.n_steps": length or _steps_each(_STOCK_ROLLOUT, n, settings.steps),
            "agent.batch_size": 64,
            "agent.n_epochs": _STOCK_EPOCHS,
            "agent.learning_rate": _STOCK_RATE,
        }
    rollout = _power_of_two(min(max(settings.steps / _ROLLOUTS, _SHORTEST_ROLLOUT), _LONGEST_ROLLOUT))
    if config["n_envs"] == AUTO:
        n = _copies(task, settings.steps, min(_MOST_ENVS, rollout / (length or _STEPS_EACH)))
    length = length or _steps_each(rollout, n, settings.steps)
    return {
        "n_envs": n,
        "env.normalize_obs": not has_images and _normalization(task),
        "agent.n_steps": length,
        "agent.batch_size": max(64, n * length // _BATCHES),
        # With few envs, collecting a rollout takes far longer than an epoch, so it is worth using more often.
        "agent.n_epochs": _STOCK_EPOCHS if n <= _FEW_COPIES else _EPOCHS,
        "agent.learning_rate": _STOCK_RATE if has_images else _rate(_HIGHEST_RATE, settings.steps),
    }


def _steps_each(rollout: int, n: int, steps: int) -> int:
    """A rollout's length in each of `n` envs. With very many, it is shortened to leave enough updates."""
    if n <= _MOST_ENVS:
        return max(_STEPS_EACH, rollout // n)
    _require_steps(n, steps)
    return max(_FEWEST_STEPS_EACH, min(_STEPS_EACH, steps // (n * _FEW_ROLLOUTS)))


def _require_steps(n: int, steps: int) -> None:
    if n > _MOST_ENVS and steps < n * _FEWEST_STEPS_EACH * _FEWEST_ROLLOUTS:
        raise BadInput(
            f"with n_envs={n} and steps={steps}, each env takes {steps // n} steps, which are too few to "
            f"learn from. Set steps={n * _STEPS_EACH * _ROLLOUTS} or more, or lower n_envs"
        )


def _rate(highest: float, steps: int) -> float:
    return float(f"{max(_STOCK_RATE, highest * min(1, _SHORT_RUN / steps)):.2g}")


def _for_dqn(config: Config, task: Task) -> dict[str, Any]:
    """Whatever the number of envs, each transition is replayed about equally often."""
    has_images = _has_images(task)
    replays, largest_buffer = _REPLAYS, _LARGEST_BUFFER
    if has_images:  # A transition holds two observations.
        size = 2 * spaces.flatdim(task.seen) * config["env"]["frame_stack"]
        replays, largest_buffer = _REPLAYS_OF_IMAGES, min(_LARGEST_BUFFER, int(_BYTES_OF_A_BUFFER // size))
    settings, agent = checked(Settings, config), config["agent"]
    n, steps = settings.n_envs, settings.steps
    by_episode = "episode" in str(agent.get("train_freq"))
    if config["n_envs"] == AUTO:
        n = 1 if by_episode else _copies(task, steps, _DQN_ENVS)
    _require_steps(n, steps)
    every = agent.get("train_freq", 4)
    every = every if isinstance(every, int) else max(1, min(_STEPS_BETWEEN_UPDATES, steps // 100) // n)
    batch = _given(config, "batch_size", 32) or min(max(_DQN_BATCH, n), _DQN_LARGEST_BATCH)
    takes_n_steps = not (
        isinstance(task.seen, spaces.Dict)
        or agent.get("optimize_memory_usage")
        or agent.get("replay_buffer_class")
    )
    return {
        "n_envs": n,
        "env.normalize_obs": _normalization(task),
        "agent.layer_norm": True,
        "agent.learning_rate": _rate(_DQN_RATE, steps),
        "agent.buffer_size": min(steps, largest_buffer),
        "agent.learning_starts": min(1000, steps // 10),
        "agent.batch_size": batch,
        "agent.train_freq": every,
        "agent.gradient_steps": max(1, replays * n * every // batch),
        "agent.n_steps": 3 if takes_n_steps else 1,
        # An interval of the user's own is for whole copies, as in Stable-Baselines3.
        "agent.tau": 0.2 if agent.get("target_update_interval") == AUTO else 1.0,
        "agent.target_update_interval": n * every,
        "agent.normalize_values": not is_stock(settings),
        "agent.policy_kwargs.net_arch": [128, 128],
    } | (_DQN_ON_IMAGES if has_images else {})


def _copies(task: Task, steps: int, most: float) -> int:
    """Envs share out the fixed cost of a step. But where all episodes are equally long, all envs start
    theirs at once. Each must then play many, or few rollouts would hold a start."""
    longest = min(task.horizon or _LONG_EPISODE, _LONG_EPISODE)
    n = _power_of_two(min(most, steps / (_EPISODES_EACH * longest)))
    if n == 1 or not task.supports_parallel_envs():
        return 1
    if n * _EPISODES_IN_STEP * longest <= steps:
        return n
    with private_randomness(0), closing(task.trial_engine()) as engine:
        ends = (bool(step.terminated[0] or step.truncated[0]) for step in random_steps(engine))
        first = next(compress(range(1, longest), ends), longest)
        is_in_step = first == longest or first == next(compress(range(1, first + 1), ends), None)
    return _power_of_two(min(n, steps / (_EPISODES_IN_STEP * first))) if is_in_step else n


def _power_of_two(most: float) -> int:
    return int(2 ** max(0, math.floor(math.log2(most))))
