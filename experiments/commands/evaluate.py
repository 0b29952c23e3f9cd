"""The `evaluate` verb: play a saved run's evaluation again."""

import pickle
from pathlib import Path

import torch
from gymnasium.spaces import flatdim

from experiments.commands import pictures
from experiments.display import say
from experiments.envs.catalog import build_task
from experiments.errors import BadInput
from experiments.settings.composing import read_yaml
from experiments.settings.overrides import folders_and_settings
from experiments.settings.roles import role_of
from experiments.settings.schema import Settings, checked
from experiments.settings.tree import assign
from experiments.settings.user_code import source_hashes
from experiments.storage.run_folder import FORMAT, new_folder, read_result, write_json
from experiments.training.agent import choose_device, load_agent
from experiments.training.evaluator import Evaluator
from experiments.training.experiment import one_thread


def main(words: list[str]) -> int:
    folders, overrides = folders_and_settings(words)
    if len(folders) != 1:
        raise BadInput("evaluate takes one run folder: evaluate RUN [KEY=VALUE ...]")
    (run,) = folders
    for name in ("config.yaml", "model.zip"):
        if not (run / name).is_file():
            raise BadInput(f"{run} has no {name}. Name one run's folder, as printed at the end of the run")
    result = read_result(run)
    if result.get("format", FORMAT) != FORMAT:
        raise BadInput(f"{run} has format {result['format']}, and this version reads format {FORMAT}")
    config = read_yaml(run / "config.yaml", "RUN") | {"out": "runs", "device": "auto"}
    for key, value in overrides.items():
        if not role_of(key).evaluate:
            raise BadInput(
                f"{key} cannot change for a trained run. Choices: eval.*, env.*, seed, device, out"
            )
        assign(config, key, value)
    settings = checked(Settings, config)
    if Path(settings.out).expanduser().resolve().is_relative_to(run.resolve()):
        raise BadInput(f"out={settings.out} is inside the run, which is never altered: choose another folder")

    one_thread()
    task = build_task(settings)
    evaluator = Evaluator(settings, task)
    observed = task.view.space if task.view else evaluator.engine.observation_space
    # The device that trained, if it is here: another would round, and so play, differently.
    trained_on = result.get("device", "cpu") if torch.cuda.is_available() else "cpu"
    device = trained_on if settings.device == "auto" else choose_device(settings, observed)
    try:
        model = load_agent(settings, run / "model.zip", None, device)
        normalizer = (
            pickle.loads((run / "normalizer.pkl").read_bytes()) if settings.env.normalize_obs else None
        )
    except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
        raise BadInput(f"{run} cannot be loaded: {error}") from None
    trained, given = (model.observation_space, model.action_space), (observed, evaluator.engine.action_space)
    if list(map(flatdim, trained)) != list(map(flatdim, given)) or type(trained[1]) is not type(given[1]):
        raise BadInput(f"the agent observes and acts in {trained}, and these settings give {given}")
    for key, digest in source_hashes(config).items():
        if key.startswith("env.") and key not in overrides and digest != result.get("sources", {}).get(key):
            say(f"Warning: the file that {key} names has changed since training, so this is another task.")

    scores = evaluator(model, normalizer)
    folder = new_folder(settings.out, "evaluate")
    write_json(folder / "evaluation.json", scores)
    pictures.write_episode(task, evaluator.seeds[0], evaluator.first_actions, folder / "policy.gif")
    say(
        ", ".join(f"{name} {value:.6g}" for name, value in scores.items() if isinstance(value, float))
        + f"\n{folder}"
    )
    return 0
