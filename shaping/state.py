"""A term's state as data, apart from this project's classes and from the task that it runs on."""

import inspect
from functools import partial
from typing import Any

import numpy as np
import torch

from shaping.term import View


def _is_ours(value: Any) -> bool:
    """Whether it is a part that building the term makes again. A user's function or object is not."""
    owner = value.func if isinstance(value, partial) else value
    return str(getattr(owner, "__module__", "")).startswith(("shaping.", "experiments."))


def state_of(part: Any) -> Any:
    """Our own objects become dicts of their attributes, and our functions None. The rest stays as it is."""
    if isinstance(part, torch.nn.Module | torch.optim.Optimizer):
        return part.state_dict()
    if not _is_ours(part):
        return part
    if isinstance(part, View | partial) or inspect.isroutine(part):
        return None
    return {name: state_of(value) for name, value in part.__getstate__().items()}


def restore(part: Any, state: Any) -> Any:
    """Put `state` into a part that was built and set up as the saved one was, and return the part."""
    if isinstance(part, torch.nn.Module | torch.optim.Optimizer):
        part.load_state_dict(state)
    elif isinstance(part, np.random.Generator):  # Several parts may share it.
        part.bit_generator.state = state.bit_generator.state
    elif not _is_ours(part):
        return state
    elif state is not None:
        vars(part).update({name: restore(vars(part).get(name), value) for name, value in state.items()})
    return part
