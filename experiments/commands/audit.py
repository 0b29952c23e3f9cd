"""The `audit` verb."""

from experiments.commands import pictures
from experiments.display import say
from experiments.envs.catalog import build_task
from experiments.settings import overrides
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.storage.run_folder import new_folder
from experiments.training.agent import checked_agent
from experiments.training.audit import audit_shaping, write_report
from experiments.training.terms import try_terms


def main(words: list[str]) -> int:
    config = compose(overrides.single(words))
    settings = checked(Settings, config)
    checked_agent(settings)
    task = build_task(settings)
    try_terms(settings, task)
    report = audit_shaping(settings, task, full=True)
    folder = new_folder(settings.out, "audit")
    if report.witness and pictures.write_witness(task, report.witness, folder / "witness.gif"):
        report.witness["gif"] = "witness.gif"
    write_report(report, config, folder, full=True)
    say(f"{report}\n{folder}")
    return 3 if report.verdict in ("changed", "no_guarantee") else 0
