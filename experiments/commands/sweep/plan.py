"""From the overrides of a sweep to its distinct jobs."""

import shlex
import zlib
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig, OmegaConf

from experiments.errors import BadInput, unknown
from experiments.settings import overrides as grammar
from experiments.settings.composing import Composer
from experiments.settings.defaults import shipped
from experiments.settings.overrides import key_of, parse
from experiments.settings.schema import Section, checked
from experiments.settings.tree import Config, merged, value_at
from experiments.storage import run_folder
from experiments.storage.lineage import source_of


class _Study(Section):
    """`common` and each of the `variants` are overrides of a command line."""

    question: str | None = None
    common: str | None = None
    variants: list[str | None] | None


@dataclass(frozen=True)
class Job:
    config: Config
    chosen: list[str]
    variant: str
    """What tells it from the other jobs, but for the seed."""
    variables: dict[str, str]
    """For its process's environment."""


def fit_lazily(config: Config) -> Config:
    from experiments.training.fitting import fitted_alone  # It imports torch.

    return fitted_alone(config)


def plan(overrides: list[str]) -> tuple[list[Job], DictConfig]:
    """The distinct jobs, and Hydra's own settings."""
    composer = Composer(fit=fit_lazily)
    typed = [word for word in overrides if key_of(word) != "study"]
    studies = _expanded(composer, [word for word in overrides if key_of(word) == "study"])
    sweeps = [sweep for study in studies for sweep in _study(grammar.values(study).get("study"), typed)]
    lines = []
    for line in (line for sweep in sweeps for line in _expanded(composer, sweep)):
        listed: Any = OmegaConf.to_container(composer.hydra(line).hydra.sweeper)
        params = [f"{key}={values}" for key, values in (listed["params"] or {}).items()]
        lines += _expanded(composer, [*params, *line]) if params else [line]
        if len(lines) > grammar.MAX_JOBS:
            raise BadInput(f"a sweep holds at most {grammar.MAX_JOBS:,} jobs")
    composed = [composer(line, drop_unselected=True) for line in lines]
    configs = [job.config for job in composed]
    _check_agent_keys(typed, configs)
    for config in {repr((c["init_from"], c["seed"])): c for c in configs if c["init_from"]}.values():
        source_of(config)
    _check_unselected_terms(composer, typed, lines, configs)

    values = [grammar.values(line) for line in lines]
    keys = dict.fromkeys(key for value in values for key in value if key not in ("seed", "label", "shaping"))
    varying = [key for key in keys if len({repr(value.get(key)) for value in values}) > 1]
    swept = {key_of(word) for word in typed if parse(word, True).is_sweep_override()}
    jobs: dict[str, Job] = {}
    env_sets = [str(job.hydra.hydra.job.env_set) for job in composed]
    variables_differ = len(set(env_sets)) > 1
    for own, job, env_set in zip(values, composed, env_sets, strict=True):
        config, shown = job.config, [key for key in varying if key in own]
        if variables_differ:  # They may hold secrets, so only a digest tells the jobs apart.
            config = merged(config, {"notes": {"env_set": f"#{zlib.crc32(env_set.encode()):08x}"}})
        for key in [key for key in shown if key.startswith("shaping.")]:
            if value_at(config, key, ...) is ... or (config["label"] and key not in swept):
                shown.remove(key)
        variant = " ".join([run_folder.label_of(config), *(f"{key}={own[key]}" for key in shown)])
        jobs.setdefault(
            run_folder.identity(config, {}), Job(config, job.chosen, variant, job.variables(len(jobs)))
        )
    return list(jobs.values()), composed[0].hydra_of_job()


def _expanded(composer: Composer, overrides: list[str]) -> list[list[str]]:
    folders = [
        word for word in overrides if key_of(word) in ("config_dir", "config_path", "hydra.searchpath")
    ]
    return grammar.jobs(overrides, composer.files(folders).loader)


def _study(name: str | None, typed: list[str]) -> list[list[str]]:
    """The overrides of each variant, under those that are `typed`."""
    if name is None:
        return [typed]
    study = checked(_Study, shipped("study", name), "study")
    if not study.variants:
        raise BadInput(f"study={name} has no variants: list at least one, such as `- shaping=none,potential`")
    try:
        sweeps = [shlex.split(f"{study.common or ''} {variant or ''}") for variant in study.variants]
    except ValueError as error:
        raise BadInput(f"study={name}: {error}") from None
    for sweep in sweeps:
        own = {key_of(word): word for word in sweep}
        if any(word.startswith("shaping") and own.get(key_of(word), word) != word for word in typed):
            sweep[:] = [word for word in sweep if key_of(word) != "label"]  # It named another shaping.
    return [sweep + typed for sweep in sweeps]


def _check_unselected_terms(
    composer: Composer, typed: list[str], lines: list[list[str]], configs: list[Config]
) -> None:
    """A job drops the settings of the terms that it lacks, and so would drop a misspelt one."""
    names = {key.split(".")[1] for key in map(key_of, typed) if key.startswith("shaping.")}
    for name in names.difference(*(config["shaping"] for config in configs)):
        composer([*lines[0], f"shaping={name}"], drop_unselected=True)


def _check_agent_keys(typed: list[str], configs: list[Config]) -> None:
    """A name that no job's agent takes is a typing error, not a failed job."""
    names = {key.split(".")[1] for key in map(key_of, typed) if key.startswith("agent.")}
    if any(":" in str(config["agent"].get("learner")) for config in configs):
        return  # A class of the user's may take more.
    if names := names.difference(*(shipped("agent", config["agent"]["name"]) for config in configs[:1])):
        from experiments.training.agent import argument_names  # It imports torch.

        known = set().union(*map(argument_names, {config["agent"]["name"] for config in configs}))
        for name in names - known:
            raise unknown(f"setting agent.{name}", name, known)
