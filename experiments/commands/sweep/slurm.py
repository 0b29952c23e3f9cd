"""Ask Slurm about tasks, and cancel them.

submitit's own watcher asks as seldom as every ten minutes, waits for ever on a cluster that keeps no
accounts, and takes a suspended task for one that has ended.
"""

import os
import subprocess
from collections.abc import Collection

from submitit.slurm.slurm import SlurmInfoWatcher

_ENDS = ("COMPLETED", "FAILED", "OUT_OF_MEMORY", "BOOT_FAIL", "NODE_FAIL")
STOPS = ("CANCELLED", "PREEMPTED", "TIMEOUT", "DEADLINE")
"""The ends that are the scheduler's or the user's decision, and no fault of the job."""


def ended(ids: Collection[str]) -> dict[str, str]:
    """The state of each task that has ended for good. If Slurm does not answer, none has."""
    if not ids:
        return {}
    arrays = [word for array in sorted({id.partition("_")[0] for id in ids}) for word in ("-j", array)]
    accounts = SlurmInfoWatcher().read_info(_ask("sacct", "-o", "JobID,State", "--parsable2", *arrays) or "")
    queue = _ask("squeue", "--noheader", "--all", "--array", "--format=%i", f"--user={os.getuid()}")
    states = {id: accounts.get(id, {}).get("State", "").partition(" ")[0] for id in ids}  # "CANCELLED by 7"
    queued = set((queue or "").split())
    return {
        id: state or "unknown"
        for id, state in states.items()
        if id not in queued and (state in _ENDS + STOPS if state else queue is not None)
    }


def cancel(ids: Collection[str]) -> None:
    if ids:
        _ask("scancel", *ids)


def _ask(*command: str) -> str | None:
    try:
        # In a session of its own, so that a second Ctrl-C does not reach it.
        options = {"capture_output": True, "check": True, "timeout": 120, "start_new_session": True}
        return str(subprocess.run(command, text=True, **options).stdout)  # type: ignore[call-overload]
    except (OSError, subprocess.SubprocessError):
        return None
