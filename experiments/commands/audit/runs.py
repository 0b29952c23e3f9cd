"""`audit RUN…` and `audit.policies`: the first run's settings, and the agents."""

from collections.abc import Sequence
from pathlib import Path

from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.paths import absolute
from experiments.settings.schema import Settings
from experiments.settings.stored import read_stored
from experiments.settings.tree import Config, value_at
from experiments.settings.words import key_of, word
from experiments.training.policies import file_player, is_policy_file
from experiments.training.saved import SavedRun
from shaping.rollout import Policy

_SAME_TASK = ("name", "id", "make", "kwargs", "wrappers", "file", "priors", "pulls")
_ASKED = ("shaping", "reward", "limits", "gamma", "audit")


def _played(words: Sequence[str]) -> list[str]:
    """Words for the reward and for `audit` alter the question, and the rest how the agents are played."""
    return [*(each for each in words if key_of(each).split(".")[0] not in _ASKED), "device=cpu"]


def open_first(folder: Path, words: list[str]) -> tuple[SavedRun, Config, bool]:
    """With the settings to audit, and whether the agent was trained on their reward."""
    run = SavedRun(folder, _played(words))
    run.refuse_to_write_inside()
    config = Composer(run.config)([each for each in words if each not in _played(words)]).config
    trained = Composer(read_stored(folder / "config.yaml"))([]).config
    keys = (*_ASKED[:-1], "env.time_limit")
    return run, config, all(value_at(config, key) == value_at(trained, key) for key in keys)


def players_of(
    folders: Sequence[Path], words: Sequence[str], config: Config, settings: Settings, task: Task
) -> dict[str, Policy]:
    names = ["agent", *(f"rival{number or ''}" for number in range(len(folders)))]
    named = dict(zip(names, map(str, dict.fromkeys(folders)), strict=False))
    for name in settings.audit.policies.keys() & named.keys():
        raise BadInput(f"audit.policies.{name}: that is the name of {named[name]}, so choose a new one")
    return {
        name: file_player(it, f"audit.policies.{name}", task, settings.eval.deterministic)
        if is_policy_file(it)
        else _of_run(Path(it).expanduser(), _played(words) if folders else ["device=cpu"], config, settings)
        for name, it in (named | settings.audit.policies).items()
    }


def _of_run(folder: Path, words: list[str], config: Config, settings: Settings) -> Policy:
    """It may have been trained on another objective, or with other privileged state for its terms."""
    shared = [word(f"env.{key}", getattr(settings.env, key)) for key in ("objective", "privileged")]
    run = SavedRun(folder, [*words, *shared])
    for key in _SAME_TASK:
        theirs, ours = (absolute(each)["env"].get(key) for each in (run.config, config))
        if (theirs or None) != (ours or None):
            raise BadInput(f"{folder} was trained on another task: its env.{key} is {theirs}, not {ours}")
    run.player()  # Loaded now, while no simulator is open.
    return lambda seeds: run.player().with_masks
