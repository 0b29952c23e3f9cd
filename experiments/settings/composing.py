"""Compose the settings: Hydra's groups, then the task's presets, a user's file, and the command line."""

import copy
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import hydra
import yaml
from omegaconf import OmegaConf
from omegaconf._utils import get_yaml_loader

import configs
from experiments.errors import BadInput, unknown
from experiments.settings.roles import role_of

Config: TypeAlias = dict[str, Any]

FOLDER = Path(configs.__file__).parent
_GROUPS = ("env", "agent", "shaping")
_OPEN_ENDED = ("agent.", "env.kwargs.")  # The code that takes these checks them.
_STORED = "_stored_"  # Marks each part that comes whole from a run's config.yaml.
_SECOND_DISCOUNT = ("gamma", "discount", "discount_factor")


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (FOLDER / group).glob("[!_]*.yaml"))


def read_yaml(path: Path, key: str) -> Config:
    """A user's YAML or JSON file. OmegaConf's loader reads 1e6 as a number, which PyYAML's does not."""
    try:
        with path.expanduser().open("rb") as file:
            content = yaml.load(file, get_yaml_loader())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise BadInput(f"{key}={path}: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise BadInput(f"{key}={path} must hold keys with their values")
    return {str(name): value for name, value in content.items()}


def shipped(group: str, name: Any) -> Config:
    """The file `name` of a group, or the user's own if `name` is a path to one."""
    if str(name).endswith((".yaml", ".yml")):
        return read_yaml(Path(name), group)
    if name not in options(group):
        raise unknown(f"{group}={name}", str(name), options(group))
    return read_yaml(FOLDER / group / f"{name}.yaml", group)


def with_file(overrides: Mapping[str, Any]) -> Config:
    """The overrides, flat, on top of those in the file that `config` names."""
    typed = dict(flatten(overrides))
    if (file := typed.pop("config", None)) is None:
        return typed
    saved = _as_overrides(read_yaml(Path(file), "config"))
    # A group or a function chosen anew on the command line leaves the file's settings for it behind.
    changed = {key: value for key, value in typed.items() if value != saved.get(key)}
    stale = [key for key in saved if _is_for_replaced(key, {}, changed)]
    for group in _GROUPS:
        if group in typed and group in saved and typed[group] != saved[group]:
            kept = tuple(f"shaping.{name}." for name in _names(typed[group]))
            stale += [key for key in saved if key.startswith(f"{group}.") and not key.startswith(kept)]
    return {key: value for key, value in saved.items() if key not in stale} | typed


def compose(overrides: Mapping[str, Any], drop_unselected: bool = False) -> Config:
    """The full settings as plain data. Keys are checked here, and values when a run starts."""
    overrides = with_file(overrides)
    # A part that a run's config.yaml spells out takes nothing from today's presets and defaults.
    stored = tuple(key.removesuffix(_STORED) for key in overrides if key.endswith(_STORED))
    overrides = {key: value for key, value in overrides.items() if not key.endswith(_STORED)}
    groups = tuple((group, _names(overrides.pop(group))) for group in _GROUPS if group in overrides)
    config: Config = copy.deepcopy(_compose_groups(groups))
    for name, term in config["shaping"].items():
        term |= {"scale": 1.0} if _is_for_replaced(f"shaping.{name}.scale", {}, overrides) else {}
    for key, _ in list(flatten(config)):
        if key.startswith(stored) and role_of(key).absent is not ...:
            assign(config, key, copy.deepcopy(role_of(key).absent))
    env_id = str(overrides.get("env.id", config["env"]["id"])).rpartition(":")[2]
    for preset in _presets(config["env"]["name"], env_id):
        for section in ("all", config["agent"]["name"]):
            values = dict(flatten(preset.get(section, {})))
            for key, value in values.items():
                unwanted = key.startswith(stored) or _is_for_replaced(key, values, overrides)
                if not (unwanted or _is_unselected(config, key)):
                    assign(config, key, copy.deepcopy(value))
    for key, value in overrides.items():
        if not (drop_unselected and _is_unselected(config, key) and key.split(".")[1] in options("shaping")):
            assign(config, key, value)
    return config


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def assign(config: Config, key: str, value: Any) -> None:
    *path, last = key.split(".")
    if _is_unselected(config, key) and key.split(".")[1] in options("shaping"):
        term = key.split(".")[1]
        raise BadInput(f"{key} sets a term that is not selected: add shaping={term}")
    node = config
    for depth, name in enumerate([*path, last]):
        if not isinstance(node, dict):
            raise BadInput(f"unknown setting {key}: {'.'.join(path[:depth])} has no parts")
        if name not in node and name in _SECOND_DISCOUNT and path[:2] != ["env", "kwargs"]:
            raise BadInput(
                f"{key}: there is one discount for the learner, the shaping and the audit. Set gamma"
            )
        if name not in node and not key.startswith(_OPEN_ENDED):
            raise unknown(f"setting {key}", name, node)
        if depth < len(path):
            node = node.setdefault(name, {})
    if last == "_target_" or key in ("env.name", "agent.name"):
        raise BadInput(f"{key} cannot be set: choose with {path[0]}=")
    if isinstance(node.get(last), dict) and not (path and key.startswith(_OPEN_ENDED)):
        if value != {}:
            raise BadInput(f"{key}={value}: set its parts, such as {key}.{next(iter(node[last]), 'NAME')}=…")
        return
    node[last] = value


def _names(choice: Any) -> tuple[str, ...]:
    names = choice if isinstance(choice, list) else [choice]
    return tuple("none" if name is None else str(name) for name in names)


def _is_unselected(config: Config, key: str) -> bool:
    return key.startswith("shaping.") and key.split(".")[1] not in config["shaping"]


def _is_for_replaced(key: str, preset: Config, overrides: Config) -> bool:
    """A scale and an offset suit the signal they were tuned for: a built-in one, or the preset's choice."""
    term, _, last = key.rpartition(".")
    signals = preset.keys() & overrides.keys() & {f"{term}.fn", f"{term}.events"}
    return last in ("scale", "offset") and (
        ":" in str(overrides.get(f"{term}.fn")) or any(overrides[name] != preset[name] for name in signals)
    )


def _as_overrides(content: Config) -> Config:
    """A file holds overrides, flat or nested. A run's `config.yaml` also names its groups inside them."""
    overrides = dict(flatten(content))
    for group in ("env", "agent"):
        if f"{group}.name" in overrides:
            overrides[group] = overrides.pop(f"{group}.name")
    if isinstance(content.get("shaping"), dict):
        overrides["shaping"] = list(content["shaping"]) or "none"
    if {"env.id", "agent.learner", "checkpoint.every", "audit.enabled", "wandb.mode"} <= overrides.keys():
        parts = ["env", "agent", *(f"shaping.{name}" for name in content.get("shaping") or ())]
        overrides |= {f"{part}.{_STORED}": True for part in parts}
    return {key: value for key, value in overrides.items() if not key.endswith("._target_")}


@cache
def _compose_groups(groups: tuple[tuple[str, tuple[str, ...]], ...]) -> Any:
    words = []
    for group, names in groups:
        for name in names:
            if name not in options(group):
                raise unknown(f"{group}={name}", name, options(group))
        if len(set(names)) < len(names) or (group != "shaping" and len(names) != 1):
            raise BadInput(f"{group}=[{','.join(names)}]: only shaping takes a list, of distinct names")
        words.append(f"{group}={names[0]}" if len(names) == 1 else f"{group}=[{','.join(sorted(names))}]")
    with hydra.initialize_config_dir(str(FOLDER), version_base="1.3"):
        return OmegaConf.to_container(hydra.compose("config", words), resolve=True)


@cache
def _presets(env: str, env_id: str) -> list[Config]:
    """Those for this `env`, then those for this id. A preset's `for` lists names and id patterns."""
    presets = [shipped("preset", name) for name in options("preset")]
    by_id = [preset for preset in presets if any(fnmatchcase(env_id, pattern) for pattern in preset["for"])]
    return [preset for preset in presets if env in preset["for"]] + by_id
