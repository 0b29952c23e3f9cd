"""Judge the reward that the settings select, or that of a trained run."""

from experiments.commands.audit.advice import Commands, advise
from experiments.commands.audit.own_agent import OwnAgent
from experiments.commands.audit.page import write_gifs, write_page_of
from experiments.commands.audit.runs import open_first, policies_of
from experiments.display import say, working
from experiments.envs.catalog import build_task
from experiments.pictures.video import Camera
from experiments.settings import fingerprints
from experiments.settings.composing import compose
from experiments.settings.overrides import folders_and_overrides, is_config_file, key_of
from experiments.settings.schema import Settings, checked
from experiments.storage.run_folder import new_folder, require_writable
from experiments.training.agent import checked_agent
from experiments.training.audit import audit_shaping, mendings, write_report
from experiments.training.experiment import one_thread
from experiments.training.exploits import search_shaping
from experiments.training.fitting import fitted_alone, with_matches
from experiments.training.trial import try_functions
from shaping.auditing.learner import Repair
from shaping.auditing.report import Report
from shaping.auditing.search.effort import Effort


def main(overrides: list[str]) -> int:
    one_thread()
    folders, overrides = (
        folders_and_overrides(overrides) if any(map(_names_a_run, overrides)) else ([], overrides)
    )
    run, config, is_as_trained = (
        open_first(folders[0], overrides) if folders else (None, compose(overrides, fitted_alone), True)
    )
    if not run:
        fingerprints.begin()
    settings = checked(Settings, config)
    checked_agent(settings)
    require_writable(settings.out)
    with working("Checking the reward"):
        task = build_task(settings)
        settings = checked(Settings, config := with_matches(config, task))
        try_functions(settings, task)
        policies = policies_of(folders, overrides, config, settings, task)
        report = audit_shaping(settings, task, full=True)
    changed, commands = run.changed if run else (), Commands(overrides, run.folder if run else None, folders)
    learner = OwnAgent.of(settings, task, commands, report)
    is_own = run and is_as_trained and not changed and run.result.get("status") == "finished"
    effort = Effort(
        policies=policies,
        diagnose=not changed,
        is_as_trained=is_as_trained,
        own_return=run.result["eval"]["base_return"] if run and is_own and _same_task(overrides) else None,
        learner=learner,
        seeks_repairs=learner is not None,
        first_repairs=[Repair(overrides=way) for way in mendings(report, settings)],
    )
    search_shaping(report, settings, task, effort)
    if changed:
        report.notes.append(
            f"{', '.join(changed)} changed since the agent was trained. The verdict is on the files as they "
            "are now, so the agent gets no diagnosis."
        )
    folder = new_folder(settings.out, "audit")
    advise(report, settings, commands)
    say(str(report))
    write_report(report, config, folder, full=True)  # A video may take long, or fail.
    with working("Rendering the videos for audit.html"):
        write_gifs(report, camera := Camera(task), folder)
        write_report(report, config, folder, full=True)
        write_page_of(report, settings, commands, camera, folder)
    say(str(folder))
    # A search that broke off must not pass for one that found nothing.
    return 3 if _fails(report, settings.audit.fail_on) else 0 if report.complete else 1


def _same_task(overrides: list[str]) -> bool:
    return not any(key_of(override).startswith(("env.", "eval.")) for override in overrides)


def _fails(report: Report, rule: str) -> bool:
    if rule == "exploit":
        return report.verdict == "changed" or report.answer == "exploit"
    is_cleared = rule == "answer" and report.answer == "no_exploit_found" and not report.has_flawed_potential
    return report.verdict in ("changed", "no_guarantee") and not is_cleared


def _names_a_run(word: str) -> bool:
    return bool(folders_and_overrides([word])[0]) and not (is_config_file(word) or word.startswith("-"))
