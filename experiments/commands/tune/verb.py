"""The `tune` verb."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from experiments.commands.sweep.child import supervised
from experiments.commands.sweep.local import start_server
from experiments.commands.tune.runs import Interrupted, Runs
from experiments.commands.tune.space import search_space, take_tuning
from experiments.commands.tune.study import search_settings
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings import overrides
from experiments.settings.composing import compose, readings, with_file
from experiments.settings.schema import Settings, checked
from experiments.settings.sources import changed_modules, source_hashes
from experiments.storage import run_folder


def main(words: list[str]) -> int:
    chosen = with_file(overrides.single(words))
    tuning, search = take_tuning(chosen), chosen.pop("search", None)
    config = compose(chosen)
    settings = checked(Settings, config)
    if tuning.objective == "auc" and not 0 < settings.eval.every < settings.steps:
        raise BadInput("tune.objective=auc needs evaluations during training: set eval.every below steps")
    space = {} if search == "reward" else search_space(search, chosen)
    start_server(settings.env.name)  # It imports torch while this process does, below.
    from experiments.commands.tune import checks, reward

    described = {"space": repr(space), "seeds": tuning.seeds, "objective": tuning.objective}
    if search == "reward":
        rollout = checks.check_reward(config, tuning)
    else:
        space = checks.workable(space, settings, search)
    file, as_released = _study_file(chosen, settings, described, ".db" if space else ".reward")
    searched = ", ".join(space) or f"the scales and forms of {', '.join(settings.shaping)}"
    say(f"Searching {searched}: {file.parent}")
    try:
        with FileLock(file.parent / ".lock", timeout=0), supervised(file.parent) as supervision:
            runs = Runs(chosen, as_released, tuning, file.parent, supervision)
            return search_settings(runs, file, space) if space else reward.search_reward(runs, rollout)
    except Timeout:
        raise BadInput(f"resume=true, but another process is still tuning in {file.parent}") from None
    except Interrupted:
        say("Interrupted. The same command with resume=true continues.")
        return 1


def _study_file(
    chosen: Mapping[str, Any], settings: Settings, described: dict[str, Any], suffix: str
) -> tuple[Path, bool]:
    """The file whose name identifies the search, and whether it was begun as the release read the command."""
    names = [
        f"study-{run_folder.identity(config | described, source_hashes(config))}{suffix}"
        for config in readings(chosen, drop_unselected=False)
    ]
    with run_folder.laying_out(settings.out):
        for name in names if settings.resume else ():
            for file in sorted(Path(settings.out).expanduser().absolute().glob(f"*/{name}"), reverse=True):
                results = map(run_folder.read_result, file.parent.glob("trials/*"))
                if not any(changed_modules(result.get("modules", {})) for result in results):
                    return file, name != names[0]
        file = run_folder.new_folder(settings.out, "tune") / names[0]
        file.touch()
    return file, False
