"""Where episodes are played: in this process or in several, with the same results, and counted in steps."""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import repeat
from multiprocessing.util import Finalize
from typing import Any

import gymnasium as gym
import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.auditing.search.episodes import Job, Outcome, Stage
from shaping.auditing.search.policies import Body, Dithering, Player, key_of
from shaping.auditing.subject import Subject
from shaping.term import Context, Term

_NEGLIGIBLE = 0.1
_LONGEST_DISCOUNTED, _LONGEST_SEARCHED, _LONGEST_JUDGED = 400, 1000, 2000
_SURVEYED, _KEPT_PER_EPISODE = 16, 40
_FEW_PLACES, _FEW_VALUES, _FEW_CELLS = 0.2, 64, 200

_stage: Stage  # In a worker.


def _start_worker(make: Callable[[ExitStack], Stage]) -> None:
    global _stage
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the process that started it.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    resources = ExitStack()
    _stage = make(resources)
    Finalize(None, resources.close, exitpriority=0)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _play_in_worker(jobs: Sequence[Job], in_batches: bool) -> list[Outcome] | None:
    return _stage.play(jobs, in_batches)


class Arena:
    """It begins with a survey by random play, which sets the scale of the observations."""

    def __init__(
        self,
        terms: Mapping[str, Term],
        subject: Subject,
        players: Mapping[str, Player],
        allowance: int | None,
        seed: int,
    ) -> None:
        self.subject, self.steps = subject, 0
        self.on_steps: Callable[[int], None] = lambda done: None
        self._resources = ExitStack()
        self._pool: ProcessPoolExecutor | None = None
        self._in_batches = False
        self._seeds = np.random.default_rng(seed)
        self.length, self.whole = _lengths(subject)
        with subject.open() as env:
            spaces = env.observation_space, env.action_space
            context = Context(1, subject.gamma, *spaces, subject.horizon, subject.view)
            self._box = BlackBox(terms, context, subject.shared)
            self.body = Body(*spaces, subject.view, players)
            self.body.decoder()
            self._survey(env, allowance)

    def _survey(self, env: gym.Env[Any, Any], allowance: int | None) -> None:
        count = (
            _SURVEYED if allowance is None else int(np.clip(allowance // (20 * self.length), 2, _SURVEYED))
        )
        self._stage = Stage(env, self._box, self.body, self.subject)
        samples, keys = [], set[int]()
        self._surveyed: list[tuple[Job, Outcome]] = []
        for seed in self.seeds(count):
            job = Job(Dithering(), seed, self.length)
            (outcome,) = self.play([replace(job, traced=True)])
            assert outcome.trace is not None
            vectors = outcome.trace.vectors
            samples.append(vectors[:: 1 + len(vectors) // _KEPT_PER_EPISODE].copy())
            keys |= set(map(key_of, vectors))
            self._surveyed.append((job, replace(outcome, trace=None)))
        self.body = self.body.fitted(np.vstack(samples))
        space = self.body.seen
        # Random play may end too soon to meet anything twice, so a few cells are enough as well.
        recur = len(keys) < max(_FEW_PLACES * self.steps, _FEW_CELLS)
        cells = recur and len(np.unique(np.vstack(samples))) <= min(_FEW_VALUES, self.steps // 2)
        discrete = [isinstance(each, gym.spaces.Discrete) for each in (space, self.body.action_space)]
        self.tabular = (discrete[0] or cells) and discrete[1]
        self.places = int(space.n) if isinstance(space, gym.spaces.Discrete) else len(keys)
        cuts = [outcome.length for _, outcome in self._surveyed if not outcome.terminated]
        self.longest = max(cuts, default=self.length)
        """The most steps that an episode of the search is expected to take."""
        self.usual = math.isqrt(self.longest * self.steps // count)
        """Between that and the mean of random play."""

        self.repeatable = self._repeats(2)
        """Whether a seed fixes an episode."""
        if all(type(term).reset is Term.reset for term in self._box.terms.values()):
            self._in_batches = not (self.subject.live or self._box.fresh(1).holds_environment())
            self._in_batches = self._repeats(4) and self._in_batches

    def _repeats(self, count: int) -> bool:
        """Whether the survey's episodes come out the same when they are played as now arranged."""
        jobs, before = zip(*self._surveyed[:count], strict=True)
        try:
            again = self.play(jobs)
        except Exception:  # Training may never give a term such a batch, nor fork the simulator.
            return False
        return all(
            np.allclose(a.values, b.values, 1e-5, 1e-6) and a.length == b.length
            for a, b in zip(before, again, strict=True)
        )

    def _make_stage(self, resources: ExitStack) -> Stage:
        return Stage(resources.enter_context(self.subject.open()), self._box, self.body, self.subject)

    def start(self, processes: int) -> None:
        """Workers are kept only if they repeat the survey: copies of a simulator may disturb each other."""
        before = self.steps, self._in_batches
        if processes > 1 and self.repeatable and sys.platform == "linux":
            self._workers, context = processes, multiprocessing.get_context("fork")
            self._pool = ProcessPoolExecutor(processes, context, _start_worker, (self._make_stage,))
            if not self._repeats(max(4, processes)):
                self.close()
        self.steps, self._in_batches = before  # The answer must not depend on the number of cores.
        if self._pool is None:
            self._stage = self._make_stage(self._resources)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None
        self._resources.close()

    def seeds(self, count: int) -> list[int]:
        """New seeds, below 2³¹."""
        return list(self._seeds.integers(2**31 - 1, size=count).tolist())

    def play(self, jobs: Sequence[Job]) -> list[Outcome]:
        if self._pool:
            size = 1 + len(jobs) // (4 * self._workers)
            shares = [jobs[first : first + size] for first in range(0, len(jobs), size)]
            parts = list(self._pool.map(_play_in_worker, shares, repeat(self._in_batches)))
        else:
            parts = [self._stage.play(jobs, self._in_batches)]
        if any(part is None for part in parts):  # A term may first keep something when a goal is reached.
            self._in_batches = False
            return self.play(jobs)
        outcomes = [outcome for part in parts for outcome in part or ()]
        self.steps += sum(outcome.length for outcome in outcomes)
        self.on_steps(self.steps)
        return outcomes


def _lengths(subject: Subject) -> tuple[int, int]:
    """The steps of an episode that is searched with, after which little value is left; and of one judged."""
    gamma, horizon = subject.gamma, subject.horizon or _LONGEST_SEARCHED
    length = _LONGEST_SEARCHED
    if gamma < 1:
        length = min(math.ceil(math.log(_NEGLIGIBLE) / math.log(max(gamma, 0.95))), _LONGEST_DISCOUNTED)
    if subject.time_limit != "bootstrap" and horizon <= 2 * length:
        length = horizon
    return min(length, horizon), min(subject.horizon or 4 * length, _LONGEST_JUDGED)
