"""Signals that ask a run to stop. It stops between two steps if it can, and within seconds in any case."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGXCPU)
_GRACE = 3.0  # Seconds.


class Overdue(BaseException):
    """Raised in work that has not stopped in time. No `except Exception` in a simulator swallows it."""


class StopRequests:
    def __init__(self) -> None:
        self.requested = False
        self._interrupts = 0
        self._rescue: Callable[[], object] | None = None
        self._is_overdue = False
        self._began = 0.0

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Within the block, the signals only set `requested`. One that `nohup` ignores stays ignored."""
        numbers = [
            number
            for number in _SIGNALS
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
        ]
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        ended = threading.Event()
        watchdog = threading.Thread(target=self._watch, args=(reader, ended), daemon=True)
        watchdog.start()
        handlers = {number: signal.signal(number, self._note) for number in numbers}
        wakeup = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(wakeup)
            for number, handler in handlers.items():
                signal.signal(number, handler)
            ended.set()
            writer.shutdown(socket.SHUT_WR)
            watchdog.join()
            reader.close()
            writer.close()

    @contextmanager
    def interruptible(self, rescue: Callable[[], object]) -> Iterator[None]:
        """For work that may hang. Soon after a request, `Overdue` is raised in it.

        If it hangs in native code, where Python cannot raise, `rescue` is called and the process exits.
        """
        self._rescue, self._began = rescue, time.monotonic()
        try:
            yield
        finally:
            self._rescue, self._is_overdue = None, False

    def _note(self, number: int, frame: Any) -> None:
        self.requested = True
        if self._is_overdue and self._rescue is not None:
            raise Overdue
        self._interrupts += number == signal.SIGINT
        if self._interrupts > 2:  # A third Ctrl-C does not wait.
            raise KeyboardInterrupt

    def _watch(self, reader: socket.socket, ended: threading.Event) -> None:
        """The socket gets each signal's number at once, even while the main thread cannot run a handler."""
        while (received := reader.recv(1)) and received[0] not in _SIGNALS:
            pass
        while not ended.wait(_GRACE):
            if (rescue := self._rescue) is None or time.monotonic() < self._began + _GRACE:
                continue
            if self._is_overdue:
                try:
                    rescue()
                finally:
                    os._exit(1)
            self._is_overdue = True
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
