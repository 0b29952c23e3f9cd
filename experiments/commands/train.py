"""The `train` verb, which is also what a command with no verb does."""

from experiments.display import say
from experiments.errors import BadInput
from experiments.settings import overrides
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.settings.user_code import source_hashes
from experiments.storage import run_folder
from experiments.storage.wandb_mirror import resolve_mode
from experiments.training import loop
from experiments.training.experiment import build
from experiments.training.job import held, summary


def main(words: list[str]) -> int:
    """Bad input is found before any folder is made."""
    chosen = overrides.single(words)
    if "study" in chosen or any(key.startswith("hydra") for key in chosen):
        raise BadInput("study= and hydra settings belong to a sweep: add -m")
    config = compose(chosen)
    settings, sources = checked(Settings, config), source_hashes(config)
    mode = resolve_mode(settings.wandb.mode)
    earlier = run_folder.earlier_runs(settings.out) if settings.resume else {}
    folder = earlier.get(run_folder.identity(config, sources))
    if folder and (result := run_folder.read_result(folder))["status"] == "finished":
        say("This run has already finished.")
    else:
        experiment = build(config)
        folder = folder or run_folder.create_run(settings.out, config, sources)
        say(f"Run folder: {folder}")
        with held(folder):
            result = loop.train(experiment, config, folder, mode, run_folder.label_of(config))
    say(f"{summary(result)}\n{folder}")
    return int(result["status"] != "finished")
