"""A term's state as data, apart from this project's classes and from the task that it runs on."""

import copy
import inspect
import pickle
import sys
from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
import torch
from stable_baselines3.common.running_mean_std import RunningMeanStd

from shaping.terms.base import Component, View
from shaping.user_files import is_ours

_OF_THE_MACHINE = ("device", "_device")


def _is_ours(value: Any) -> bool:
    """Whether it is a part that building the term makes again. A user's function or object is not."""
    if isinstance(value, Component) and value.saves_attributes:
        return True
    owner = value.func if isinstance(value, partial) else value
    return is_ours(getattr(sys.modules.get(getattr(owner, "__module__", "")), "__file__", None) or "/")


def state_of(part: Any) -> Any:
    """Our own objects become dicts of their attributes, and our functions None. The rest stays as it is."""
    if isinstance(part, torch.nn.Module | torch.optim.Optimizer):
        return part.state_dict()
    if not _is_ours(part):
        if isinstance(part, Component) and hasattr(part, "context"):  # The view holds our functions.
            part = copy.copy(part)
            part.context = replace(part.context, view=None)
        return part
    if isinstance(part, View | partial) or inspect.isroutine(part):
        return None
    states = {name: state_of(value) for name, value in part.__getstate__().items()}
    return {name: state for name, state in states.items() if _can_be_saved(state)}


def _can_be_saved(state: Any) -> bool:
    """A user's function may hold a lock or a socket. It is then loaded afresh, and the rest is kept."""
    try:
        return isinstance(state, np.ndarray | dict) or bool(cloudpickle.dumps(state))
    except (TypeError, pickle.PicklingError):
        return False


def restore(part: Any, state: Any) -> Any:
    """Put `state` into a part that was built and set up as the saved one was, and return the part."""
    if isinstance(part, torch.nn.Module | torch.optim.Optimizer):
        part.load_state_dict(state)
    elif isinstance(part, np.random.Generator):  # Several parts may share it.
        part.bit_generator.state = state.bit_generator.state
    elif not _is_ours(part):
        if isinstance(state, Component) and hasattr(state, "context"):
            state.context = replace(state.context, view=part.context.view, device=part.context.device)
        return state
    elif state is not None:
        kept = {name: value for name, value in state.items() if name not in _OF_THE_MACHINE}
        vars(part).update({name: restore(vars(part).get(name), value) for name, value in kept.items()})
    return part


def without_nan(states: dict[str, Any]) -> dict[str, Any]:
    """A step that failed may have left a NaN in a running sum. Such an attribute is left to start afresh."""
    return {
        name: without_nan(state) if _is_of_attributes(state) else state
        for name, state in states.items()
        if _is_of_attributes(state) or not _holds_nan(state)
    }


def _is_of_attributes(state: Any) -> bool:
    return isinstance(state, dict) and "context" in state


def _holds_nan(state: Any) -> bool:
    if isinstance(state, dict | list | tuple):
        return any(map(_holds_nan, state.values() if isinstance(state, dict) else state))
    if isinstance(state, Component | RunningMeanStd):
        return _holds_nan(vars(state))
    if isinstance(state, torch.Tensor):
        return bool(state.isnan().any())
    is_real = isinstance(state, float | np.floating) or (
        isinstance(state, np.ndarray) and state.dtype.kind == "f"
    )
    return is_real and bool(np.isnan(state).any())
