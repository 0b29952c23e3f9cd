"""The `train` verb, which is also what a command with no verb does."""

from contextlib import closing, nullcontext
from pathlib import Path

from experiments.display import say, warn
from experiments.errors import BadInput
from experiments.settings import overrides
from experiments.settings.composing import Config, readings
from experiments.settings.schema import Settings, checked
from experiments.settings.sources import source_hashes
from experiments.storage import run_folder
from experiments.storage.wandb_mirror import resolve_mode
from experiments.training import checkpoint, loop
from experiments.training.experiment import build
from experiments.training.job import held, summary


def main(words: list[str]) -> int:
    """Bad input is found before any folder is made."""
    chosen = overrides.single(words)
    for key in [key for key in chosen if key.startswith(("study", "hydra"))]:
        if not key.startswith(("hydra.run.", "hydra.job.", "hydra.sweep.", "hydra.output_subdir")):
            raise BadInput(f"{key} belongs to a sweep: add -m")
        warn(f"{key} has no effect: a run gets a new folder below out=, and the working folder stays.")
        del chosen[key]
    configs = readings(chosen)
    settings, sources = checked(Settings, configs[0]), source_hashes(configs[0])
    mode = resolve_mode(settings.wandb.mode)

    def earlier(configs: list[Config]) -> tuple[Path | None, Config]:
        runs = run_folder.EarlierRuns(settings.out) if settings.resume else None
        found = ((folder, config) for config in configs if runs and (folder := runs.find(config, sources)))
        return next(found, (None, configs[0]))

    folder, config = earlier(configs)
    result = run_folder.read_result(folder) if folder else {}
    if folder is None or (finished := result["status"] == "finished") is False:
        with closing(
            build(config, resuming=bool(folder and (folder / checkpoint.NAME).exists()))
        ) as experiment:
            with run_folder.laying_out(settings.out) if settings.resume else nullcontext():
                folder = (
                    folder or earlier([config])[0] or run_folder.create_run(settings.out, config, sources)
                )
            say(f"Run folder: {folder}")
            if "intrinsic" in settings.shaping and settings.shaping["intrinsic"].get("events") is None:
                say("intrinsic has no hints here, and only counts states. shaping=explore needs none.")
            with held(folder):
                result = run_folder.read_result(folder)  # Another process may have finished it meanwhile.
                if not (finished := result["status"] == "finished"):
                    result = loop.train(experiment, config, folder, mode, run_folder.label_of(config))
    say("This run has already finished.\n" * finished + f"{summary(result)}\n{folder}")
    return int(result["status"] != "finished")
