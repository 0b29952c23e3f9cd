"""The runs of a search: laying them out, training them, and reading their scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from experiments.commands.sweep.child import LOG, Supervision, Work
from experiments.commands.sweep.local import run_locally
from experiments.commands.sweep.status import mark, status_of
from experiments.commands.tune.space import Tuning
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import STORED, Config, compose, flatten, readings
from experiments.settings.sources import source_hashes
from experiments.storage import run_folder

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
    """`chosen` holds the command's settings. With `as_released`, newer presets are left out of every run."""

    def __init__(
        self, chosen: Config, as_released: bool, tuning: Tuning, folder: Path, supervision: Supervision
    ) -> None:
        self.tuning, self.folder, self.supervision = tuning, folder, supervision
        self._chosen, self._as_released = chosen, as_released
        self._earlier = run_folder.EarlierRuns(folder)
        self._made: dict[str, Path] = {}
        self.jobs: int = tuning.jobs or joblib.cpu_count()
        first = int(self.config({})["seed"])
        self.seeds = list(range(first, first + tuning.seeds))
        self.fresh_seeds = list(range(first + _FRESH, first + _FRESH + tuning.fresh_seeds))

    def config(self, params: Mapping[str, Any]) -> Config:
        return readings(self._overrides(params), drop_unselected=True)[-1 if self._as_released else 0]

    def _overrides(self, params: Mapping[str, Any]) -> Config:
        """Without the keys of the terms that `params` take out of the selection."""
        overrides = self._chosen | dict(params)
        if "shaping" not in params:
            return overrides
        names = params["shaping"] if isinstance(params["shaping"], list) else [params["shaping"]]
        return {
            key: value
            for key, value in overrides.items()
            if not key.startswith("shaping.") or key.split(".")[1] in names
        }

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
            if (result := run_folder.read_result(work.folder))["status"] == "failed":
                say(f"{request.label}, seed {request.seed}, failed: {result['error']}")
                say(f"  log: {work.folder / LOG}")
        return runs

    def _folder_of(self, request: Request) -> Path:
        config = self.config({**request.params, "seed": request.seed, "label": request.label})
        sources = source_hashes(config)
        if (identity := run_folder.identity(config, sources)) not in self._made:
            self._made[identity] = self._earlier.find(config, sources) or run_folder.create_run(
                self.folder / request.part, config, sources
            )
        return self._made[identity]

    def score(self, run: Path) -> float:
        """NaN if the run did not finish."""
        result = run_folder.read_result(run)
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
        """As overrides; or in full, where today's presets would make something else of them."""
        config, overrides = self.config(params), self._overrides(params)
        selected = dict(flatten(config))
        kept = {
            key: value
            for key, value in overrides.items()
            if not key.endswith(STORED)
            and (not key.startswith("shaping.") or key in selected or key.split(".")[1] in config["shaping"])
        }
        content = kept if compose(kept, drop_unselected=True) == config else config
        file = self.folder / "best.yaml"
        run_folder.write_yaml(file, {key: content[key] for key in content if key not in _OF_THE_COMMAND})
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
