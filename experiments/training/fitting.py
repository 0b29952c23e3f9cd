"""Fill in what depends on the task: each `auto` among PPO's settings, and the terms that a pattern matches.

Nothing here reads a clock or counts cores, so that every machine chooses the same.
"""

import math
import re
from contextlib import closing
from itertools import compress
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

from experiments.envs.contract import parts_of
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.defaults import own_term
from experiments.settings.schema import AUTO, COARSE, FITTED, Count, Settings, checked
from experiments.settings.tree import Config, merged, nested, value_at
from shaping.randomness import private_randomness

_STOCK = dict(zip(FITTED, (1, False, 2048, 64, 10, 3e-4), strict=True))
_ROLLOUTS, _SHORTEST_ROLLOUT, _LONGEST_ROLLOUT = 48, 256, 2048
_MOST_COPIES, _EPISODES_EACH, _EPISODES_IN_STEP, _LONG_EPISODE = 32, 3, 20, 1000
_FEWEST_STEPS_EACH, _BATCHES = 32, 8
_EPOCHS, _FEW_COPIES = 5, 4
_HIGHEST_RATE, _SHORT_RUN = 3e-3, 300_000


def fitted(config: Config, task: Task) -> Config:
    config = with_matches(config, task)
    open_keys = [key for key in FITTED if value_at(config, key) == AUTO]
    if not open_keys:
        return config
    parts = parts_of(task.seen)
    # The values below were measured with perceptrons only.
    is_measured = config["agent"]["name"] == "ppo" and not any(map(is_image_space, parts))
    values = _for_perceptrons(config, task, parts) if is_measured else _STOCK
    return dict(merged(config, nested((key, values[key]) for key in open_keys)))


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
        terms.setdefault(name, own_term(fn))
    for name, term in terms.items():
        if term.get("fn") == config["env"]["objective"] == pattern.replace("*", name):
            raise BadInput(f"shaping.{name} would pay the objective again: set reward.objective_scale")
    return config | {"shaping": terms}


def _for_perceptrons(config: Config, task: Task, parts: list[Any]) -> dict[str, Any]:
    """A small budget still gets many updates. A short run's rate would make a long one stop exploring."""
    settings, given = checked(Settings, config), config["agent"].get("n_steps", AUTO)
    length = None if given == AUTO else checked(Count, given, "agent.n_steps")
    rollout = _power_of_two(min(max(settings.steps / _ROLLOUTS, _SHORTEST_ROLLOUT), _LONGEST_ROLLOUT))
    n = settings.n_envs
    if config["n_envs"] == AUTO:
        n = _copies(task, settings.steps, min(_MOST_COPIES, rollout / (length or _FEWEST_STEPS_EACH)))
    length = length or max(_FEWEST_STEPS_EACH, rollout // n)
    normalize = any(isinstance(part, spaces.Box) for part in parts) and COARSE
    batch = max(64, n * length // _BATCHES)
    rate = max(_STOCK["agent.learning_rate"], _HIGHEST_RATE * min(1, _SHORT_RUN / settings.steps))
    # With few copies, collecting a rollout takes far longer than an epoch, so it is worth using more often.
    epochs = _STOCK["agent.n_epochs"] if n <= _FEW_COPIES else _EPOCHS
    return dict(zip(FITTED, (n, normalize, length, batch, epochs, float(f"{rate:.2g}")), strict=True))


def _copies(task: Task, steps: int, most: float) -> int:
    """Copies share out the fixed cost of a step. But where all episodes are equally long, all copies start
    theirs at once. Each must then play many, or few rollouts would hold a start."""
    longest = min(task.horizon or _LONG_EPISODE, _LONG_EPISODE)
    n = _power_of_two(min(most, steps / (_EPISODES_EACH * longest)))
    if n == 1 or not task.bears_copies():
        return 1
    if n * _EPISODES_IN_STEP * longest <= steps:
        return n
    with private_randomness(0), closing(task.trial_engine()) as engine:
        ends = (bool(step.terminated[0] or step.truncated[0]) for step in engine.random_steps())
        first = next(compress(range(1, longest), ends), longest)
        is_in_step = first == longest or first == next(compress(range(1, first + 1), ends), None)
    return _power_of_two(min(n, steps / (_EPISODES_IN_STEP * first))) if is_in_step else n


def _power_of_two(most: float) -> int:
    return int(2 ** max(0, math.floor(math.log2(most))))
