"""From the words of a sweep to its distinct jobs."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from experiments.errors import BadInput, unknown
from experiments.settings import overrides
from experiments.settings.composing import Config, compose, flatten, readings, shipped, with_file
from experiments.settings.schema import Section, checked
from experiments.settings.sources import source_hashes
from experiments.storage import run_folder


class _Study(Section):
    """`common` and each of the `variants` are words of a command line."""

    question: str | None = None
    common: str | None = None
    variants: list[str | None] | None


@dataclass(frozen=True)
class Job:
    config: Config
    sources: dict[str, str]
    variant: str
    """What tells it from the other jobs, but for the seed."""


def plans(words: list[str]) -> list[list[Job]]:
    """The jobs as the words read today and, if that differs under `resume`, as the release read them."""
    typed = overrides.parse(words, sweep=True)
    sweeps = (
        [typed]
        if "study" not in typed
        else [each for name in typed.pop("study") for each in _study(name, typed)]
    )
    chosen = [combination for sweep in sweeps for combination in overrides.combinations(sweep)]
    if len(chosen) > overrides.MAX_JOBS:
        raise BadInput(f"a sweep holds at most {overrides.MAX_JOBS:,} jobs")
    configs = [compose(combination, drop_unselected=True) for combination in chosen]
    _check_agent_keys(typed, configs)
    _check_unselected_terms(typed, sweeps, configs)
    versions = [configs]
    if configs[0]["resume"]:
        released = [readings(combination, drop_unselected=True)[-1] for combination in chosen]
        versions += [released] if released != configs else []
    return [_jobs(typed, chosen, each) for each in versions]


def _jobs(typed: Mapping[str, list[Any]], chosen: list[dict[str, Any]], configs: list[Config]) -> list[Job]:
    keys = dict.fromkeys(key for combination in chosen for key in combination)
    varying = [
        key
        for key in keys
        if key not in ("seed", "label") and len({repr(each.get(key)) for each in chosen}) > 1
    ]
    jobs: dict[str, Job] = {}
    for combination, config in zip(chosen, configs, strict=True):
        sources, settings = source_hashes(config), {"env", "agent", *dict(flatten(config))}
        shown = [key for key in varying if key in combination and key in settings - {"shaping"}]
        if config["label"]:
            shown = [key for key in shown if not key.startswith("shaping.") or len(typed.get(key, ())) > 1]
        variant = " ".join([run_folder.label_of(config), *(f"{key}={combination[key]}" for key in shown)])
        jobs.setdefault(run_folder.identity(config, sources), Job(config, sources, variant))
    return list(jobs.values())


def _study(name: str, typed: Mapping[str, list[Any]]) -> list[dict[str, list[Any]]]:
    study = checked(_Study, shipped("study", name), "study")
    if not study.variants:
        raise BadInput(f"study={name} has no variants: list at least one, such as `- shaping=none,potential`")
    try:
        variants = [shlex.split(f"{study.common or ''} {variant or ''}") for variant in study.variants]
    except ValueError as error:
        raise BadInput(f"study={name}: {error}") from None
    sweeps = [overrides.parse(words, sweep=True) for words in variants]
    for sweep in sweeps:
        if any(
            key.startswith("shaping") and sweep.get(key, values) != values for key, values in typed.items()
        ):
            sweep.pop("label", None)  # It names a shaping that this variant no longer has.
    return [sweep | dict(typed) for sweep in sweeps]


def _check_unselected_terms(
    typed: Mapping[str, Any], sweeps: list[dict[str, list[Any]]], configs: list[Config]
) -> None:
    """A job drops the settings of the terms that it lacks, and so would drop a misspelt one."""
    names = {key.split(".")[1] for key in typed if key.startswith("shaping.")}
    for name in names.difference(*(config["shaping"] for config in configs)):
        known: Config = {}
        for sweep in sweeps:
            known |= with_file({key: values[0] for key, values in sweep.items() if key != "shaping"})
        own = {
            key: value for key, value in known.items() if key.startswith((f"shaping.{name}.", "config_dir"))
        }
        compose(own | {"shaping": name})


def _check_agent_keys(typed: Mapping[str, Any], configs: list[Config]) -> None:
    """A name that no job's agent takes is a typing error, not a failed job."""
    names = {key.split(".")[1] for key in typed if key.startswith("agent.")} - {"learner", "decay_rate"}
    if names:
        from experiments.training.agent import argument_names  # It imports torch.

        known = set().union(*map(argument_names, {config["agent"]["name"] for config in configs}))
        for name in names - known:
            raise unknown(f"setting agent.{name}", name, known)
