"""`audit RUN…`: the first run's settings, and every run's agent."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.paths import absolute
from experiments.settings.tree import Config
from experiments.settings.words import key_of, word
from experiments.training.saved import SavedRun
from shaping.auditing.search.policies import Player
from shaping.step import Array, Obs

_SAME_TASK = ("name", "id", "make", "kwargs", "wrappers", "file", "priors", "pulls")


def open_runs(folders: Sequence[Path], words: list[str]) -> tuple[Config, dict[str, Player], list[str]]:
    """The settings, the agents, and the files that have changed since the first agent was trained.

    Words for `shaping` and `audit` alter the question, and the rest how the agents are played.
    """
    asked = [each for each in words if key_of(each).split(".")[0] in ("shaping", "reward", "audit")]
    # The search forks, which a process that has used a GPU cannot do.
    played = [*(each for each in words if each not in asked), "device=cpu"]
    first = SavedRun(folders[0], played)
    first.refuse_to_write_inside()
    # A rival may have been trained on another objective, or with other privileged state for its terms.
    env = first.settings.env
    shared = [word(f"env.{key}", getattr(env, key)) for key in ("objective", "privileged")]
    runs = [first, *(SavedRun(folder, played + shared) for folder in dict.fromkeys(folders[1:]))]
    for run in runs:
        for key in _SAME_TASK:
            theirs, ours = (absolute(each.config)["env"].get(key) for each in (run, first))
            if (theirs or None) != (ours or None):
                raise BadInput(
                    f"{run.folder} was trained on another task: its env.{key} is {theirs}, not {ours}"
                )
        run.player()  # Loaded now, while no simulator is open.
    players = {str(run.folder): partial(_player, run) for run in runs}
    return Composer(first.config)(asked).config, dict(players), list(first.changed)


def _player(run: SavedRun, seed: int) -> Callable[[Obs], Array]:
    return run.player()
