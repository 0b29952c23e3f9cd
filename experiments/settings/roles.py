"""Look up the role that the schema gives a setting."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from experiments.settings.schema import VARIANT, Role, Section, Settings

_OPTIONAL = ("reward", "reward.advice")  # Sections that a stored run may lack.


def _declared(section: type[Section], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Role]]:
    for name, field in section.model_fields.items():
        for role in (note for note in field.metadata if isinstance(note, Role)):
            yield (*path, name, *filter(None, role.part.split("."))), role
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from _declared(field.annotation, (*path, name))


_MOST_SPECIFIC_FIRST = sorted(_declared(Settings), key=lambda entry: -len(entry[0]))


@cache
def role_of(key: str) -> Role:
    """The role of a dotted key. One that this release does not know makes a variant."""
    names = key.split(".")
    for path, role in _MOST_SPECIFIC_FIRST:
        if len(path) <= len(names) and all(
            part in (name, "*") for part, name in zip(path, names, strict=False)
        ):
            return role
    return VARIANT


def changes_of(key: str, value: Any) -> str:
    """As the role says, except that a learner of the user's makes a variant. Ours all learn alike."""
    return "variant" if key == "agent.learner" and value not in ("tuned", "stock") else role_of(key).changes


def essentials(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The settings that tell one run from another, the same whichever release wrote them down."""
    kept = {}
    for name, value in config.items():
        role = role_of(f"{prefix}{name}")
        if role.changes != "nothing" and value != role.absent:
            key = name if isinstance(name, str) else f"<{name}>"  # In env.kwargs, 0 is not "0".
            kept[key] = essentials(value, f"{prefix}{name}.") if isinstance(value, dict) else value
    return {key: value for key, value in kept.items() if value != {} or f"{prefix}{key}" not in _OPTIONAL}
