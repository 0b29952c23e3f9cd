"""`tune.train`: each run is one call of the user's own trainer, in a process of its own."""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from experiments.commands.sweep.child import Work
from experiments.commands.tune.runs import Outcome, Request, Runs
from experiments.errors import BadInput
from experiments.settings.stored import read_record
from experiments.settings.user_code import load_class
from experiments.storage import run_folder


class TrainerRuns(Runs):
    """A run's folder holds only its log and its result.json, so `compare` cannot take it for one of ours."""

    def _folder_of(self, request: Request, create: bool) -> Path:
        scales = {name: term["scale"] for name, term in self.written["shaping"].items()}
        weights = {name: request.params.get(f"shaping.{name}.scale", scale) for name, scale in scales.items()}
        call = {"weights": {name: float(weight) for name, weight in weights.items()}, "seed": request.seed}
        digest = hashlib.sha256(json.dumps(call).encode()).hexdigest()[:8]
        name = f"{run_folder.slug(request.label)}-seed{request.seed}-{digest}"
        folder = next(self.folder.glob(f"*/*-{digest}"), self.folder / request.part / name)
        if create and not read_record(folder):
            folder.mkdir(parents=True, exist_ok=True)
            run_folder.update_result(folder, format=run_folder.FORMAT, status="running", steps=0, **call)
        return folder

    def _work(self, run: Path, request: Request) -> Work:
        job = partial(_call, str(self.tuning.train), tuple(self.written["limits"]))
        return Work(run, request.label, job)

    def _outcome(self, run: Path) -> Outcome:
        if (result := read_record(run)).get("never_called"):  # Every other trial would fail likewise.
            run_folder.update_result(run, status="interrupted", never_called=False)
            raise BadInput(result["error"])
        return super()._outcome(run)

    def _score(self, run: Path, measures: Mapping[str, Any]) -> float:
        return float(measures["score"])


def _call(reference: str, limits: tuple[str, ...], folder: Path) -> None:
    call, started, train = read_record(folder), time.monotonic(), None
    try:
        train = load_class(reference, "tune.train", "function")
        answer = train(call["weights"], call["seed"])
        answer = answer if isinstance(answer, Mapping) else {"score": answer}
        measures = {f"limits/{name}": _number(answer, name) for name in limits}
        measures["score"] = _number(answer, "score")
    except Exception as error:
        cause = f"{type(error).__name__}: {error}" if train else str(error)
        run_folder.update_result(folder, status="failed", error=cause, never_called=not train)
        raise
    run_folder.update_result(folder, status="finished", eval=measures, seconds=time.monotonic() - started)


def _number(answer: Mapping[str, Any], name: str) -> float:
    if answer.get(name) is None:
        raise ValueError(
            f"tune.train returned no {name}. It must return a dict with score and each constraint"
        )
    if not math.isfinite(value := float(answer[name])):
        raise ValueError(f"tune.train returned {value} for {name}")
    return value
