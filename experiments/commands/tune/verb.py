"""The `tune` verb."""

import math
import sqlite3
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import optuna
from filelock import FileLock, Timeout
from optuna.distributions import BaseDistribution
from optuna.trial import TrialState

from experiments.commands.sweep.child import LOG, Supervision, run_isolated, supervised
from experiments.commands.tune.space import Tuning, search_space, take_tuning
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings import overrides
from experiments.settings.composing import compose, flatten, with_file
from experiments.settings.schema import Settings, checked
from experiments.settings.user_code import source_hashes
from experiments.storage import run_folder
from experiments.training.agent import checked_agent

_FRESH = 1000  # The winner's seeds begin this far from the trials'.
_DONE = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)


def main(words: list[str]) -> int:
    chosen = with_file(overrides.single(words))
    tuning = take_tuning(chosen)
    space = search_space(chosen.pop("search", None), chosen)
    config = compose(chosen)
    settings = checked(Settings, config)
    checked_agent(settings)
    if tuning.objective == "auc" and not 0 < settings.eval.every < settings.steps:
        raise BadInput("tune.objective=auc needs evaluations during training: set eval.every below steps")
    described = {"space": repr(space), "seeds": tuning.seeds, "objective": tuning.objective}
    name = f"study-{run_folder.identity(config | described, source_hashes(config))}.db"
    earlier = sorted(Path(settings.out).expanduser().absolute().glob(f"*/{name}")) if settings.resume else []
    folder = earlier[-1].parent if earlier else run_folder.new_folder(settings.out, "tune")
    say(f"Searching {', '.join(space)}: {folder}")
    try:
        with FileLock(folder / ".lock", timeout=0), supervised(folder) as supervision:
            search = _Search(chosen, tuning, folder, supervision)
            study = search.run(folder / name, space)
            return search.conclude(study)
    except Timeout:
        raise BadInput(f"resume=true, but another process is still tuning in {folder}") from None


class _Search:
    def __init__(
        self, chosen: dict[str, Any], tuning: Tuning, folder: Path, supervision: Supervision
    ) -> None:
        self._chosen, self._tuning, self._folder, self._supervision = chosen, tuning, folder, supervision
        self._seed = checked(Settings, compose(chosen)).seed
        self._earlier = run_folder.earlier_runs(folder)
        self._jobs = tuning.jobs or joblib.cpu_count()
        self._asking = threading.Lock()

    def run(self, file: Path, space: dict[str, BaseDistribution]) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # A connection of our own, since a URL cannot hold every path.
        storage = optuna.storages.RDBStorage(
            "sqlite:///study", {"creator": partial(sqlite3.connect, file, 60, check_same_thread=False)}
        )
        study = optuna.create_study(
            storage=storage, study_name="tune", direction="maximize", load_if_exists=True
        )
        for trial in study.get_trials(states=[TrialState.RUNNING]):  # Left by a process that was stopped.
            storage.set_trial_state_values(trial._trial_id, TrialState.WAITING)
        done = len(study.get_trials(states=_DONE))
        study.sampler = optuna.samplers.TPESampler(seed=(self._seed + done) % 2**32, constant_liar=True)
        study.pruner = optuna.pruners.MedianPruner() if self._tuning.prune else optuna.pruners.NopPruner()
        with ThreadPoolExecutor(self._jobs) as pool:
            list(pool.map(lambda _: self._trial(study, space), range(done, self._tuning.trials)))
        return study

    def _trial(self, study: optuna.Study, space: dict[str, BaseDistribution]) -> None:
        if self._supervision.cancelled():
            return
        with self._asking:
            trial = study.ask(space)
        scores: list[float] = []
        state = TrialState.COMPLETE
        for seed in range(self._seed, self._seed + self._tuning.seeds):
            scores.append(self._score(trial.params, seed, f"trial {trial.number}", "trials"))
            if self._supervision.cancelled():
                return
            if math.isnan(scores[-1]):
                state = TrialState.FAIL
                break
            with warnings.catch_warnings(action="ignore"):  # A resumed trial reports its first seeds again.
                trial.report(float(np.mean(scores)), len(scores))
            if len(scores) < self._tuning.seeds and trial.should_prune():
                state = TrialState.PRUNED
                break
        study.tell(trial, float(np.mean(scores)) if state == TrialState.COMPLETE else None, state)
        values = " ".join(
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in trial.params.items()
        )
        say(f"Trial {trial.number} {state.name.lower()}: {np.mean(scores):.4g} (n={len(scores)}) {values}")

    def _score(self, params: dict[str, Any], seed: int, label: str, part: str) -> float:
        """NaN if the run did not finish."""
        config = compose(self._chosen | params | {"seed": seed, "label": label}, drop_unselected=True)
        sources = source_hashes(config)
        run = self._earlier.get(run_folder.identity(config, sources)) or run_folder.create_run(
            self._folder / part, config, sources
        )
        if run_folder.read_result(run)["status"] != "finished":
            run_isolated(run, label, self._supervision)
        result = run_folder.read_result(run)
        if result["status"] != "finished":
            if not self._supervision.cancelled():
                say(f"{label}, seed {seed}, failed: {result['error']}\n  log: {run / LOG}")
            return math.nan
        if self._tuning.objective == "final":
            return float(result["eval"]["base_return"])
        curve = [
            (row["env_step"], row["eval/base_return"])
            for row in run_folder.read_metrics(run)
            if "eval/base_return" in row
        ]
        steps, returns = np.array(curve).T
        return float(np.average(returns, weights=np.diff(steps, prepend=0)))

    def conclude(self, study: optuna.Study) -> int:
        if self._supervision.cancelled():
            say("Interrupted. The same command with resume=true continues.")
            return 1
        if not study.get_trials(states=[TrialState.COMPLETE]):
            say("No trial finished.")
            return 1
        best = study.best_trial
        selected = dict(flatten(compose(self._chosen | best.params, drop_unselected=True)))
        kept = {
            key: value
            for key, value in (self._chosen | best.params).items()
            if not key.startswith("shaping.") or key in selected
        }
        run_folder.write_yaml(
            self._folder / "best.yaml",
            {key: value for key, value in kept.items() if key not in ("seed", "out", "resume")},
        )

        seeds = [self._seed + _FRESH + number for number in range(self._tuning.fresh_seeds)]
        with ThreadPoolExecutor(self._jobs) as pool:
            scores = list(
                pool.map(
                    lambda seed: self._score(best.params, seed, f"best (trial {best.number})", "fresh"), seeds
                )
            )
        finished = [score for score in scores if not math.isnan(score)]
        fresh = {
            "seeds": seeds,
            "scores": [None if math.isnan(score) else score for score in scores],
            "failed": len(scores) - len(finished),
            "mean": float(np.mean(finished)) if finished else None,
        }
        outcome = {
            "objective": self._tuning.objective,
            "trial": best.number,
            "params": best.params,
            "picked_on": best.value,
        }
        run_folder.write_json(
            self._folder / "tune.json", {"format": run_folder.FORMAT, **outcome, "fresh": fresh}
        )
        score = f"{fresh['mean']:.4g}" if finished else "nothing"
        say(
            f"Trial {best.number} was picked on {best.value:.4g}. On {len(seeds)} fresh seeds "
            f"({fresh['failed']} failed) it scores {score}: report that."
        )
        say(str(self._folder / "best.yaml"))
        return int(len(finished) < len(scores))
