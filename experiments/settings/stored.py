"""The settings that a run or a search wrote down, as this release reads them."""

import json
from pathlib import Path
from typing import Any

from experiments.settings.files import read_mapping
from experiments.settings.paths import found_from
from experiments.settings.tree import Config, merged, value_at
from experiments.settings.typed import typed
from experiments.settings.unused import RETIRED

_ALWAYS_STORED = ("env.id", "agent.name", "checkpoint.every", "audit.enabled", "wandb.mode")


def is_stored(content: Config) -> bool:
    return all(value_at(content, key) is not None for key in _ALWAYS_STORED)


def upgraded(config: Config) -> Config:
    """Typed, and without the keys that earlier releases took and ignored."""
    if isinstance(agent := config.get("agent"), dict):
        config = config | {"agent": {key: agent[key] for key in agent if f"agent.{key}" not in RETIRED}}
    is_earlier = isinstance(config.get("env"), dict) and "rescale_actions" not in config["env"]
    if is_earlier and value_at(config, "eval.max_steps") == 10_000:  # That default meant what null does now.
        config = merged(config, {"eval": {"max_steps": None}})
    return typed(config)


def read_record(folder: Path) -> dict[str, Any]:
    """A run's result.json, or a search's study.json. Empty if it is missing or damaged."""
    for name in ("result.json", "study.json"):
        try:
            record = json.loads((folder / name).read_bytes())
        except (OSError, ValueError):
            continue
        return record if isinstance(record, dict) else {}
    return {}


def working_folder(folder: Path) -> Path | None:
    """Where the command that made a run or a search was typed. Earlier releases did not record it."""
    recorded = read_record(folder).get("working_folder")
    return None if recorded is None else (folder.resolve() / recorded).resolve()


def read_stored(file: Path) -> Config:
    """With the files that it names found as they were when it was written."""
    config, root = upgraded(read_mapping(file, "config")), working_folder(file.parent)
    given = value_at(read_record(file.parent), "init_from.given")
    if given and config.get("init_from") and (source := (file.parent.resolve() / given).resolve()).is_dir():
        config["init_from"] = str(source)  # The project may have been moved.
    return found_from(root or file.parent, config, alone=root is not None)
