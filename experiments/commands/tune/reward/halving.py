"""Successive halving: train all candidates for a while, and only the better half for longer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from experiments.commands.sweep.status import status_of
from experiments.commands.tune.reward.candidates import Reward
from experiments.commands.tune.runs import Request, Runs, row_at
from experiments.settings.schema import Settings
from experiments.settings.stored import read_record
from experiments.storage import run_folder

_STAGES = 3


@dataclass(eq=False)
class Trial:
    number: int
    reward: Reward
    run: Path | None = None
    """Its run on the first seed."""
    reached: int = 0
    """That run's steps."""
    stage: int = 0
    interim: float = -math.inf
    """Its base return where it last paused."""
    scores: list[float] = field(default_factory=list)
    """One for each seed that was trained to the end."""
    failed: bool = False

    @property
    def score(self) -> float:
        return float(np.mean(self.scores)) if self.scores else self.interim

    def rank(self) -> tuple[bool, int, float, float]:
        """A trial that was tested further ranks above one that was dropped before it."""
        return not self.failed, self.stage + len(self.scores), 0 if self.failed else self.score, self.interim


class Halving:
    """Trains trials, and counts the `steps` that they take."""

    def __init__(self, runs: Runs, settings: Settings, rollout: int) -> None:
        self._runs, self.steps, self._raced = runs, 0, 0
        self.run_steps = math.ceil(settings.steps / settings.n_envs) * settings.n_envs
        stages = range(1, _STAGES) if runs.tuning.prune else ()
        pauses = {math.ceil(settings.steps * stage / _STAGES / rollout) * rollout for stage in stages}
        self._ends = [*sorted(pause for pause in pauses if pause < settings.steps), self.run_steps]

    @property
    def usual_cost(self) -> float:
        """The steps for one candidate: as they were so far, or as they are if each stage halves them."""
        if self.steps:
            return self.steps / self._raced
        return float(np.diff(self._ends, prepend=0) @ 0.5 ** np.arange(len(self._ends)))

    def race(self, trials: Sequence[Trial], limit: float) -> None:
        """`steps` stays within `limit`. Where a stage tells no two trials apart, it drops none."""
        running = list(trials)
        self._raced += len(running)
        for stage, end in enumerate(self._ends, 1):
            running = self._affordable(running, end, limit)
            last = stage == len(self._ends)
            folders = self._runs.train([self._request(trial, 0) for trial in running], None if last else end)
            for trial, run in zip(running, folders, strict=True):
                self._read(trial, run, end, last)
                trial.stage = stage
            running = sorted((each for each in running if not each.failed), key=Trial.rank, reverse=True)
            if len({trial.score for trial in running}) > 1:
                running = running[: math.ceil(len(running) / 2)]

    def _affordable(self, trials: list[Trial], end: int, limit: float) -> list[Trial]:
        """Enough is kept back for one of them to finish."""
        costs = np.cumsum([max(0, end - trial.reached) for trial in trials])
        return trials[: int((self.steps + costs + self.run_steps - end <= limit).sum())]

    def _read(self, trial: Trial, run: Path, end: int, last: bool) -> None:
        row = row_at(run, end)
        reached = int(row["env_step"] if row else read_record(run)["steps"])
        self.steps += max(0, reached - trial.reached)
        trial.run, trial.reached = run, reached
        trial.failed = row is None or (last and status_of(run) != "finished")
        if row is None or trial.failed:
            return
        if last:
            trial.scores = [self._runs.score(run)]
        else:
            # An objective that is hard to earn shows in training, which explores, before evaluation.
            trial.interim = float(np.mean([row["eval/base_return"], *_training_return(run, reached)]))

    def repeat(self, trials: Sequence[Trial]) -> None:
        """On the other seeds, since the best of many on one seed is partly lucky."""
        pairs = [(trial, index) for trial in trials for index in range(1, len(self._runs.seeds))]
        for (trial, _), run in zip(
            pairs, self._runs.train([self._request(*pair) for pair in pairs]), strict=True
        ):
            self.steps += read_record(run)["steps"]
            score = self._runs.score(run)
            trial.failed |= math.isnan(score)
            trial.scores += [] if math.isnan(score) else [score]

    def _request(self, trial: Trial, seed_index: int) -> Request:
        params = trial.reward.params() | {"audit.enabled": False}
        return Request(params, self._runs.seeds[seed_index], f"trial {trial.number}", "trials")


def _training_return(run: Path, step: int) -> list[float]:
    """The mean over the last quarter of the steps before `step`, if an episode ended there."""
    rows = [row for row in run_folder.read_metrics(run) if 0.75 * step < row["env_step"] <= step]
    returns = [row["train/base_return"] for row in rows if "train/base_return" in row]
    return [float(np.mean(returns))] if returns else []


def only_value(trials: Sequence[Trial], *metrics: str) -> float | None:
    """The value that these metrics had throughout every trial, if there is one."""
    values = [
        row[key]
        for trial in trials
        if trial.run
        for row in run_folder.read_metrics(trial.run)
        for key in metrics
        if key in row and row["env_step"] <= trial.reached
    ]
    return values[0] if values and math.isclose(min(values), max(values), abs_tol=1e-12) else None
