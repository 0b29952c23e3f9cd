"""Find and read run folders. What cannot be read is named, and never stops the comparison."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from experiments.commands.compare.reading.formats import Audit, Config, Result, Tuned, Unreadable, load
from experiments.commands.compare.reading.jobs import state_of
from experiments.commands.compare.reading.logs import logged_names, read_curves
from experiments.commands.compare.reading.metric import Metric
from experiments.commands.compare.reading.runs import Curve, Found, FoundAudit, FoundSearch, Problem, Run
from experiments.commands.compare.reading.unstarted import fit_unstarted
from experiments.commands.compare.text import one_line, without_folders
from experiments.errors import BadInput, unknown
from experiments.storage import heartbeat

_OF_A_RUN = ("config.yaml", "result.json", "metrics.jsonl", "audit.json")


class Reader:
    """It keeps each run for as long as its files stay as they are."""

    def __init__(self, folders: Sequence[Path], metric: Metric) -> None:
        self._folders, self.metric = folders, metric
        self._runs: dict[Path, tuple[list[object], Run]] = {}

    def read(self) -> Found:
        found, sweeps = Found(), dict[Path, bool | None]()
        for folder, path, files in _walk(self._folders, found):
            if "tune.json" in files or any(file.startswith("study-") for file in files):
                _read_search(folder, path, found)
            if "config.yaml" in files or "result.json" in files:
                self._add_run(folder, path, files, found, sweeps)
            elif "audit.json" in files:
                _read_audit(folder, path, found)
        fit_unstarted(found.runs)
        _ignore_comments(found)
        where = ", ".join(map(str, self._folders))
        if not (found.runs or found.strays):
            raise BadInput(
                f"No runs below {where}. A run is a folder that holds config.yaml and result.json."
            )
        finished = [run for run in found.runs if run.finished]
        if (
            finished
            and all(run.score is None for run in finished)
            and not any(run.is_live for run in found.runs)
        ):
            names = sorted(
                set().union(*(logged_names(run.folder / "metrics.jsonl") for run in finished[:50]))
            )
            raise unknown(f"metric={self.metric.key}: no run below {where} logged it", self.metric.key, names)
        return found

    def _add_run(
        self, folder: Path, path: str, files: list[str], found: Found, sweeps: dict[Path, bool | None]
    ) -> None:
        versions = [_version(folder / name) for name in _OF_A_RUN if name in files]
        versions.append(any(search.outcome and search.folder in folder.parents for search in found.searches))
        known, run = self._runs.get(folder, (None, None))
        if run is None or known != versions or run.state != state_of(run.result.status, folder, sweeps):
            before = len(found.problems), len(found.audits)
            audit = _read_audit(folder, path, found) if "audit.json" in files else None
            try:
                config = load(folder / "config.yaml", Config)
            except Unreadable as error:
                found.problems.append(Problem("damaged", path, f"{error}; the run is left out"))
                found.strays[folder] = path
                return
            run = Run(path, folder, config, Result(status="running"), audit, self.metric)
            _read_outcome(run, found, sweeps)
            if before == (len(found.problems), len(found.audits)):
                self._runs[folder] = versions, run
        found.runs.append(run)
        found.problems += filter(None, [run.problem])


def _version(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _walk(roots: Sequence[Path], found: Found) -> Iterator[tuple[Path, str, list[str]]]:
    """Each folder once, however the roots overlap or link, with its name in reports and its files."""
    if not roots:
        raise BadInput("compare needs a folder of runs, as in: compare runs/doorkey")
    for root in roots:
        if not root.is_dir():
            raise BadInput(f"{root} is not a folder. Name the folder that was given to the runs as out=.")
    names = [root.resolve().name for root in roots]
    seen: set[tuple[int, int]] = set()
    for i, (root, name) in enumerate(zip(roots, names, strict=True)):
        prefix = "" if len(roots) == 1 else name if names.count(name) == 1 else f"{name}#{i + 1}"
        errors: list[OSError] = []
        for here, children, files in os.walk(root, onerror=errors.append, followlinks=True):
            folder = Path(here)
            try:
                status = folder.stat()
            except FileNotFoundError:  # A sweep removes its own folders as it ends.
                continue
            if (place := (status.st_dev, status.st_ino)) in seen:
                children.clear()
                continue
            seen.add(place)
            children[:] = sorted(child for child in children if not _belongs_to_a_tool(folder, child))
            path = (prefix / folder.relative_to(root)).as_posix()
            yield folder, one_line(name if path == "." else path), files
        for error in (error for error in errors if not isinstance(error, FileNotFoundError)):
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
    found.has_a_live_search |= bool(heartbeat.is_alive(folder))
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


def _curves(run: Run, whole: bool) -> dict[str, Curve]:
    curves = read_curves(run.folder / "metrics.jsonl", run.metric, whole)
    return {key: Curve(steps + run.earlier_steps, values) for key, (steps, values) in curves.items()}


def _ignore_comments(found: Found) -> None:
    """Each file's hash becomes that of its code, where any run or audit has recorded that."""
    audits = {
        id(audit): audit.audit for audit in (*found.audits, *(run.audit for run in found.runs)) if audit
    }
    records: list[Result | Audit] = [*(run.result for run in found.runs), *audits.values()]
    code = {file: digest for record in records for file, digest in record.code.items()}
    for hashes in (hashes for record in records for hashes in (record.sources, record.modules) if code):
        hashes.update({name: code.get(str(digest), digest) for name, digest in hashes.items()})


def _read_outcome(run: Run, found: Found, sweeps: dict[Path, bool | None]) -> None:
    """Fill in the run's result and curves, or its problem."""
    if not (run.folder / "result.json").exists():
        run.problem = Problem("unfinished", run.path, "it has no result.json")
        return
    try:
        result = load(run.folder / "result.json", Result)
        if result.status == "finished" and result.eval is None:
            raise Unreadable("result.json says finished, but has no evaluation")
        run.result, run.state = result, state_of(result.status, run.folder, sweeps)
        if run.finished:
            run.curves = _curves(run, whole=True)
    except Unreadable as error:
        run.left_out = not run.finished
        kept = "the final return counts, the curves and steps to threshold do not"
        run.damage = f"{error}; {'the run is left out' if run.left_out else kept}"
        run.problem = Problem("damaged", run.path, run.damage)
        return
    if run.finished:
        return
    with suppress(Unreadable):
        run.partial = _curves(run, whole=False)
    if result.status == "failed":
        cause = (result.error or "no error was recorded").strip()
        cause = cause.rpartition("\n")[2] if cause.startswith("Traceback") else cause
        run.problem = Problem(
            "failed", run.path, one_line(f"at step {run.step:,}: {without_folders(cause)}")[:300]
        )
    elif not (run.is_live or _stopped_by_search(run, found)):
        state = "its process or its sweep died" if run.state == "dead" else run.state
        run.problem = Problem("unfinished", run.path, f"{state}, at step {run.step:,}")
