"""The `evaluate` command: score a saved run, a model or a function, and make a video of its first episode."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands import pictures
from experiments.display import say, warn
from experiments.envs.batched import envs_for
from experiments.envs.catalog import build_task
from experiments.errors import BadInput
from experiments.settings.composing import compose
from experiments.settings.overrides import folders_and_overrides, is_config_file, key_of
from experiments.settings.schema import AUTO, Settings, checked
from experiments.storage.run_folder import new_folder, require_writable, write_json
from experiments.training.evaluator import Evaluator
from experiments.training.experiment import one_thread
from experiments.training.fitting import fitted_alone, with_matches
from experiments.training.policies import is_policy_file, policy_from_file
from experiments.training.saved import SavedRun
from experiments.training.terms import reward_spec
from experiments.training.trained_terms import AsTrained
from shaping import Step, Term
from shaping.policy import Misfit
from shaping.randomness import private_randomness
from shaping.reward.manager import RewardManager
from shaping.reward.spec import RewardSpec, TermSpec

_Plan = tuple[Evaluator, Callable[[], dict[str, Any]], dict[str, Term]]
"""An evaluator, the call that scores the policy, and the terms as training left them."""


def main(overrides: list[str]) -> int:
    one_thread()
    named, changes = folders_and_overrides(
        [override for override in overrides if not is_config_file(override)]
    )
    changes += filter(is_config_file, overrides)
    if len(named) != 1:
        raise BadInput(
            "evaluate takes one run folder, model.zip or file.py:name: evaluate RUN [KEY=VALUE ...]"
        )
    evaluator, play, trained = (_of_file if is_policy_file(str(named[0])) else _of_run)(named[0], changes)
    require_writable(evaluator.settings.out)
    with closing(evaluator):
        evaluator.watch = video = _FirstEpisode(evaluator, trained)
        try:
            scores = play()
        except Misfit as error:
            raise BadInput(str(error)) from None
    folder, seed = new_folder(evaluator.settings.out, "evaluate"), evaluator.seeds[0]
    write_json(folder / "evaluation.json", scores)
    pictures.Camera(evaluator.task).write_gif({f"Seed {seed}": video.episode}, seed, folder / "policy.gif")
    say(", ".join(f"{name} {value:.6g}" for name, value in scores.items() if isinstance(value, int | float)))
    say(str(folder))
    return 0


def _of_run(folder: Path, changes: list[str]) -> _Plan:
    run, keys = SavedRun(folder, changes), set(map(key_of, changes))
    run.refuse_to_write_inside()
    if run.changed and "env.id" not in keys:
        _refuse_another_task(SavedRun(folder))
    evaluator = _evaluator(run, same=not keys & {"eval.episodes", "env.processes"})
    trained = run.trained_terms
    return evaluator, lambda: evaluator(*run.agent, trained), trained


def _of_file(file: Path, overrides: list[str]) -> _Plan:
    config = compose(overrides, fitted_alone)
    task = build_task(checked(Settings, config))
    settings = checked(Settings, with_matches(config, task))
    policy = policy_from_file(str(file), "policy", task, settings.eval.deterministic)
    is_open = task.is_batched and config["n_envs"] == AUTO
    evaluator = Evaluator(settings, task, envs_for(settings.eval.episodes) if is_open else None)
    return evaluator, lambda: evaluator.scores(policy), {}


def _evaluator(run: SavedRun, same: bool) -> Evaluator:
    """The `same` plays as many episodes at once as training's own, whose draws and rounding then repeat."""
    _ = run.agent  # Loaded now, while no simulator is open.
    num_envs = run.result.get("eval_copies", None if run.task.is_batched else run.task.evaluation_envs)
    return Evaluator(run.settings, run.task, num_envs if same else None)


def _refuse_another_task(run: SavedRun) -> None:
    """An edit may have left the task alone. The stored evaluation then repeats."""
    with closing(_evaluator(run, same=True)) as evaluator:
        returns = evaluator(*run.agent, run.trained_terms)["returns"]
    if not np.allclose(returns, (run.result.get("eval") or {}).get("returns", np.nan), rtol=1e-4):
        raise BadInput(
            f"{', '.join(run.changed)} changed since training, and the stored evaluation does not repeat. "
            f"To score the agent on the task as it is now, add env.id={run.settings.env.id}"
        )


class _FirstEpisode:
    """Notes the base reward along an episode, and the reward of each term, `trained` if it was."""

    def __init__(self, evaluator: Evaluator, trained: dict[str, Term]) -> None:
        self._evaluator, self._trained = evaluator, trained
        self._manager: RewardManager | None = None
        self.episode: dict[str, Any] = {"actions": [], "rewards": {"base reward": []}}

    def _shown(self) -> RewardSpec:
        """With titles for names. An annealed term would show only zeros, so it is at its full weight."""
        settings, shown = self._evaluator.settings, {}
        for name, entry in reward_spec(settings, self._evaluator.task).terms.items():
            title = f"{name} ({'advice' if entry.is_advice else 'not annealed'})" if entry.anneal else name
            term = AsTrained(self._trained[name]) if name in self._trained else entry.term
            weight = entry.scale * replace(entry, anneal=None).factor_at(settings.steps)
            shown[title if entry.scale else f"{name} (only logged)"] = TermSpec(
                term, weight if entry.scale else 1.0
            )
        return RewardSpec(shown)

    def __call__(self, step: Step) -> None:
        actions, rewards, settings = (
            self.episode["actions"],
            self.episode["rewards"],
            self._evaluator.settings,
        )
        rewards["base reward"].append(float(step.base_reward[0]))
        try:
            with private_randomness(len(actions)):
                if not actions:
                    self._manager = RewardManager(self._shown(), self._evaluator.context(1), settings.seed)
                    self._manager.reset(step.obs, np.ones(1, bool))
                if self._manager is not None:
                    self._manager.reward(step)
                    for title, reward in zip(
                        self._manager.terms, self._manager.last_rewards[1:, 0], strict=True
                    ):
                        rewards.setdefault(title, []).append(float(reward))
        except Exception as error:  # The evaluation itself needs none of the terms.
            self._manager, self.episode["rewards"] = None, {"base reward": rewards["base reward"]}
            warn(f"the video leaves terms out: {error}")
        actions.append(step.action[0])
