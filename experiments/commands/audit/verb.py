"""Judge the reward that the settings select, or that of a trained run."""

from collections.abc import Mapping

from experiments.commands.audit.page import write_films, write_page_of
from experiments.commands.audit.runs import open_runs
from experiments.display import say, working
from experiments.envs.catalog import build_task
from experiments.settings import fingerprints
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.settings.words import folders_and_words, is_config_file
from experiments.storage.run_folder import new_folder
from experiments.training.agent import checked_agent
from experiments.training.audit import audit_shaping, write_report
from experiments.training.experiment import one_thread
from experiments.training.exploits import search_shaping
from experiments.training.fitting import with_matches
from experiments.training.trial import try_functions
from shaping.auditing.search.policies import Player


def main(words: list[str]) -> int:
    one_thread()
    players: Mapping[str, Player] = {}
    changed: list[str] = []
    if any(map(_names_a_run, words)):
        config, players, changed = open_runs(*folders_and_words(words))
    else:
        config = compose(words)
        fingerprints.begin()
    settings = checked(Settings, config)
    checked_agent(settings)
    with working("Checking the reward"):
        task = build_task(settings)
        settings = checked(Settings, config := with_matches(config, task))
        try_functions(settings, task)
        report = audit_shaping(settings, task, full=True)
    search_shaping(report, settings, task, players, diagnose=not changed)
    if changed:
        report.notes.append(
            f"{', '.join(changed)} changed since the agent was trained. The verdict is on the files as they "
            "are now, so the agent gets no diagnosis."
        )
    folder = new_folder(settings.out, "audit")
    say(str(report))
    write_report(report, config, folder, full=True)  # A film may take long, or fail.
    if report.exploit or report.agent:
        say("Drawing the films for audit.html.")
    write_films(report, task, folder)
    write_report(report, config, folder, full=True)
    write_page_of(report, settings, folder)
    say(str(folder))

    if settings.audit.fail_on == "verdict":
        failed = report.verdict in ("changed", "no_guarantee")
    else:
        failed = report.verdict == "changed" or bool(report.exploit and report.exploit["found"])
    # A search that broke off must not pass for one that found nothing.
    return 3 if failed else 0 if report.complete else 1


def _names_a_run(word: str) -> bool:
    return bool(folders_and_words([word])[0]) and not (is_config_file(word) or word.startswith("-"))
