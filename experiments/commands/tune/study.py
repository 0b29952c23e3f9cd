"""The one loop of every search: draw a trial with Optuna's TPE, train it, and rank it."""

import math
import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from types import MappingProxyType
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import TPESampler
from optuna.trial import TrialState

from experiments.commands.tune.runs import Outcome, Request, Runs
from experiments.display import say
from experiments.storage import run_folder

Space = dict[str, BaseDistribution]
Point = dict[str, Any]
Params = Mapping[str, Any]
_RANDOM_TRIALS = 5  # Optuna's own 10 would use half of the default 20 trials.
_MODEL_DRAWS, _DRAWS, _UNPRUNED_TRIALS = 10, 300, 2


@dataclass(eq=False)
class Trial:
    number: int
    point: Point
    """Where it lies in the sampler's space."""
    params: Params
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
    """It goes on from what the folder holds. A point is a trial's settings, unless it is translated."""

    common: Params = MappingProxyType({})
    """Laid over every trial's settings."""

    def __init__(self, runs: Runs, space: Space) -> None:
        self.runs, self.space = runs, space
        self._identities: dict[str, str] = {}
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

    def translate(self, point: Point) -> tuple[Point, Params]:
        """The point that is really tried, and its settings."""
        return point, point

    def describe(self, params: Params) -> str:
        return " ".join(
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in params.items()
        )

    def search(self, trials: int, seeds: int) -> None:
        """Until there are so many `trials` in all, each with up to so many `seeds`."""
        while True:
            for _ in range(min(self.runs.at_once - len(self.open_trials), trials - len(self.trials))):
                if untried := self._untried():
                    self.add(*untried)
            if not self.open_trials:
                break
            self._finish(seeds)
        if len(self.trials) < trials:
            say(f"The search ends after {len(self.trials)} trials, since it finds no untried settings.")

    def add(self, point: Point, params: Params) -> None:
        self._study.enqueue_trial(point, {"params": params})
        self.trials.append(Trial(self._study.ask(self.space).number, point, params))

    def train(self, trials: Sequence[Trial], seeds: int) -> None:
        """Each on one more seed, if it has fewer than `seeds`."""
        trials = [trial for trial in trials if len(trial.outcomes) < seeds]
        requests = [self._request(trial, self.runs.seeds[len(trial.outcomes)]) for trial in trials]
        for trial, outcome in zip(trials, self.runs.train(requests), strict=True):
            trial.outcomes.append(outcome)

    def excess(self, trial: Trial) -> float:
        """0 if it meets every constraint."""
        return sum(self.runs.broken_limits(trial.outcomes).values())

    def ranked(self) -> list[Trial]:
        """The best first: those that meet the constraints, then the nearest, and last the failed.

        One that was trained on more seeds was chosen over those with fewer, and so stays ahead of them.
        Of equals, the one that learned sooner is first.
        """

        def merit(trial: Trial) -> tuple[float, ...]:
            if not trial.has_score:
                return (-math.inf,)
            pace = float(np.mean([outcome.mean_in_training for outcome in trial.outcomes]))
            return -self.excess(trial), len(trial.outcomes), trial.score, pace

        return sorted((trial for trial in self.trials if trial.state.is_finished()), key=merit, reverse=True)

    def _request(self, trial: Trial, seed: int) -> Request:
        return Request({**trial.params, **self.common}, seed, f"trial {trial.number}", "trials")

    def _identity(self, params: Params) -> str:
        if (key := repr(params)) not in self._identities:
            self._identities[key] = run_folder.identity(self.runs.config(params), {})
        return self._identities[key]

    def _untried(self) -> tuple[Point, Params] | None:
        tried = {self._identity(trial.params) for trial in self.trials}
        drawn = map(self.translate, self._draws())
        return next(((point, params) for point, params in drawn if self._identity(params) not in tried), None)

    def _draws(self) -> Iterator[Point]:
        """The last ones are random."""
        known = [trial.point for trial in self.ranked()] if len(self.trials) >= _RANDOM_TRIALS else []
        running = [trial.point for trial in self.open_trials]
        # Each trial has random streams of its own, so resuming repeats none.
        seeds = np.random.SeedSequence([self.runs.seeds[0], len(self.trials)]).generate_state(_DRAWS)
        for draw, seed in enumerate(seeds.tolist()):
            yield suggested(self.space, known if draw < _MODEL_DRAWS else [], running, seed)

    def _finish(self, last: int) -> None:
        """The open trials, seed by seed."""
        for seeds in range(1, last + 1):
            self.train(self.open_trials, seeds)
            for trial in [trial for trial in self.open_trials if len(trial.outcomes) >= seeds]:
                if seeds == last or not trial.has_score:
                    self._close(trial, TrialState.COMPLETE)
                elif (
                    len(trial.outcomes) == seeds
                    and self.runs.tuning.prune
                    and is_below_median(trial, self.trials)
                ):
                    self._close(trial, TrialState.PRUNED)

    def _close(self, trial: Trial, state: TrialState) -> None:
        trial.state = state if trial.has_score else TrialState.FAIL
        self._study.tell(
            trial.number, trial.score if trial.state == TrialState.COMPLETE else None, trial.state
        )
        broken = "".join(f", violates {name}" for name in self.runs.broken_limits(trial.outcomes))
        score = f": {trial.score:.4g} (n={len(trial.outcomes)}{broken})" * trial.has_score
        ending = "failed" if trial.state == TrialState.FAIL else trial.state.name.lower()
        say(f"Trial {trial.number} {ending}{score} with {self.describe(trial.params)}")


def is_below_median(trial: Trial, trials: list[Trial]) -> bool:
    """Of the complete trials on the same seeds. Optuna's pruner would spare a trial for one lucky seed."""
    rivals = [other.outcomes[: len(trial.outcomes)] for other in trials if other.state == TrialState.COMPLETE]
    means = [np.mean([outcome.score for outcome in outcomes]) for outcomes in rivals]
    return len(means) >= _UNPRUNED_TRIALS and bool(trial.score < np.median(means))


def suggested(space: Space, ranked: Sequence[Point], running: Sequence[Point], seed: int) -> Point:
    """TPE's next point. It is told only the order, so it avoids failures and violations."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        scratch = optuna.create_study(sampler=TPESampler(seed=seed, n_startup_trials=1, multivariate=True))
        for place, point in enumerate([*ranked, *running] if ranked else []):
            scratch.add_trial(optuna.create_trial(params=point, distributions=space, value=place))
        return scratch.ask(space).params
