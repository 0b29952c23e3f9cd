"""The runs of a search: laying them out, training them, and reading how they ended."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.sweep.child import LOG, Supervision, Work
from experiments.commands.sweep.launch import Launcher
from experiments.commands.sweep.status import ENDED, mark, status_of
from experiments.commands.tune.space import Tuning, tuning_of
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import Composed, Composer, least_settings
from experiments.settings.hydra_files import escaped
from experiments.settings.overrides import word
from experiments.settings.paths import absolute
from experiments.settings.stored import read_record
from experiments.settings.tree import Config
from experiments.storage import run_folder
from experiments.storage.earlier import Earlier

_FRESH = 1000  # The fresh seeds begin this far from the trials'.
_OF_THE_COMMAND = ("seed", "out", "resume")
_FEWEST_ROUNDS = 5


class Interrupted(Exception):
    """The search was asked to stop, and its runs have saved."""


@dataclass(frozen=True)
class Request:
    """One run. `params` are laid over the command's settings, and `part` is a folder of the search."""

    params: Mapping[str, Any]
    seed: int
    label: str
    part: str


@dataclass(frozen=True)
class Outcome:
    """Of a run that has ended. If it failed, its score is NaN."""

    folder: Path
    steps: int
    score: float = math.nan
    measures: Mapping[str, Any] = field(default_factory=dict)
    """Its last evaluation, with `limits/NAME` and `terms/NAME`."""
    mean_in_training: float = 0.0
    """Of the base return."""


def seeds_of(first: int, tuning: Tuning) -> tuple[list[int], list[int]]:
    """Those of the trials, and the fresh ones."""
    fresh = first + _FRESH
    return list(range(first, first + tuning.seeds)), list(range(fresh, fresh + tuning.fresh_seeds))


class Runs:
    """`overrides` are the command's."""

    def __init__(
        self, composer: Composer, overrides: list[str], folder: Path, supervision: Supervision
    ) -> None:
        composed = composer(overrides)
        self.tuning, self.folder, self.supervision = tuning_of(composed), folder, supervision
        self.written, self._composer, self._words = composed.config, composer, overrides
        self._launcher = launcher = Launcher(composed.hydra_of_job(), overrides)
        # One GPU seldom holds two of the user's own trainer.
        launcher.workers = self.tuning.jobs or (1 if self.tuning.train else launcher.workers)
        most = math.ceil(self.tuning.trials / _FEWEST_ROUNDS)
        self.at_once = self.tuning.jobs or (most if launcher.is_cluster else min(most, launcher.workers))
        self._earlier = Earlier.runs(folder)
        self._made: dict[str, Path] = {}
        self.seeds, self.fresh_seeds = seeds_of(int(self.written["seed"]), self.tuning)

    def config(self, params: Mapping[str, Any]) -> Config:
        return self._composed(params).config

    def _composed(self, params: Mapping[str, Any]) -> Composed:
        return self._composer([*self._words, *starmap(word, params.items())], drop_unselected=True)

    def train(self, requests: Sequence[Request]) -> list[Outcome]:
        """A run that has ended is never repeated, even if it failed."""
        runs = [self._folder_of(request, create=True) for request in requests]
        waiting = {
            run: request for run, request in zip(runs, requests, strict=True) if status_of(run) not in ENDED
        }
        for run in waiting:
            mark(run, "running")
        if waiting:
            works = [self._work(run, request) for run, request in waiting.items()]
            self._launcher.launch(works, self.folder, self.supervision, self.written["env"]["name"])
        stopped = [run for run in waiting if status_of(run) not in ENDED]
        for run in stopped:
            mark(run, "interrupted")
        if stopped or self.supervision.cancelled():
            raise Interrupted
        for run, request in waiting.items():
            if (result := read_record(run))["status"] == "failed":
                say(f"{request.label}, seed {request.seed}, failed: {result['error']}\n  log: {run / LOG}")
        return list(map(self._outcome, runs))

    def ended(self, request: Request) -> Outcome | None:
        run = self._folder_of(request, create=False)
        return self._outcome(run) if status_of(run) in ENDED else None

    def _work(self, run: Path, request: Request) -> Work:
        return Work(run, request.label)

    def _folder_of(self, request: Request, create: bool) -> Path:
        composed = self._composed({**request.params, "seed": request.seed, "label": request.label})
        identity, parent = run_folder.identity(config := composed.config, {}), self.folder / request.part
        if identity not in self._made and (found := self._earlier.find(config)):
            self._made[identity] = found.folder
        if identity not in self._made and create:
            self._made[identity] = run_folder.create_run(parent, config, composed.chosen)
        return self._made.get(identity, parent / identity)

    def _outcome(self, run: Path) -> Outcome:
        result = read_record(run)
        if result["status"] != "finished":
            return Outcome(run, result["steps"])
        score, mean = self._score(run, result["eval"]), run_folder.mean_in_training(run)
        return Outcome(run, result["steps"], score, result["eval"], mean or 0.0)

    def _score(self, run: Path, measures: Mapping[str, Any]) -> float:
        if self.tuning.objective == "final":
            return float(measures["base_return"])
        if self.tuning.objective == "success_rate":
            if measures["success_rate"] is None:
                raise BadInput(
                    "tune.objective=success_rate, but this task reports no success: name its flag with "
                    "env.success=info.KEY, or choose final or auc"
                )
            return float(measures["success_rate"])
        rows = [row for row in run_folder.read_metrics(run) if "eval/base_return" in row]
        steps, returns = np.array([(row["env_step"], row["eval/base_return"]) for row in rows]).T
        return float(np.average(returns, weights=np.diff(steps, prepend=0)))

    def broken_limits(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        """Each constraint that the mean over these runs breaks, and by what share of its bound."""
        shares = {}
        for name, limit in self.written["limits"].items():
            value = mean_of(outcomes, f"limits/{name}")
            for side, sign in (("max", 1), ("min", -1)):
                if (bound := limit.get(side)) is not None and (value is None or sign * (value - bound) > 0):
                    shares[name] = math.inf if value is None else abs(value - bound) / (abs(bound) or 1)
        return shares

    def write_best(self, params: Mapping[str, Any]) -> Path:
        """It works from any folder."""
        composed, file = self._composed(params), self.folder / "best.yaml"
        least = escaped(absolute(least_settings(composed.config, composed.chosen)))
        run_folder.write_yaml(
            file, {key: value for key, value in least.items() if key not in _OF_THE_COMMAND}
        )
        return file

    def write_outcome(self, trial: int, params: Mapping[str, Any], picked_on: float, **more: Any) -> None:
        outcome: Config = {"format": run_folder.FORMAT, "objective": self.tuning.objective, "trial": trial}
        outcome |= {"params": params, "picked_on": picked_on}
        run_folder.write_json(self.folder / "tune.json", outcome | more)

    def tally(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        """As tune.json holds them."""
        scores, broken = finished(outcomes), self.broken_limits(outcomes)
        return {
            "scores": [None if math.isnan(outcome.score) else outcome.score for outcome in outcomes],
            "failed": len(outcomes) - len(scores),
            "mean": float(np.mean(scores)) if scores else None,
            "limits": {
                name: {"value": mean_of(outcomes, f"limits/{name}"), "met": name not in broken}
                for name in self.written["limits"]
            },
        }


def finished(outcomes: Sequence[Outcome]) -> list[float]:
    return [outcome.score for outcome in outcomes if not math.isnan(outcome.score)]


def mean_of(outcomes: Sequence[Outcome], measure: str) -> float | None:
    values = [float(it) for outcome in outcomes if (it := outcome.measures.get(measure)) is not None]
    return float(np.mean(values)) if values and np.isfinite(values).all() else None
