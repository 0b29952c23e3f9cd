"""The trials of a search, in an Optuna study. Any search asks for them, trains them and ranks them here."""

import math
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.trial import TrialState

from experiments.commands.tune.runs import Outcome, Request, Runs

Space = dict[str, BaseDistribution]
Point = dict[str, Any]
Sampler = Callable[..., BaseSampler]
TPE: Sampler = partial(TPESampler, multivariate=True)
_RANDOM_TRIALS = 5  # Optuna's own 10 would use half of the default 20 trials.
_MODEL_DRAWS, _DRAWS = 10, 300


@dataclass(eq=False)
class Trial:
    number: int
    point: Point
    """Where it lies in the sampler's space."""
    params: Mapping[str, Any]
    """The settings that it stands for."""
    state: TrialState = TrialState.RUNNING
    outcomes: list[Outcome] = field(default_factory=list)
    """One for each seed so far."""

    @property
    def score(self) -> float:
        """NaN if a run failed."""
        return float(np.mean([outcome.score for outcome in self.outcomes] or [math.nan]))

    @property
    def has_score(self) -> bool:
        return not math.isnan(self.score)


class Study:
    """It goes on from what the folder holds. `common` settings are laid over every trial's."""

    def __init__(self, runs: Runs, space: Space, common: Mapping[str, Any]) -> None:
        self.runs, self.space, self._common = runs, space, common
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # A connection of our own, since a URL cannot hold every path.
        file = next(path for path in runs.folder.glob("study-*") if path.suffix in (".db", ".reward"))
        connect = partial(sqlite3.connect, file, 60, check_same_thread=False)
        storage = optuna.storages.RDBStorage("sqlite:///study", {"creator": connect})
        self._study = optuna.create_study(
            storage=storage, study_name="tune", direction="maximize", load_if_exists=True
        )
        while self._study.get_trials(states=[TrialState.WAITING]):
            self._study.ask(space)
        self.trials: list[Trial] = []
        for stored in self._study.trials:
            point = stored.system_attrs.get("fixed_params", stored.params)
            trial = Trial(stored.number, point, stored.user_attrs.get("params", point), stored.state)
            ended = (runs.ended(self._request(trial, seed)) for seed in runs.seeds)
            trial.outcomes = list(filter(None, takewhile(bool, ended)))
            self.trials.append(trial)

    @property
    def open_trials(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.state.is_finished()]

    def add(self, point: Point, params: Mapping[str, Any]) -> None:
        self._study.enqueue_trial(point, {"params": params})
        self.trials.append(Trial(self._study.ask(self.space).number, point, params))

    def train(self, trials: Iterable[Trial], seeds: int) -> None:
        """Each on one more seed, if it has fewer than `seeds`."""
        trials = [trial for trial in trials if len(trial.outcomes) < seeds]
        requests = [self._request(trial, self.runs.seeds[len(trial.outcomes)]) for trial in trials]
        for trial, outcome in zip(trials, self.runs.train(requests), strict=True):
            trial.outcomes.append(outcome)

    def close(self, trial: Trial, state: TrialState = TrialState.COMPLETE) -> None:
        trial.state = state if trial.has_score else TrialState.FAIL
        value = trial.score if trial.state == TrialState.COMPLETE else None
        self._study.tell(trial.number, value, trial.state)

    def _request(self, trial: Trial, seed: int) -> Request:
        return Request({**trial.params, **self._common}, seed, f"trial {trial.number}", "trials")

    def excess(self, trial: Trial) -> float:
        """0 if it meets every constraint."""
        return sum(self.runs.broken_limits(trial.outcomes).values())

    def ranked(self, tie: Callable[[Trial], float] = lambda _: 0) -> list[Trial]:
        """The best first: those that meet the constraints, then the nearest, and last the failed.

        One that was trained on more seeds was chosen over those with fewer, and so stays ahead of them.
        """

        def merit(trial: Trial) -> tuple[float, ...]:
            if not trial.has_score:
                return (-math.inf,)
            return -self.excess(trial), len(trial.outcomes), trial.score, tie(trial)

        return sorted((trial for trial in self.trials if trial.state.is_finished()), key=merit, reverse=True)

    def draws(self, ranked: Sequence[Trial], sampler: Sampler = TPE) -> Iterator[Point]:
        """Points to try next, of which the caller takes the first that suits it. The last ones are random."""
        known = [other.point for other in ranked] if len(self.trials) >= _RANDOM_TRIALS else []
        running = [open_trial.point for open_trial in self.open_trials]
        # Each trial has random streams of its own, so resuming repeats none.
        seeds = np.random.SeedSequence([self.runs.seeds[0], len(self.trials)]).generate_state(_DRAWS)
        for draw, seed in enumerate(seeds.tolist()):
            yield suggested(sampler, self.space, known if draw < _MODEL_DRAWS else [], running, seed)


def suggested(
    sampler: Sampler, space: Space, ranked: Sequence[Point], running: Sequence[Point], seed: int
) -> Point:
    """The sampler's next point. It is told only the order, so it avoids failures and violations."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        scratch = optuna.create_study(sampler=sampler(seed=seed, n_startup_trials=1))
        for place, point in enumerate([*ranked, *running] if ranked else []):
            scratch.add_trial(optuna.create_trial(params=point, distributions=space, value=place))
        return scratch.ask(space).params
