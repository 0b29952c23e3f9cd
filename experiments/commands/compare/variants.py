"""Which runs are seeds of one variant: those with the same settings, label and code."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from experiments.commands.compare.runs import Run
from experiments.commands.compare.settings import HASH, MODULE, Settings, fingerprint, split
from experiments.commands.compare.text import one_line


@dataclass
class Variant:
    task: Settings
    settings: Settings
    label: str
    runs: list[Run] = field(default_factory=list)


def variants_of(runs: Sequence[Run]) -> list[Variant]:
    # A run that stopped early may not have hashed the user's files. It belongs with its siblings,
    # provided that they agree on the hashes.
    configs = [fingerprint(split(run.config, {})) for run in runs]
    hashes: dict[str, dict[str, Settings]] = defaultdict(dict)
    for run, config in zip(runs, configs, strict=True):
        if run.result.sources or run.finished:
            hashes[config][fingerprint(run.result.sources)] = run.result.sources

    variants: dict[str, Variant] = {}
    for run, config in zip(runs, configs, strict=True):
        known = list(hashes[config].values())
        task, settings = split(run.config, known[0] if len(known) == 1 else run.result.sources)
        label = "" if run.config.label is None else one_line(run.config.label)
        key = fingerprint([task, settings, label])
        variants.setdefault(key, Variant(task, settings, label)).runs.append(run)
    disputed = _disputed_modules(runs)
    return [part for key in sorted(variants) for part in _by_modules(variants[key], disputed)]


def _disputed_modules(runs: Sequence[Run]) -> set[str]:
    return {name for name, digests in _versions(runs).items() if len(digests) > 1}


def _versions(runs: Sequence[Run]) -> dict[str, set[str]]:
    """The hashes of each imported module."""
    versions: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for name, digest in run.result.modules.items():
            versions[name].add(str(digest))
    return versions


def _by_modules(variant: Variant, disputed: set[str]) -> list[Variant]:
    """A run that recorded no hash of a module stays with its siblings, if they agree on one."""
    versions = {name: digests for name, digests in _versions(variant.runs).items() if name in disputed}
    named = {digest for run in variant.runs for digest in map(str, run.result.sources.values())}
    agreed = {name: min(digests) for name, digests in versions.items() if len(digests) == 1}
    parts: dict[str, Variant] = {}
    for run in variant.runs:
        code = {
            f"{MODULE}{name}{HASH}": digest
            for name, digest in (agreed | run.result.modules).items()
            if name in disputed and str(digest) not in named  # else a setting's hash already says it
        }
        part = Variant(dict(variant.task), variant.settings | code, variant.label)
        parts.setdefault(fingerprint(code), part).runs.append(run)
    return [parts[key] for key in sorted(parts)]
