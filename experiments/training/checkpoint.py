"""All that a run needs to go on, in one file that is replaced atomically."""

import io
import pickle
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from experiments.storage.run_folder import atomic
from experiments.training.agent import fit_to_budget, load_agent
from experiments.training.experiment import Experiment
from experiments.training.terms import unpaid_names
from shaping import state as term_state
from shaping.randomness import random_state, restore_random_state

NAME = "checkpoint.pkl"
_FORMAT = 3
_PARTS = "shaping_parts"  # What each term paid, by term, row and copy.
_OF_THE_MODEL = ("device", "observation_space", "action_space")


def save(folder: Path, experiment: Experiment, position: dict[str, Any]) -> None:
    """`position` is the trainer's own, and comes back from `restore`."""
    normalizer = experiment.stack.normalizer
    state = {
        "format": _FORMAT,
        "model": experiment.model_bytes(),
        "replay_buffer": _filled(getattr(experiment.model, "replay_buffer", None)),
        "normalizer": normalizer
        and {name: getattr(normalizer, name, None) for name in ("obs_rms", "ret_rms")},
        "terms": _state_of(experiment.stack.shaped.terms),
        "limits": _state_of(experiment.stack.shaped.limits),
        "random": random_state(),
        "position": position,
    }
    with atomic(folder / NAME) as file:
        cloudpickle.dump(state, file)


def _filled(buffer: Any) -> dict[str, Any] | None:
    """A replay buffer's attributes, without the rows that it has yet to use."""
    if buffer is None:
        return None
    rows = slice(None if buffer.full else buffer.pos + 1)

    def cut(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cut(name, part) for key, part in value.items()}
        if not isinstance(value, np.ndarray):
            return value
        return (
            value[:, rows] if name == _PARTS else value[rows] if len(value) == buffer.buffer_size else value
        )

    return {name: cut(name, value) for name, value in vars(buffer).items() if name not in _OF_THE_MODEL}


def _refilled(empty: Any, saved: Any, name: str, size: int) -> Any:
    if isinstance(saved, dict) and isinstance(empty, dict):
        return {key: _refilled(empty.get(key), part, name, size) for key, part in saved.items()}
    if name == _PARTS:
        empty = np.zeros((len(saved), size, saved.shape[2]))
    if not (isinstance(saved, np.ndarray) and isinstance(empty, np.ndarray)) or saved.shape == empty.shape:
        return saved
    empty[tuple(map(slice, saved.shape))] = saved
    return empty


def _state_of(terms: dict[str, Any]) -> dict[str, Any]:
    return {name: term_state.state_of(term) for name, term in terms.items()}


def restore(folder: Path, experiment: Experiment) -> dict[str, Any] | None:
    """Episodes that were under way are cut, and start again on new seeds."""
    if not (folder / NAME).exists():
        return None
    try:
        with (folder / NAME).open("rb") as file:
            state = pickle.load(file)
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"{folder / NAME} is damaged ({error}): delete it to start this run again") from None
    if state["format"] > _FORMAT:
        raise ValueError(f"{folder / NAME} has format {state['format']}: upgrade shaping-lab")
    settings, stack = experiment.settings, experiment.stack
    if state["format"] == 1:  # It held the terms themselves.
        state["terms"] = _state_of(pickle.loads(state["terms"])["terms"])
        # Those at scale 0 are now built at scale 1, to be logged. They start afresh.
        state["terms"] = {
            name: each for name, each in state["terms"].items() if name not in unpaid_names(settings)
        }
    for name, saved in state["terms"].items():
        stack.shaped.terms[name] = term_state.restore(stack.shaped.terms[name], saved)
    for name, saved in state.get("limits", {}).items():
        term_state.restore(stack.shaped.limits[name], saved)
    for name, statistics in (state["normalizer"] or {}).items():
        setattr(stack.normalizer, name, statistics)
    model: Any = load_agent(
        settings, experiment.task, io.BytesIO(state["model"]), stack.outermost, stack.device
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
    experiment.model = model
    stack.shaped.count_from(model.num_timesteps)
    stack.engine.steps = model.num_timesteps
    experiment.connect()
    stack.engine.seeds = experiment.task.training_seeds(settings, model.num_timesteps)
    restore_random_state(state["random"])
    model.action_space.seed(settings.seed + model.num_timesteps)
    position: dict[str, Any] = state["position"]
    return position
