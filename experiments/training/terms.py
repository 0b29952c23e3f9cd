"""Build the shaping terms that the settings select."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Any

import numpy as np
from hydra.utils import get_class

from experiments.display import warn
from experiments.envs.task import Task
from experiments.errors import BadInput, unknown
from experiments.settings.files import scalar_of
from experiments.settings.schema import (
    AUTO,
    Count,
    PositiveShare,
    Settings,
    Share,
    checked,
    checked_arguments,
)
from experiments.settings.user_code import blamed_on, load_function
from shaping import (
    BestSoFar,
    Bonus,
    FunctionTerm,
    Limit,
    PotentialShaping,
    ShapingError,
    Step,
    Term,
    with_form,
    with_value_head,
)
from shaping.envs.info import InfoKey
from shaping.envs.simulator import BUILTIN
from shaping.reward.spec import FLOOR, RewardSpec, TermSpec
from shaping.step import Floats
from shaping.terms.flawed import DiscountMismatch, Progress, TerminalMismatch
from shaping.terms.schedule import Scheduled

_REVISIONS, _SHORTEST_PERIOD = 100, 200  # Of a constraint's multiplier, under a learner that has no rollouts.
_FORM_OPTIONS = ("last", "bound", "delay", "center")
_BONUSES = ("closer", "displaced", "first_action")  # Built-in functions of a Step, not of observations.
_EVALUATED = (FunctionTerm, PotentialShaping, Progress, TerminalMismatch, DiscountMismatch)


def reward_spec(settings: Settings, task: Task) -> RewardSpec:
    """With fresh terms, and a user's functions loaded anew."""
    terms, whole = {name: term_spec(name, settings, task) for name in settings.shaping}, settings.reward
    if whole.floor is not None and FLOOR in terms:
        raise BadInput("shaping.floor: reward.floor is shown as a term of that name, so rename yours")
    constraints = _constraints(settings, task)
    try:
        spec = RewardSpec(terms, whole.objective_scale, whole.floor, constraints)
    except ShapingError as error:
        raise BadInput(f"shaping={','.join(terms)}: {error}") from None
    return spec.ending_at(settings.steps)


def unscaled_terms(settings: Settings, task: Task) -> dict[str, Term]:
    """The user's bonuses and the plain potentials, raw and at scale 1."""
    names = [name for name, entry in settings.shaping.items() if get_class(entry["_target_"]) in _EVALUATED]
    return {name: raw_term(name, settings, task) for name in names}


def names_read(settings: Settings, task: Task) -> set[str] | None:
    """The built-in functions and observation keys that the terms use; None if a user's code may use any."""
    names: set[str] = set()
    if settings.limits:
        return None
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


def raw_term(name: str, settings: Settings, task: Task) -> Term:
    """At scale 1, and in no form."""
    return term_spec(name, settings, task, form="raw").term


def term_spec(name: str, settings: Settings, task: Task, **changes: Any) -> TermSpec:
    """`changes` replace those of the term's settings that it has."""
    key = f"shaping.{name}"
    entry = {option: changes.get(option, value) for option, value in settings.shaping[name].items()}
    kind, schedule, args = (
        get_class(entry.pop("_target_")),
        entry.pop("schedule", None),
        entry.pop("args", None),
    )
    if entry.get("on_images") == AUTO:  # Not fitted yet. The class's own default chooses the same.
        del entry["on_images"]
    form, head = _take_form(entry, key, settings), _take_head(entry, key, kind)
    if head and form["form"] == "advice":
        raise BadInput(f"{key}: all advice shares one value head. Set reward.advice.gamma, not the term's")
    if option := next((option for option in ("fn", "potential") if option in entry), None):
        entry["fn"] = _function(f"{key}.{option}", entry.pop(option), _role(kind), task)
    elif name == "builtin":
        entry["fn"] = _builtin(settings)
    is_users = bool(option and ":" in str(settings.shaping[name][option]))
    adapt = task.users if is_users else _as_it_is
    if args and not is_users:
        raise BadInput(f"{key}.args are for a function or a class of your own, named as file.py:name")
    try:
        entry = checked_arguments(kind, entry, key, {"fn": Any})
        scale, own_scale = entry["scale"], 1.0
        is_linear = form["form"] != "bampf" and not isinstance(entry.get("fn"), type)
        if scale and not is_linear:
            scale, own_scale = 1.0, scale
        entry["scale"] = own_scale
        if kind is FunctionTerm:
            term = _bonus(entry["fn"], args, key, entry["scale"], adapt)
        else:
            term = kind(
                **entry | ({"fn": adapt(_with_args(entry["fn"], args, key))} if entry.get("fn") else {})
            )
        term = with_form(term, **form)
        term = with_value_head(term, **head) if head else term
        term = term if schedule is None else Scheduled(term, _points(schedule))
        spec = TermSpec.of(term, scale, own_scale)
        return spec if scale else replace(spec, schedule=None)
    except ShapingError as error:
        raise BadInput(f"{key}.{error}") from None


def _take_form(entry: dict[str, Any], key: str, settings: Settings) -> dict[str, Any]:
    """The arguments of `with_form`, which are removed from `entry`."""
    name, is_bonus = entry.pop("form", None), "anneal_share" in entry
    name = "raw" if name is None and not is_bonus else name
    if not is_bonus and name not in ("raw", "advice"):
        raise BadInput(f"{key}.form={name}: this term is no bonus, so its only form is advice")
    options = {option: entry.pop(option) for option in _FORM_OPTIONS if is_bonus}
    form = checked_arguments(with_form, {"form": name} | options, key)
    share: float = checked(PositiveShare, entry.pop("anneal_share", 1.0), f"{key}.anneal_share")
    if name == "advice":
        advice = settings.reward.advice
        share = advice.anneal_share
        form |= {"gamma": advice.gamma, "strength": advice.strength}
    return form | {"until": max(1, int(share * settings.steps))}


def _take_head(entry: dict[str, Any], key: str, kind: type) -> dict[str, Any]:
    """The arguments of `with_value_head`, if the term has a head. A user's class keeps its own arguments."""
    own = inspect.signature(kind).parameters
    gamma = None if "gamma" in own else entry.pop("gamma", None)
    episodic = "episodic" in own or checked(bool, entry.pop("episodic", True), f"{key}.episodic")
    if gamma is None and episodic:
        return {}
    return {"gamma": checked(Share | None, gamma, f"{key}.gamma"), "episodic": episodic}


def _points(schedule: Any) -> Any:
    """JSON has only text for keys."""
    if not isinstance(schedule, dict):
        return schedule
    return {scalar_of(step) if isinstance(step, str) else step: factor for step, factor in schedule.items()}


def _with_args(fn: Callable[..., Any], args: Any, key: str) -> Callable[..., Any]:
    args = copy.deepcopy(checked(dict[str, Any], args or {}, f"{key}.args"))
    return update_wrapper(partial(fn, **args), fn, updated=()) if args else fn


def _bonus(fn: Any, args: Any, key: str, scale: float, adapt: Callable[[Any], Any]) -> Term:
    if not isinstance(fn, type):
        return FunctionTerm(adapt(_with_args(fn, args, key)), scale)
    if not issubclass(fn, Bonus):
        raise BadInput(f"{key}.fn: the class {fn.__name__} must be a subclass of shaping.Bonus")
    with blamed_on(f"{key}.fn", f"making a {fn.__name__}"):
        term: Bonus = _with_args(fn, args, key)()
    term.scale = scale * getattr(term, "scale", 1.0)
    adapted: Term = adapt(term)
    return adapted


def _as_it_is(fn: Any) -> Any:
    return fn


def measure_of(name: str, settings: Settings, task: Task) -> Term:
    """The quantity that a constraint bounds."""
    key, bound = f"limits.{name}", settings.limits[name]
    return _bonus(
        _function(f"{key}.fn", bound.fn, "bonus", task),
        bound.args,
        key,
        1.0,
        task.users if ":" in bound.fn else _as_it_is,
    )


def _constraints(settings: Settings, task: Task) -> dict[str, Limit]:
    """PPO's multipliers change between its rollouts."""
    every, length = max(_SHORTEST_PERIOD, settings.steps // _REVISIONS), settings.agent.get("n_steps", 2048)
    if settings.limits and settings.agent["name"].endswith("ppo") and length != AUTO:
        every = settings.n_envs * checked(Count, length, "agent.n_steps")
    limits = {}
    for name, bound in settings.limits.items():
        try:
            limits[name] = Limit(measure_of(name, settings, task), bound.max, bound.min, bound.per, every)
        except ShapingError as error:
            raise BadInput(f"limits.{name} {error}") from None
    return limits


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
                "can read env.privileged"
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
            [*offered, "file.py:name", *(["info.KEY"] if role == "bonus" else [])],
        )
    return offered[name]
