"""A run's status as a sweep reads and sets it. Another sweep, or a single run, may be at work on it too."""

from collections.abc import Collection
from pathlib import Path

from filelock import Timeout

from experiments.settings.stored import read_record
from experiments.storage import heartbeat, run_folder

ENDED = ("finished", "failed")


def status_of(run: Path) -> str | None:
    return read_record(run).get("status")


def mark(
    run: Path, status: str, error: str | None = None, unless: Collection[str] = ENDED, patience: float = 0.1
) -> bool:
    """Whether the status was set. It is not while the run trains, nor if it is one of `unless`."""
    if status_of(run) in unless:
        return False
    try:
        with run_folder.lock(run).acquire(timeout=patience):
            if status_of(run) in unless:
                return False
            (run / heartbeat.NAME).unlink(missing_ok=True)  # Of a process that died.
            run_folder.update_result(run, status=status, error=error)
            return True
    except Timeout:
        return False


def is_held(run: Path) -> bool:
    try:
        with run_folder.lock(run).acquire(timeout=0.1):
            return False
    except Timeout:
        return True
