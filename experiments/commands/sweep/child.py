"""Run one job in a process of its own, so that its death costs nothing else."""

import multiprocessing
import os
import secrets
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from experiments import processes
from experiments.commands.sweep.status import ENDED, is_held, mark, status_of
from experiments.errors import BadInput, RunFailed
from experiments.storage.heartbeat import beating

LOG = "log.txt"
_OF_ONE_RUN = ("WANDB_RUN_ID", "WANDB_RESUME")  # All jobs would write into one W&B run.


@dataclass(frozen=True)
class Work:
    """A run that has been laid out, and the name of its variant."""

    folder: Path
    variant: str
    job: Callable[[Path], None] | None = None
    """What to do in the folder, if not to train its run."""
    variables: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For its process's environment."""
    draws_for: int = field(default=0, compare=False)
    """The runs whose share of time for pictures it may use. Only one seed of a variant draws."""


@dataclass(frozen=True)
class Supervision:
    """What the jobs of one command share. It is in files, since they may be on other machines."""

    stop: Path
    audits: Path

    def cancelled(self) -> bool:
        return self.stop.exists()


@contextmanager
def supervised(folder: Path) -> Iterator[Supervision]:
    """Within the block, Ctrl-C and SIGTERM ask every job to save and stop."""
    token = secrets.token_hex(4)
    supervision = Supervision(folder / f".stop-{token}", folder / f".audits-{token}")
    signals = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(number, lambda *_: supervision.stop.touch()) for number in signals]
    try:
        with beating(folder):
            yield supervision
    finally:
        shutil.rmtree(supervision.audits, ignore_errors=True)
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)


def import_path() -> dict[str, str]:
    """For a new Python, which would put the working folder first, where a user's `agents` would hide ours."""
    return {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def run_isolated(work: Work, supervision: Supervision, context: Any, spared: tuple[int, ...] = ()) -> bool:
    """False if another process is at work on the run. Otherwise the outcome is in its result.json.

    `context` is one of multiprocessing's. Death by one of the signals in `spared` is no failure.
    """
    try:
        with FileLock(work.folder / ".claim", timeout=0):  # Keeps other sweeps off while the job starts up.
            if supervision.cancelled():
                return True
            if not mark(work.folder, "running", unless=ENDED):
                return status_of(work.folder) in ENDED
            job = partial(work.job, work.folder) if work.job else partial(_train, work, supervision)
            code = call_apart(job, work.folder, supervision, context, work.variables)
            if not code and status_of(work.folder) == "running":  # It called exit().
                code = 1
            if code == 1 and is_held(work.folder):  # A single run got there first.
                return False
            if code and not supervision.cancelled() and -code not in spared:
                cause = (
                    f"was killed by {signal.Signals(-code).name}" if code < 0 else "ended early: see its log"
                )
                mark(
                    work.folder, "failed", f"the job's process {cause}", (*ENDED, "interrupted"), patience=10
                )
            return True
    except Timeout:
        return False


def _train(work: Work, supervision: Supervision) -> None:
    from experiments.commands.sweep.audits import SharedAudits  # These import torch.
    from experiments.pictures.of_a_run import draw
    from experiments.training.job import run_in

    drawing = partial(draw, runs=work.draws_for) if work.draws_for else None
    run_in(work.folder, work.variant, SharedAudits(supervision.audits, work.folder), drawing)


def call_apart(
    function: Callable[[], object],
    folder: Path,
    supervision: Supervision,
    context: Any,
    variables: Mapping[str, str] | None = None,
) -> int:
    """The exit code of a process that calls `function`, and writes to the log in `folder`."""
    owner = processes.new_mark()
    env = {name: text for name, text in os.environ.items() if name not in _OF_ONE_RUN} | {owner: "1"}
    env |= variables or {}
    child = context.Process(target=_main, args=(function, folder, supervision, env))
    child.start()
    try:
        child.join()
    finally:
        child.terminate()  # If this process is being ended, the job saves a checkpoint first.
        child.join()
        processes.end_marked(owner)  # What its simulator left may be in the next job's way.
    return int(child.exitcode)


def _main(
    function: Callable[[], object], folder: Path, supervision: Supervision, env: dict[str, str]
) -> None:
    processes.overlook(signal.SIGINT, signal.SIGUSR2)  # Slurm's notice of pre-emption is for the parent.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ.clear()  # The server's may be older than the command.
    os.environ |= env
    with (folder / LOG).open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    threading.Thread(target=_watch, args=(supervision,), daemon=True).start()
    try:
        function()
    except BadInput as error:
        sys.exit(f"Error: {error}")
    except RunFailed as error:
        sys.exit(f"Failed: {error}")
    except Exception:
        traceback.print_exc()
        sys.exit(1)


def _watch(supervision: Supervision) -> None:
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive() and not supervision.cancelled():
        time.sleep(0.25)
    os.kill(os.getpid(), signal.SIGTERM)
