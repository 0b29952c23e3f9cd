"""Settings as nested dicts, reached by dotted keys."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from experiments.errors import BadInput, unknown

Config: TypeAlias = dict[str, Any]

REMOVED = ...
"""The value that `~key` gives a key."""
KWARGS = "env.kwargs"
_OPEN_ENDED = ("agent.", f"{KWARGS}.", "notes.")  # The code that takes these checks them.
_SECOND_DISCOUNT = ("gamma", "discount", "discount_factor")


def flatten(
    tree: Mapping[str, Any], prefix: str = "", whole: tuple[str, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """A dict at or below one of the keys `whole` stays one value."""
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if (
            isinstance(value, dict)
            and value
            and not f"{key}.".startswith(tuple(f"{each}." for each in whole))
        ):
            yield from flatten(value, f"{key}.", whole)
        else:
            yield key, value


def merged(old: Any, new: Any) -> Any:
    """Dicts are joined key by key, and anything else is replaced."""
    if not (isinstance(old, dict) and isinstance(new, dict) and new):
        return copy.deepcopy(new)
    return old | {name: merged(old.get(name), value) for name, value in new.items()}


def assign(config: Config, key: str, value: Any) -> None:
    *path, last = key.split(".")
    node: Any = config
    for depth, name in enumerate([*path, last]):
        if not isinstance(node, dict):
            raise BadInput(f"unknown setting {key}: {'.'.join(path[:depth])} has no parts")
        if name not in node and name in _SECOND_DISCOUNT and not key.startswith(f"{KWARGS}."):
            raise BadInput(
                f"{key}: there is one discount for the learner, the shaping and the audit. Set gamma"
            )
        if name not in node and not key.startswith(_OPEN_ENDED):
            raise unknown(f"setting {key}", name, node)
        found = next(
            (each for each in node if str(each) == name), name
        )  # A key of env.kwargs may be a number.
        if depth < len(path):
            node = node.setdefault(found, {})
    is_choice = key in ("env.name", "agent.name") or (last == "_target_" and not key.startswith(KWARGS))
    if is_choice and value != node.get(last):
        raise BadInput(f"{key} cannot be set to {value}: choose with {path[0]}=")
    if value is REMOVED:
        if not key.startswith(_OPEN_ENDED):
            raise BadInput(
                f"~{key}: every run has this setting. Only keys of agent and {KWARGS} can be removed"
            )
        node.pop(found, None)
    elif key.startswith(_OPEN_ENDED) or not isinstance(node[found], dict) or (key == KWARGS and value):
        node[found] = merged(node.get(found), value)
    elif value not in ({}, None):
        raise BadInput(f"{key}={value}: set its parts, such as {key}.{next(iter(node[found]), 'NAME')}=…")
