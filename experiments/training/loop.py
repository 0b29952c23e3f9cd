"""Train one run in its folder."""

import itertools
import pickle
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from agents.value_units import NormalizeValues
from experiments.display import progress, say, warn
from experiments.errors import RunFailed
from experiments.settings.fingerprints import used_files
from experiments.settings.schema import FITTED
from experiments.settings.stored import read_record
from experiments.settings.tree import Config, value_at
from experiments.settings.words import word
from experiments.storage.run_folder import Metrics, atomic, read_metrics, update_result, write_yaml
from experiments.storage.tensorboard_mirror import TensorBoard
from experiments.storage.wandb_mirror import Tracker
from experiments.training import checkpoint
from experiments.training.audit import write_report
from experiments.training.experiment import Experiment
from experiments.training.greedy import (
    GreedyCopies,
    GreedyEpisodes,
    needs_greedy_copies,
    needs_greedy_episodes,
)
from experiments.training.late_resets import SkipResets
from shaping import ForgetAnnealed
from shaping.auditing.report import LOST_LAST

_ROWS = 100


def train(
    experiment: Experiment,
    config: Config,
    folder: Path,
    wandb_mode: str,
    group: str,
) -> dict[str, Any]:
    """Returns the result. An exception is recorded as a failure, and raised again."""
    mirrors: list[Tracker | TensorBoard] = []
    with _stop_requests() as stop:
        try:
            config = _store_fitted(config, experiment.config, folder)
            position = checkpoint.restore(folder, experiment)
            trainer = _Trainer(experiment, config, folder, position, stop, mirrors)
            _announce(experiment, config, folder)
            mirrors.append(Tracker(config, folder, wandb_mode, group))
            mirrors += [TensorBoard(folder)] if experiment.settings.tensorboard else []
            # W&B cannot resume offline, so each mirror gets the whole run anew.
            for row, mirror in itertools.product(read_metrics(folder), mirrors):
                mirror.log(row)
            return trainer.run()
        except (Exception, SystemExit) as error:
            kind = "" if type(error) is RunFailed else f"{type(error).__name__}: "
            reason, steps = f"{kind}{error}", experiment.model.num_timesteps
            _record(folder, config, status="failed", error=reason, steps=steps)
            raise
        finally:
            experiment.close()
            for mirror in mirrors:
                mirror.finish(read_record(folder))


def _store_fitted(asked: Config, config: Config, folder: Path) -> Config:
    keys = [key for key in FITTED if value_at(asked, key) != value_at(config, key)]
    matched = [name for name in config["shaping"] if name not in asked["shaping"]]
    if keys or matched:
        update_result(folder, fitted=keys + [f"shaping.{name}" for name in matched])
        write_yaml(folder / "config.yaml", config)
    if keys:
        say(f"Chosen for this task: {' '.join(word(key, value_at(config, key)) for key in keys)}")
    if matched:
        say(f"Terms that match {config['reward']['terms']}, beside any that you named: {', '.join(matched)}")
    return config


def _record(folder: Path, config: Config, **changes: Any) -> dict[str, Any]:
    """With the user's modules and data, of which more may be read as the run goes on."""
    return update_result(folder, **changes, **used_files(config, read_record(folder)))


def _announce(experiment: Experiment, config: Config, folder: Path) -> None:
    settings, report, model = experiment.settings, experiment.report, experiment.model
    facts = {
        "engine": "compiled" if experiment.task.compiled else "reference",
        "learner": "tuned" if getattr(model, "tuned", False) else "stock",
        "device": model.device.type,
    }
    verdict, copies = report and report.verdict, experiment.evaluator.copies
    _record(folder, config, status="running", error=None, verdict=verdict, eval_copies=copies, **facts)
    setup = ", ".join(f"{value} {name}" for name, value in facts.items())
    say(f"{type(model).__name__} on {settings.env.id}: {setup}")
    if experiment.task.sharing != "nothing":
        way = "it is evaluated only at the end" if experiment.shares_a_simulator else "each gets a process"
        say(f"Instances of {settings.env.id} were not shown to be independent, so {way}.")
    if model.num_timesteps:
        say(f"Resuming from step {model.num_timesteps:,}")
    if report is not None:
        write_report(report, config, folder, full=False)
        proved = report.verdict == "fades" or (report.verdict == "guaranteed" and not report.levels)
        more = "" if proved else ". A full `audit` can say more"
        say(f"Audit: {report.verdict}: {report.summary}{more}")
        for warning in report.warnings:
            say(f"Warning: {warning}")


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM are noted, so that training stops where its state is whole."""
    received: list[int] = []

    def note(number: int, frame: Any) -> None:
        if received.count(signal.SIGINT) > 1:  # A third Ctrl-C does not wait.
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Trainer(BaseCallback):
    """Logs, evaluates and saves between rollouts, when the learner has used all that it collected."""

    _show: Callable[[int, str], None]

    def __init__(
        self,
        experiment: Experiment,
        config: Config,
        folder: Path,
        position: dict[str, Any] | None,
        stop: list[int],
        mirrors: list[Tracker | TensorBoard],
    ) -> None:
        super().__init__()
        self._experiment, self._settings, self._config = experiment, experiment.settings, config
        self._folder, self._stop, self._mirrors = folder, stop, mirrors
        self._metrics = Metrics(folder, position["metrics_size"] if position else 0)
        self._started = time.monotonic() - (position["seconds"] if position else 0.0)
        self._last = position["last_rollout"] if position else 0
        self._met_before: list[int] = position.get("levels_met", []) if position else []
        self._remark = "no episode has ended yet"

    def run(self) -> dict[str, Any]:
        experiment, steps, model = self._experiment, self._settings.steps, self._experiment.model
        model.set_logger(Logger(None, []))
        stack, skipping = experiment.stack, SkipResets(experiment.stack.engine)
        greedy = needs_greedy_copies(self._settings, stack)
        callbacks = [
            *[skipping] * (greedy or experiment.task.is_batched),
            *[GreedyCopies(stack, skipping, bool(self._settings.agent.get("decay_rate")))] * greedy,
            *[GreedyEpisodes(stack)] * needs_greedy_episodes(self._settings),
            *[NormalizeValues()] * bool(self._settings.agent.get("normalize_values")),
            ForgetAnnealed(stack.shaped, self._settings.env.reward_scale),
            self,
        ]
        with progress(steps, model.num_timesteps) as self._show:
            try:
                model.learn(steps - model.num_timesteps, callbacks, None, reset_num_timesteps=False)  # type: ignore[arg-type]
            except Exception:
                if not self._stop:  # Ctrl-C also ends a simulator's own server, and that is no failure.
                    raise
        with atomic(self._folder / "model.zip") as file:
            file.write(experiment.model_bytes())
        if experiment.stack.normalizer is not None:
            with atomic(self._folder / "normalizer.pkl") as file:
                pickle.dump(experiment.stack.normalizer, file)
        if model.num_timesteps < steps:
            self._save()
            return self._record(status="interrupted")
        if not model._n_updates:
            episodes = "episode" in str(self._settings.agent.get("train_freq"))
            cause = "no episode ended, and agent.train_freq counts episodes" if episodes else "raise steps"
            raise RunFailed(f"in {steps:,} steps the agent was never updated: {cause}")
        experiment.stack.outermost.close()  # Evaluation may need the one simulator that there is.
        scores = self._log(evaluate=True)
        self._metrics.sync()
        met = self._levels_met()
        result = self._record(
            **self._about_the_reward(scores or {}),
            status="finished",
            eval=scores,
            eval_levels_trained_on=None if met is None else len(met),
        )
        (self._folder / checkpoint.NAME).unlink(missing_ok=True)
        return result

    def _about_the_reward(self, scores: dict[str, Any]) -> dict[str, Any]:
        """A price swings from rollout to rollout, so it is the mean over the last fifth of training."""
        shaped, rows, facts = self._experiment.stack.shaped, read_metrics(self._folder), dict[str, Any]()
        late = [row for row in rows if row["env_step"] >= 0.8 * rows[-1]["env_step"]]
        for name, limit in shaped.limits.items():
            value, bound = scores.get(f"limits/{name}"), self._settings.limits[name]
            facts.setdefault("limits", {})[name] = {
                "value": value,
                "met": value is not None and limit.holds(value),
                "price": fmean(row[f"limits/{name}/price"] for row in late),
                **bound.model_dump(include={"max", "min", "per"}),
            }
        if shaped.floor is not None:
            steps = np.diff([row["env_step"] for row in rows], prepend=0)
            facts["floor_share"] = float(
                np.average([row.get("shaping/floor/share", 0) for row in rows], weights=steps)
            )
        return facts

    def _on_rollout_start(self) -> None:
        step, settings = self.model.num_timesteps, self._settings

        def due(every: float) -> bool:
            return every > 0 and step // every > self._last // every

        if due(settings.steps / _ROWS) or due(settings.eval.every):
            self._log(evaluate=due(settings.eval.every) and not self._experiment.shares_a_simulator)
            self._show(step, self._remark)
        saving, self._last = due(settings.checkpoint.every), step
        if saving:
            self._save()

    def _on_step(self) -> bool:
        step = self.model.num_timesteps
        if step < self._settings.steps and not self._stop:
            return True
        # The last step of PPO's rollout is let through, so that it learns from the rollout.
        whole = isinstance(self.model, OnPolicyAlgorithm) and self.n_calls % self.model.n_steps == 0
        return whole and step >= self._settings.steps

    def _log(self, evaluate: bool) -> dict[str, Any] | None:
        experiment, stack = self._experiment, self._experiment.stack
        model = experiment.model
        row = {"env_step": model.num_timesteps} | stack.shaped.pop_metrics() | stack.viewed.pop_metrics()
        row |= {name: float(value) for name, value in model.logger.name_to_value.items()}
        row["time/seconds"] = round(time.monotonic() - self._started, 3)
        scores = experiment.evaluator(model, stack.normalizer) if evaluate else None
        row |= {
            f"eval/{name}": value for name, value in (scores or {}).items() if isinstance(value, int | float)
        }
        row = self._metrics.append(row)
        for mirror in self._mirrors:
            mirror.log(row)
        if (latest := row.get("eval/base_return", row.get("train/base_return"))) is not None:
            self._remark = f"base return {latest:.4g}"
        return scores

    def _levels_met(self) -> list[int] | None:
        """The evaluation's seeds whose level training has played."""
        met = self._experiment.task.trained_on(self._experiment.evaluator.seeds)
        return None if met is None else sorted({*met, *self._met_before})

    def _save(self) -> None:
        self._metrics.sync()
        seconds = time.monotonic() - self._started
        position: dict[str, Any] = {
            "metrics_size": self._metrics.size,
            "last_rollout": self._last,
            "seconds": seconds,
        }
        position["levels_met"] = self._levels_met() or []
        checkpoint.save(self._folder, self._experiment, position)
        self._record()

    def _record(self, **changes: Any) -> dict[str, Any]:
        seconds = round(time.monotonic() - self._started, 3)
        steps, report = self._experiment.model.num_timesteps, self._experiment.report
        if self._experiment.stack.engine.lost_last:
            warn(LOST_LAST)
            if report and report.void_potentials():
                write_report(report, self._config, self._folder, full=False)
                changes["verdict"] = report.verdict
        return _record(self._folder, self._config, steps=steps, seconds=seconds, **changes)
