"""Judge the reward that the settings select, or that of a trained run."""

from collections.abc import Mapping
from pathlib import Path

from experiments.commands.audit.page import write_films, write_page_of
from experiments.commands.audit.runs import open_runs
from experiments.display import say
from experiments.envs.catalog import build_task
from experiments.settings import overrides
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.storage.run_folder import new_folder
from experiments.training.agent import checked_agent
from experiments.training.audit import audit_shaping, write_report
from experiments.training.experiment import one_thread
from experiments.training.exploits import search_shaping
from experiments.training.trial import try_functions
from shaping.auditing.search.policies import Player


def main(words: list[str]) -> int:
    one_thread()
    players: Mapping[str, Player] = {}
    if any(map(_names_a_run, words)):
        config, players = open_runs(*overrides.folders_and_settings(words))
    else:
        config = compose(overrides.single(words))
    settings = checked(Settings, config)
    checked_agent(settings)
    task = build_task(settings)
    try_functions(settings, task)
    report = audit_shaping(settings, task, full=True)
    searched = search_shaping(report, settings, task, players)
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
    return 3 if failed else 0 if searched else 1


def _names_a_run(word: str) -> bool:
    looks_like_a_setting = (
        "=" in word or word.startswith(("-", "~")) or word.lower().endswith((".yaml", ".yml"))
    )
    return Path(word).is_dir() or not looks_like_a_setting
