"""All that a run needs to go on, in one file that is replaced atomically."""

import io
import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from agents.device_replay import OnDevice
from experiments.errors import BadInput
from experiments.settings.stored import read_record
from experiments.storage import term_images, visits
from experiments.storage.lineage import extends
from experiments.storage.run_folder import atomic
from experiments.training.agent import fit_to_budget, load_agent
from experiments.training.experiment import Experiment
from experiments.training.trained_state import state_to_go_on, states_of, statistics_of, write_state
from experiments.training.trained_terms import bonus_in
from shaping.arrays import as_numpy
from shaping.pickles import Pickler, Unpickler
from shaping.randomness import private_randomness, random_state, restore_random_state
from shaping.reward.spec import TermSpec
from shaping.terms import state as term_state

NAME = "checkpoint.pkl"
_FORMAT = 4
_PARTS = ("reward_parts", "head_rewards", "shaping_parts")  # [parts, rows, envs]. The last is of format 3.
_OF_STEPS = ("learning_rate", "n_steps", "exploration_fraction")  # They may follow from the run's length.
_OF_THE_MODEL = ("device", "observation_space", "action_space")


def save(folder: Path, experiment: Experiment, position: dict[str, Any], after_failure: bool = False) -> None:
    """`position` is the trainer's own, and comes back from `restore`."""
    model, stack = experiment.model, experiment.stack
    has_ended = model.num_timesteps >= experiment.settings.steps
    terms, limits = states_of(stack.shaped.manager.terms), states_of(stack.shaped.limits)
    state = {
        "format": _FORMAT,
        "model": experiment.model_bytes(),
        "replay_buffer": None if has_ended else _filled(getattr(model, "replay_buffer", None)),
        "normalizer": statistics_of(stack.normalizer),
        "terms": term_state.without_nan(terms) if after_failure else terms,
        "limits": term_state.without_nan(limits) if after_failure else limits,
        "random": random_state(),
        "position": position,
    }
    with atomic(folder / NAME) as file:
        Pickler(file).dump(state)


def save_agent(folder: Path, experiment: Experiment) -> None:
    """What `evaluate` opens. It never replaces an agent that has trained as long, or longer."""
    if _steps_of_agent(folder) >= experiment.model.num_timesteps > 0:
        return
    write_state(folder, experiment.normalizer, experiment.trained_terms, experiment.stack.shaped.limits)
    with atomic(folder / "model.zip") as file:
        file.write(experiment.model_bytes())


def _steps_of_agent(folder: Path) -> int:
    try:
        with zipfile.ZipFile(folder / "model.zip") as archive:
            return int(json.loads(archive.read("data"))["num_timesteps"])
    except (FileNotFoundError, zipfile.BadZipFile):
        return 0


def _unpickled(data: bytes) -> Any:
    return Unpickler(io.BytesIO(data)).load()


def _filled(buffer: Any) -> dict[str, Any] | None:
    """A replay buffer's attributes, without the rows that it has yet to use."""
    if buffer is None:
        return None
    rows = slice(None if buffer.full else buffer.pos + 1)

    def cut(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cut(name, part) for key, part in value.items()}
        if isinstance(value, OnDevice):
            return as_numpy(value[rows])
        if not isinstance(value, np.ndarray):
            return value
        return (
            value[:, rows] if name in _PARTS else value[rows] if len(value) == buffer.buffer_size else value
        )

    return {name: cut(name, value) for name, value in vars(buffer).items() if name not in _OF_THE_MODEL}


def _refilled(empty: Any, saved: Any, name: str, size: int) -> Any:
    if isinstance(saved, dict) and isinstance(empty, dict):
        return {key: _refilled(empty.get(key), part, name, size) for key, part in saved.items()}
    if name in _PARTS:
        empty = np.zeros((len(saved), size, saved.shape[2]))
    is_cut = isinstance(saved, np.ndarray) and isinstance(empty, np.ndarray) and saved.shape != empty.shape
    if not (is_cut or isinstance(empty, OnDevice)):
        return saved
    empty[tuple(map(slice, saved.shape))] = saved
    return empty


def _without_weights(state: Any, spec: TermSpec) -> Any:
    """Up to format 3, a term held its scale, and lay inside the terms that applied its schedules."""
    for _ in spec.schedules:
        state = state["term"]
    return _without_scale(state, spec.scale or 1.0)


def _without_scale(state: Any, scale: float) -> Any:
    if not (isinstance(state, dict) and "context" in state):
        return state
    if "center" in state:  # The running mean of `pbim`.
        state["_mean"] /= scale
    return {name: _without_scale(value, scale) for name, value in state.items() if name != "scale"}


def restore(folder: Path, experiment: Experiment) -> dict[str, Any] | None:
    """Go on from the checkpoint. An agent that has had all its steps is taken as it is, to be evaluated."""
    position, settings = _restore_checkpoint(folder, experiment), experiment.settings
    if _steps_of_agent(folder) < settings.steps:
        return position
    if experiment.model.num_timesteps < settings.steps:  # Earlier releases saved no checkpoint at the end.
        experiment.trained_terms = {}
        position = (position or {}) | {
            "metrics_size": (folder / "metrics.jsonl").read_bytes().rfind(b"\n") + 1,
            "last_rollout": settings.steps,
            "seconds": read_record(folder).get("seconds", 0.0),
        }
    experiment.model = load_agent(
        settings, experiment.task, folder / "model.zip", None, experiment.stack.device
    )
    if experiment.normalizer is not None:
        experiment.normalizer = pickle.loads((folder / "normalizer.pkl").read_bytes())
    return position


def can_resume(folder: Path) -> bool:
    """Whether a run has an agent to go on with: in its checkpoint, or in the run that it trains further."""
    earlier = extends(folder)
    return (folder / NAME).exists() or bool(earlier and (can_resume(earlier) or _has_finished(earlier)))


def _has_finished(folder: Path) -> bool:
    return read_record(folder).get("status") == "finished"


def _read(folder: Path) -> dict[str, Any]:
    try:
        with (folder / NAME).open("rb") as file:
            state: dict[str, Any] = Unpickler(file).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"{folder / NAME} is damaged ({error}): delete it to start this run again") from None
    if state["format"] > _FORMAT:
        raise ValueError(f"{folder / NAME} has format {state['format']}: upgrade shaping-lab")
    return state


def _latest(folder: Path, experiment: Experiment) -> tuple[Path, dict[str, Any]] | None:
    """The run's own state, or else that of the run which it trains further; and the folder that has it."""
    if (folder / NAME).exists():
        return folder, _read(folder)
    if (earlier := extends(folder)) is None:
        return None
    if not earlier.is_dir():
        raise BadInput(f"this run trains {earlier} further, which is gone")
    return (
        (earlier, _of_finished(earlier, experiment))
        if _has_finished(earlier)
        else _latest(earlier, experiment)
    )


def _of_finished(folder: Path, experiment: Experiment) -> dict[str, Any]:
    """A finished run keeps all that a checkpoint has, but for the replay buffer and the random state."""
    result, shaped = read_record(folder), experiment.stack.shaped
    needed = [f"shaping.{name}" for name, term in shaped.manager.terms.items() if bonus_in(term)]
    state = state_to_go_on(
        folder,
        experiment.settings.env.normalize_obs,
        [*needed, *(f"limits.{name}" for name in shaped.limits)],
    )
    with private_randomness((experiment.settings.seed + result["steps"]) % 2**32):
        random = random_state()
    position = {
        "metrics_size": (folder / "metrics.jsonl").stat().st_size,
        "last_rollout": result["steps"],
        "seconds": result["seconds"],
        "levels_met": result.get("eval_seeds_trained_on") or [],
    }
    model = (folder / "model.zip").read_bytes()
    return state | {"model": model, "replay_buffer": None, "random": random, "position": position}


def _copy_history(source: Path, folder: Path) -> None:
    for name in ("metrics.jsonl", visits.NAME):
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)
    if (images := source / term_images.FOLDER).exists():
        shutil.copytree(images, folder / images.name, dirs_exist_ok=True)


def _restore_checkpoint(folder: Path, experiment: Experiment) -> dict[str, Any] | None:
    """Episodes that were under way are cut, and start again on new seeds."""
    if not (latest := _latest(folder, experiment)):
        return None
    source, state = latest
    if source != folder:
        _copy_history(source, folder)
    settings, stack = experiment.settings, experiment.stack
    spec = stack.shaped.manager.spec
    if state["format"] == 1:  # It held the terms themselves.
        state["terms"] = states_of(_unpickled(state["terms"])["terms"])
        # Those at scale 0 are now built at scale 1, to be logged. They start afresh.
        state["terms"] = {name: saved for name, saved in state["terms"].items() if spec.terms[name].scale}
    terms = dict(spec.terms)
    for name, saved in state["terms"].items():
        saved = saved if state["format"] > 3 else _without_weights(saved, terms[name])
        terms[name] = replace(terms[name], term=term_state.restore(terms[name].term, saved))
    for name, saved in state.get("limits", {}).items():
        term_state.restore(spec.constraints[name], saved)
    stack.shaped.manager.use(replace(spec, terms=terms))
    experiment.trained_terms = stack.shaped.manager.terms
    for name, statistics in (state["normalizer"] or {}).items():
        setattr(stack.normalizer, name, statistics)
    of_steps = {
        name: x for name, x in vars(experiment.model).items() if name in _OF_STEPS and source != folder
    }
    model: Any = load_agent(
        settings, experiment.task, io.BytesIO(state["model"]), stack.outermost, stack.device, **of_steps
    )
    fit_to_budget(model, settings.steps)
    if (saved := state["replay_buffer"]) is not None:
        buffer = model.replay_buffer
        for name, value in (saved if state["format"] > 2 else _filled(saved) or {}).items():
            setattr(buffer, name, _refilled(getattr(buffer, name, None), value, name, buffer.buffer_size))
        # A return over several steps must not run on into the episode that starts now.
        running = buffer.dones[buffer.pos - 1] == 0
        if buffer.handle_timeout_termination:
            buffer.dones[buffer.pos - 1, running] = buffer.timeouts[buffer.pos - 1, running] = 1
    elif hasattr(model, "learning_starts") and model.num_timesteps < settings.steps:
        # Its replay buffer is empty, and is first filled as at the start of training.
        model.learning_starts = model.num_timesteps + experiment.model.learning_starts  # type: ignore[attr-defined]
    experiment.model = model
    stack.shaped.count_from(model.num_timesteps)
    stack.engine.steps = model.num_timesteps
    experiment.connect()
    stack.engine.seeds = experiment.task.training_seeds(settings, model.num_timesteps)
    restore_random_state(state["random"])
    model.action_space.seed(settings.seed + model.num_timesteps)
    position: dict[str, Any] = state["position"]
    return position
