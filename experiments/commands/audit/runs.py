"""`audit RUN…` and `audit.policies`: the first run's settings, and the agents."""

from collections.abc import Sequence
from pathlib import Path

from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.overrides import key_of, word
from experiments.settings.paths import absolute
from experiments.settings.schema import Settings
from experiments.settings.stored import read_stored
from experiments.settings.tree import Config, value_at
from experiments.training.policies import is_policy_file, policy_from_file
from experiments.training.saved import SavedRun
from shaping.rollout import Policy

_SAME_TASK = ("name", "id", "make", "kwargs", "wrappers", "file", "priors", "pulls")
_ASKED = ("shaping", "reward", "limits", "gamma", "audit")


def _played(overrides: Sequence[str]) -> list[str]:
    """Overrides for the reward and for `audit` alter the question, and the rest how the agents are played."""
    return [
        *(override for override in overrides if key_of(override).split(".")[0] not in _ASKED),
        "device=cpu",
    ]


def open_first(folder: Path, overrides: list[str]) -> tuple[SavedRun, Config, bool]:
    """With the settings to audit, and whether the agent was trained on their reward."""
    run = SavedRun(folder, _played(overrides))
    run.refuse_to_write_inside()
    config = Composer(run.config)(
        [override for override in overrides if override not in _played(overrides)]
    ).config
    trained = Composer(read_stored(folder / "config.yaml"))([]).config
    keys = (*_ASKED[:-1], "env.time_limit")
    return run, config, all(value_at(config, key) == value_at(trained, key) for key in keys)


def policies_of(
    folders: Sequence[Path], overrides: Sequence[str], config: Config, settings: Settings, task: Task
) -> dict[str, Policy]:
    names = ["agent", *(f"rival{number or ''}" for number in range(len(folders)))]
    named = dict(zip(names, map(str, dict.fromkeys(folders)), strict=False))
    for name in settings.audit.policies.keys() & named.keys():
        raise BadInput(f"audit.policies.{name}: that is the name of {named[name]}, so choose a new one")
    return {
        name: policy_from_file(reference, f"audit.policies.{name}", task, settings.eval.deterministic)
        if is_policy_file(reference)
        else _of_run(
            Path(reference).expanduser(), _played(overrides) if folders else ["device=cpu"], config, settings
        )
        for name, reference in (named | settings.audit.policies).items()
    }


def _of_run(folder: Path, overrides: list[str], config: Config, settings: Settings) -> Policy:
    """It may have been trained on another objective, or with other privileged state for its terms."""
    shared = [word(f"env.{key}", getattr(settings.env, key)) for key in ("objective", "privileged")]
    run = SavedRun(folder, [*overrides, *shared])
    for key in _SAME_TASK:
        theirs, ours = (absolute(source)["env"].get(key) for source in (run.config, config))
        if (theirs or None) != (ours or None):
            raise BadInput(f"{folder} was trained on another task: its env.{key} is {theirs}, not {ours}")
    run.policy()  # Loaded now, while no simulator is open.
    return lambda seeds: run.policy().with_masks
