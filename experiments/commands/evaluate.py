"""The `evaluate` verb: play a saved run's evaluation again, and film its first episode."""

from contextlib import closing
from pathlib import Path

import numpy as np

from experiments.commands import pictures
from experiments.display import say, warn
from experiments.errors import BadInput
from experiments.settings.overrides import folders_and_settings
from experiments.storage.run_folder import new_folder, write_json
from experiments.training.evaluator import Evaluator
from experiments.training.experiment import one_thread
from experiments.training.saved import SavedRun
from experiments.training.terms import logged_terms, unpaid_names
from shaping.randomness import private_randomness
from shaping.term import set_up


def main(words: list[str]) -> int:
    folders, changes = folders_and_settings(words)
    if len(folders) != 1:
        raise BadInput("evaluate takes one run folder: evaluate RUN [KEY=VALUE ...]")
    one_thread()
    run = SavedRun(folders[0], changes)
    settings, task = run.settings, run.task
    if Path(settings.out).expanduser().resolve().is_relative_to(run.folder.resolve()):
        raise BadInput(f"out={settings.out} is inside the run, which is never altered: choose another folder")
    # As many episodes at once as in training's own evaluation, whose draws and rounding then repeat.
    same = not {"eval.episodes", "env.processes"} & changes.keys()
    copies = run.result.get("eval_copies", task.evaluation_copies) if same else None
    agent = run.agent
    with closing(Evaluator(settings, task, copies, filming=True)) as evaluator:
        scores = evaluator(*agent)
    folder = new_folder(settings.out, "evaluate")
    write_json(folder / "evaluation.json", scores)
    episode = {
        "actions": [step.action[0] for step in evaluator.first_episode],
        "rewards": _rewards(run, evaluator),
    }
    seed = evaluator.seeds[0]
    pictures.write_side_by_side(task, [(f"Seed {seed}", episode)], seed, folder / "policy.gif")
    say(", ".join(f"{name} {value:.6g}" for name, value in scores.items() if isinstance(value, int | float)))
    say(str(folder))
    return 0


def _rewards(run: SavedRun, evaluator: Evaluator) -> dict[str, list[float]]:
    """The base reward along the filmed episode, and what each term would pay at the start of training."""
    steps, unpaid = evaluator.first_episode, unpaid_names(run.settings)
    rewards = {"base reward": [float(step.base_reward[0]) for step in steps]}
    try:
        with private_randomness(0):
            terms = set_up(logged_terms(run.settings, run.task), evaluator.context(1), run.settings.seed)
            for name, term in terms.items():
                term.reset(steps[0].obs, np.ones(1, bool))
                rewards[name + " (not paid)" * (name in unpaid)] = [float(term(step)[0]) for step in steps]
    except Exception as error:  # The evaluation itself needs none of the terms.
        warn(f"the film leaves terms out: {error}")
    return rewards
