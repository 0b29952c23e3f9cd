"""Copy a user's function together with the state that it keeps.

`copy.deepcopy` returns a function as it is, so a probe of the copy would change a counter in the
original's closure or module, and with it the training that follows. A round trip through cloudpickle is no
better: it gives back the very same class, with its methods bound to the copy's globals.
"""

import copy
import enum
import random
import sys
from collections import deque
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace, new_class
from typing import Any

import gymnasium as gym
import numpy as np

from shaping.user_files import is_ours, is_users

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_DATA = (dict, list, set, deque, np.ndarray, SimpleNamespace, *_GENERATORS)
Memo = dict[int, Any]


def private_copy(value: Any, memo: Memo) -> Any:
    """`deepcopy`, except that a function also gets its own closure, defaults and module variables."""
    if id(value) in memo:
        return memo[id(value)]
    if isinstance(value, partial):
        function, *args = (private_copy(item, memo) for item in (value.func, *value.args))
        return partial(
            function, *args, **{key: private_copy(item, memo) for key, item in value.keywords.items()}
        )
    if isinstance(value, MethodType):
        return MethodType(private_copy(value.__func__, memo), private_copy(value.__self__, memo))
    if isinstance(value, FunctionType):  # The project's own functions keep no state.
        return value if is_ours(value.__code__.co_filename) else _copy_function(value, memo)
    clone = copy.deepcopy(value, memo)
    if clone is not value and (kind := class_copy(type(value), memo)) is not type(clone):
        clone.__class__ = kind
    return clone


def class_copy(kind: type, memo: Memo) -> type:
    """For a user's class, a subclass with variables of its own, whose methods have their own globals."""
    if id(kind) in memo:
        return memo[id(kind)]  # type: ignore[no-any-return]
    if not _is_users(kind) or issubclass(kind, gym.Env | enum.Enum | tuple) or hasattr(kind, "__slots__"):
        return kind
    clone = memo[id(kind)] = new_class(kind.__name__, (kind,))
    clone.__module__ = kind.__module__
    members = {
        name: item for base in kind.__mro__[::-1] if _is_users(base) for name, item in vars(base).items()
    }
    for name, member in members.items():
        if isinstance(member, (FunctionType, *_DATA)) and (callable(member) or not name.startswith("__")):
            setattr(clone, name, private_copy(member, memo))
    return clone


def _is_users(owner: Any) -> bool:
    """Of a module, or of the one that defines a class or a function. Code typed in has no file."""
    module = owner if isinstance(owner, ModuleType) else sys.modules.get(owner.__module__)
    file = getattr(module, "__file__", None)
    return is_users(file) if file else module is None or module.__name__ == "__main__"


def _copy_function(value: FunctionType, memo: Memo) -> FunctionType:
    """Functions that shared a module or a closure cell still share its copy, by way of `memo`."""
    namespace = memo.setdefault(id(value.__globals__), dict(value.__globals__))
    old_cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
    new_cells = [cell for name, cell in old_cells.items() if id(cell) not in memo and name != "__class__"]
    memo.update({id(cell): CellType() for cell in new_cells})
    cells = tuple(memo.get(id(cell), cell) for cell in old_cells.values())
    clone = memo[id(value)] = FunctionType(value.__code__, namespace, value.__name__, None, cells)
    clone.__defaults__ = copy.deepcopy(value.__defaults__, memo)
    clone.__kwdefaults__ = copy.deepcopy(value.__kwdefaults__, memo)
    clone.__dict__.update(copy.deepcopy(value.__dict__, memo))
    names = _global_names(value.__code__)
    for cell in new_cells:
        memo[id(cell)].cell_contents = _copy_if_state(cell.cell_contents, value, names, memo)
    for name in names & value.__globals__.keys():
        namespace[name] = _copy_if_state(value.__globals__[name], value, names, memo)
    return clone


def _global_names(code: Any) -> set[str]:
    """The globals and attributes that a function may read, in nested functions too."""
    nested = (_global_names(const) for const in code.co_consts if hasattr(const, "co_names"))
    return set(code.co_names).union(*nested)


class _Module:
    """Stands for a user's module. Its variables are the globals of that module's copied functions."""


def _copy_if_state(value: Any, owner: FunctionType, names: set[str], memo: Memo) -> Any:
    """Copy data, and all that the user's code defines. Libraries stay shared."""
    if isinstance(value, ModuleType) and _is_users(value):
        clone = _Module()
        clone.__dict__ = memo.setdefault(id(vars(value)), dict(vars(value)))
        for name in names & vars(value).keys():
            setattr(clone, name, _copy_if_state(getattr(value, name), owner, names - {name}, memo))
        return clone
    if isinstance(value, type):
        return class_copy(value, memo)
    source = value if isinstance(value, FunctionType) else type(value)
    is_own = source.__module__ == owner.__module__ or _is_users(source)
    if isinstance(value, (*_DATA, partial)) or (is_own and not isinstance(value, gym.Env)):
        return private_copy(value, memo)
    memo.setdefault(id(memo), []).append(value)  # Where `deepcopy` lists what it has met.
    return value
