"""Which runs are seeds of one variant: those with the same settings, label, code and data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from experiments.commands.compare.reading.runs import Run
from experiments.commands.compare.reading.settings import DATA, HASH, MODULE, Settings, fingerprint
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
    configs = [run.split({})[2] for run in runs]
    hashes: dict[str, dict[str, Settings]] = defaultdict(dict)
    for run, config in zip(runs, configs, strict=True):
        if run.result.sources or run.finished:
            hashes[config][fingerprint(run.result.sources)] = run.result.sources

    variants: dict[str, Variant] = {}
    for run, config in zip(runs, configs, strict=True):
        known = list(hashes[config].values())
        task, settings, both = run.split(known[0] if len(known) == 1 else run.result.sources)
        label = "" if run.config.label is None else one_line(run.config.label)
        key = both + label
        variants.setdefault(key, Variant(task, settings, label)).runs.append(run)
    disputed = {name for name, digests in _versions(runs).items() if len(digests) > 1}
    parts = [part for key in sorted(variants) for part in _by_files(variants[key], disputed)]
    _move_data_to_tasks(parts)
    return parts


def _files(run: Run) -> Settings:
    """The hash of each module that the run imported, and of each file that it read."""
    kinds = {MODULE: run.result.modules, DATA: run.result.data}
    return {
        f"{kind}{name}{HASH}": str(digest) for kind, files in kinds.items() for name, digest in files.items()
    }


def _versions(runs: Sequence[Run]) -> dict[str, set[str]]:
    versions: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for name, digest in _files(run).items():
            versions[name].add(digest)
    return versions


def _by_files(variant: Variant, disputed: set[str]) -> list[Variant]:
    """A run that recorded no hash of a file stays with its siblings, if they agree on one."""
    versions = {name: digests for name, digests in _versions(variant.runs).items() if name in disputed}
    named = {digest for run in variant.runs for digest in map(str, run.result.sources.values())}
    agreed = {name: min(digests) for name, digests in versions.items() if len(digests) == 1}
    parts: dict[str, Variant] = {}
    for run in variant.runs:
        files = (agreed | _files(run)).items()
        own = {
            name: digest for name, digest in files if name in disputed and digest not in named
        }  # Or a setting says it.
        part = Variant(dict(variant.task), variant.settings | own, variant.label)
        parts.setdefault(fingerprint(own), part).runs.append(run)
    return [parts[key] for key in sorted(parts)]


def _move_data_to_tasks(variants: Sequence[Variant]) -> None:
    """Data that every variant reads is the task's. What only some read is a term's."""
    tasks: dict[str, list[Variant]] = defaultdict(list)
    for variant in variants:
        tasks[fingerprint(variant.task)].append(variant)
    for members in tasks.values():
        finished = [member for member in members if any(run.finished for run in member.runs)] or members
        for key in [key for key in finished[0].settings if key.startswith(DATA)]:
            if all(key in done.settings for done in finished):
                for holder in (member for member in members if key in member.settings):
                    holder.task[key] = holder.settings.pop(key)
