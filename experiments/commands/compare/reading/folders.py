"""Find and read run folders. What cannot be read is named, and never stops the comparison."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from experiments.commands.compare.reading.formats import Audit, Config, Result, Tuned, Unreadable, load
from experiments.commands.compare.reading.logs import read_curves
from experiments.commands.compare.reading.metric import Metric
from experiments.commands.compare.reading.runs import Found, FoundAudit, FoundSearch, Problem, Run
from experiments.commands.compare.text import one_line, without_folders
from experiments.errors import BadInput
from experiments.settings.schema import AUTO, FITTED
from experiments.settings.tree import value_at


def read_folders(folders: Sequence[Path], metric: Metric) -> Found:
    found = Found()
    for folder, path, files in _walk(folders, found):
        audit = _read_audit(folder, path, found) if "audit.json" in files else None
        if "tune.json" in files or any(fnmatchcase(file, "study-*") for file in files):
            _read_search(folder, path, found)
        if "config.yaml" in files or "result.json" in files:
            try:
                config = load(folder / "config.yaml", Config)
            except Unreadable as error:
                found.problems.append(Problem("damaged", path, f"{error}; the run is left out"))
                found.strays[folder] = path
                continue
            found.runs.append(Run(path, folder, config, Result(status="running"), audit, metric))
            _read_outcome(found.runs[-1], found)
    _fit_unstarted(found.runs)
    where = ", ".join(map(str, folders))
    if not (found.runs or found.strays):
        raise BadInput(f"No runs below {where}. A run is a folder that holds config.yaml and result.json.")
    finished = [run for run in found.runs if run.finished]
    if finished and all(run.score is None for run in finished):
        raise BadInput(f"metric={metric.key}: no run below {where} has such a figure in its result.json.")
    return found


def _fit_unstarted(runs: Sequence[Run]) -> None:
    """A job that never began still says `auto`. It belongs with the runs on its task that have values."""
    values: dict[str, Any] = {}
    for is_filling, run, key in product((False, True), runs, FITTED):
        section, _, name = key.rpartition(".")
        sections = {"env": run.config.env, "agent": run.config.agent}
        part: Any = value_at(sections, section) if section else run.config.model_extra
        if not isinstance(part, dict):
            continue
        like = repr((key, run.config.env.get("id"), run.config.agent.get("name"), run.config.steps))
        if is_filling and part.get(name) == AUTO:
            part[name] = values.get(like, AUTO)
        elif part.get(name, AUTO) != AUTO and (key in run.result.fitted or like not in values):
            values[like] = part[name]


def _walk(roots: Sequence[Path], found: Found) -> Iterator[tuple[Path, str, list[str]]]:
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
            found.problems.append(Problem("damaged", one_line(path), f"cannot be listed: {error.strerror}"))
            found.strays[Path(error.filename)] = one_line(path)


def _belongs_to_a_tool(parent: Path, name: str) -> bool:
    """Hydra and W&B keep a config.yaml of their own."""
    from_wandb = parent.name == "wandb" and name.startswith(("run-", "offline-run-", "latest-run"))
    return from_wandb or name in (".hydra", ".submitit", ".git")


def _read_audit(folder: Path, path: str, found: Found) -> FoundAudit | None:
    try:
        audit = FoundAudit(load(folder / "audit.json", Audit), folder)
    except Unreadable as error:
        found.problems.append(Problem("damaged", path, f"{error}; this audit is left out"))
        return None
    if audit.audit.full:
        found.audits.append(audit)
    return audit


def _read_search(folder: Path, path: str, found: Found) -> None:
    file = folder / "tune.json"
    try:
        found.searches.append(FoundSearch(path, folder, load(file, Tuned) if file.exists() else None))
    except Unreadable as error:
        found.problems.append(Problem("damaged", path, f"{error}; the search's outcome is left out"))
        found.searches.append(FoundSearch(path, folder, None))


def _stopped_by_search(run: Run, found: Found) -> bool:
    """A search stops weak trials early on purpose. Notes how far this one came."""
    ended = (search.folder / "trials" for search in found.searches if search.outcome)
    if run.result.status == "interrupted" and run.folder.parent in ended and run.metric.logged in run.partial:
        steps, values = run.partial[run.metric.logged]
        run.stopped_early = float(steps[-1]), float(values[-1])
    return run.stopped_early is not None


def _read_outcome(run: Run, found: Found) -> None:
    """Fill in the run's result and curves, or say why it has none."""
    problems = found.problems
    if not (run.folder / "result.json").exists():
        problems.append(Problem("unfinished", run.path, "it has no result.json"))
        return
    try:
        result = load(run.folder / "result.json", Result)
        if result.status == "finished" and result.eval is None:
            raise Unreadable("result.json says finished, but has no evaluation")
        run.result = result
        if run.finished:
            run.curves = read_curves(run.folder / "metrics.jsonl", run.metric)
    except Unreadable as error:
        run.left_out = not run.finished
        kept = "the final return counts, the curves and steps to threshold do not"
        run.damage = f"{error}; {'the run is left out' if run.left_out else kept}"
        problems.append(Problem("damaged", run.path, run.damage))
        return
    with suppress(Unreadable):
        run.partial = (
            {} if run.finished else read_curves(run.folder / "metrics.jsonl", run.metric, whole=False)
        )
    if result.status == "failed":
        cause = (result.error or "no error was recorded").strip()
        cause = cause.rpartition("\n")[2] if cause.startswith("Traceback") else cause
        problems.append(
            Problem(
                "failed", run.path, one_line(f"at step {result.steps or 0:,}: {without_folders(cause)}")[:300]
            )
        )
    elif not run.finished and not _stopped_by_search(run, found):
        problems.append(Problem("unfinished", run.path, f"{result.status}, at step {result.steps or 0:,}"))
