"""Run jobs on this machine. A server imports everything once, and forks a process for each job."""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from experiments.commands.sweep.child import Supervision, Work, import_path, run_isolated

REHEARSAL = "SHAPING_LAB_REHEARSAL"
FORKING = multiprocessing.get_context("forkserver")


def start_server(env: str) -> None:
    """For the main thread. It returns at once, and the server imports while the caller goes on.

    `env` names the kind of task whose compiled code it loads.
    """
    os.environ |= import_path() | {REHEARSAL: env if env in ("minigrid", "mountaincar") else "gym"}
    FORKING.set_forkserver_preload(["experiments.commands.sweep.preload"])
    # The server inherits these. It ends with this process, and must outlive a signal to the whole group.
    before = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run_locally(works: Sequence[Work], supervision: Supervision, workers: int) -> None:
    """A run that another process is training goes to the back of the queue, until that has let go of it."""
    queue = deque(works)

    def serve(_: int) -> None:
        with suppress(IndexError):  # The queue is empty.
            while not supervision.cancelled():
                if not run_isolated(work := queue.popleft(), supervision, FORKING):
                    time.sleep(0.2)
                    queue.append(work)

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(serve, range(workers)))
