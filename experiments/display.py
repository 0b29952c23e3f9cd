"""What the terminal shows: messages, and a progress bar that becomes plain lines when piped."""

import itertools
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_muted = ContextVar("muted", default=False)
_PLAIN_LINES = 10
_FIRST_WORD, _NEXT_WORD = 3, 30  # The seconds after which long work says that it is going on.


def program() -> str:
    """As it was called."""
    return f"python {shlex.quote(sys.argv[0])}" if sys.argv[0].endswith("run.py") else "shaping-lab"


def command(*words: str) -> str:
    return " ".join([program(), *map(quoted, words)])


def quoted(word: str) -> str:
    """For a shell. A word that holds Hydra's quotes goes in double ones, where they need no escape."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)


def say(text: str) -> None:
    if not _muted.get():
        _console.print(text)


@contextmanager
def muted() -> Iterator[None]:
    """Work within it says nothing, but for warnings."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


@cache
def warn(text: str) -> None:
    """Each warning is given once, however many jobs or envs draw it."""
    print(f"Warning: {text}", file=sys.stderr)


@contextmanager
def working(text: str) -> Iterator[None]:
    """For work whose size is not known beforehand. Quick work says nothing."""
    if _muted.get():
        yield
        return
    done, began = threading.Event(), time.monotonic()

    def tell() -> None:
        for pause in itertools.chain([_FIRST_WORD], itertools.repeat(_NEXT_WORD / 3)):
            if done.wait(pause):
                return
            _console.print(f"{text}, for {time.monotonic() - began:.0f} s so far.")

    teller = threading.Thread(target=tell, daemon=True)
    teller.start()
    try:
        yield
    finally:
        done.set()
        teller.join()


@contextmanager
def progress(total: int, first: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Gives a function to call with the steps done and a remark."""
    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), text
    is_hidden = _muted.get() or not _console.is_terminal
    with Progress(*columns, console=_console, transient=True, disable=is_hidden, refresh_per_second=4) as bar:
        bar.add_task("", total=total, completed=first)
        (task,) = bar.tasks
        lines, due = first * _PLAIN_LINES // total, float(_FIRST_WORD)

        def update(done: int, remark: str) -> None:
            nonlocal lines, due
            rate = (done - first) / (task.elapsed or 1)
            line = f"{done:,} steps, {rate:,.0f}/s, {remark}"
            bar.update(task.id, completed=done, description=line)
            if not _console.is_terminal and (
                done * _PLAIN_LINES // total > lines or (task.elapsed or 0) > due
            ):
                lines, due = done * _PLAIN_LINES // total, (task.elapsed or 0) + _NEXT_WORD
                left = f", {max(total - done, 0) / rate:.0f} s left" if rate else ""
                say(f"{min(done / total, 1):4.0%} {line}{left}")

        yield update
