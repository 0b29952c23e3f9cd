"""Settings as nested dicts, reached by dotted keys."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

Config: TypeAlias = dict[str, Any]

KWARGS = "env.kwargs"
_AS_WRITTEN = re.compile(
    r"(env\.kwargs|env\.wrappers|hydra\.sweeper\.params|defaults|search|(shaping|limits)\.[^.]+\.(args|schedule))(\.|$)"
)


def is_as_written(key: str) -> bool:
    """Whether the value is for other code to read, so that its keys may hold dots or be numbers."""
    return _AS_WRITTEN.match(key) is not None


def joined(prefix: str, name: Any) -> str:
    return f"{prefix}.{name}" if prefix else str(name)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key with its value. What is taken as written stays one value."""
    for name, value in tree.items():
        key = joined(prefix, name)
        if isinstance(value, dict) and value and not is_as_written(key):
            yield from flatten(value, key)
        else:
            yield key, value


def nested(pairs: Iterable[tuple[str, Any]]) -> Config:
    """The reverse of `flatten`. Of two values for one key, the later holds."""
    tree: Config = {}
    for key, value in pairs:
        for name in reversed(key.split(".")):
            value = {name: value}
        tree = merged(tree, value)
    return tree


def merged(old: Any, *newer: Any) -> Any:
    """Dicts are joined key by key, and anything else is replaced."""
    for new in newer:
        if isinstance(old, dict) and isinstance(new, dict):
            new = old | {name: merged(old.get(name), value) for name, value in new.items()}
        old = new
    return old


def value_at(tree: Any, key: str, default: Any = None) -> Any:
    for name in filter(None, key.split(".")):
        if not isinstance(tree, dict) or name not in tree:
            return default
        tree = tree[name]
    return tree
