"""The audit's fresh runs. Each is the training command that the audit would print, in a temporary folder."""

import tempfile
from contextlib import closing
from typing import Self

from experiments.commands.audit.advice import Commands, overrides_of
from experiments.display import muted, say, working
from experiments.envs.task import Task
from experiments.settings import fingerprints
from experiments.settings.composing import compose
from experiments.settings.overrides import word
from experiments.settings.schema import Settings
from experiments.settings.tree import Config
from experiments.storage import run_folder
from experiments.training import loop
from experiments.training.audit import audited_task, takes_advice
from experiments.training.experiment import build
from experiments.training.fitting import fitted_alone
from experiments.training.saved import SavedRun
from shaping.auditing.learner import FreshRun, Repair
from shaping.auditing.report import Report
from shaping.auditing.search.entry import most_steps
from shaping.randomness import private_randomness

_QUIET = ("audit.enabled=false", "eval.every=0", "checkpoint.every=0", "tensorboard=false", "resume=false")


class OwnAgent:
    """It is a `Learner`."""

    def __init__(self, settings: Settings, steps: int, commands: Commands, report: Report) -> None:
        self._settings, self._commands, self._report = settings, commands, report
        self.steps, self.takes_advice = steps, takes_advice(settings)

    @classmethod
    def of(cls, settings: Settings, task: Task, commands: Commands, report: Report) -> Self | None:
        """None where no run is wanted."""
        steps, searched = settings.audit.train_steps, settings.audit.search_steps
        if steps is None and searched != 0:
            steps = min(settings.steps, max(searched or 0, most_steps(audited_task(settings, task))))
        return cls(settings, steps, commands, report) if steps else None

    def train(self, repair: Repair, attempt: int = 0) -> FreshRun | None:
        changes, seed = overrides_of(repair, self._settings), self._settings.seed + attempt
        what = f"with {' '.join(changes)}" if changes else "on the reward as written"
        with tempfile.TemporaryDirectory() as out, fingerprints.set_aside(), private_randomness(seed):
            own = f"steps={self.steps}", f"seed={seed}", word("out", out)
            try:
                with working(f"Training for {self.steps:,} steps (audit.train_steps)"), muted():
                    config = compose([*self._commands.training(*changes), *own, *_QUIET], fitted_alone)
                    run = _fresh_run(_hastened(config, self.steps / self._settings.steps), out)
            except Exception as error:
                self._report.warnings.append(f"a fresh run {what} failed: {type(error).__name__}: {error}")
                return None
        say(f"A fresh run {what}, seed {seed}, scores {run.base_return:.4g}.")
        return run


def _hastened(config: Config, share: float) -> Config:
    """A run with a `share` of the steps goes through all of each schedule, as the full one would."""
    terms = dict(config["shaping"])
    for name, term in terms.items():
        if share < 1 and term.get("schedule"):
            points = {float(step) * share: factor for step, factor in term["schedule"].items()}
            terms[name] = term | {"schedule": points}
    return config | {"shaping": terms}


def _fresh_run(config: Config, out: str) -> FreshRun:
    with closing(build(config)) as experiment:
        folder = run_folder.create_run(out, config, ())
        result = loop.train(experiment, config, folder, "disabled", "")
    if result["status"] != "finished":
        raise KeyboardInterrupt
    saved, base_return = SavedRun(folder, ["device=cpu"]), result["eval"]["base_return"]
    saved.policy()  # Loaded now, while its folder exists and no simulator is open.
    mean = run_folder.mean_in_training(folder)
    return FreshRun(
        lambda seeds: saved.policy().with_masks, base_return, base_return if mean is None else mean
    )
