"""Run one job in a process of its own, so that its death costs nothing else."""

import multiprocessing
import os
import secrets
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from experiments.errors import BadInput
from experiments.storage.run_folder import read_result, update_result

LOG = "log.txt"


@dataclass(frozen=True)
class Supervision:
    """Jobs stop once the file `stop` exists."""

    stop: Path

    def cancelled(self) -> bool:
        return self.stop.exists()


def run_isolated(folder: Path, variant: str, supervision: Supervision) -> None:
    """The outcome is in the folder's result.json."""
    if supervision.cancelled():
        return
    # The server imports torch once, and forks each job. It would put the working folder first on its
    # path, where a user's own `agents` or `experiments` would hide ours.
    os.environ |= {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["wandb", "experiments.training.job", "torch._dynamo"])
    child = context.Process(target=_main, args=(folder, variant, supervision))
    child.start()
    try:
        child.join()
    finally:
        child.terminate()  # If this process is being pre-empted, the job saves a checkpoint first.
        child.join()
    if child.exitcode and read_result(folder).get("status") == "running" and not supervision.cancelled():
        cause = (
            f"killed by {signal.Signals(-child.exitcode).name}"
            if child.exitcode < 0
            else "ended early: see its log"
        )
        update_result(folder, status="failed", error=f"the job's process was {cause}")


def _main(folder: Path, variant: str, supervision: Supervision) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's notice of pre-emption is for the parent.
    with (folder / LOG).open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    threading.Thread(target=_watch, args=(supervision,), daemon=True).start()
    from experiments.training.job import run_in

    try:
        run_in(folder, variant)
    except BadInput as error:
        sys.exit(f"Error: {error}")
    except Exception:
        traceback.print_exc()
        sys.exit(1)


def _watch(supervision: Supervision) -> None:
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive() and not supervision.cancelled():
        time.sleep(0.25)
    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def supervised(folder: Path) -> Iterator[Supervision]:
    """Within the block, Ctrl-C and SIGTERM ask every job to save and stop."""
    supervision = Supervision(folder / f".stop-{secrets.token_hex(4)}")
    signals = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(number, lambda *_: supervision.stop.touch()) for number in signals]
    try:
        yield supervision
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
