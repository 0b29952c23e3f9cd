"""Search the settings of a search file, with Optuna."""

import math
import sqlite3
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from experiments.commands.tune.runs import Interrupted, Request, Runs, tally
from experiments.display import say
from experiments.storage import run_folder

_DONE = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
# Optuna's own start-ups, 10 and 5, would use half of the default 20 trials.
_RANDOM_TRIALS, _UNPRUNED_TRIALS = 5, 2
_MODEL_DRAWS, _DRAWS = 5, 300


def search_settings(runs: Runs, file: Path, space: dict[str, BaseDistribution]) -> int:
    """`file` holds the study, which goes on if it exists. Returns the exit status."""
    study = _open(file, runs.tuning.prune)
    trials = _Trials(runs, study, space)
    with ThreadPoolExecutor(runs.jobs) as pool:
        made = list(pool.map(trials.run_one, range(len(study.get_trials(states=_DONE)), runs.tuning.trials)))
    if not all(made):
        say(f"The search ends after {len(study.trials)} trials, since it finds no settings that are untried.")
    if not study.get_trials(states=[TrialState.COMPLETE]):
        say("No trial finished.")
        return 1
    best = study.best_trial
    file = runs.write_best(best.params)
    requests = [
        Request(best.params, seed, f"best (trial {best.number})", "fresh") for seed in runs.fresh_seeds
    ]
    fresh = {"seeds": runs.fresh_seeds, **tally(list(map(runs.score, runs.train(requests))))}
    runs.write_outcome(best.number, best.params, study.best_value, fresh=fresh)
    score = "nothing" if fresh["mean"] is None else f"{fresh['mean']:.4g}"
    say(
        f"Trial {best.number} was picked on {best.value:.4g}. On {len(requests)} fresh seeds "
        f"({fresh['failed']} failed) it scores {score}: report that.\n{file}"
    )
    return int(fresh["failed"] != 0)


def _open(file: Path, prune: bool) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # A connection of our own, since a URL cannot hold every path.
    storage = optuna.storages.RDBStorage(
        "sqlite:///study", {"creator": partial(sqlite3.connect, file, 60, check_same_thread=False)}
    )
    pruner = optuna.pruners.MedianPruner(_UNPRUNED_TRIALS) if prune else optuna.pruners.NopPruner()
    study = optuna.create_study(
        storage=storage, pruner=pruner, study_name="tune", direction="maximize", load_if_exists=True
    )
    study_id = storage.get_study_id_from_name("tune")
    for trial in study.get_trials(states=[TrialState.RUNNING]):  # Left by a process that was stopped.
        trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        storage.set_trial_state_values(trial_id, TrialState.WAITING)
    return study


class _Trials:
    def __init__(self, runs: Runs, study: optuna.Study, space: dict[str, BaseDistribution]) -> None:
        self._runs, self._study, self._space = runs, study, space
        self._asking = threading.Lock()
        self._exhausted = False

    def run_one(self, _: int) -> bool:
        """False if there was nothing new to try."""
        if self._runs.supervision.cancelled():
            raise Interrupted
        if self._exhausted or (trial := self._ask()) is None:
            self._exhausted = True
            return False
        runs, state = self._runs, TrialState.COMPLETE
        scores: list[float] = []
        for seed in runs.seeds:
            scores += map(
                runs.score, runs.train([Request(trial.params, seed, f"trial {trial.number}", "trials")])
            )
            if math.isnan(scores[-1]):
                state = TrialState.FAIL
                break
            with warnings.catch_warnings(action="ignore"):  # A resumed trial reports its first seeds again.
                trial.report(float(np.mean(scores)), len(scores))
            if seed != runs.seeds[-1] and trial.should_prune():
                state = TrialState.PRUNED
                break
        self._study.tell(trial, float(np.mean(scores)) if state == TrialState.COMPLETE else None, state)
        values = " ".join(
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in trial.params.items()
        )
        say(f"Trial {trial.number} {state.name.lower()}: {np.mean(scores):.4g} (n={len(scores)}) {values}")
        return True

    def _ask(self) -> optuna.Trial | None:
        with self._asking:
            if not self._study.get_trials(states=[TrialState.WAITING]):
                earlier = self._study.trials
                tried = {self._identity(trial.params) for trial in earlier}
                draws = (propose(self._space, earlier, self._runs.seeds[0], draw) for draw in range(_DRAWS))
                if (
                    params := next((each for each in draws if self._identity(each) not in tried), None)
                ) is None:
                    return None
                self._study.enqueue_trial(params)
            return self._study.ask(self._space)

    def _identity(self, params: dict[str, Any]) -> str:
        return run_folder.identity(self._runs.config(params), {})


def propose(
    space: dict[str, BaseDistribution], earlier: list[FrozenTrial], seed: int, draw: int = 0
) -> dict[str, Any]:
    """The next trial's settings. Each has a random stream of its own, so resuming repeats none."""
    stream = int(np.random.SeedSequence([seed, len(earlier), draw]).generate_state(1)[0])
    if draw >= _MODEL_DRAWS or len(earlier) < _RANDOM_TRIALS:
        return optuna.create_study(sampler=optuna.samplers.RandomSampler(stream)).ask(space).params
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            seed=stream, n_startup_trials=1, multivariate=True, constant_liar=True
        )
    scratch = optuna.create_study(sampler=sampler, direction="maximize")
    for trial in earlier:
        if trial.state == TrialState.FAIL:  # The sampler would ignore it, and so go back to where runs fail.
            trial = optuna.create_trial(
                params=trial.params, distributions=trial.distributions, value=-math.inf
            )
        scratch.add_trial(trial)
    return scratch.ask(space).params
