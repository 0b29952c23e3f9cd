"""The `evaluate` command: score a saved run, a model or a function, and draw a video and maps of it."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.display import say
from experiments.envs.batched import envs_for
from experiments.envs.catalog import build_task
from experiments.errors import BadInput
from experiments.pictures.deadline import Deadline
from experiments.pictures.first_episode import FirstEpisode
from experiments.pictures.maps import write_maps
from experiments.pictures.video import Camera
from experiments.settings.composing import compose
from experiments.settings.overrides import folders_and_overrides, is_config_file, key_of
from experiments.settings.schema import AUTO, Settings, checked
from experiments.settings.stored import read_stored
from experiments.storage.run_folder import new_folder, require_writable, write_json
from experiments.training.evaluator import Evaluator
from experiments.training.experiment import one_thread
from experiments.training.fitting import fitted_alone, with_matches
from experiments.training.policies import is_policy_file, policy_from_file
from experiments.training.positions import check_position
from experiments.training.saved import SavedRun
from shaping import Term
from shaping.policy import Misfit
from shaping.rollout import Policy


class _Plan(NamedTuple):
    evaluator: Evaluator
    score: Callable[[], dict[str, Any]]
    policy: Policy
    trained: dict[str, Term]
    """The terms as training left them."""
    run: Path | None
    """The folder with training's visits, if they were on this task."""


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
    evaluator, score, policy, trained, run = (_of_file if is_policy_file(str(named[0])) else _of_run)(
        named[0], changes
    )
    require_writable(evaluator.settings.out)
    check_position(evaluator.task)
    with closing(evaluator):
        evaluator.watch = video = FirstEpisode(evaluator, trained)
        try:
            scores = score()
        except Misfit as error:
            raise BadInput(str(error)) from None
        folder, seed = new_folder(evaluator.settings.out, "evaluate"), evaluator.seeds[0]
        write_json(folder / "evaluation.json", scores)
        write_maps(evaluator, policy, trained, run, folder / "maps.png", Deadline())
    Camera(evaluator.task).write_gif({f"Seed {seed}": video.episode}, seed, folder / "policy.gif")
    say(", ".join(f"{name} {value:.6g}" for name, value in scores.items() if isinstance(value, int | float)))
    say(str(folder))
    return 0


def _of_run(folder: Path, changes: list[str]) -> _Plan:
    run, keys = SavedRun(folder, changes), set(map(key_of, changes))
    run.refuse_to_write_inside()
    if run.changed and "env.id" not in keys:
        _refuse_another_task(SavedRun(folder))
    evaluator = _evaluator(run, same=not keys & {"eval.episodes", "env.processes"})
    trained, stored = run.trained_terms, read_stored(folder / "config.yaml")["env"]
    is_same_task = all(run.config["env"][key] == stored[key] for key in ("id", "kwargs"))
    return _Plan(
        evaluator,
        lambda: evaluator(*run.agent, trained),
        evaluator.policy_of(*run.agent),
        trained,
        folder if is_same_task else None,
    )


def _of_file(file: Path, overrides: list[str]) -> _Plan:
    config = compose(overrides, fitted_alone)
    task = build_task(checked(Settings, config))
    settings = checked(Settings, with_matches(config, task))
    policy = policy_from_file(str(file), "policy", task, settings.eval.deterministic)
    is_open = task.is_batched and config["n_envs"] == AUTO
    evaluator = Evaluator(settings, task, envs_for(settings.eval.episodes) if is_open else None)
    return _Plan(evaluator, lambda: evaluator.scores(policy), policy, {}, None)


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
