"""What `tune` is asked to search, and how."""

from typing import Annotated, Any, Literal

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import Field

from experiments.errors import BadInput, unknown
from experiments.settings.composing import FOLDER, compose, flatten, shipped
from experiments.settings.files import read_mapping
from experiments.settings.roles import role_of
from experiments.settings.schema import Count, Section, checked


class Tuning(Section):
    trials: Count
    seeds: Annotated[Count, Field(le=1000)]
    fresh_seeds: Annotated[Count, Field(le=1000)]
    objective: Literal["final", "auc", "success_rate"]
    prune: bool
    jobs: Count | None


class _Range(Section):
    low: int | float
    high: int | float
    log: bool = False


def take_tuning(chosen: dict[str, Any]) -> Tuning:
    """Removes the `tune.` settings from `chosen`."""
    values = read_mapping(FOLDER / "tune.yaml", "tune")
    for key in [key for key in chosen if key.startswith("tune.")]:
        if (name := key.removeprefix("tune.")) not in values:
            raise unknown(f"setting {key}", name, values)
        values[name] = chosen.pop(key)
    if values["objective"] not in ("final", "auc", "success_rate"):
        raise BadInput(
            f"tune.objective={values['objective']}: tuning ranks on the base reward only, since a shaped "
            "metric would pick the largest bonus. Choices: final, auc, success_rate"
        )
    return checked(Tuning, values, "tune")


def search_space(name: str | None, chosen: dict[str, Any]) -> dict[str, BaseDistribution]:
    """Without the keys that `chosen` fixes, or that belong to a term which is not selected."""
    config = compose(chosen)
    name = name or config["agent"]["name"]
    space = {}
    for key, entry in _entries(shipped("search", name)):
        if not role_of(key).searchable:
            raise BadInput(
                f"search={name}: {key} cannot be searched, since trials must share their task and seeds"
            )
        distribution = _distribution(entry, f"search={name}: {key}")
        sample = entry[0] if isinstance(entry, list) else entry["low"]
        is_used = key in ("shaping", "agent") or key in dict(flatten(compose(chosen | {key: sample}, True)))
        if key not in chosen and (is_used or "shaping" in space):
            space[key] = distribution
    if not space:
        raise BadInput(f"search={name} leaves nothing to search with these settings")
    return space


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
