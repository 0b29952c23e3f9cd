"""The `evaluate` verb: score a saved run, a model or a function, and film its first episode."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands import pictures
from experiments.display import say, warn
from experiments.envs.catalog import build_task
from experiments.errors import BadInput
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.settings.words import folders_and_words, is_config_file, key_of
from experiments.storage.run_folder import new_folder, write_json
from experiments.training.evaluator import Evaluator
from experiments.training.experiment import one_thread
from experiments.training.fitting import with_matches
from experiments.training.policies import file_player, is_policy_file
from experiments.training.saved import SavedRun
from experiments.training.terms import logged_terms, unpaid_names
from shaping import Step
from shaping.auditing.players import Misfit
from shaping.randomness import private_randomness
from shaping.term import set_up


def main(words: list[str]) -> int:
    one_thread()
    named, changes = folders_and_words([each for each in words if not is_config_file(each)])
    changes += filter(is_config_file, words)
    if len(named) != 1:
        raise BadInput(
            "evaluate takes one run folder, model.zip or file.py:name: evaluate RUN [KEY=VALUE ...]"
        )
    evaluator, play = (_of_file if is_policy_file(str(named[0])) else _of_run)(named[0], changes)
    with closing(evaluator):
        evaluator.watch = film = _Film(evaluator)
        try:
            scores = play()
        except Misfit as error:
            raise BadInput(str(error)) from None
    folder, seed = new_folder(evaluator.settings.out, "evaluate"), evaluator.seeds[0]
    write_json(folder / "evaluation.json", scores)
    pictures.Camera(evaluator.task).write_gif({f"Seed {seed}": film.episode}, seed, folder / "policy.gif")
    say(", ".join(f"{name} {value:.6g}" for name, value in scores.items() if isinstance(value, int | float)))
    say(str(folder))
    return 0


def _of_run(folder: Path, changes: list[str]) -> tuple[Evaluator, Callable[[], dict[str, Any]]]:
    run, keys = SavedRun(folder, changes), set(map(key_of, changes))
    run.refuse_to_write_inside()
    if run.changed and "env.id" not in keys:
        _refuse_another_task(SavedRun(folder))
    evaluator = _evaluator(run, same=not keys & {"eval.episodes", "env.processes"})
    return evaluator, lambda: evaluator(*run.agent)


def _of_file(file: Path, words: list[str]) -> tuple[Evaluator, Callable[[], dict[str, Any]]]:
    config = compose(words)
    task = build_task(checked(Settings, config))
    settings = checked(Settings, with_matches(config, task))
    player = file_player(str(file), "policy", task, settings.eval.deterministic)
    evaluator = Evaluator(settings, task)
    return evaluator, lambda: evaluator.scores(player)


def _evaluator(run: SavedRun, same: bool) -> Evaluator:
    """The `same` plays as many episodes at once as training's own, whose draws and rounding then repeat."""
    _ = run.agent  # Loaded now, while no simulator is open.
    copies = run.result.get("eval_copies", run.task.evaluation_copies) if same else None
    return Evaluator(run.settings, run.task, copies)


def _refuse_another_task(run: SavedRun) -> None:
    """An edit may have left the task alone. The stored evaluation then repeats."""
    with closing(_evaluator(run, same=True)) as evaluator:
        returns = evaluator(*run.agent)["returns"]
    if not np.allclose(returns, (run.result.get("eval") or {}).get("returns", np.nan), rtol=1e-4):
        raise BadInput(
            f"{', '.join(run.changed)} changed since training, and the stored evaluation does not repeat. "
            f"To score the agent on the task as it is now, add env.id={run.settings.env.id}"
        )


class _Film:
    """Notes the base reward along an episode, and what each term would pay at the start of training."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self.episode: dict[str, Any] = {"actions": [], "rewards": {"base reward": []}}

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
                    terms = logged_terms(settings, self._evaluator.task)
                    self._terms = set_up(terms, self._evaluator.context(1), settings.seed)
                    for term in self._terms.values():
                        term.reset(step.obs, np.ones(1, bool))
                for name, term in self._terms.items():
                    title = name + " (not paid)" * (name in unpaid_names(settings))
                    rewards.setdefault(title, []).append(float(term(step)[0]))
        except Exception as error:  # The evaluation itself needs none of the terms.
            self._terms, self.episode["rewards"] = {}, {"base reward": rewards["base reward"]}
            warn(f"the film leaves terms out: {error}")
        actions.append(step.action[0])
