"""What the terminal shows: messages, and a progress bar that becomes plain lines when piped."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_PLAIN_LINES = 10


def say(text: str) -> None:
    _console.print(text)


@cache
def warn(text: str) -> None:
    """Each warning is given once, however many jobs or copies draw it."""
    print(f"Warning: {text}", file=sys.stderr)


@contextmanager
def progress(total: int, first: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Gives a function to call with the steps done and a remark."""
    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), text
    with Progress(
        *columns, console=_console, transient=True, disable=not _console.is_terminal, refresh_per_second=4
    ) as bar:
        bar.add_task("", total=total, completed=first)
        (task,) = bar.tasks
        lines = first * _PLAIN_LINES // total

        def update(done: int, remark: str) -> None:
            nonlocal lines
            rate = (done - first) / (task.elapsed or 1)
            line = f"{done:,} steps, {rate:,.0f}/s, {remark}"
            bar.update(task.id, completed=done, description=line)
            if not _console.is_terminal and done * _PLAIN_LINES // total > lines:
                lines = done * _PLAIN_LINES // total
                say(f"{min(done / total, 1):4.0%} {line}, {max(total - done, 0) / (rate or 1):.0f} s left")

        yield update
