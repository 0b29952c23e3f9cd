"""Build the shaping terms that the settings select."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from hydra.utils import get_class

from experiments.envs.task import Task
from experiments.errors import BadInput, unknown
from experiments.settings.schema import PositiveShare, Settings, checked, checked_arguments
from experiments.settings.user_code import load_function
from shaping import BestSoFar, FunctionTerm, ShapedVecEnv, ShapingError, Term, with_form
from shaping.randomness import private_randomness
from shaping.term import NotFinite

_FORM_OPTIONS = ("form", "last", "bound", "delay", "center")
_BONUSES = ("closer", "displaced", "first_action")  # Built-in functions of a Step, not of observations.


def build_terms(settings: Settings, task: Task) -> dict[str, Term]:
    """Fresh terms, with a user's functions loaded anew."""
    terms = {}
    for name, entry in settings.shaping.items():
        try:
            terms[name] = _build(f"shaping.{name}", dict(entry), settings.steps, task)
        except ShapingError as error:
            raise BadInput(f"shaping.{name}.{error}") from None
    return terms


def try_terms(settings: Settings, task: Task) -> None:
    """One step on spare copies, so that a function that cannot work is refused before training."""
    with private_randomness(0):
        for name, term in build_terms(settings, task).items():
            if ":" not in str(reference := settings.shaping[name].get("fn")):
                continue
            engine = task.engine(settings.n_envs, itertools.count())
            try:
                venv = ShapedVecEnv(
                    engine, {name: term}, settings.gamma, horizon=task.horizon, view=task.view
                )
                venv.reset()
                venv.action_space.seed(0)
                venv.step(np.array([venv.action_space.sample() for _ in range(settings.n_envs)]))
            except NotFinite:
                pass  # Training stops there, and names the step.
            except Exception as error:
                cause = (
                    error if isinstance(error, ShapingError) else f"it raised {type(error).__name__}: {error}"
                )
                keys = ", ".join(getattr(engine.observation_space, "keys", tuple)())
                hint = f"\nHere an observation is a dict of {keys}" if keys else ""
                raise BadInput(f"shaping.{name}.fn={reference}: {cause}{hint}") from None
            finally:
                engine.close()


def names_read(settings: Settings, task: Task) -> set[str] | None:
    """The built-in functions and observation keys that the terms use; None if a user's code may use any."""
    names: set[str] = set()
    for entry in settings.shaping.values():
        if ":" in str(entry.get("fn")):
            return None
        if "fn" in entry:
            names.add(entry["fn"] or task.default_function(_role(get_class(entry["_target_"]))) or "")
        for key in (entry.get("key"), entry.get("events")):
            names.update(map(str, key) if isinstance(key, list) else [str(key)])
    return names


def _role(kind: type) -> str:
    return "bonus" if kind is FunctionTerm else "statistic" if kind is BestSoFar else "potential"


def _build(key: str, entry: dict[str, Any], steps: int, task: Task) -> Term:
    kind = get_class(entry.pop("_target_"))
    form = {}
    if "form" in entry:
        share: float = checked(PositiveShare, entry.pop("anneal_share"), f"{key}.anneal_share")
        form = checked_arguments(with_form, {option: entry.pop(option) for option in _FORM_OPTIONS}, key)
        form["until"] = max(1, int(share * steps))
    if "fn" in entry:
        entry["fn"] = _function(f"{key}.fn", entry["fn"], _role(kind), task)
    term: Term = kind(**checked_arguments(kind, entry, key, {"fn": Any}))
    return with_form(term, **form) if form else term


def _function(key: str, reference: Any, role: str, task: Task) -> Callable[..., Any] | None:
    if ":" in str(reference):
        return load_function(reference, key)
    name = reference or task.default_function(role)
    if name is None and role == "statistic":
        return None
    if name is None:
        raise BadInput(f"{task.settings.id} has no default {role}: set {key}=file.py:name")
    offered = {word: fn for word, fn in task.functions().items() if (word in _BONUSES) == (role == "bonus")}
    if name not in offered:
        raise unknown(f"function {key}={name} on {task.settings.id}", str(name), [*offered, "file.py:name"])
    return offered[name]
