"""The overrides of a command line. Hydra reads them, once paths and labels have the quotes that it wants."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from experiments.errors import BadInput
from experiments.settings.files import SUFFIXES, scalar_of
from experiments.settings.roles import role_of

MAX_JOBS = 10_000
_PATHS = ("config", "config_name", "config_dir", "config_path", "search", "study", "against")
_NEVER_SWEPT = ("out", "label")
_PARSER = OverridesParser.create()


def key_of(word: str) -> str:
    return "config" if is_config_file(word) else word.partition("=")[0].lstrip("+~")


def is_config_file(word: str) -> bool:
    """A file needs no `config=` before it, and its path may hold `=` too."""
    return word.lower().endswith(SUFFIXES) and (not re.match(r"[+\w.-]+=", word) or _is_at(word, "is_file"))


def _is_at(word: str, kind: str) -> bool:
    return len(word.encode()) < 255 and getattr(Path(word).expanduser(), kind)()


def word(key: str, value: Any) -> str:
    """The override that gives `key` exactly this value."""
    return f"{key}={Override._get_value_element_as_str(_quoted(value))}"


def _quoted(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_quoted, value))
    if isinstance(value, dict):
        return {name: _quoted(item) for name, item in value.items()}
    return QuotedString(value.replace("${", "\\${"), Quote.single) if isinstance(value, str) else value


@lru_cache(maxsize=4 * MAX_JOBS)
def parse(typed: str, sweep: bool = False) -> Override:
    key, equals, text = ("config", "=", typed) if is_config_file(typed) else typed.partition("=")
    name = key.lstrip("+~")
    if not (equals or key.startswith("~")) or key.startswith("-"):
        raise BadInput(f"cannot read {typed!r}: expected KEY=VALUE. See --help for the commands and settings")
    if text in ("None", "null") and name != "out":  # A W&B agent writes null as None.
        text = "none" if name == "shaping" else "null"
    elif equals and (name in _PATHS or role_of(name).text) and not _is_for_hydra(name, text):
        text = _as_text(text, sweep and name not in _NEVER_SWEPT)
    elif name == "env.wrappers":  # In the key of a dict, Hydra wants the colon of file.py:Class escaped.
        text = re.sub(r"(?<=\w):(?=[A-Z]\w*:)", r"\\:", text)
    try:
        override = _PARSER.parse_override(f"{key}{equals}{text}")
    except HydraException as error:
        if re.match(r"""[\[{'"]|\w+\(""", text) or not text:
            raise BadInput(f"cannot read {typed}: {str(error).splitlines()[0]}") from None
        return parse(f"{key}={_as_text(text, sweep)}", sweep)  # A path, with a sign that Hydra wants quoted.
    if override.is_sweep_override() and not sweep:
        raise BadInput(f"{typed} gives several values: add -m to sweep them, or write [a,b] for a list")
    return override


def _is_for_hydra(key: str, text: str) -> bool:
    """Whether a text is in quotes already, or is a list of an observation's keys."""
    quoted = r"""('([^'\\]|\\.)*'|"([^"\\]|\\.)*")"""
    return bool(re.fullmatch(rf"{quoted}(,{quoted})*", text)) or (key.endswith(".key") and text[:1] == "[")


def _as_text(text: str, sweep: bool) -> str:
    parts = [text]
    if sweep:
        choice = re.fullmatch(r"choice\((.*)\)", text)
        parts = re.split(r",(?![^{]*})", choice[1] if choice else text)
        parts = [part.strip(" '\"") if choice else part for part in parts]
    null = sweep and len(parts) > 1
    return ",".join(
        "null" if null and part in ("null", "None") else QuotedString(part, Quote.single).with_quotes()
        for part in parts
    )


def values(overrides: Iterable[str]) -> dict[str, Any]:
    """Each key with its value, as typed."""
    return {override.key_or_group: override.value() for override in map(parse, overrides)}


def latest(overrides: Iterable[str]) -> list[str]:
    """The last value of each key. Dicts are all kept, since Hydra merges them.

    A second `shaping=` also replaces what was set for the terms that it no longer selects.
    """
    kept: dict[tuple[str, int], str] = {}
    for place, typed in enumerate(overrides):
        if key_of(typed) == "shaping" and (earlier := kept.get(("shaping", -1))):
            before, after = (set(re.findall(r"[\w-]+", text.partition("=")[2])) for text in (earlier, typed))
            dropped = tuple(f"shaping.{name}." for name in before - after)
            kept = {key: text for key, text in kept.items() if not key[0].startswith(dropped)}
        is_dict = typed.partition("=")[2].startswith("{")
        kept[key_of(typed), place if is_dict else -1] = typed
    return list(kept.values())


def take(overrides: Sequence[str], *keys: str) -> tuple[dict[str, Any], list[str]]:
    """The values of `keys`, and the other overrides."""
    taken = [override for override in overrides if key_of(override) in keys]
    return values(taken), [override for override in overrides if override not in taken]


def take_resumed(overrides: Sequence[str]) -> tuple[Path | None, list[str]]:
    """The folder that `resume=` names, and the other overrides. `resume=true` names none, and stays."""
    resumed = [typed.partition("=")[2] for typed in overrides if typed.startswith("resume=")]
    if not (resumed and isinstance(scalar_of(resumed[-1]), str)):
        return None, list(overrides)
    others = [typed for typed in overrides if not typed.startswith("resume=")]
    return Path(resumed[-1]).expanduser().absolute(), others


def folders_and_overrides(overrides: Sequence[str]) -> tuple[list[Path], list[str]]:
    """For a command that takes both. A folder's name may hold `=` too."""
    settings = [
        override
        for override in overrides
        if re.match(r"~\w|\+*[\w.-]+=", override) and not _is_at(override, "is_dir")
    ]
    return [Path(override).expanduser() for override in overrides if override not in settings], settings


def jobs(overrides: Iterable[str], loader: ConfigLoader) -> list[list[str]]:
    """The overrides of each job of a sweep. `loader` knows the choices that a `glob` stands for."""
    sweeps = {
        parsed: replace(parse(parsed, sweep=True), config_loader=loader) for parsed in latest(overrides)
    }
    counts = []
    for override in (sweep for sweep in sweeps.values() if sweep.is_sweep_override()):
        if not override.is_discrete_sweep():
            raise BadInput(
                f"{override.input_line}: list the values, or use range(); `tune` searches intervals"
            )
        counts.append(len(list(itertools.islice(override.sweep_iterator(), MAX_JOBS + 1))))
        if not counts[-1]:
            raise BadInput(f"{override.input_line} gives no values")
    if math.prod(counts) > MAX_JOBS:
        raise BadInput(f"a sweep holds at most {MAX_JOBS:,} jobs")
    choices = (BasicSweeper.split_arguments([override], None)[0] for override in sweeps.values())
    return [[typed for (typed,) in job] for job in itertools.product(*choices)]
