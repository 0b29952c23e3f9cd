"""What runs on a cluster's node."""

import multiprocessing
import signal
import time
from typing import Any

import submitit

from experiments.commands.sweep.child import Supervision, Work, run_isolated
from experiments.commands.sweep.status import ENDED, mark, status_of

_PAUSE = 45  # Seconds. By default Slurm kills a task 30 s after its SIGTERM.


class Task(submitit.helpers.Checkpointable):
    """Ends well only once its run has ended, or its sweep was stopped.

    Slurm pre-empts with a SIGTERM, on which the run saves and stops. Were the task to end then, Slurm would
    count it as done. So it waits to be queued again or killed, and trains on if neither happens.
    """

    def __call__(self, work: Work, supervision: Supervision) -> None:
        forking, next_try = multiprocessing.get_context("fork"), 0.0
        while not (supervision.cancelled() or status_of(work.folder) in ENDED):
            if time.monotonic() < next_try:
                time.sleep(0.25)
                continue
            if run_isolated(work, supervision, forking, spared=(signal.SIGTERM,)):
                mark(work.folder, "interrupted")
            next_try = time.monotonic() + _PAUSE

    def checkpoint(self, *args: Any, **kwargs: Any) -> submitit.helpers.DelayedSubmission:
        """submitit calls this on Slurm's notice, and then queues the task again."""
        for child in multiprocessing.active_children():
            child.terminate()
            child.join()
        return super().checkpoint(*args, **kwargs)
