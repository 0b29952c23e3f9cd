"""Train one run in its folder."""

import itertools
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from agents.value_units import NormalizeValues
from experiments.display import progress, say, warn
from experiments.errors import RunFailed
from experiments.settings.fingerprints import used_files
from experiments.settings.overrides import word
from experiments.settings.roles import role_of
from experiments.settings.schema import FITTED
from experiments.settings.stored import read_record
from experiments.settings.tree import Config, value_at
from experiments.storage.run_folder import Metrics, pretraining, read_metrics, update_result, write_yaml
from experiments.storage.tensorboard_mirror import TensorBoard
from experiments.storage.term_images import read_images, write_images
from experiments.storage.wandb_mirror import Tracker
from experiments.training import checkpoint
from experiments.training.audit import write_report
from experiments.training.device import naming_n_envs
from experiments.training.experiment import Experiment
from experiments.training.greedy import (
    GreedyEnvs,
    GreedyEpisodes,
    needs_greedy_envs,
    needs_greedy_episodes,
)
from experiments.training.late_resets import SkipResets
from experiments.training.outcome import facts_of
from experiments.training.positions import Position, VisitLog, walls_change
from experiments.training.stopping import Overdue, StopRequests
from shaping import ForgetAnnealed
from shaping.auditing.report import LACKS_FINAL_OBS

Draw = Callable[[Experiment, Path, float], None]
"""It puts a finished run's pictures in its folder, given the seconds that the run took."""
_ROWS, _IMAGES = 100, 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 10, 600  # Seconds between checkpoints.


def train(
    experiment: Experiment,
    config: Config,
    folder: Path,
    wandb_mode: str,
    group: str,
    draw: Draw | None = None,
) -> dict[str, Any]:
    """Returns the result. An exception is recorded as a failure, and raised again."""
    mirrors: list[Tracker | TensorBoard] = []
    stop = StopRequests()
    with stop.listening():
        try:
            config = _store_fitted(config, experiment.config, folder)
            position = checkpoint.restore(folder, experiment)
            trainer = _Trainer(experiment, config, folder, position, stop, mirrors)
            _announce(experiment, config, folder)
            mirrors.append(Tracker(config, folder, wandb_mode, group))
            mirrors += [TensorBoard(folder)] if experiment.settings.tensorboard else []
            # W&B cannot resume offline, so each mirror gets the whole run anew.
            images = read_images(folder)
            for row, mirror in itertools.product(read_metrics(folder), mirrors):
                mirror.log(row, images.get(row["env_step"], {}))
            with naming_n_envs(experiment.settings, RunFailed):
                result = trainer.run()
            if draw and wandb_mode != "disabled" and result["status"] == "finished" and not stop.requested:
                with suppress(Overdue), stop.interruptible(lambda: None):
                    draw(experiment, folder, result["seconds"])
            return result
        except (Exception, SystemExit) as error:
            kind = "" if type(error) is RunFailed else f"{type(error).__name__}: "
            reason, steps = f"{kind}{error}", experiment.model.num_timesteps
            _record(folder, config, status="failed", error=reason, steps=steps)
            raise
        finally:
            for mirror in mirrors:
                mirror.finish(read_record(folder))
            _close(experiment, stop, folder)


def _close(experiment: Experiment, stop: StopRequests, folder: Path) -> None:
    """A simulator that hangs in its step may hang here too. By now all is saved."""
    try:
        with stop.interruptible(lambda: None):
            experiment.close()
    except Overdue:
        say(f"The simulator does not close. The run is saved: {folder}")
        os._exit(1)


def _store_fitted(asked: Config, config: Config, folder: Path) -> Config:
    keys = [key for key in FITTED if value_at(asked, key) != value_at(config, key)]
    matched = [name for name in config["shaping"] if name not in asked["shaping"]]
    if keys or matched:
        update_result(folder, fitted=keys + [f"shaping.{name}" for name in matched])
        write_yaml(folder / "config.yaml", config)
    values = {key: value_at(config, key) for key in keys}
    if chosen := [word(key, value) for key, value in values.items() if value != role_of(key).absent]:
        say(f"Chosen for this task: {' '.join(chosen)}")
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
    _record(folder, config, status="running", error=None, verdict=report and report.verdict, **facts)
    if settings.init_from and not model.num_timesteps:  # A queued job's source may have changed.
        update_result(folder, **pretraining(config, folder))
    setup = ", ".join(f"{value} {name}" for name, value in facts.items())
    stays = ", where each step stays in the simulator's tensors" if experiment.task.trains_on_tensors else ""
    say(f"{type(model).__name__} on {settings.env.id}: {setup}{stays}")
    if experiment.task.sharing != "nothing":
        way = "it is evaluated only at the end" if experiment.shares_a_simulator else "each gets a process"
        say(f"Instances of {settings.env.id} were not shown to be independent, so {way}.")
    if model.num_timesteps >= settings.steps:
        say("Training had ended, so only the final evaluation is left.")
    elif model.num_timesteps:
        say(f"Resuming from step {model.num_timesteps:,}")
    if report is not None:
        write_report(report, config, folder, full=False)
        proved = report.verdict == "fades" or (report.verdict == "guaranteed" and not report.levels)
        more = "" if proved else ". A full `audit` can say more"
        say(f"Audit: {report.answer} (verdict {report.verdict}): {report.summary}{more}")
        for warning in report.warnings:
            say(f"Warning: {warning}")


class _Trainer(BaseCallback):
    """Logs, evaluates and saves between rollouts, when the learner has used all that it collected."""

    _show: Callable[[int, str], None]

    def __init__(
        self,
        experiment: Experiment,
        config: Config,
        folder: Path,
        position: dict[str, Any] | None,
        stop: StopRequests,
        mirrors: list[Tracker | TensorBoard],
    ) -> None:
        super().__init__()
        self._experiment, self._settings, self._config = experiment, experiment.settings, config
        self._folder, self._stop, self._mirrors = folder, stop, mirrors
        self._metrics = Metrics(folder, position["metrics_size"] if position else 0)
        self._started = time.monotonic() - (position["seconds"] if position else 0.0)
        self._last = position["last_rollout"] if position else 0
        self._met_before: list[int] = position.get("levels_met", []) if position else []
        self._last_row: dict[str, float] | None = position.get("last_row") if position else None
        self._next_save = time.monotonic() + _SHORTEST_PAUSE
        self._remark = "no base return yet"
        self._visits = self._visit_log(resumes=bool(position))
        self._next_images = 0.0

    def _visit_log(self, resumes: bool) -> VisitLog | None:
        task, evaluator = self._experiment.task, self._experiment.evaluator
        if not (position := Position.of(task)):
            return None
        level = evaluator.seeds[0] if walls_change(task, evaluator.seeds[0]) else None
        visits = VisitLog(position, self._folder, self._settings.steps, level, resumes)
        if level is not None:
            evaluator.watch = lambda step: visits.see(step, self._experiment.model.num_timesteps)
        return visits

    def run(self) -> dict[str, Any]:
        model, steps = self._experiment.model, self._settings.steps
        if model.num_timesteps < steps:
            self._learn()
        if model.num_timesteps < steps:
            return self._record(status="interrupted")
        if not model._n_updates:
            episodes = "episode" in str(self._settings.agent.get("train_freq"))
            cause = "no episode ended, and agent.train_freq counts episodes" if episodes else "raise steps"
            raise RunFailed(f"in {steps:,} steps the agent was never updated: {cause}")
        checkpoint.save_agent(self._folder, self._experiment)
        try:
            with self._stop.interruptible(partial(self._record, status="interrupted")):
                self._experiment.stack.outermost.close()  # Evaluation may need the one simulator there is.
                scores = self._experiment.evaluate(final=True)
        except BaseException:
            if not self._stop.requested:
                raise
            return self._record(status="interrupted")
        self._log(self._last_row or {"env_step": model.num_timesteps}, scores)
        self._metrics.sync()
        if self._visits:
            self._visits.save()
        met = self._levels_met()
        result = self._record(
            **facts_of(read_metrics(self._folder), scores, self._experiment.stack.shaped, self._settings),
            status="finished",
            eval=scores,
            eval_copies=self._experiment.evaluator.num_envs,
            eval_levels_trained_on=None if met is None else len(met),
            eval_seeds_trained_on=met,
        )
        (self._folder / checkpoint.NAME).unlink(missing_ok=True)
        return result

    def _learn(self) -> None:
        """However it ends, what it learned is saved."""
        model, callbacks = self._experiment.model, CallbackList([*self._callbacks(), self])
        model.set_logger(Logger(None, []))
        first, steps = model.num_timesteps, self._settings.steps

        def rescue() -> None:
            if model.num_timesteps > first:
                callbacks.on_training_end()
                self._keep(after_failure=True)

        def rescue_from_a_hang() -> None:
            rescue()
            self._record(status="interrupted")

        try:
            with self._stop.interruptible(rescue_from_a_hang), progress(steps, first) as self._show:
                model.learn(steps - first, callbacks, None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except BaseException:
            try:
                rescue()
            except Exception as error:
                warn(f"no checkpoint could be saved: {error}")
            if not self._stop.requested:  # Ctrl-C also ends a simulator's own server, which is no failure.
                raise
        else:
            self._keep(after_failure=False)

    def _callbacks(self) -> list[BaseCallback]:
        settings, stack = self._settings, self._experiment.stack
        callbacks: list[BaseCallback] = []
        skipping = SkipResets(stack.engine)
        if needs_greedy_envs(settings, stack):
            callbacks += [skipping, GreedyEnvs(stack, skipping, bool(settings.agent.get("decay_rate")))]
        elif self._experiment.task.is_batched:
            callbacks.append(skipping)
        if needs_greedy_episodes(settings):
            callbacks.append(GreedyEpisodes(stack))
        if settings.agent.get("normalize_values") and isinstance(self._experiment.model, OnPolicyAlgorithm):
            callbacks.append(NormalizeValues())
        return [*callbacks, ForgetAnnealed(stack.shaped, settings.env.reward_scale)]

    def _keep(self, after_failure: bool) -> None:
        """A diverged agent replaces nothing. The last line of metrics waits for the final evaluation."""
        model = self._experiment.model
        if not all(weight.isfinite().all() for weight in model.policy.parameters()):
            return
        if model.num_timesteps >= self._settings.steps:
            if not model._n_updates:
                return
            self._last_row = None if after_failure else self._training_row()
        if model._n_updates or not after_failure or self._stop.requested:
            self._save(after_failure)
            checkpoint.save_agent(self._folder, self._experiment)

    def _on_rollout_start(self) -> None:
        step, settings, last = self.model.num_timesteps, self._settings, self._last
        self._last = step

        def due(every: float) -> bool:
            return every > 0 and step // every > last // every

        if due(settings.steps / _ROWS) or due(settings.eval.every):
            evaluating = due(settings.eval.every) and not self._experiment.shares_a_simulator
            self._log(self._training_row(), self._experiment.evaluate() if evaluating else None)
            self._show(step, self._remark)
        by_the_clock = settings.checkpoint.every > 0 and time.monotonic() > self._next_save
        if by_the_clock or due(settings.checkpoint.every):
            self._save()

    def _on_step(self) -> bool:
        step = self.model.num_timesteps
        if self._visits and self._visits.level is None:
            self._visits.see(self.locals["infos"].step, step)
        whole = isinstance(self.model, OnPolicyAlgorithm) and self.n_calls % self.model.n_steps == 0
        if whole and self._experiment.task.trains_on_tensors:
            self._experiment.stack.read_device()
        if step < self._settings.steps and not self._stop.requested:
            return True
        # The last step of PPO's rollout is let through, so that it learns from the rollout.
        return whole and step >= self._settings.steps

    def _training_row(self) -> dict[str, float]:
        model, stack = self._experiment.model, self._experiment.stack
        row = {"env_step": model.num_timesteps} | stack.shaped.pop_metrics() | stack.viewed.pop_metrics()
        row |= {name: float(value) for name, value in model.logger.name_to_value.items()}
        return row | {"time/seconds": round(time.monotonic() - self._started, 3)}

    def _log(self, row: dict[str, float], scores: dict[str, Any] | None) -> None:
        numbers = {
            f"eval/{name}": score for name, score in (scores or {}).items() if isinstance(score, int | float)
        }
        row = self._metrics.append(row | numbers)
        step, steps, images = int(row["env_step"]), self._settings.steps, {}
        if step >= min(self._next_images, steps):
            images = write_images(self._folder, step, self._experiment.stack.shaped.images)
            self._next_images = step + steps / _IMAGES
        for mirror in self._mirrors:
            mirror.log(row, images)
        if (latest := row.get("eval/base_return", row.get("train/base_return"))) is not None:
            self._remark = f"base return {latest:.4g}"

    def _levels_met(self) -> list[int] | None:
        """The evaluation's seeds whose level training has played."""
        met = self._experiment.task.trained_on(self._experiment.evaluator.seeds)
        pretrained = read_record(self._folder).get("init_from", {}).get("levels_met", [])
        return None if met is None or pretrained is None else sorted({*met, *self._met_before, *pretrained})

    def _save(self, after_failure: bool = False) -> None:
        """Saving by the clock takes a fiftieth of the time at most, and risks about a tenth of the work."""
        began = time.monotonic()
        self._metrics.sync()
        position: dict[str, Any] = {
            "metrics_size": self._metrics.size,
            "last_rollout": self._last,
            "seconds": began - self._started,
            "levels_met": self._levels_met() or [],
            "last_row": self._last_row,
        }
        checkpoint.save(self._folder, self._experiment, position, after_failure)
        if self._visits:
            self._visits.save()
        self._record()
        now = time.monotonic()
        pause = min(max(_SHORTEST_PAUSE, position["seconds"] / 10), _LONGEST_PAUSE)
        self._next_save = now + max(pause, 50 * (now - began))

    def _record(self, **changes: Any) -> dict[str, Any]:
        seconds = round(time.monotonic() - self._started, 3)
        steps, report = self._experiment.model.num_timesteps, self._experiment.report
        if self._experiment.stack.engine.lost_final_obs:
            warn(LACKS_FINAL_OBS)
            if report and report.void_potentials():
                write_report(report, self._config, self._folder, full=False)
                changes["verdict"] = report.verdict
        return _record(self._folder, self._config, steps=steps, seconds=seconds, **changes)
