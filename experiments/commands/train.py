"""The `train` command, which is also what a command with no command does."""

import os
from contextlib import closing, nullcontext
from pathlib import Path

from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.overrides import key_of
from experiments.settings.schema import Settings, checked
from experiments.settings.stored import read_record, read_stored
from experiments.settings.tree import Config
from experiments.storage import run_folder
from experiments.storage.earlier import (
    Earlier,
    Stored,
    cannot_tell,
    comparable,
    refuse_changes,
    refuse_other_variables,
)
from experiments.storage.wandb_mirror import resolve_mode
from experiments.training import checkpoint, loop
from experiments.training.experiment import build
from experiments.training.fitting import fitted_alone
from experiments.training.job import held
from experiments.training.outcome import summary


def main(overrides: list[str]) -> int:
    """Bad input is found before any folder is made."""
    for key in map(key_of, overrides):
        if key == "study" or key.startswith(
            ("hydra/launcher", "hydra.launcher", "hydra.sweeper", "hydra.job.name")
        ):
            raise BadInput(f"{key} belongs to a sweep: add -m")
    composed = Composer(fit=fitted_alone)(overrides)
    env_set = composed.variables()
    os.environ |= env_set
    config, chosen = composed.config, composed.chosen
    if checked(Settings, config).resume:
        earlier = Earlier.runs(config["out"])
        if found := earlier.find(config, chosen):
            return _train(found.under(config), chosen, found.folder, env_set)
        for doubtful in earlier.doubtful(config, chosen):
            raise cannot_tell(doubtful.folder, doubtful.differences(comparable(config)))
        config = earlier.sibling(config, chosen)
    return _train(config, chosen, None, env_set)


def resume(folder: Path, overrides: list[str]) -> int:
    stored = Stored(folder, read_stored(folder / "config.yaml"))
    composed = Composer(stored.config)(overrides)
    refuse_changes(stored, composed.config)
    os.environ |= composed.variables()
    return _train(composed.config, [], folder, {})


def _train(config: Config, chosen: list[str], folder: Path | None, env_set: dict[str, str]) -> int:
    settings = checked(Settings, config)
    mode = resolve_mode(settings.wandb.mode)
    result = read_record(folder) if folder else {}
    if folder is None:
        run_folder.require_writable(settings.out)
    else:
        refuse_other_variables(folder, env_set)
    if not (finished := result.get("status") == "finished"):
        with closing(build(config, bool(folder and (folder / checkpoint.NAME).exists()))) as experiment:
            if folder is None:
                with run_folder.laying_out(settings.out) if settings.resume else nullcontext():
                    found = Earlier.runs(settings.out).find(config) if settings.resume else None
                    folder = (
                        found.folder
                        if found
                        else run_folder.create_run(settings.out, config, chosen, env_set=env_set)
                    )
            say(f"Run folder: {folder}")
            if "intrinsic" in settings.shaping and settings.shaping["intrinsic"].get("events") is None:
                say("intrinsic has no hints here, and only counts states. shaping=explore needs none.")
            with held(folder):
                result = read_record(folder)  # Another process may have finished it meanwhile.
                if not (finished := result.get("status") == "finished"):
                    result = loop.train(experiment, config, folder, mode, run_folder.label_of(config))
    say(("This run has already finished.\n" if finished else "") + f"{summary(result)}\n{folder}")
    return int(result["status"] != "finished")
