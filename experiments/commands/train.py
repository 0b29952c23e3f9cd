"""The `train` command, which is also what a command with no command does."""

import os
from contextlib import closing, nullcontext
from pathlib import Path

from experiments.display import say
from experiments.errors import BadInput
from experiments.pictures.of_a_run import draw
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
    with_more_steps,
)
from experiments.storage.lineage import beside
from experiments.storage.wandb_mirror import resolve_mode
from experiments.training import checkpoint, loop
from experiments.training.experiment import build
from experiments.training.fitting import fitted_alone
from experiments.training.job import held
from experiments.training.outcome import summary


def main(overrides: list[str]) -> int:
    return _status(start(overrides))


def resume(folder: Path, overrides: list[str]) -> int:
    return _status(go_on(folder, overrides))


def _status(folder: Path) -> int:
    return int(read_record(folder)["status"] != "finished")


def start(overrides: list[str]) -> Path:
    """Returns the run's folder. Bad input is found before that is made."""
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


def go_on(folder: Path, overrides: list[str]) -> Path:
    """With more `steps`, in a new folder: a finished run is never changed."""
    stored = Stored(folder, read_stored(folder / "config.yaml"))
    composed = Composer(stored.config)(overrides)
    os.environ |= composed.variables()
    if longer := with_more_steps(stored, composed.config):
        refuse_other_variables(folder, {})
        out = longer["out"] if "out" in map(key_of, overrides) else beside(folder)
        with run_folder.laying_out(out):
            found = Earlier.runs(out).find(longer)
            folder = found.folder if found else run_folder.create_run(out, longer, [], extends=folder)
        return _train(longer, [], folder, {})
    refuse_changes(stored, composed.config)
    return _train(composed.config, [], folder, {})


def _train(config: Config, chosen: list[str], folder: Path | None, env_set: dict[str, str]) -> Path:
    settings = checked(Settings, config)
    mode = resolve_mode(settings.wandb.mode)
    result = read_record(folder) if folder else {}
    if folder is None:
        run_folder.require_writable(settings.out)
    else:
        refuse_other_variables(folder, env_set)
    if not (finished := result.get("status") == "finished"):
        with closing(build(config, bool(folder and checkpoint.can_resume(folder)))) as experiment:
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
                    result = loop.train(experiment, config, folder, mode, run_folder.label_of(config), draw)
    say(("This run has already finished.\n" if finished else "") + f"{summary(result)}\n{folder}")
    assert folder is not None
    return folder
