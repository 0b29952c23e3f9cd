"""All that a run needs to go on, in one file that is replaced atomically."""

import io
import pickle
from pathlib import Path
from typing import Any

import cloudpickle

from experiments.storage.run_folder import atomic
from experiments.training.agent import load_agent
from experiments.training.experiment import Experiment
from experiments.training.terms import unpaid_names
from shaping import state as term_state
from shaping.randomness import random_state, restore_random_state

NAME = "checkpoint.pkl"
_FORMAT = 2


def save(folder: Path, experiment: Experiment, position: dict[str, Any]) -> None:
    """`position` is the trainer's own, and comes back from `restore`. A user's term may refuse to pickle."""
    normalizer = experiment.stack.normalizer
    state = {
        "format": _FORMAT,
        "model": experiment.model_bytes(),
        "replay_buffer": getattr(experiment.model, "replay_buffer", None),
        "normalizer": normalizer
        and {name: getattr(normalizer, name, None) for name in ("obs_rms", "ret_rms")},
        "terms": _state_of(experiment.stack.shaped.terms),
        "random": random_state(),
        "position": position,
    }
    with atomic(folder / NAME) as file:
        cloudpickle.dump(state, file)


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
    for name, statistics in (state["normalizer"] or {}).items():
        setattr(stack.normalizer, name, statistics)
    model: Any = load_agent(settings, io.BytesIO(state["model"]), stack.outermost, stack.device)
    if (buffer := state["replay_buffer"]) is not None:
        # A return over several steps must not run on into the episode that starts now.
        running = buffer.dones[buffer.pos - 1] == 0
        if buffer.handle_timeout_termination:
            buffer.dones[buffer.pos - 1, running] = buffer.timeouts[buffer.pos - 1, running] = 1
        model.replay_buffer, buffer.device = buffer, model.device
    experiment.model = model
    stack.shaped.steps = stack.engine.steps = model.num_timesteps
    experiment.connect()
    stack.engine.seeds = experiment.task.training_seeds(settings, model.num_timesteps)
    restore_random_state(state["random"])
    model.action_space.seed(settings.seed + model.num_timesteps)
    position: dict[str, Any] = state["position"]
    return position
