"""Copy a user's function together with the state that it keeps.

`copy.deepcopy` returns a function as it is, so a probe of the copy would change a counter in the
original's closure or module, and with it the training that follows.
"""

import copy
import random
from collections import deque
from functools import partial
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

_DATA = (
    dict,
    list,
    set,
    deque,
    np.ndarray,
    np.random.Generator,
    np.random.RandomState,
    random.Random,
    SimpleNamespace,
)


def private_copy(value: Any, memo: dict[int, Any]) -> Any:
    """`deepcopy`, except that a function also gets its own closure, defaults and module variables."""
    if id(value) in memo:
        return memo[id(value)]
    if isinstance(value, partial):
        function, *args = (private_copy(item, memo) for item in (value.func, *value.args))
        return partial(
            function, *args, **{key: private_copy(item, memo) for key, item in value.keywords.items()}
        )
    if not isinstance(value, FunctionType):
        return copy.deepcopy(value, memo)
    if (value.__module__ or "").partition(".")[0] in ("shaping", "experiments"):
        return value  # The project's own functions keep no state.

    return _copy_function(value, memo)


def _copy_function(value: FunctionType, memo: dict[int, Any]) -> FunctionType:
    """Functions that shared a module or a closure cell still share its copy, by way of `memo`."""
    namespace = memo.setdefault(id(value.__globals__), dict(value.__globals__))
    old_cells = value.__closure__ or ()
    new_cells = [cell for cell in old_cells if id(cell) not in memo]
    cells = tuple(memo.setdefault(id(cell), CellType()) for cell in old_cells)
    clone = memo[id(value)] = FunctionType(value.__code__, namespace, value.__name__, None, cells)
    clone.__defaults__ = copy.deepcopy(value.__defaults__, memo)
    clone.__kwdefaults__ = copy.deepcopy(value.__kwdefaults__, memo)
    clone.__dict__.update(copy.deepcopy(value.__dict__, memo))
    for cell in new_cells:
        memo[id(cell)].cell_contents = _copy_if_state(cell.cell_contents, value, memo)
    for name in _global_names(value.__code__) & value.__globals__.keys():
        namespace[name] = _copy_if_state(value.__globals__[name], value, memo)
    return clone


def _global_names(code: Any) -> set[str]:
    """The global names that a function may read, in nested functions too."""
    nested = (_global_names(const) for const in code.co_consts if hasattr(const, "co_names"))
    return set(code.co_names).union(*nested)


def _copy_if_state(value: Any, owner: FunctionType, memo: dict[int, Any]) -> Any:
    """Copy data, and the functions and objects of the owner's module. Libraries stay shared."""
    module = value.__module__ if isinstance(value, FunctionType) else type(value).__module__
    return private_copy(value, memo) if isinstance(value, _DATA) or module == owner.__module__ else value
