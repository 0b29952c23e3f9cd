"""Compose the settings: Hydra's groups, then the task's presets, a user's file, and the command line."""

import copy
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException
from omegaconf import OmegaConf

import configs
from experiments.errors import BadInput, unknown
from experiments.settings.files import SUFFIXES, read_mapping
from experiments.settings.roles import role_of
from experiments.settings.tree import KWARGS, REMOVED, assign, merged
from experiments.settings.tree import Config as Config
from experiments.settings.tree import flatten as flatten
from experiments.settings.unread import warn_of_unread

FOLDER = Path(configs.__file__).parent
_GROUPS = ("env", "agent", "shaping")
_AS_WRITTEN = (KWARGS, "env.wrappers")
STORED = "_stored_"  # Marks each part that comes whole from a run's config.yaml.
_OWN_TERMS = {"fn": "arbitrary", "potential": "potential"}  # The shipped term whose other keys each takes.


def options(group: str, *folders: Path) -> list[str]:
    return sorted(
        {path.stem for folder in (FOLDER, *folders) for path in (folder / group).glob("[!_]*.yaml")}
    )


def shipped(group: str, name: Any) -> Config:
    """The file `name` of a group, or the user's own if `name` is a path to one."""
    if str(name).lower().endswith(SUFFIXES):
        return read_mapping(Path(name), group)
    if name not in options(group):
        raise unknown(f"{group}={name}", str(name), options(group))
    return read_mapping(FOLDER / group / f"{name}.yaml", group)


def with_file(overrides: Mapping[str, Any]) -> Config:
    """The overrides, flat, on top of those in the file that `config` names."""
    typed = dict(flatten(overrides, whole=_AS_WRITTEN))
    if (file := typed.pop("config", None)) is None:
        return typed
    saved = _as_overrides(read_mapping(Path(file), "config"))
    saved = {key: _beside(Path(file).expanduser().parent, key, value) for key, value in saved.items()}
    # A group or a function chosen anew on the command line leaves the file's settings for it behind.
    changed = {key: value for key, value in typed.items() if value != saved.get(key)}
    stale = [
        key for key in saved if _is_for_replaced(key, {}, changed) and key.split(".")[1] in options("shaping")
    ]
    for group in _GROUPS:
        if group in typed and group in saved and typed[group] != saved[group]:
            kept = tuple(f"shaping.{name}." for name in _names(typed[group]))
            stale += [key for key in saved if key.startswith(f"{group}.") and not key.startswith(kept)]
    saved = {key: value for key, value in saved.items() if key not in stale}
    return saved | {key: merged(saved.get(key), value) for key, value in typed.items()}


def compose(overrides: Mapping[str, Any], drop_unselected: bool = False, released: bool = False) -> Config:
    """The full settings as plain data. Keys are checked here, and values when a run starts.

    With `released`, presets and defaults that are newer than the first release are left out.
    """
    overrides = with_file(overrides)
    # A part that a run's config.yaml spells out takes nothing from today's presets and defaults.
    stored = tuple(key.removesuffix(STORED) for key in overrides if key.endswith(STORED))
    overrides = {key: value for key, value in overrides.items() if not key.endswith(STORED)}
    config = _defaults(overrides)
    for key, _ in list(flatten(config)):
        if (released or key.startswith(stored)) and role_of(key).absent is not ...:
            assign(config, key, role_of(key).absent)
    env_id = str(overrides.get("env.id", config["env"]["id"])).rpartition(":")[2]
    agent = config["agent"]["name"]
    for preset in presets(config["env"]["name"], env_id, released):
        for section in dict.fromkeys(("all", agent.removeprefix("recurrent_"), agent)):
            values = dict(flatten(preset.get(section, {})))
            for key, value in values.items():
                unwanted = key.startswith(stored) or _is_for_replaced(key, values, overrides)
                foreign = key.startswith("env.") and key.split(".")[1] not in config["env"]
                if not (unwanted or foreign or _is_unselected(config, key)):
                    assign(config, key, value)
    for key, value in overrides.items():
        if not _is_unselected(config, key):
            assign(config, key, str(value) if role_of(key).text and type(value) in (int, float) else value)
        elif not drop_unselected:
            term, selected = key.split(".")[1], list(config["shaping"])
            choice = f"[{','.join([*selected, term])}]" if selected else term
            raise BadInput(f"{key} sets a term that is not selected: add shaping={choice}")
    warn_of_unread(config, [key for key in overrides if not key.startswith(stored)])
    return config


def readings(overrides: Mapping[str, Any], drop_unselected: bool = False) -> list[Config]:
    """What a command means today, and then what it meant to the release, if that differs."""
    found = [compose(overrides, drop_unselected)]
    with suppress(BadInput):
        found.append(compose(overrides, drop_unselected, released=True))
    return found[:1] if found[0] == found[-1] else found


def _defaults(overrides: Config) -> Config:
    """The settings of the chosen groups. The choices are taken out of `overrides`."""
    folders = tuple(
        Path(each).expanduser().absolute() for each in [overrides.pop("config_dir", None)] if each
    )
    groups = {group: _names(overrides.pop(group)) for group in _GROUPS if group in overrides}
    own = {}
    for name in groups.get("shaping", ()):
        kinds = [kind for kind in _OWN_TERMS if overrides.get(f"shaping.{name}.{kind}") is not None]
        if kinds and name in options("shaping"):
            if not set(kinds) <= _compose_groups((("shaping", (name,)),), ())["shaping"].get(name, {}).keys():
                raise BadInput(f"shaping.{name}.{kinds[-1]}: {name} is a shipped term, so rename yours")
        elif kinds and name not in options("shaping", *folders):
            if len(kinds) > 1 or not re.fullmatch(r"[\w-]+", name):
                raise BadInput(
                    f"shaping.{name} needs a name of letters, digits, _ and -, and one of fn and potential"
                )
            like = _OWN_TERMS[kinds[0]]
            term = _compose_groups((("shaping", (like,)),), ())["shaping"][like]
            own[name] = {kinds[0] if key == "fn" else key: value for key, value in term.items()}
    if own:
        groups["shaping"] = tuple(name for name in groups["shaping"] if name not in own) or ("none",)
    config: Config = copy.deepcopy(_compose_groups(tuple(groups.items()), folders))
    config["wandb"]["project"] = os.environ.get("WANDB_PROJECT") or config["wandb"]["project"]
    config["shaping"] = dict(sorted((config["shaping"] | own).items()))
    for name, term in config["shaping"].items():
        term |= {"scale": 1.0} if _is_for_replaced(f"shaping.{name}.scale", {}, overrides) else {}
        term |= {"new_share": None} if "new_share" in term and f"shaping.{name}.bins" in overrides else {}
    return config


def _beside(folder: Path, key: str, value: Any) -> Any:
    """A file of code that is not in the working folder is looked for beside the settings that name it."""
    if isinstance(value, list) and key == "env.wrappers":
        return [_beside(folder, key, entry) for entry in value]
    if isinstance(value, dict) and key == "env.wrappers":
        return {_beside(folder, key, name): arguments for name, arguments in value.items()}
    named = isinstance(value, str) and not key.startswith(KWARGS) and re.fullmatch(r"(.+\.py):[^:]+", value)
    return (
        str(folder / value)
        if named and not Path(named[1]).exists() and (folder / named[1]).exists()
        else value
    )


def _names(choice: Any) -> tuple[str, ...]:
    names = choice if isinstance(choice, list) else [choice]
    return tuple("none" if name in (None, REMOVED) else str(name) for name in names)


def _is_unselected(config: Config, key: str) -> bool:
    return key.startswith("shaping.") and key.split(".")[1] not in config["shaping"]


def _is_for_replaced(key: str, preset: Config, overrides: Config) -> bool:
    """A scale and an offset suit the signal they were tuned for: a built-in one, or the preset's choice."""
    term, _, last = key.rpartition(".")
    signals = preset.keys() & overrides.keys() & {f"{term}.fn", f"{term}.events"}
    is_own = re.search(r":|^info\.", str(overrides.get(f"{term}.fn"))) is not None
    return last in ("scale", "offset") and (
        is_own or any(overrides[name] != preset[name] for name in signals)
    )


def _as_overrides(content: Config) -> Config:
    """A file holds overrides, flat or nested. A run's `config.yaml` also names its groups inside them."""
    overrides: Config = {}
    for entry in content.pop("defaults", None) or ():  # As Hydra's users write the choice of groups.
        if isinstance(entry, dict):
            overrides |= {re.sub("^(override )?/?", "", group): name for group, name in entry.items()}
        elif entry not in ("_self_", "config", "/config"):
            raise BadInput(
                f"defaults: {entry} cannot be included: a file may only choose {', '.join(_GROUPS)}"
            )
    overrides |= flatten(content, whole=_AS_WRITTEN)
    for group in ("env", "agent"):
        if f"{group}.name" in overrides:
            overrides[group] = overrides.pop(f"{group}.name")
    if isinstance(content.get("shaping"), dict):
        overrides["shaping"] = (
            list(dict.fromkeys(str(name).split(".")[0] for name in content["shaping"])) or "none"
        )
    if {"env.id", "agent.learner", "checkpoint.every", "audit.enabled", "wandb.mode"} <= overrides.keys():
        parts = ["env", "agent", *(f"shaping.{name}" for name in content.get("shaping") or ())]
        overrides |= {f"{part}.{STORED}": True for part in parts}
    return overrides


@cache
def _compose_groups(groups: tuple[tuple[str, tuple[str, ...]], ...], folders: tuple[Path, ...]) -> Any:
    words = [f"hydra.searchpath=['file://{folder}']" for folder in folders]
    for group, names in groups:
        for name in set(names) - set(options(group, *folders)):
            own = f" A term of your own needs shaping.{name}.fn or shaping.{name}.potential" * (
                group == "shaping"
            )
            raise unknown(f"{group}={name}", name, options(group, *folders), own)
        if len(set(names)) < len(names) or (group != "shaping" and len(names) != 1):
            raise BadInput(f"{group}=[{','.join(names)}]: only shaping takes a list, of distinct names")
        words.append(f"{group}={names[0]}" if len(names) == 1 else f"{group}=[{','.join(sorted(names))}]")
    try:
        with hydra.initialize_config_dir(str(FOLDER), version_base="1.3"):
            return OmegaConf.to_container(hydra.compose("config", words), resolve=True)
    except HydraException as error:
        raise BadInput(f"{' '.join(words)}: {str(error).splitlines()[0]}") from None


@cache
def presets(env: str, env_id: str, released: bool = False) -> list[Config]:
    """Those for this `env`, then those for this id. A preset's `for` lists names and id patterns."""
    known = [shipped("preset", name) | {"name": name} for name in options("preset")]
    known = [preset for preset in known if not (released and preset.get("after_release"))]

    def matches(pattern: str) -> bool:
        unversioned = re.sub(r"-v[\d*]+$", "", pattern)  # Gymnasium takes such an id for its latest version.
        return fnmatchcase(env_id, pattern) or (not released and fnmatchcase(env_id, unversioned))

    return [each for each in known if env in each["for"]] + [
        each for each in known if any(map(matches, each["for"]))
    ]
