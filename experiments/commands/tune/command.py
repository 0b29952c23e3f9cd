"""The `tune` command."""

import os
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from experiments.commands.sweep.child import supervised
from experiments.commands.sweep.launch import Launcher
from experiments.commands.sweep.local import start_server
from experiments.commands.sweep.plan import fit_lazily
from experiments.commands.tune import folders
from experiments.commands.tune.hyperparameters import search_settings
from experiments.commands.tune.runs import Interrupted, Runs, seeds_of
from experiments.commands.tune.space import OF_A_REWARD, distributions, search_entries, tuning_of
from experiments.commands.tune.trainer import TrainerRuns
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.schema import Settings, checked
from experiments.storage import run_folder
from experiments.storage.lineage import source_of


def main(overrides: list[str]) -> int:
    return _tune(Composer(tuning=True, fit=fit_lazily), overrides, None)


def resume(folder: Path, overrides: list[str]) -> int:
    if (folder / folders.SETTINGS).exists():  # It holds the ranges, which a file may no longer have.
        overrides = [override for override in overrides if not override.startswith("search=")]
    return _tune(folders.composer_of(folder, overrides), overrides, folder)


def _tune(composer: Composer, overrides: list[str], folder: Path | None) -> int:
    composed = composer(overrides)
    config, tuning = composed.config, tuning_of(composed)
    if tuning.train:  # It measures the constraints itself.
        config = config | {"limits": {name: {"fn": name} | bound for name, bound in config["limits"].items()}}
    settings = checked(Settings, config)
    if tuning.objective == "auc" and not 0 < settings.eval.every < settings.steps:
        raise BadInput("tune.objective=auc needs evaluations during training: set eval.every below steps")
    entries = search_entries(composer, overrides)
    for key in (key for key in OF_A_REWARD if entries and getattr(tuning, key)):
        raise BadInput(f"tune.{key} is a setting of search=reward")
    Launcher(composed.hydra, overrides)
    for seed in chain(*seeds_of(settings.seed, tuning)) if settings.init_from else ():
        source_of(config | {"seed": seed})
    os.environ |= composed.variables()
    start_server(settings.env.name)  # It imports torch while this process does, below.
    from experiments.commands.tune import checks, reward

    if not entries and settings.reward.terms and not tuning.train:
        composed = composer(overrides := [*overrides, *checks.matched_terms(composed.config)])
    if not entries:
        checks.check_reward(composed.config, tuning)
    space = entries and checks.workable(distributions(entries), settings, composed.tuning.get("search"))
    if folder is None:
        with run_folder.laying_out(settings.out):
            earlier = folders.find(composed, entries) if settings.resume else None
            folder = earlier or folders.create(composed, entries)
        if earlier and (earlier / folders.SETTINGS).exists():
            return resume(earlier, overrides)
    say(f"Searching {', '.join(space) or 'the weights of the reward'}: {folder}")
    try:
        with FileLock(folder / ".lock", timeout=0), supervised(folder) as supervision:
            runs = (TrainerRuns if tuning.train else Runs)(composer, overrides, folder, supervision)
            return search_settings(runs, space) if space else reward.search_reward(runs)
    except Timeout:
        raise BadInput(f"another process is still tuning in {folder}") from None
    except Interrupted:
        say("Interrupted. The same command with resume=true continues.")
        return 1
