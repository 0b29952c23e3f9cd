"""Find and read run folders. What cannot be read is named, and never stops the comparison."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from experiments.commands.compare.formats import Audit, Config, Result
from experiments.commands.compare.statistics import Floats
from experiments.commands.compare.text import count, one_line, without_folders
from experiments.errors import BadInput

BASE, TRAIN_BASE, TRAIN_SHAPED = "eval/base_return", "train/base_return", "train/shaped_return"

Model = TypeVar("Model", bound=BaseModel)
Kind = Literal["failed", "unfinished", "damaged", "duplicate"]


class Problem(NamedTuple):
    kind: Kind
    path: str
    reason: str


class Curve(NamedTuple):
    steps: Floats
    values: Floats


class FoundAudit(NamedTuple):
    audit: Audit
    folder: Path


@dataclass
class Run:
    path: str  # relative to the compared folder
    config: Config
    result: Result
    audit: FoundAudit | None
    curves: dict[str, Curve] = field(default_factory=dict)  # empty unless finished, with whole metrics

    @property
    def score(self) -> float | None:
        """The final base return of a finished run."""
        return self.result.eval.base_return if self.result.eval and self.finished else None

    @property
    def finished(self) -> bool:
        return self.result.status == "finished"


class Unreadable(Exception):
    """A file is missing or damaged. The message names it."""


def read_folders(folders: Sequence[Path]) -> tuple[list[Run], list[FoundAudit], list[Problem]]:
    """The runs, the full audits, and everything that is wrong with either."""
    runs: list[Run] = []
    audits: list[FoundAudit] = []
    problems: list[Problem] = []
    any_run = False
    for folder, path, files in _walk(folders, problems):
        audit = None
        if "audit.json" in files:
            try:
                audit = FoundAudit(_load(folder / "audit.json", Audit), folder)
            except Unreadable as error:
                problems.append(Problem("damaged", path, f"{error}; this audit is left out"))
        if audit and audit.audit.full:
            audits.append(audit)
        if "config.yaml" in files or "result.json" in files:
            any_run = True
            try:
                runs.append(_read_run(folder, path, audit, problems))
            except Unreadable as error:
                problems.append(Problem("damaged", path, f"{error}; the run is left out"))
    if not any_run:
        where = ", ".join(map(str, folders))
        raise BadInput(f"No runs below {where}. A run is a folder that holds config.yaml and result.json.")
    return runs, audits, problems


def _walk(roots: Sequence[Path], problems: list[Problem]) -> Iterator[tuple[Path, str, list[str]]]:
    """Each folder once, however the roots overlap or link, with its name in reports and its files."""
    if not roots:
        raise BadInput("compare needs a folder of runs, as in: compare runs/doorkey")
    for root in roots:
        if not root.is_dir():
            raise BadInput(f"{root} is not a folder. Name the folder that was given to the runs as out=.")
    names = [root.resolve().name for root in roots]
    seen: set[Path] = set()
    for i, (root, name) in enumerate(zip(roots, names, strict=True)):
        prefix = "" if len(roots) == 1 else name if names.count(name) == 1 else f"{name}#{i + 1}"
        errors: list[OSError] = []
        for here, children, files in os.walk(root, onerror=errors.append, followlinks=True):
            folder = Path(here)
            if folder.resolve() in seen:
                children.clear()
                continue
            seen.add(folder.resolve())
            children[:] = sorted(child for child in children if not _belongs_to_a_tool(folder, child))
            path = (prefix / folder.relative_to(root)).as_posix()
            yield folder, one_line(name if path == "." else path), files
        for error in errors:
            path = (prefix / Path(error.filename).relative_to(root)).as_posix()
            problems.append(Problem("damaged", one_line(path), f"cannot be listed: {error.strerror}"))


def _belongs_to_a_tool(parent: Path, name: str) -> bool:
    """Hydra and W&B keep a config.yaml of their own."""
    from_wandb = parent.name == "wandb" and name.startswith(("run-", "offline-run-", "latest-run"))
    return from_wandb or name in (".hydra", ".submitit", ".git")


def _read_run(folder: Path, path: str, audit: FoundAudit | None, problems: list[Problem]) -> Run:
    config = _load(folder / "config.yaml", Config)
    if not (folder / "result.json").exists():
        problems.append(Problem("unfinished", path, "it has no result.json"))
        return Run(path, config, Result(status="running"), audit)
    result = _load(folder / "result.json", Result)
    run = Run(path, config, result, audit)
    if result.status == "failed":
        last_line = (result.error or "no error was recorded").strip().rpartition("\n")[2]
        problems.append(Problem("failed", path, one_line(without_folders(last_line))[:300]))
    elif not run.finished:
        problems.append(Problem("unfinished", path, f"{result.status}, at step {result.steps or 0:,}"))
    elif result.eval is None:
        raise Unreadable("result.json says finished, but has no evaluation")
    else:
        try:
            run.curves = _read_curves(folder / "metrics.jsonl")
        except Unreadable as error:
            reason = f"{error}; the final return counts, the curves and steps to threshold do not"
            problems.append(Problem("damaged", path, reason))
    return run


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise Unreadable(f"{file.name}: {error.strerror}") from error


def _load(file: Path, model: type[Model]) -> Model:
    is_json = file.suffix == ".json"
    try:
        data = json.loads(_read(file)) if is_json else yaml.load(_read(file), Loader=yaml.CSafeLoader)
    except (ValueError, yaml.YAMLError) as error:
        raise Unreadable(f"{file.name} is not {'valid JSON' if is_json else 'plain YAML'}") from error
    if not isinstance(data, dict):
        raise Unreadable(f"{file.name} holds no keys")
    if is_json and data.get("format", 1) != 1:
        raise Unreadable(f"{file.name} has format {data['format']!r}, and this version reads format 1")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise Unreadable(one_line(f"{file.name}, {key}: {first['msg'].lower()}")) from error


def _read_curves(file: Path) -> dict[str, Curve]:
    """A finished run's curves. A lost line may be the one that crossed the threshold, so none may be lost."""
    points: dict[str, dict[float, float]] = defaultdict(dict)
    lost = 0
    for line in filter(bytes.strip, _read(file).splitlines()):
        try:
            row = json.loads(line.decode())
        except ValueError:
            row = None
        if not isinstance(row, dict) or not _is_number(row.get("env_step")):
            lost += 1
            continue
        for key, value in row.items():
            if (key in (BASE, TRAIN_BASE, TRAIN_SHAPED) or key.endswith("/potential")) and _is_number(value):
                points[key][row["env_step"]] = value
    if lost:
        raise Unreadable(f"{file.name} has {count(lost, 'unreadable line')}")
    if BASE not in points:
        raise Unreadable(f"{file.name} has no {BASE}")
    return {key: Curve(*np.array(sorted(by_step.items()), dtype=float).T) for key, by_step in points.items()}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
