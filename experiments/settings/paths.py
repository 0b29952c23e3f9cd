"""Find the files that settings name."""

import filecmp
import importlib.util
import os
import re
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from experiments.errors import BadInput
from experiments.settings.tree import KWARGS, Config, flatten, joined

OUR_PACKAGES = ("shaping", "agents", "experiments")
_CODE = (
    ".fn",
    ".potential",
    "env.id",
    "env.make",
    "env.objective",
    "env.privileged",
    "_class",
    "env.wrappers",
    "tune.train",
    "agent.policy",
    "agent.learner",
)

Find = Callable[[str, bool], str | None]
"""Given a path, and whether it is one of code: the path to put in its place, if any."""


def allow_local_imports(folder: Path) -> None:
    """Behind the installed packages, and ahead of the working folder: a file imports what lies beside it."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    if str(folder) not in sys.path:
        sys.path.insert(sys.path.index(here), str(folder))


def package_of(file: Path) -> tuple[Path, str]:
    """The folder from which a file is imported, and the name of the package that it is in."""
    root = next(folder for folder in file.resolve().parents if not (folder / "__init__.py").is_file())
    return root, ".".join(file.resolve().parent.relative_to(root).parts)


def locate(location: str) -> Path | None:
    """The source of `file.py` or of a module, found without running any of it."""
    allow_local_imports(Path.cwd())
    if location.endswith(".py"):
        if not (path := Path(location).expanduser()).is_file():
            return None
        for folder in (path.resolve().parent, package_of(path)[0]):
            allow_local_imports(folder)
        return path
    top, *parts = location.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def references(config: Config) -> dict[str, str]:
    """Each setting of the form `file.py:name` or `module:name`, with its file or module."""
    values = {key: text for key, text in flatten(config) if key.endswith(_CODE) and key != "env.wrappers"}
    wrappers = config["env"].get("wrappers") or []
    for number, entry in enumerate(wrappers if isinstance(wrappers, list) else [wrappers]):
        values[f"env.wrappers.{number}"] = next(iter(entry), None) if isinstance(entry, dict) else entry
    return {key: text.rpartition(":")[0] for key, text in values.items() if ":" in str(text)}


def relocated(value: Any, find: Find, key: str = "") -> Any:
    """Settings in which each file of code or data is as `find` has it."""
    if isinstance(value, list):
        return [relocated(item, find, key) for item in value]
    if isinstance(value, dict) and key == "env.wrappers":
        return {relocated(name, find, key): relocated(item, find, KWARGS) for name, item in value.items()}
    if isinstance(value, dict):
        return {name: relocated(item, find, joined(key, name)) for name, item in value.items()}
    if not isinstance(value, str) or "${" in value:
        return value
    if key.startswith("audit.policies."):
        parts = re.split(r"((?<=\.zip)\+|(?<=\.py):.*)", value)
        return "".join(
            part if index % 2 or not part else find(part, part.endswith(".py")) or part
            for index, part in enumerate(parts)
        )
    if key == "env.file" or ((key.startswith(KWARGS) or ".args." in key) and "." in value):
        return find(value, key == "env.file") or value
    dotted = key.endswith(("_class", "env.wrappers")) and ":" not in value
    location, _, name = value.rpartition("." if dotted else ":")
    if key.endswith(_CODE) and location:
        stem = location.replace(".", "/")
        for file in [location] if location.endswith(".py") else [f"{stem}.py", f"{stem}/__init__.py"]:
            if found := find(file, True):
                return f"{found}:{name}"
    return value


def existing(folder: Path, name: str) -> Path | None:
    path = folder / os.path.expanduser(name)  # noqa: PTH111  (Path's raises for a user who is not there.)
    return path if os.path.isfile(path) else None  # noqa: PTH113  (Path's raises for a long text.)


def absolute(config: Config) -> Config:
    """Settings that mean the same in any working folder."""
    return dict(
        relocated(config, lambda name, _: str(it.resolve()) if (it := existing(Path(), name)) else None)
    )


def found_from(folder: Path, config: Config, alone: bool = False) -> Config:
    """For settings that were written in `folder`. What is not there is looked for in the working folder.

    Unless `folder` speaks `alone`, a name that could mean two different files is refused.
    """

    def find(name: str, is_code: bool) -> str | None:
        there, here = existing(folder, name), existing(Path(), name)
        if there and here and there.samefile(here):
            inside = is_code and Path(name).is_absolute() and there.is_relative_to(Path.cwd())
            return str(there.relative_to(Path.cwd())) if inside else None
        if there and here and not alone and not filecmp.cmp(there, here, shallow=False):
            raise BadInput(
                f"{name} could be {there} or {here.resolve()}, which differ. Run from {folder}, or "
                "name the file by its whole path"
            )
        if there is None:
            return None
        # A simulator may look for a relative path among its own assets.
        short = os.path.relpath(there) if there.resolve().is_relative_to(Path.cwd()) else there.resolve()
        return str(short if is_code else there.resolve()).replace("${", "\\${")

    return dict(relocated(config, find))
