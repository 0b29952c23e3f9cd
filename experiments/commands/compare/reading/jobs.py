"""What became of a job whose result.json says `running`."""

import time
from contextlib import suppress
from pathlib import Path

from experiments.commands.compare.reading.runs import State
from experiments.storage import heartbeat


def state_of(run: Path, sweeps: dict[Path, bool | None]) -> State:
    """`sweeps` keeps what is known of the commands above it: a sweep's, or a search's."""
    if (is_alive := heartbeat.is_alive(run)) is not None:
        return "running" if is_alive else "dead"
    for folder in run.parents[:2]:
        if folder not in sweeps:
            sweeps[folder] = heartbeat.is_alive(folder)
    signs = [sweeps[folder] for folder in run.parents[:2]]
    if any(signs) or (run / heartbeat.SLURM_ID).exists():
        return "queued"
    if False in signs:
        return "dead"
    # A sweep that is still laying out its jobs leaves no sign, and nor does an earlier release.
    for name, state in (("metrics.jsonl", "running"), ("result.json", "queued")):
        with suppress(OSError):
            return state if time.time() - (run / name).stat().st_mtime < heartbeat.SILENCE else "dead"  # type: ignore[return-value]
    return "dead"
