"""The runs of a search: laying them out, training them, and reading their scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from experiments.commands.sweep.child import LOG, Supervision, Work
from experiments.commands.sweep.local import run_locally
from experiments.commands.sweep.status import mark, status_of
from experiments.commands.tune.space import tuning_of
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import Composed, Composer, least_settings
from experiments.settings.hydra_files import escaped
from experiments.settings.paths import absolute
from experiments.settings.stored import is_stored, read_record
from experiments.settings.tree import Config, flatten
from experiments.settings.words import word
from experiments.storage import run_folder
from experiments.storage.earlier import Earlier

_FRESH = 1000  # The fresh seeds begin this far from the trials'.
_OF_THE_COMMAND = ("seed", "out", "resume")


class Interrupted(Exception):
    """The search was asked to stop, and its runs have saved."""


@dataclass(frozen=True)
class Request:
    """One run. `params` are laid over the command's settings, and `part` is a folder of the search."""

    params: Mapping[str, Any]
    seed: int
    label: str
    part: str


class Runs:
    """`words` are the command's."""

    def __init__(self, composer: Composer, words: list[str], folder: Path, supervision: Supervision) -> None:
        self.tuning, self.folder, self.supervision = (
            (tuning := tuning_of(composer(words))),
            folder,
            supervision,
        )
        self._composer, self._words = composer, words
        self._earlier = Earlier.runs(folder)
        self._made: dict[str, Path] = {}
        self.jobs: int = tuning.jobs or joblib.cpu_count()
        first = int(self.config({})["seed"])
        self.seeds = list(range(first, first + tuning.seeds))
        self.fresh_seeds = list(range(first + _FRESH, first + _FRESH + tuning.fresh_seeds))

    def config(self, params: Mapping[str, Any]) -> Config:
        return self._composed(params).config

    def _composed(self, params: Mapping[str, Any]) -> Composed:
        return self._composer([*self._words, *starmap(word, params.items())], drop_unselected=True)

    def train(self, requests: Sequence[Request], until: int | None = None) -> list[Path]:
        """Each run's folder, once it has ended or has been evaluated at the step `until`."""
        runs = [self._folder_of(request) for request in requests]
        works = {
            Work(run, request.label, until): request
            for run, request in zip(runs, requests, strict=True)
            if status_of(run) != "finished" and not (until and row_at(run, until))
        }
        for work in works:
            mark(work.folder, "running", unless=["finished"])
        run_locally(list(works), self.supervision, self.jobs)
        for work in works:
            mark(work.folder, "interrupted")  # Any that never started.
        if self.supervision.cancelled():
            raise Interrupted
        for work, request in works.items():
            if (result := read_record(work.folder))["status"] == "failed":
                say(f"{request.label}, seed {request.seed}, failed: {result['error']}")
                say(f"  log: {work.folder / LOG}")
        return runs

    def _folder_of(self, request: Request) -> Path:
        composed = self._composed({**request.params, "seed": request.seed, "label": request.label})
        if (identity := run_folder.identity(config := composed.config, {})) not in self._made:
            found, parent = self._earlier.find(config), self.folder / request.part
            self._made[identity] = (
                found.folder if found else run_folder.create_run(parent, config, composed.chosen)
            )
        return self._made[identity]

    def score(self, run: Path) -> float:
        """NaN if the run did not finish."""
        result = read_record(run)
        if result["status"] != "finished":
            return math.nan
        if self.tuning.objective == "final":
            return float(result["eval"]["base_return"])
        if self.tuning.objective == "success_rate":
            if result["eval"]["success_rate"] is None:
                raise BadInput(
                    "tune.objective=success_rate, but this task reports no success: name its flag with "
                    "env.success=info.KEY, or choose final or auc"
                )
            return float(result["eval"]["success_rate"])
        rows = [row for row in run_folder.read_metrics(run) if "eval/base_return" in row]
        steps, returns = np.array([(row["env_step"], row["eval/base_return"]) for row in rows]).T
        return float(np.average(returns, weights=np.diff(steps, prepend=0)))

    def write_best(self, params: Mapping[str, Any]) -> Path:
        """It works from any folder."""
        composed, file = self._composed(params), self.folder / "best.yaml"
        least = least_settings(composed.config, composed.chosen)
        content = {key: it for key, it in escaped(absolute(least)).items() if key not in _OF_THE_COMMAND}
        run_folder.write_yaml(file, content if is_stored(content) else dict(flatten(content)))
        return file

    def write_outcome(self, trial: int, params: Mapping[str, Any], picked_on: float, **more: Any) -> None:
        outcome = {
            "objective": self.tuning.objective,
            "trial": trial,
            "params": params,
            "picked_on": picked_on,
        }
        run_folder.write_json(self.folder / "tune.json", {"format": run_folder.FORMAT, **outcome, **more})


def row_at(run: Path, step: int) -> dict[str, float] | None:
    """The run's first evaluation from `step` on."""
    rows = run_folder.read_metrics(run)
    return next((row for row in rows if row["env_step"] >= step and "eval/base_return" in row), None)


def tally(scores: Sequence[float]) -> dict[str, Any]:
    """Scores as tune.json holds them."""
    finished = [score for score in scores if not math.isnan(score)]
    return {
        "scores": [None if math.isnan(score) else score for score in scores],
        "failed": len(scores) - len(finished),
        "mean": float(np.mean(finished)) if finished else None,
    }
