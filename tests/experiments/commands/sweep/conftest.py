import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def meanwhile():
    """Calls a function beside the command under test, which has the main thread."""

    def guarded(function):
        try:
            return function()
        except BaseException:
            os.kill(os.getpid(), signal.SIGINT)  # Or the command would wait for ever.
            raise

    with ThreadPoolExecutor(1) as pool:
        futures = []
        yield lambda function: futures.append(pool.submit(guarded, function))
    for future in futures:
        future.result()
