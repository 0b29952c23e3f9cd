"""Instances of an environment, shared out among worker processes. It stays clear of torch."""

import faulthandler
import multiprocessing
import os
import pickle
import random
import signal
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from typing import Any

import cloudpickle
import numpy as np

from experiments.errors import BadInput
from experiments.processes import overlook
from experiments.settings import fingerprints
from shaping.envs.group import EnvGroup, Make
from shaping.errors import SimulatorFailed

_DATA = (int, float, str, list, tuple, np.generic, np.ndarray)
_TIME_TO_CLOSE = 10  # Seconds, for all workers together.


class Workers(EnvGroup):
    """Each process holds some of the envs, and all step at once. `variables` join its environment."""

    def __init__(self, make: Make, n: int, processes: int, variables: dict[str, str] | None = None) -> None:
        shares = np.array_split(np.arange(n), min(processes, n))
        self._slices = [slice(share[0], share[-1] + 1) for share in shares]
        self._places = [(worker, index) for worker, share in enumerate(shares) for index in range(len(share))]
        self._pipes: list[Connection] = []
        self._processes = []
        context = multiprocessing.get_context("spawn")
        for share in shares:
            ours, theirs = context.Pipe()
            arguments = theirs, cloudpickle.dumps(make), len(share), variables or {}
            self._processes.append(context.Process(target=_serve, args=arguments))
            self._processes[-1].start()
            self._pipes.append(ours)
            theirs.close()
        # It also runs as this process exits, which would otherwise wait for the workers for ever.
        self._stop = Finalize(self, _stop, (self._pipes, self._processes), exitpriority=0)

    def _send(self, worker: int, method: str, *arguments: Any) -> int:
        with suppress(OSError):  # The answer tells how it died.
            self._pipes[worker].send_bytes(pickle.dumps((method, arguments)))
        return worker

    def _answer(self, worker: int) -> Any:
        try:
            failure, answer, touched = self._pipes[worker].recv()
            if touched:
                fingerprints.notes.join(touched)
        except (EOFError, OSError):
            self._processes[worker].join(5)
            code = self._processes[worker].exitcode or 0
            failure = (
                f"it was killed by {signal.Signals(-code).name}"
                if code < 0
                else f"it exited with status {code}"
            )
        if isinstance(failure, BadInput):
            raise failure
        if failure:
            raise SimulatorFailed(f"worker {worker} of the environment failed: {failure}")
        return answer

    def _ask(self, index: int, method: str, *arguments: Any) -> Any:
        worker, place = self._places[index]
        return self._answer(self._send(worker, method, place, *arguments))

    def spaces(self) -> Any:
        return self._answer(self._send(0, "spaces"))

    def reset(self, index: int, seed: int | None) -> Any:
        return self._ask(index, "reset", seed)

    def step(self, actions: Sequence[Any]) -> list[Any]:
        asked = [self._send(worker, "step", actions[part]) for worker, part in enumerate(self._slices)]
        return [result for worker in asked for result in self._answer(worker)]

    def step_one(self, index: int, action: Any) -> Any:
        return self._ask(index, "step_one", action)

    def masks_of(self, index: int) -> Any:
        return self._ask(index, "masks_of")

    def call(self, index: int, method: str, *arguments: Any) -> Any:
        return self._ask(index, "call", method, *arguments)

    def render(self, index: int) -> Any:
        return self._ask(index, "render")

    def close(self) -> None:
        self._stop()


def _stop(pipes: list[Connection], processes: list[Any]) -> None:
    for pipe in pipes:
        with pipe, suppress(OSError):
            pipe.send(("close", ()))
    deadline = time.monotonic() + _TIME_TO_CLOSE
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()


def _serve(pipe: Connection, make: bytes, n: int, variables: dict[str, str]) -> None:
    """It ends when the pipe closes, and not on a signal: the run needs it until its checkpoint is written."""
    overlook(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    faulthandler.enable()
    fingerprints.listen()
    os.environ.update(variables)
    num_envs, seeded, told = None, False, 0
    try:
        num_envs = EnvGroup.of(pickle.loads(make), n)
        while True:
            try:
                method, arguments = pipe.recv()
            except (EOFError, OSError):
                return
            if method == "close":
                return
            if method == "reset" and not seeded:  # For an environment that draws from the global generators.
                random.seed(arguments[1])
                np.random.seed(arguments[1])
                seeded = True
            answer = getattr(num_envs, method)(*arguments)
            touched, told = (
                fingerprints.notes if len(fingerprints.notes) > told else None,
                len(fingerprints.notes),
            )
            try:
                pickled = pickle.dumps((None, answer, touched))
            except (TypeError, AttributeError, pickle.PicklingError):  # An info may hold a live object.
                pickled = pickle.dumps(
                    (None, [(*outcome, _data_of(info)) for *outcome, info in answer], touched)
                )
            pipe.send_bytes(pickled)
    except BaseException as error:
        with suppress(OSError):
            pipe.send((error if isinstance(error, BadInput) else traceback.format_exc().strip(), None, None))
    finally:
        if num_envs:
            num_envs.close()


def _data_of(info: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in info.items() if isinstance(value, _DATA)}
    return kept | {key: _data_of(value) for key, value in info.items() if isinstance(value, dict)}
