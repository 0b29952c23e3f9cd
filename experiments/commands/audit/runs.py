"""`audit RUN…`: the first run's settings, and every run's agent."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from experiments.errors import BadInput
from experiments.settings.schema import Audit
from experiments.settings.tree import Config, assign
from experiments.training.saved import SavedRun
from shaping.auditing.search.policies import Player
from shaping.step import Array, Obs

_SAME_TASK = ("name", "id", "kwargs", "wrappers", "file", "priors", "pulls")


def open_runs(folders: Sequence[Path], changes: Mapping[str, Any]) -> tuple[Config, dict[str, Player]]:
    """`changes` to `shaping` and `audit` alter the question, and the rest how the agents are played."""
    asked = {key: value for key, value in changes.items() if key.startswith(("shaping.", "audit."))}
    # The search forks, which a process that has used a GPU cannot do.
    played = {key: value for key, value in changes.items() if key not in asked} | {"device": "cpu"}
    first = SavedRun(folders[0], played)
    if Path(first.settings.out).expanduser().resolve().is_relative_to(first.folder.resolve()):
        raise BadInput(f"out={first.settings.out} is inside the run, which is never altered: choose another")
    # A rival may have been trained on another objective, or with other privileged state for its terms.
    env = first.settings.env
    shared = (
        {"env.objective": env.objective, "env.privileged": env.privileged} if first.task.is_simulator else {}
    )
    runs = [first, *(SavedRun(folder, played | shared) for folder in dict.fromkeys(folders[1:]))]
    for run in runs:
        for key in _SAME_TASK:
            if (theirs := getattr(run.settings.env, key)) != (ours := getattr(env, key)):
                raise BadInput(
                    f"{run.folder} was trained on another task: its env.{key} is {theirs}, not {ours}"
                )
        run.player()  # Loaded now, while no simulator is open.

    config = copy.deepcopy(first.config)
    config["audit"] = Audit.model_validate(config["audit"]).model_dump()
    for key, value in asked.items():
        assign(config, key, value)
    return config, {str(run.folder): partial(_player, run) for run in runs}


def _player(run: SavedRun, seed: int) -> Callable[[Obs], Array]:
    return run.player()
