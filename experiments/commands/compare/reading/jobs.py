"""What became of a job. Its result.json cannot say that it died, or that it waits."""

import time
from contextlib import suppress
from pathlib import Path

from experiments.commands.compare.reading.runs import State
from experiments.storage import heartbeat

_LONGEST_WAIT = 24 * 3600  # Seconds in Slurm's queue, once the sweep that would tell of its end has died.


def state_of(status: State, run: Path, sweeps: dict[Path, bool | None]) -> State:
    """`sweeps` keeps what is known of the commands above it: a sweep's, or a search's."""
    if status not in ("running", "interrupted"):
        return status
    for folder in run.parents[:2]:
        if folder not in sweeps:
            sweeps[folder] = heartbeat.is_alive(folder)
    signs = [sweeps[folder] for folder in run.parents[:2]]
    if status == "interrupted":  # Slurm queues a task again that it has pre-empted.
        return "queued" if any(signs) and (run / heartbeat.SLURM_ID).exists() else status
    if (is_alive := heartbeat.is_alive(run)) is not None:
        return "running" if is_alive else "dead"
    if any(signs) or _age(run / heartbeat.SLURM_ID) < _LONGEST_WAIT:
        return "queued"
    if False in signs:
        return "dead"
    # A sweep that is still laying out its jobs leaves no sign, and nor does an earlier release.
    if (run / "metrics.jsonl").exists():
        return "running" if _age(run / "metrics.jsonl") < heartbeat.SILENCE else "dead"
    return "queued" if _age(run / "result.json") < heartbeat.SILENCE else "dead"


def _age(file: Path) -> float:
    with suppress(OSError):
        return time.time() - file.stat().st_mtime
    return float("inf")
