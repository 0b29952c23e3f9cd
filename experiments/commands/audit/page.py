"""An audit's films, and the page that holds them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from experiments.commands import pictures
from experiments.commands.pages import gif_address, write_page
from experiments.envs.task import Task
from experiments.settings.schema import Settings
from shaping.auditing.report import Report
from shaping.auditing.search import telling


def write_films(report: Report, task: Task, folder: Path) -> None:
    """Each part of the report that gets a film names it under `gif`."""
    if report.witness and pictures.write_witness(task, report.witness, folder / "witness.gif"):
        report.witness["gif"] = "witness.gif"
    if exploit := report.exploit:
        titles = {"best_for_base": "Best for the objective", "best_for_shaped": "Best for the shaped reward"}
        _film(task, exploit, titles, folder / "exploit.gif")
    if report.agent:
        _film(task, report.agent, {"rival": "Its rival", "agent": "The agent"}, folder / "agent.gif")


def _film(task: Task, finding: dict[str, Any], titles: Mapping[str, str], path: Path) -> None:
    episodes = [(title, finding[key]["episode"]) for key, title in titles.items()]
    if episodes[0][1] == episodes[1][1]:
        episodes = [("Best for both" if "found" in finding else "The agent", episodes[0][1])]
    if pictures.write_side_by_side(task, episodes, finding["seed"], path):
        finding["gif"] = path.name


def write_page_of(report: Report, settings: Settings, folder: Path) -> None:
    parts = {
        "exploit": report.exploit,
        "agent": report.agent,
        "witness": None if report.exploit else report.witness,
    }
    films = {
        name: gif_address(folder / part["gif"]) for name, part in parts.items() if part and "gif" in part
    }
    write_page(
        folder / "audit.html",
        __package__,
        "audit.html",
        report=report,
        settings=settings,
        films=films,
        telling=telling,
    )
