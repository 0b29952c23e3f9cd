"""Pictures that nobody asked for by name may take only so long."""

import math
import time


class OutOfTime(BaseException):
    """No `except Exception` takes it for a failure to draw."""


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self._end = time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self._end:
            raise OutOfTime
