"""The `tune` verb."""

from pathlib import Path

from filelock import FileLock, Timeout

from experiments.commands.sweep.child import supervised
from experiments.commands.sweep.local import start_server
from experiments.commands.tune import folders
from experiments.commands.tune.runs import Interrupted, Runs
from experiments.commands.tune.space import distributions, search_entries, tuning_of
from experiments.commands.tune.study import search_settings
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.schema import Settings, checked
from experiments.storage import run_folder


def main(words: list[str]) -> int:
    return _tune(Composer(tuning=True), words, None)


def resume(folder: Path, words: list[str]) -> int:
    if (folder / folders.SETTINGS).exists():  # It holds the ranges, which a file may no longer have.
        words = [each for each in words if not each.startswith("search=")]
    return _tune(folders.composer_of(folder, words), words, folder)


def _tune(composer: Composer, words: list[str], folder: Path | None) -> int:
    composed = composer(words)
    tuning, settings = tuning_of(composed), checked(Settings, composed.config)
    if tuning.objective == "auc" and not 0 < settings.eval.every < settings.steps:
        raise BadInput("tune.objective=auc needs evaluations during training: set eval.every below steps")
    entries = search_entries(composer, words)
    start_server(settings.env.name)  # It imports torch while this process does, below.
    from experiments.commands.tune import checks, reward

    space = distributions(entries)
    if not entries and settings.reward.terms:
        words = [*words, *checks.matched_terms(composed.config)]
        settings = checked(Settings, (composed := composer(words)).config)
    if not entries:
        rollout = checks.check_reward(composed.config, tuning)
    workable = space and checks.workable(space, settings, composed.tuning.get("search"))
    if folder is None:
        with run_folder.laying_out(settings.out):
            earlier = folders.find(composed, entries) if settings.resume else None
            folder = earlier or folders.create(composed, entries)
        if earlier and (earlier / folders.SETTINGS).exists():
            return resume(earlier, words)
    searched = ", ".join(workable) or f"the scales and forms of {', '.join(settings.shaping)}"
    say(f"Searching {searched}: {folder}")
    try:
        with FileLock(folder / ".lock", timeout=0), supervised(folder) as supervision:
            runs = Runs(composer, words, folder, supervision)
            if workable:
                return search_settings(runs, next(folder.glob("study-*.db")), workable)
            return reward.search_reward(runs, rollout)
    except Timeout:
        raise BadInput(f"another process is still tuning in {folder}") from None
    except Interrupted:
        say("Interrupted. The same command with resume=true continues.")
        return 1
