"""The words of a command line as settings, and a sweep as its jobs. Values follow Hydra's grammar."""

import itertools
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, QuotedString
from hydra.errors import HydraException

from experiments.errors import BadInput
from experiments.settings.files import SUFFIXES, parse_text
from experiments.settings.roles import role_of
from experiments.settings.schema import Settings
from experiments.settings.tree import REMOVED

_NEVER_SWEPT = ("out", "label")
_FILES = ("config", "config_dir", "search", "study")
_SECTIONS = (*Settings.model_fields, *_FILES, "hydra", "tune")
MAX_JOBS = 10_000


def parse(words: Iterable[str], sweep: bool = False) -> dict[str, list[Any]]:
    """Each key with its values: one, unless this is a `sweep`. A later word replaces an earlier one."""
    choices: dict[str, list[Any]] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if is_config_file(word):
            key, text = "config", word
        elif re.fullmatch(r"~[\w.]+", key):
            choices[key[1:]] = [REMOVED]
            continue
        elif not equals or key.startswith("-"):
            raise BadInput(f"cannot read {word!r}: expected KEY=VALUE. See --help for the verbs and settings")
        is_new = key.startswith("+") and re.split("[./]", key.lstrip("+"))[0] not in _SECTIONS
        key = "notes." * is_new + key.lstrip("+")
        is_text = key in _FILES or role_of(key).text
        choices[key] = _texts(key, text, sweep) if is_text else _values(key, text, sweep)
        if not choices[key]:
            raise BadInput(f"{word} gives no values")
        if len(choices[key]) > 1 and not sweep:
            raise BadInput(f"{word} gives several values: add -m to sweep them, or write [a,b] for a list")
    return choices


def is_config_file(word: str) -> bool:
    """A file needs no `config=` before it, and its path may hold `=` too."""
    return word.lower().endswith(SUFFIXES) and (not re.match(r"[+\w.]+=", word) or os.path.isfile(word))  # noqa: PTH113


def single(words: Iterable[str]) -> dict[str, Any]:
    return {key: values[0] for key, values in parse(words).items()}


def folders_and_settings(words: list[str]) -> tuple[list[Path], dict[str, Any]]:
    """For a verb that takes both. A folder's name may hold `=` too."""
    settings = [word for word in words if re.match(r"\+*[\w.]+=", word) and not Path(word).is_dir()]
    return [Path(word).expanduser() for word in words if word not in settings], single(settings)


def combinations(choices: dict[str, list[Any]]) -> list[dict[str, Any]]:
    if math.prod(map(len, choices.values())) > MAX_JOBS:
        raise BadInput(f"a sweep holds at most {MAX_JOBS:,} jobs")
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def _texts(key: str, text: str, sweep: bool) -> list[Any]:
    """Paths and names are taken as the shell passed them, where Hydra would want them quoted."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]:
        return [text[1:-1]]
    parts = text.split(",") if sweep and key not in _NEVER_SWEPT else [text]
    if (choice := re.fullmatch(r"choice\((.*)\)", text)) and key not in _NEVER_SWEPT:
        parts = [part.strip(" '\"") for part in choice[1].split(",")]
    return [None if part in ("null", "None") and key != "out" else part for part in parts]


def _values(key: str, text: str, sweep: bool) -> list[Any]:
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
        if not override.is_sweep_override():
            return [_plain(override.value())]
        if override.is_interval_sweep() or isinstance(override.value(), Glob):
            raise BadInput(f"{key}={text}: list the values, or use range(); `tune` searches intervals")
        values = list(itertools.islice(override.sweep_iterator(), MAX_JOBS + 1))
    except HydraException as error:
        if not re.match(r"""[\[{'"]|\w+\(""", text):  # A path, with a sign that Hydra would want quoted.
            return _texts(key, text, sweep)
        if key == "env.wrappers":  # Hydra's grammar has no file.py:Class as the key of a dict.
            return [parse_text(re.sub(r"(?<!\.py):(?=True|False|[^A-Z ])", ": ", text), key)]
        raise BadInput(f"cannot read {key}={text}: {str(error).splitlines()[0]}") from None
    return [_plain(value) for value in values]


def _plain(value: Any) -> Any:
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return None if value == "None" else value  # A W&B agent writes null as None.
