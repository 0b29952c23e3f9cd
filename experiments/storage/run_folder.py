"""A run is a folder. This module names it, and writes its files so that a crash cannot tear them."""

import hashlib
import json
import math
import os
import re
import secrets
import statistics
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import yaml
from filelock import FileLock
from omegaconf._utils import get_omega_conf_dumper

from experiments import __version__
from experiments.errors import BadInput
from experiments.settings.fingerprints import code_hashes, source_hashes, variable_hashes
from experiments.settings.paths import locate, references
from experiments.settings.roles import changes_of, essentials
from experiments.settings.stored import read_record, read_stored
from experiments.settings.tree import Config, flatten, value_at
from experiments.storage.lineage import link, source_of

FORMAT = 1
_PACKAGES = ("stable-baselines3", "torch", "gymnasium", "minigrid", "numpy", "numba")


def slug(name: str) -> str:
    return re.sub(r"[^\w.+=-]+", "_", name)[:48]


def new_folder(out: str | Path, name: str) -> Path:
    """A folder that no other call has, even in the same second."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{slug(name)}-{secrets.token_hex(3)}"
    folder = Path(out).expanduser().absolute() / name
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise _unwritable(out, error) from None
    return folder


def require_writable(out: str | Path) -> None:
    """For the start of a command that writes at its end. It leaves nothing behind."""
    folder = Path(out).expanduser().absolute()
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryDirectory(dir=nearest).cleanup()
    except OSError as error:
        raise _unwritable(out, error) from None


def _unwritable(out: str | Path, error: OSError) -> BadInput:
    return BadInput(f"out={out} cannot be written: {error.strerror}. Choose another folder")


def label_of(config: Config) -> str:
    return str(config["label"] or value_at(config, "reward.terms") or "+".join(config["shaping"]) or "none")


def identity(config: Config, sources: Mapping[str, Any]) -> str:
    """Equal for two runs that are the same experiment, however their numbers were typed."""
    plain = json.loads(json.dumps([essentials(config), sources], default=str), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The system's error for a write that fails does not say to which file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Whatever happens, `path` is either as it was or wholly new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with _naming(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Strict JSON has no infinity or NaN, which a setting may be. They become text."""
    strict = json.loads(json.dumps(content), parse_constant=lambda name: str(float(name)))
    with atomic(path) as file:
        file.write(json.dumps(strict, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n")


def write_yaml(path: Path, content: Mapping[str, Any]) -> None:
    dumper = get_omega_conf_dumper()  # It quotes a text such as 1e-3, which would be read as a number.
    with atomic(path) as file:
        file.write(yaml.dump(dict(content), Dumper=dumper, sort_keys=False, allow_unicode=True).encode())


def update_result(folder: Path, **changes: Any) -> dict[str, Any]:
    result = read_record(folder) | changes
    write_json(folder / "result.json", result)
    return result


def origin(folder: Path, config: Config, chosen: Collection[str]) -> dict[str, Any]:
    """What tells a later command whether it means the run or the search in `folder`."""
    here = os.path.relpath(Path.cwd(), folder.resolve())  # It stays true when the project is moved.
    code = code_hashes(map(locate, references(config).values()))
    return {"sources": source_hashes(config), "code": code, "chosen": sorted(chosen), "working_folder": here}


def settings_hash(
    config: Config, record: Mapping[str, Any], of: Collection[str] = ("task", "variant")
) -> str:
    """Equal for the seeds of one variant, or with `of`, of all variants on one task."""
    values, code = dict(flatten(essentials(config))), record.get("code", {})
    kept = {
        key
        for key, value in values.items()
        if ("variant" if key == "gamma" else changes_of(key, value)) in of
    }
    sources = {key: code.get(digest, digest) for key, digest in record.get("sources", {}).items()}
    sources = {key: digest for key, digest in sources.items() if changes_of(key, digest) in of}
    if "variant" in of and "init_from" in record:
        sources["init_from"] = record["init_from"]["variant"]
    return identity({}, {key: values[key] for key in kept} | {"sources": sources})[:6]


def pretraining(config: Config, folder: Path) -> dict[str, Any]:
    """For the result.json of a run with `init_from`: the steps that went before, and their variant."""
    source = source_of(config)
    theirs, record = read_stored(source / "config.yaml"), read_record(source)
    steps = theirs["steps"] + record.get("init_from", {}).get("steps", 0)
    variant = f"{label_of(theirs)}@{settings_hash(theirs, record)}"
    facts = {"folder": link(source, folder), "given": link(Path(config["init_from"]), folder)}
    return {
        "init_from": facts
        | {"steps": steps, "variant": variant, "levels_met": _levels_met(config, theirs, record)}
    }


def _levels_met(config: Config, theirs: Config, record: Mapping[str, Any]) -> list[int] | None:
    """The evaluation's seeds whose level the source has played. None if that is not known."""
    if any(config["env"][key] != theirs["env"][key] for key in ("id", "kwargs")):
        return []
    is_covered = config["seed"] == theirs["seed"] and config["eval"]["episodes"] == theirs["eval"]["episodes"]
    return record.get("eval_seeds_trained_on") if is_covered else None


def create_run(
    parent: str | Path,
    config: Config,
    chosen: Collection[str],
    variant: str | None = None,
    env_set: Mapping[str, str] | None = None,
    extends: Path | None = None,
) -> Path:
    """`extends` is the run that this one trains further."""
    folder = new_folder(parent, f"{label_of(config)}-seed{config['seed']}")
    result: Config = {"format": FORMAT, "status": "running", "steps": 0, "seconds": 0.0} | origin(
        folder, config, chosen
    )
    if extends:
        inherited = ("chosen", "fitted", "init_from", "env_set", "modules", "data")
        result |= {key: value for key, value in read_record(extends).items() if key in inherited}
        result |= {
            "extends": link(extends, folder),
            "code": read_record(extends).get("code", {}) | result["code"],
        }
        for key in ("folder", "given") if "init_from" in result else ():
            result["init_from"][key] = link(extends / result["init_from"][key], folder)
    elif config.get("init_from"):
        result |= pretraining(config, folder)
    if env_set:
        result["env_set"] = variable_hashes(env_set)
    result |= dict.fromkeys(("verdict", "eval", "error")) | {"variant": variant or label_of(config)}
    versions = {"shaping-lab": __version__} | {name: version(name) for name in _PACKAGES}
    try:
        write_yaml(folder / "config.yaml", config)
        update_result(folder, **result, identity=identity(config, result["sources"]), versions=versions)
    except OSError as error:
        raise BadInput(f"out={parent} cannot be written: {error}. Choose another folder") from None
    return folder


def lock(folder: Path) -> FileLock:
    """Held by the process that trains the run in `folder`."""
    return FileLock(folder / ".lock")


@contextmanager
def laying_out(out: str | Path) -> Iterator[None]:
    """Held from looking for a run until its folder exists, so that two processes make one run."""
    layout = FileLock(Path(out).expanduser() / ".layout.lock")
    try:
        layout.acquire()
    except OSError as error:
        raise _unwritable(out, error) from None
    try:
        yield
    finally:
        layout.release()


class Metrics:
    """metrics.jsonl, cut back to its first `keep` bytes."""

    def __init__(self, folder: Path, keep: int) -> None:
        self._path = folder / "metrics.jsonl"
        self._path.touch()
        self.size = min(keep, self._path.stat().st_size)
        os.truncate(self._path, self.size)

    def append(self, row: Mapping[str, float]) -> dict[str, float]:
        finite = {name: value for name, value in row.items() if math.isfinite(value)}
        with _naming(self._path), self._path.open("ab") as file:
            self.size += file.write(json.dumps(finite).encode() + b"\n")
        return finite

    def sync(self) -> None:
        with _naming(self._path), self._path.open("ab") as file:
            os.fsync(file.fileno())


class Rate:
    """The steps per second since the line before, for a mirror. metrics.jsonl has the seconds."""

    _before = 0.0, 0.0

    def __call__(self, row: Mapping[str, float]) -> dict[str, float]:
        step, seconds = self._before
        if row.get("time/seconds", 0) <= seconds:
            return {}
        self._before = row["env_step"], row["time/seconds"]
        return {"time/steps_per_second": (row["env_step"] - step) / (row["time/seconds"] - seconds)}


def mean_in_training(folder: Path) -> float | None:
    """Of the logged base returns, so it is higher where the agent learned sooner."""
    returns = [row["train/base_return"] for row in read_metrics(folder) if "train/base_return" in row]
    return statistics.fmean(returns) if returns else None


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """The whole lines; a running job may be in the middle of the last."""
    path = folder / "metrics.jsonl"
    return list(map(json.loads, path.read_bytes().split(b"\n")[:-1])) if path.exists() else []


def last_step(folder: Path) -> int:
    """How far a running job has come, from the end of its metrics."""
    try:
        with (folder / "metrics.jsonl").open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 8192))
            return int([0, *re.findall(rb'"env_step": (\d+),', file.read())][-1])
    except OSError:
        return 0
