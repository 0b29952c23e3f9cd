"""An audit's videos, and the page on which its weights can be tried."""

import base64
import math
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.audit.advice import Commands
from experiments.commands.pages import write_page
from experiments.display import program, quoted
from experiments.pictures.video import Camera, Video
from experiments.settings.schema import Settings
from shaping.auditing import wording
from shaping.auditing.report import Report
from shaping.auditing.search.archive import MATTERS, Candidate
from shaping.auditing.search.policies import RANDOM, STILL
from shaping.auditing.search.table import Table

_TITLES = {
    "exploit": {"best_for_base": "Best for the objective", "best_for_shaped": "Best for the shaped reward"},
    "agent": {"rival": "Its rival", "agent": "The agent"},
}


def write_gifs(report: Report, camera: Camera, folder: Path) -> None:
    """Each part of the report that gets a video names it under `gif`."""
    if report.witness and report.shows_witness:
        _gif(report.witness, _of_witness(report.witness), camera, folder / "witness.gif")
    for name, titles in _TITLES.items():
        if finding := getattr(report, name):
            episodes = {title: finding[key]["episode"] for key, title in titles.items()}
            if (first := next(iter(episodes.values()))) == list(episodes.values())[1]:
                episodes = {"Best for both" if name == "exploit" else "The agent": first}
            _gif(finding, episodes, camera, folder / f"{name}.gif")


def _gif(finding: dict[str, Any], episodes: Mapping[str, Any], camera: Camera, path: Path) -> None:
    if camera.write_gif(episodes, finding["seed"], path):
        finding["gif"] = path.name


def _of_witness(witness: Mapping[str, Any]) -> dict[str, Any]:
    if "trajectories" in witness:
        pairs = zip(("Higher", "Lower"), witness["trajectories"], strict=True)
        return {
            f"{title} shaping sum: {trajectory['discounted_shaping']:.4g}": trajectory
            for title, trajectory in pairs
        }
    name, field = ("expected value", "base_value") if witness["random"] else ("base return", "base_return")
    titles = {"optimum": "True optimum", "exploit": "Shaped optimum"}
    return {f"{title}: {name} {witness[key][field]:.4g}": witness[key] for key, title in titles.items()}


def write_page_of(
    report: Report, settings: Settings, commands: Commands, camera: Camera, folder: Path
) -> None:
    witness = (report.witness if report.shows_witness else None) or {}
    videos = [
        {
            "name": title,
            "length": len(episode["actions"]),
            "sheet": _sheet(camera.video(episode, witness["seed"])),
        }
        for title, episode in (_of_witness(witness) if witness else {}).items()
    ]
    table = report.table and _table(report, report.table, settings, camera)
    words = {"audit": commands.auditing(), "train": commands.training()}
    typed = {name: [(word, quoted(word)) for word in overrides] for name, overrides in words.items()}
    write_page(
        folder / "audit.html",
        __package__,
        "audit.html",
        report=report,
        settings=settings,
        wording=wording,
        commands=commands,
        data={"table": table, "witness": videos, "program": program()} | typed,
        no_video=camera.failure or "There is no video where the simulator draws no pictures.",
        date=date.today().isoformat(),
    )


def _sheet(video: Video | None) -> dict[str, Any] | None:
    return video.sheet() if video and not video.is_blank else None


def _table(report: Report, table: Table, settings: Settings, camera: Camera) -> dict[str, Any]:
    """Figures are at a factor of 1. A row's factor is its scale times its `rate`."""
    reward, archive = table.reward, table.archive
    rows = [
        {
            "name": None,
            "word": "reward.objective_scale=",
            "scale": reward.objective_scale,
            "rate": 1,
            "fades": False,
        }
    ]
    for name, scale in reward.scales.items():
        key = f"shaping.{name}.scale=" if "scale" in settings.shaping[name] else None
        entry = reward.terms[name]
        last = entry.factor_at(math.inf)
        rows.append(
            {
                "name": name,
                "word": key,
                "scale": scale,
                "rate": (last or 1) / entry.own_scale,
                "fades": not last,
            }
        )
    seeds = [finding["seed"] for finding in (report.exploit, report.agent) if finding]
    sources = [
        each[key]["source"]
        for name, keys in _TITLES.items()
        if (each := getattr(report, name))
        for key in keys
    ]

    def column(name: str, candidate: Candidate) -> dict[str, Any]:
        played = candidate.episodes
        index = int(np.isin(played.seeds, seeds).argmax())
        has_video = bool(seeds) and (name in sources or name not in (STILL, RANDOM))
        video = has_video and camera.video({"actions": played.actions_of(index)}, int(played.seeds[index]))
        steps = np.vstack([played.rewards[:, played.played], played.step_weights[played.played]])
        return {
            "name": name,
            "returns": played.rewards.sum(axis=2).mean(axis=1).tolist(),
            "values": archive.values(played).mean(axis=1).tolist(),
            "episodes": len(played),
            "mean_length": float(played.lengths.mean()),
            "keeps_limits": candidate in archive.rivals,
            "steps": None if reward.floor is None else _packed(steps),
            "length": int(played.lengths[index]),
            "along": _packed(played.rewards[:, index, : played.lengths[index]]),
            "sheet": _sheet(video or None),
        }

    columns = [column(*entry) for entry in table.columns.items()]
    return {"rows": rows, "floor": reward.floor, "columns": columns, "span": archive.span, "matters": MATTERS}


def _packed(rows: np.ndarray) -> list[str]:
    return [base64.b64encode(row.astype("<f4").tobytes()).decode() for row in rows]
