"""No process outlives the command that started it, however deep in a simulator that was.

Each carries a mark in its environment. Run as a script, this file waits for a command to die unannounced.
"""

import atexit
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_MARK = "SHAPING_LAB_OWNER_"
_TIME_TO_SAVE, _TIME_TO_END = 10, 2  # Seconds.


def set_defaults() -> None:
    """For NumPy's import, and for every child: one thread a job, and no window or sound for pictures."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYGAME_HIDE_SUPPORT_PROMPT"):
        os.environ.setdefault(name, "1")
    if os.environ.get("SDL_VIDEODRIVER", "dummy") == "dummy":  # Under `dummy`, highway-env draws nothing.
        os.environ["SDL_VIDEODRIVER"] = "offscreen"
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")


def new_mark() -> str:
    """The name of a variable, for the environment of a process and of all that it starts."""
    return f"{_MARK}{secrets.token_hex(8).upper()}"


def guard() -> None:
    """For the start of a command. Its last act is to end what is left."""
    os.environ[mark := new_mark()] = "1"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    command = [sys.executable, "-P", __file__, str(os.getpid()), mark]
    watcher = subprocess.Popen(command, stdin=subprocess.DEVNULL, **quiet)  # type: ignore[call-overload]
    atexit.register(watcher.wait)
    atexit.register(lambda: end_marked(mark, *psutil.Process().children(recursive=True)))


def overlook(*numbers: int) -> None:
    """Take no notice of these signals. Were they ignored, programs started here would ignore them too."""
    for number in numbers:
        signal.signal(number, lambda *_: None)


def release() -> None:
    """What is started from now on may outlive the command, as a cluster's jobs do."""
    for name in [name for name in os.environ if name.startswith(_MARK)]:
        del os.environ[name]


def end_marked(mark: str, *others: psutil.Process) -> None:
    left, asked = {*_marked(mark), *others}, []
    for process in left:
        with suppress(psutil.Error):
            process.terminate()
            asked += [] if _is_helper(process) else [process]
    _wait(asked, _TIME_TO_END)
    for process in left:
        with suppress(psutil.Error):
            process.kill()


def _marked(mark: str) -> list[psutil.Process]:
    everyone = psutil.process_iter(["environ"])
    return [
        member for member in everyone if mark in (member.info["environ"] or ()) and member.pid != os.getpid()
    ]


def _is_helper(process: psutil.Process) -> bool:
    """Multiprocessing's own servers ignore a request to end, and hold nothing."""
    return "from multiprocessing." in " ".join(process.cmdline())


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    """Unlike psutil's, it does not wait for the dead to be collected."""
    end = time.monotonic() + seconds
    for process in processes:
        with suppress(psutil.Error):
            while (
                process.is_running() and process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < end
            ):
                time.sleep(0.02)


def _watch(pid: int, mark: str) -> None:
    while os.getppid() == pid:
        time.sleep(0.2)
    with suppress(psutil.Error):  # A sweep's jobs notice by themselves, and save.
        _wait(list(filter(_is_helper, _marked(mark))), _TIME_TO_SAVE)
    end_marked(mark)


if __name__ == "__main__":
    _watch(int(sys.argv[1]), sys.argv[2])
