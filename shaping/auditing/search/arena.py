"""Where episodes are played: in this process or in several, with the same results, and counted in steps."""

import math
import multiprocessing
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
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
_LONGEST_SEARCHED, _LONGEST_JUDGED = 1000, 2000
_SURVEYED, _KEPT_PER_EPISODE = 16, 40
_FEW_PLACES = 0.2

_stage: Stage  # In a worker.


def _start_worker(make: Callable[[ExitStack], Stage]) -> None:
    global _stage
    resources = ExitStack()
    _stage = make(resources)
    Finalize(None, resources.close, exitpriority=0)


def _play_in_worker(job: Job) -> Outcome:
    return _stage.play(job)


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
        self._stage: Stage | None = None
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
        jobs = [Job(Dithering(), seed, self.length, traced=True) for seed in self.seeds(count)]
        stage, samples, keys = Stage(env, self._box, self.body, self.subject.time_limit, False), [], set()
        self._surveyed = []
        for job in jobs:
            outcome = stage.play(job)
            assert outcome.trace is not None
            vectors = outcome.trace.vectors
            samples.append(vectors[:: 1 + len(vectors) // _KEPT_PER_EPISODE].copy())
            keys |= set(map(key_of, vectors))
            self._surveyed.append((replace(job, traced=False), replace(outcome, trace=None)))
            self._count([outcome])
        self.body = self.body.fitted(np.vstack(samples))
        space = self.body.view.space if self.body.view else self.body.observation_space
        repeats = isinstance(space, gym.spaces.Discrete) or len(keys) < _FEW_PLACES * self.steps
        whole_numbers = all((sample == sample.round()).all() for sample in samples)
        self.tabular = repeats and whole_numbers and isinstance(self.body.action_space, gym.spaces.Discrete)
        self.places = int(space.n) if isinstance(space, gym.spaces.Discrete) else len(keys)
        cuts = [outcome.length for _, outcome in self._surveyed if not outcome.terminated]
        self.longest = max(cuts, default=self.length)
        """The most steps that an episode of the search is expected to take."""

        # Terms with no state are called on many steps at once, which is far quicker.
        self._stateless = all(type(term).reset is Term.reset for term in self._box.terms.values())
        if self._stateless:
            try:
                stage = Stage(env, self._box, self.body, self.subject.time_limit, True)
                self._stateless = self._repeats(lambda jobs: list(map(stage.play, jobs)), 4)
            except Exception:  # Training may never give it such a batch.
                self._stateless = False

    def _repeats(self, play: Callable[[list[Job]], list[Outcome]], count: int) -> bool:
        """Whether the survey's episodes come out the same when they are played in this way."""
        jobs, before = zip(*self._surveyed[:count], strict=True)
        again = self._count(play(list(jobs)))
        return all(
            np.allclose(a.values, b.values, 1e-5, 1e-6) and a.length == b.length
            for a, b in zip(before, again, strict=True)
        )

    def _make_stage(self, resources: ExitStack) -> Stage:
        env = resources.enter_context(self.subject.open())
        return Stage(env, self._box, self.body, self.subject.time_limit, self._stateless)

    def start(self, processes: int) -> None:
        """Workers are kept only if they repeat the survey: copies of a simulator may disturb each other."""
        before = self.steps
        if processes > 1 and sys.platform == "linux":
            self._workers, context = processes, multiprocessing.get_context("fork")
            self._pool = ProcessPoolExecutor(processes, context, _start_worker, (self._make_stage,))
            try:
                agrees = self._repeats(self._play, _SURVEYED)
            except Exception:
                agrees = False
            if not agrees:
                self.close()
        self.steps = before  # The answer must not depend on the number of cores.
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
        return self._count(self._play(jobs))

    def _play(self, jobs: Sequence[Job]) -> list[Outcome]:
        if self._pool:
            return list(self._pool.map(_play_in_worker, jobs, chunksize=1 + len(jobs) // (4 * self._workers)))
        assert self._stage is not None
        return list(map(self._stage.play, jobs))

    def _count(self, outcomes: list[Outcome]) -> list[Outcome]:
        self.steps += sum(outcome.length for outcome in outcomes)
        self.on_steps(self.steps)
        return outcomes


def _lengths(subject: Subject) -> tuple[int, int]:
    """The steps of an episode that is searched with, after which little value is left; and of one judged."""
    gamma, horizon = subject.gamma, subject.horizon or _LONGEST_SEARCHED
    enough = _LONGEST_SEARCHED if gamma == 1 else math.log(_NEGLIGIBLE) / math.log(max(gamma, 0.95))
    length = min(math.ceil(enough), _LONGEST_SEARCHED)
    if subject.time_limit != "bootstrap" and horizon <= 2 * length:
        length = horizon
    return min(length, horizon), min(horizon, _LONGEST_JUDGED)
