"""The `evaluate` verb: play a saved run's evaluation again, and film its first episode."""

from contextlib import closing
from typing import Any

import numpy as np

from experiments.commands import pictures
from experiments.display import say, warn
from experiments.errors import BadInput
from experiments.settings.words import folders_and_words, key_of
from experiments.storage.run_folder import new_folder, write_json
from experiments.training.evaluator import Evaluator
from experiments.training.experiment import one_thread
from experiments.training.saved import SavedRun
from experiments.training.terms import logged_terms, unpaid_names
from shaping import Step
from shaping.randomness import private_randomness
from shaping.term import set_up


def main(words: list[str]) -> int:
    folders, changes = folders_and_words(words)
    if len(folders) != 1:
        raise BadInput("evaluate takes one run folder: evaluate RUN [KEY=VALUE ...]")
    one_thread()
    run, keys = SavedRun(folders[0], changes), set(map(key_of, changes))
    run.refuse_to_write_inside()
    if run.changed and "env.id" not in keys:
        _refuse_another_task(SavedRun(folders[0]))
    with closing(_evaluator(run, same=not keys & {"eval.episodes", "env.processes"})) as evaluator:
        evaluator.watch = film = _Film(run, evaluator)
        scores = evaluator(*run.agent)
    folder, seed = new_folder(run.settings.out, "evaluate"), evaluator.seeds[0]
    write_json(folder / "evaluation.json", scores)
    pictures.write_side_by_side(run.task, [(f"Seed {seed}", film.episode)], seed, folder / "policy.gif")
    say(", ".join(f"{name} {value:.6g}" for name, value in scores.items() if isinstance(value, int | float)))
    say(str(folder))
    return 0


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

    def __init__(self, run: SavedRun, evaluator: Evaluator) -> None:
        self._run, self._evaluator = run, evaluator
        self.episode: dict[str, Any] = {"actions": [], "rewards": {"base reward": []}}

    def __call__(self, step: Step) -> None:
        actions, rewards, settings = self.episode["actions"], self.episode["rewards"], self._run.settings
        rewards["base reward"].append(float(step.base_reward[0]))
        try:
            with private_randomness(len(actions)):
                if not actions:
                    terms = logged_terms(settings, self._run.task)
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
