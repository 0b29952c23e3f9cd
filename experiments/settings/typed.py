"""Give each value its one type, before anything reads or hashes it."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from experiments.settings.files import scalar_of
from experiments.settings.roles import role_of
from experiments.settings.schema import AUTO, Settings
from experiments.settings.tree import Config, flatten, is_as_written, joined, merged, nested, value_at


def typed(config: Config) -> Config:
    """So `"0"` is the seed 0, and `1e3` the steps 1000. A bad value stays, for its run to refuse."""
    config = dict(_unquoted(config, ""))
    with suppress(ValidationError):
        checked = flatten(Settings.model_validate(config).model_dump(exclude_unset=True))
        numbers = (
            (key, value)
            for key, value in checked
            if isinstance(value, int | float) and value_at(config, key) != AUTO
        )
        return dict(merged(config, nested(numbers)))
    return config


def _unquoted(value: Any, key: str) -> Any:
    if is_as_written(key):
        return value
    if isinstance(value, dict):
        return {name: _unquoted(item, joined(key, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_unquoted(item, key) for item in value]
    if role_of(key).text:
        return str(value) if type(value) in (int, float) else value
    return scalar_of(value) if isinstance(value, str) else value
