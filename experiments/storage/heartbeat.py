"""Whether a process is at work in a folder. The folder alone tells, so it serves another machine too."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

NAME = ".heartbeat"
SLURM_ID = ".slurm-id"
"""In a run's folder while Slurm may hold a task for it."""
_BEAT = 10.0
SILENCE = 120.0
"""The seconds after which a process on another machine is taken to be dead."""


@contextmanager
def beating(folder: Path) -> Iterator[None]:
    """The file outlasts only a process that dies unannounced."""
    file, done = folder / NAME, threading.Event()
    owner = json.dumps([socket.gethostname(), os.getpid(), psutil.Process().create_time()])

    def beat() -> None:
        with suppress(OSError):  # A full disk is for the run itself to report.
            file.write_text(owner)

    def go_on() -> None:
        while not done.wait(_BEAT):
            beat()

    beat()
    thread = threading.Thread(target=go_on, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        file.unlink(missing_ok=True)


def is_alive(folder: Path) -> bool | None:
    """None where no process has left a sign."""
    try:
        text, age = (folder / NAME).read_text(), time.time() - (folder / NAME).stat().st_mtime
    except OSError:
        return None
    with suppress(ValueError):  # It is being written.
        host, pid, began = json.loads(text)
        if host == socket.gethostname():
            try:
                process = psutil.Process(pid)
                is_the_same = abs(process.create_time() - began) < _BEAT
                return bool(is_the_same and process.status() != psutil.STATUS_ZOMBIE)
            except psutil.Error:
                return False
    return age < SILENCE
