"""Runs that go on from another: with `init_from`, or with `resume=FOLDER` and more steps."""

import os
import re
from pathlib import Path
from typing import Any

from experiments.errors import BadInput
from experiments.settings.stored import read_record, read_stored
from experiments.settings.tree import Config, merged, nested, value_at

EXTENDED_FROM = "extended_from"
"""The key of `notes` that holds the `steps` of the run that was trained further."""
_STOCK_EXPLORATION = 0.1


def source_of(config: Config) -> Path:
    """The finished run that `init_from` means. In a folder of several, that with the same seed."""
    folder, seed = Path(config["init_from"]), config["seed"]
    if not (folder / "config.yaml").is_file():
        runs = [file.parent for file in sorted(folder.rglob("result.json"))]
        alike = [run for run in runs if read_stored(run / "config.yaml")["seed"] == seed]
        if len(alike) != 1:
            has = f"{len(alike)} runs with seed={seed}" if runs else "no run"
            raise BadInput(f"init_from={folder} holds {has}. Name one run, or a sweep of one variant")
        (folder,) = alike
    if read_record(folder).get("status") != "finished":
        raise BadInput(f"init_from={folder} has not finished: go on with it first, with resume={folder}")
    return folder


def extended(config: Config, steps: int) -> Config:
    """The settings of the same run with more `steps`. Whatever fades, ends at the step that it did."""
    annealed = {name: term for name, term in config["shaping"].items() if term.get("form") == "anneal"}
    values = {f"shaping.{name}.anneal_share": term["anneal_share"] for name, term in annealed.items()}
    if any(term.get("form") == "advice" for term in config["shaping"].values()):
        values["reward.advice.anneal_share"] = config["reward"]["advice"]["anneal_share"]
    if config["agent"]["name"] == "dqn":
        values["agent.exploration_fraction"] = config["agent"].get("exploration_fraction", _STOCK_EXPLORATION)
    changes: dict[str, Any] = {key: share * config["steps"] / steps for key, share in values.items()}
    before = value_at(config, f"notes.{EXTENDED_FROM}") or []
    changes |= {"steps": steps, f"notes.{EXTENDED_FROM}": [*before, config["steps"]]}
    return dict(merged(config, nested(changes.items())))


def link(to: Path, folder: Path) -> str:
    """It stays true when both are moved together."""
    return os.path.relpath(to.resolve(), folder.resolve())


def extends(folder: Path) -> Path | None:
    """The run that the one in `folder` trains further."""
    recorded = read_record(folder).get("extends")
    return None if recorded is None else (folder.resolve() / recorded).resolve()


def beside(folder: Path) -> Path:
    """Where a longer run goes. Never into a sweep or a search, which would take it for one of its own."""
    holders = [parent for parent in folder.parents[:2] if re.search(r"\d-(sweep|tune)-", parent.name)]
    return (holders[-1] if holders else folder).parent
