"""`audit RUN…` and `audit.policies`: the first run's settings, and the agents."""

from collections.abc import Sequence
from pathlib import Path

from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.paths import absolute
from experiments.settings.schema import Settings
from experiments.settings.tree import Config
from experiments.settings.words import key_of, word
from experiments.training.policies import file_player, is_policy_file
from experiments.training.saved import SavedRun
from shaping.auditing.search.policies import RANDOM, STILL, Player
from shaping.auditing.search.table import BEST, BEST_PAID

_SAME_TASK = ("name", "id", "make", "kwargs", "wrappers", "file", "priors", "pulls")
_ASKED = ("shaping", "reward", "limits", "audit")


def open_first(folder: Path, words: list[str]) -> tuple[SavedRun, Config]:
    """Words for the reward and for `audit` alter the question, and the rest how the agent is played."""
    asked = [each for each in words if key_of(each).split(".")[0] in _ASKED]
    run = SavedRun(folder, [*(each for each in words if each not in asked), "device=cpu"])
    run.refuse_to_write_inside()
    return run, Composer(run.config)(asked).config


def players_of(folders: Sequence[Path], config: Config, settings: Settings, task: Task) -> dict[str, Player]:
    names = ["agent", *(f"rival{number or ''}" for number in range(len(folders)))]
    named = dict(zip(names, map(str, dict.fromkeys(folders)), strict=False))
    for name in settings.audit.policies.keys() & {*named, STILL, RANDOM, BEST, BEST_PAID}:
        raise BadInput(f"audit.policies.{name}: that is the name of another column, so choose a new one")
    return {
        name: file_player(it, f"audit.policies.{name}", task, settings.eval.deterministic)
        if is_policy_file(it)
        else _of_run(Path(it).expanduser(), config, settings)
        for name, it in (named | settings.audit.policies).items()
    }


def _of_run(folder: Path, config: Config, settings: Settings) -> Player:
    """It may have been trained on another objective, or with other privileged state for its terms."""
    shared = [word(f"env.{key}", getattr(settings.env, key)) for key in ("objective", "privileged")]
    run = SavedRun(folder, [*shared, word("eval.deterministic", settings.eval.deterministic), "device=cpu"])
    for key in _SAME_TASK:
        theirs, ours = (absolute(each)["env"].get(key) for each in (run.config, config))
        if (theirs or None) != (ours or None):
            raise BadInput(f"{folder} was trained on another task: its env.{key} is {theirs}, not {ours}")
    run.player()  # Loaded now, while no simulator is open.
    return lambda seeds: run.player().with_masks
