"""Build the shaping terms that the settings select."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hydra.utils import get_class

from experiments.display import warn
from experiments.envs.simulator import BUILTIN
from experiments.envs.task import Task
from experiments.errors import BadInput, unknown
from experiments.settings.schema import PositiveShare, Settings, checked, checked_arguments
from experiments.settings.user_code import load_function
from shaping import BestSoFar, FunctionTerm, PotentialShaping, ShapingError, Step, Term, with_form
from shaping.flawed import DiscountMismatch, Progress, TerminalMismatch
from shaping.info import InfoKey
from shaping.step import Floats

_FORM_OPTIONS = ("form", "last", "bound", "delay", "center")
_BONUSES = ("closer", "displaced", "first_action")  # Built-in functions of a Step, not of observations.
_STATELESS = (FunctionTerm, PotentialShaping, Progress, TerminalMismatch, DiscountMismatch)


def build_terms(settings: Settings, task: Task) -> dict[str, Term]:
    """Fresh terms, with a user's functions loaded anew."""
    return {name: build_term(name, settings, task) for name in settings.shaping}


def unpaid_names(settings: Settings) -> list[str]:
    return [name for name, entry in settings.shaping.items() if entry.get("scale") == 0]


def logged_terms(settings: Settings, task: Task) -> dict[str, Term]:
    """As `build_terms`, but a term at scale 0 is at scale 1, to be logged and not paid."""
    unpaid: dict[str, dict[str, Any]] = {name: {"scale": 1.0} for name in unpaid_names(settings)}
    return {name: build_term(name, settings, task, **unpaid.get(name, {})) for name in settings.shaping}


def unscaled_terms(settings: Settings, task: Task) -> dict[str, Term]:
    """The terms that are functions of one transition, raw and at scale 1."""
    names = [name for name, entry in settings.shaping.items() if get_class(entry["_target_"]) in _STATELESS]
    return {name: build_term(name, settings, task, scale=1.0, form="raw") for name in names}


def names_read(settings: Settings, task: Task) -> set[str] | None:
    """The built-in functions and observation keys that the terms use; None if a user's code may use any."""
    names: set[str] = set()
    for entry in settings.shaping.values():
        if ":" in str(entry.get("fn")) or "potential" in entry:
            return None
        if "fn" in entry:
            names.add(entry["fn"] or task.default_function(_role(get_class(entry["_target_"]))) or "")
        for key in (entry.get("key"), entry.get("events")):
            names.update(map(str, key) if isinstance(key, list) else [str(key)])
    return names


def _role(kind: type) -> str:
    return "bonus" if kind is FunctionTerm else "statistic" if kind is BestSoFar else "potential"


def build_term(name: str, settings: Settings, task: Task, **changes: Any) -> Term:
    """`changes` replace those of the term's settings that it has."""
    key = f"shaping.{name}"
    entry = {option: changes.get(option, value) for option, value in settings.shaping[name].items()}
    kind = get_class(entry.pop("_target_"))
    form = {}
    if "form" in entry:
        share: float = checked(PositiveShare, entry.pop("anneal_share"), f"{key}.anneal_share")
        form = checked_arguments(with_form, {option: entry.pop(option) for option in _FORM_OPTIONS}, key)
        form["until"] = max(1, int(share * settings.steps))
    if option := next((option for option in ("fn", "potential") if option in entry), None):
        entry["fn"] = _function(f"{key}.{option}", entry.pop(option), _role(kind), task)
    elif name == "builtin":
        entry["fn"] = _builtin(settings)
    try:
        term: Term = kind(**checked_arguments(kind, entry, key, {"fn": Any}))
        return with_form(term, **form) if form else term
    except ShapingError as error:
        raise BadInput(f"{key}.{error}") from None


def _builtin(settings: Settings) -> Callable[[Step], Floats]:
    if settings.env.objective is not None:
        return InfoKey(BUILTIN)
    warn("shaping=builtin has no effect: without env.objective, the whole reward is the objective.")
    return _nothing


def _nothing(step: Step) -> Floats:
    return np.zeros(len(step.action))


def _function(key: str, reference: Any, role: str, task: Task) -> Callable[..., Any] | None:
    if ":" in str(reference):
        return load_function(reference, key)
    if str(reference).startswith("info."):
        if role != "bonus":
            raise BadInput(
                f"{key}={reference}: this is a function of observations, which hold no info. A potential "
                "can read env.privileged, and a bonus of your own needs a name that no shipped term has"
            )
        return task.info_key(reference, key)
    name = reference or task.default_function(role)
    if name is None and role == "statistic":
        return None
    if name is None:
        raise BadInput(f"{task.settings.id} has no default {role}: set {key}=file.py:name")
    offered = {word: fn for word, fn in task.functions().items() if (word in _BONUSES) == (role == "bonus")}
    if name not in offered:
        raise unknown(
            f"function {key}={name} on {task.settings.id}",
            str(name),
            [*offered, "file.py:name", *["info.KEY"] * (role == "bonus")],
        )
    return offered[name]
