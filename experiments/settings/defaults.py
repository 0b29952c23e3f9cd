"""What holds where the user sets nothing: the files in `configs`, and the task's presets over them."""

import os
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import hydra
from omegaconf import OmegaConf

from experiments.errors import BadInput, unknown
from experiments.settings.files import SUFFIXES, read_mapping
from experiments.settings.roles import role_of
from experiments.settings.tree import Config, flatten, merged, nested, value_at

# It is never imported, so that a user's own package named `configs` stays theirs.
FOLDER = Path(__file__).resolve().parents[2] / "configs"
STORED = "_stored_"
"""Marks a part that a run's config.yaml spells out. It takes nothing from today's presets."""
_OWN_TERMS = {"fn": "arbitrary", "potential": "potential"}  # The shipped term whose other keys each takes.


@cache
def options(group: str) -> list[str]:
    return sorted(path.stem for path in (FOLDER / group).glob("[!_]*.yaml"))


def shipped(group: str, name: Any) -> Config:
    """The file `name` of a group, or the user's own if `name` is a path to one."""
    if str(name).lower().endswith(SUFFIXES):
        return read_mapping(Path(name), group)
    return read_mapping(FOLDER / group / f"{_known(group, name)}.yaml", group)


def _known(group: str, name: Any) -> str:
    if name not in options(group):
        raise unknown(f"{group}={name}", str(name), options(group))
    return str(name)


@cache
def _composed(*overrides: str) -> Any:
    with hydra.initialize_config_dir(str(FOLDER), version_base="1.3"):
        return OmegaConf.to_container(hydra.compose("config", list(overrides)))


def group_defaults(mine: Config) -> Config:
    """For the env, the agent and the terms that the user's settings name."""
    overrides = [f"{group}={_known(group, value_at(mine, f'{group}.name'))}" for group in ("env", "agent")]
    names = sorted(mine["shaping"])
    files = {*(set(names) & set(options("shaping"))), *_OWN_TERMS.values()}
    config: Config = _composed(*overrides, f"shaping=[{','.join(sorted(files))}]")
    form = value_at(mine, "reward.form")
    terms = {name: _in_form(_term(name, mine["shaping"][name], config["shaping"]), form) for name in names}
    project = os.environ.get("WANDB_PROJECT") or config["wandb"]["project"]
    return config | {"shaping": terms, "wandb": config["wandb"] | {"project": project}}


def _is_users(mine: Config, shipped: Config) -> bool:
    """A name with a function is the user's, unless the shipped term of that name takes such a function."""
    if mine.get("_target_") == shipped["_target_"]:
        return False
    takes_info = shipped["_target_"].endswith("FunctionTerm")
    if mine.get("fn") is not None:
        return "fn" not in shipped or (str(mine["fn"]).startswith("info.") and not takes_info)
    return mine.get("potential") is not None


def own_term(fn: str, form: str | None) -> Config:
    """The settings of a bonus of the user's, with nothing else set. `form` is `reward.form`."""
    return _in_form(dict(_composed("shaping=arbitrary")["shaping"]["arbitrary"]) | {"fn": fn}, form)


def _in_form(term: Config, form: str | None) -> Config:
    """Of the forms, a potential takes only advice. The agent's own value estimate is no hint."""
    is_hint = form == "advice" and term["_target_"] != "shaping.LearnedPotential"
    takes_form = is_hint or (form is not None and "anneal_share" in term)
    return term | {"form": form} if takes_form else term


def form_of(term: Config) -> str | None:
    """None for a potential in the summed reward, which has no form."""
    form: str | None = term.get("form")
    return form if form == "advice" or "anneal_share" in term else None


def _term(name: str, mine: Any, known: Config) -> Config:
    if not isinstance(mine, dict):
        raise BadInput(f"shaping.{name}={mine}: set its parts, such as shaping.{name}.scale=…")
    kinds = [kind for kind in _OWN_TERMS if mine.get(kind) is not None]
    if name in known and not _is_users(mine, known[name]):
        if len(kinds) > 1:
            raise BadInput(f"shaping.{name} takes one of fn and potential")
        if mine.get("_target_", known[name]["_target_"]) != known[name]["_target_"]:
            raise BadInput(f"shaping.{name}._target_ cannot be set: choose with shaping=")
        signal = re.search(r":|^info\.", str(mine.get("fn")))  # A shipped scale suits a built-in function.
        unbinned = {"new_share": None} if "new_share" in known[name] and "bins" in mine else {}
        return dict(known[name] | ({"scale": 1.0} if signal else {}) | unbinned)
    if len(kinds) > 1 or not re.fullmatch(r"[\w-]+", name):
        raise BadInput(
            f"shaping.{name} needs a name of letters, digits, _ and -, and one of fn and potential"
        )
    like = known[_OWN_TERMS[kinds[0]]] if kinds else {"_target_": None}
    if mine.get("_target_", like["_target_"]) != like["_target_"]:
        return dict(mine)  # A class of the user's, whose file holds all its keys.
    if not kinds:
        own = f" A term of your own needs shaping.{name}.fn or shaping.{name}.potential"
        raise unknown(f"shaping={name}", name, options("shaping"), own)
    return {kinds[0] if key == "fn" else key: value for key, value in like.items()}


def with_presets(defaults: Config, mine: Config, env_id: str) -> Config:
    stored = tuple(key.removesuffix(STORED) for key, _ in flatten(mine) if key.endswith(STORED))
    roles = ((key, role_of(key)) for key, _ in flatten(defaults) if key.startswith(stored))
    values = [(key, role.absent) for key, role in roles if role.absent is not ...]
    agent = defaults["agent"]["name"]
    matching, family = presets(defaults["env"]["name"], env_id), agent.removeprefix("recurrent_")
    is_known = any(family in preset for preset in matching if preset["name"] != "unknown")
    for preset in (preset for preset in matching if not (is_known and preset["name"] == "unknown")):
        for section in dict.fromkeys(("all", defaults["env"]["name"], family, agent)):
            own = dict(flatten(preset.get(section, {})))
            values += [
                (key, value)
                for key, value in own.items()
                if not key.startswith(stored) and _applies(key, own, defaults, mine)
            ]
    return dict(merged(defaults, nested(values)))


def _applies(key: str, preset: Config, defaults: Config, mine: Config) -> bool:
    """A threshold is for the task's own reward, and a scale for the signal that it was tuned for."""
    section, name, *_ = [*key.split("."), ""]
    if section in ("env", "shaping") and name not in defaults[section]:
        return False
    if (
        section == "shaping"
        and defaults[section][name]["_target_"] != _composed(f"shaping={name}")[section][name]["_target_"]
    ):
        return False  # It is the user's, under a shipped name.
    if key == "env.threshold":
        return not any(mine["env"].get(change) for change in ("objective", "wrappers", "kwargs"))
    if not (section == "shaping" and key.endswith((".scale", ".offset"))):
        return True
    term, signals = mine["shaping"][name], {option: f"shaping.{name}.{option}" for option in ("fn", "events")}
    replaced = any(
        key in preset and term.get(option, preset[key]) != preset[key] for option, key in signals.items()
    )
    return not (replaced or re.search(r":|^info\.", str(term.get("fn"))))


@cache
def _all_presets() -> list[Config]:
    return [shipped("preset", name) | {"name": name} for name in options("preset")]


@cache
def presets(env: str, env_id: str) -> list[Config]:
    """Those for this `env`, then those for this id. A user's `file.py:Id` is no task that was tuned for."""

    def matches(pattern: str) -> bool:
        if not re.search(r"-v\d+$", env_id):  # Gymnasium takes such an id for its latest version.
            pattern = pattern if pattern.startswith("envpool/") else re.sub(r"-v[\d*]+$", "", pattern)
        return pattern not in options("env") and fnmatchcase(env_id, pattern)

    is_named, env_id = (
        ":" not in env_id and env != "batched",
        ("envpool/" if env == "envpool" else "") + env_id,
    )
    known = _all_presets()
    by_id = [
        candidate
        for candidate in known
        if is_named
        and any(map(matches, candidate["for"]))
        and not any(map(matches, candidate.get("except", ())))
    ]
    return [candidate for candidate in known if env in candidate["for"]] + by_id
