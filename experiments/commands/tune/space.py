"""What `tune` is asked to search, and how."""

from typing import Annotated, Any, Literal

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import AfterValidator, BeforeValidator, Field

from experiments.errors import BadInput, unknown
from experiments.settings.composing import Composed, Composer
from experiments.settings.defaults import FOLDER, shipped
from experiments.settings.files import read_mapping
from experiments.settings.overrides import key_of, word
from experiments.settings.paths import absolute
from experiments.settings.roles import role_of
from experiments.settings.schema import Count, Section, checked
from experiments.settings.tree import Config, flatten

_Factor = Annotated[float, Field(ge=0, le=1e6)]
OF_A_REWARD = ("fixed", "ranges", "train", "drop_each")


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("write [least, most], as factors on the written scale")
    return ends


class Tuning(Section):
    trials: Count
    seeds: Annotated[Count, Field(le=1000)]
    fresh_seeds: Annotated[Count, Field(le=1000)]
    objective: Literal["final", "auc", "success_rate"]
    prune: bool
    jobs: Count | None
    fixed: Annotated[
        list[str], BeforeValidator(lambda choice: [choice] if isinstance(choice, str) else choice or [])
    ]
    ranges: dict[str, Annotated[tuple[_Factor, _Factor], AfterValidator(_ordered)]]
    train: str | None
    drop_each: bool


class _Range(Section):
    low: int | float
    high: int | float
    log: bool = False


def tuning_of(composed: Composed) -> Tuning:
    values = read_mapping(FOLDER / "tune.yaml", "tune")
    for name, value in checked(dict[str, Any], composed.tuning.get("tune", {}), "tune").items():
        if name not in values:
            raise unknown(f"setting tune.{name}", name, values)
        values[name] = value
    if values["objective"] not in ("final", "auc", "success_rate"):
        raise BadInput(
            f"tune.objective={values['objective']}: tuning ranks on the base reward only, since a shaped "
            "metric would pick the largest bonus. Choices: final, auc, success_rate"
        )
    return checked(Tuning, absolute({"tune": values})["tune"], "tune")


def search_entries(composer: Composer, overrides: list[str]) -> Config:
    """Each key with its range or choices, less those that are set or unused. Empty for `search=reward`."""
    composed = composer(overrides)
    name = composed.tuning.get("search") or composed.config["agent"]["name"]
    if name == "reward" or isinstance(name, dict):
        return dict(_entries(name)) if isinstance(name, dict) else {}
    entries, typed = {}, Composer(tuning=True)(overrides)
    for key, entry in _entries(shipped("search", name)):
        if not role_of(key).searchable:
            raise BadInput(
                f"search={name}: {key} cannot be searched, since trials must share their task and seeds"
            )
        _distribution(entry, f"search={name}: {key}")
        sampled = composer(
            [*overrides, word(key, entry[0] if isinstance(entry, list) else entry["low"])], True
        )
        is_used = key in ("shaping", "agent") or key in dict(flatten(sampled.config))
        is_set = key in map(key_of, overrides) or (key in typed.chosen and key != "shaping")
        if not is_set and (is_used or "shaping" in entries):
            entries[key] = entry
    if not entries:
        raise BadInput(f"search={name} leaves nothing to search with these settings")
    return entries


def distributions(entries: Config) -> dict[str, BaseDistribution]:
    return {key: _distribution(entry, key) for key, entry in entries.items()}


def _entries(tree: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """Keys may be dotted or nested."""
    entries = []
    for key, value in tree.items():
        nested = isinstance(value, dict) and not value.keys() & {"low", "high"}
        entries += _entries(value, f"{prefix}{key}.") if nested else [(f"{prefix}{key}", value)]
    return entries


def _distribution(entry: Any, key: str) -> BaseDistribution:
    try:
        if isinstance(entry, list):
            return CategoricalDistribution(checked(list[bool | int | float | str | None], entry, key))
        span = checked(_Range, entry, key)
        if isinstance(span.low, int) and isinstance(span.high, int):
            return IntDistribution(span.low, span.high, span.log)
        return FloatDistribution(span.low, span.high, span.log)
    except BadInput:
        raise
    except ValueError as error:
        raise BadInput(f"{key}: {error}") from None
