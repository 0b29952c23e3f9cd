"""A run's identity goes beyond its settings: to the user's code, and to the data that this reads."""

import ast
import hashlib
import os
import re
import sys
import time
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from experiments.settings.paths import OUR_PACKAGES, existing, locate, references, relocated
from experiments.settings.tree import Config
from shaping.user_files import OURS, is_users

_CODE = (".py", ".so", ".pyd")
_OF_THE_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_CACHES = {"__pycache__", ".cache"}
_NOT_OF_THE_TASK = re.compile(r"^(CUDA|WANDB)_|_NUM_THREADS$|^MUJOCO_GL$")  # Environment variables.


@dataclass
class Notes:
    """What the user's code has touched in this process since the run began."""

    modules: dict[str, str] = field(default_factory=dict)
    scripts: set[Path] = field(default_factory=set)
    read: dict[Path, str] = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)
    listed: set[Path] = field(default_factory=set)
    began: float = field(default_factory=time.time)
    scanned: set[Path] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.modules) + len(self.read) + len(self.written) + len(self.listed)

    def join(self, other: "Notes") -> None:
        """Add a worker's."""
        self.modules, self.read = other.modules | self.modules, other.read | self.read
        for name in ("scripts", "written", "listed"):
            getattr(self, name).update(getattr(other, name))


notes = Notes()
_not_the_users: set[str] = set()  # Looking at thousands of modules once is enough.


def begin() -> None:
    vars(notes).update(vars(Notes()))


@contextmanager
def set_aside() -> Iterator[None]:
    """For a run within another command, whose own notes are to stay."""
    before = dict(vars(notes))
    try:
        yield
    finally:
        vars(notes).update(before)


@cache
def listen() -> None:
    """For just before the user's code first runs, since every audited event then costs a call."""
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.listdir", "os.scandir") or isinstance(arguments[0], int):
        return
    if not _is_for_the_user():
        return
    with suppress(OSError, ValueError):
        path = Path(os.fsdecode(arguments[0] or ".")).resolve()
        if event != "open":
            notes.listed.add(path)
        elif arguments[2] & (os.O_WRONLY | os.O_RDWR):
            notes.written.add(path)
        elif path not in notes.read and _is_data(path):
            notes.read[path] = _hash(path)


def _is_for_the_user() -> bool:
    """Whether the user's code asks, itself or through a library. An import, or our own code, does not."""
    frame: Any = sys._getframe(2)
    while frame and not (file := frame.f_code.co_filename).startswith((*OURS, "<frozen importlib")):
        if is_users(file):
            return True
        frame = frame.f_back
    return False


def _is_data(path: Path) -> bool:
    kept = str(path).startswith(_OF_THE_SYSTEM) or _CACHES & set(path.parts) or path.suffix == ".pyc"
    return not kept and is_users(path) and path.is_file()


def source_hashes(config: Config) -> dict[str, str]:
    """The SHA-256 of each file of code or tables that a setting names."""
    paths = {key: locate(location) for key, location in references(config).items()}
    if config["env"].get("file"):
        paths["env.file"] = Path(config["env"]["file"]).expanduser()
    return {key: _hash(path) for key, path in paths.items() if path and path.is_file()}


def code_hashes(files: Iterable[Path | None]) -> dict[str, str]:
    """From the hash of each Python file to that of its code, without comments, docstrings and layout."""
    contents = (file.read_bytes() for file in set(files) if file and file.suffix == ".py" and file.is_file())
    return dict(map(_hashes_of, contents))


@cache
def _hashes_of(content: bytes) -> tuple[str, str]:
    code = content
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(content)
        for node in ast.walk(tree):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
        code = ast.unparse(tree).encode()
    return hashlib.sha256(content).hexdigest(), hashlib.sha256(code).hexdigest()


def note_modules(packages: Collection[str] = ()) -> None:
    """Hash the user's modules that are loaded now, and those of `packages` wherever they are installed."""
    for name, module in list(sys.modules.items()):
        named = name.partition(".")[0] in packages
        if name in notes.modules or (name in _not_the_users and not named):
            continue
        file = Path(str(getattr(module, "__dict__", {}).get("__file__")))
        if file.suffix not in _CODE or name.startswith("__") or not (named or is_users(file)):
            _not_the_users.add(name)
        elif not name.startswith(("user_code_", "user_file_")) and file.is_file():
            notes.modules[name] = _hash(file)
            notes.scripts.add(file)


def used_files(config: Config, earlier: Mapping[str, Any] | None = None) -> dict[str, dict[str, str]]:
    """The SHA-256 of the `modules` and the `data` that a run has used so far, and in its `earlier` part."""
    places = references(config).values()
    note_modules(
        {place.partition(".")[0] for place in places if not place.endswith(".py")} - set(OUR_PACKAGES)
    )
    _note_named(config, {*notes.scripts, *filter(None, map(locate, places))})
    data = {path: digest for path, digest in notes.read.items() if path not in notes.written}
    # One more level in a folder of levels makes another task.
    patterns = {path.with_name(f"*{path.suffix}") for path in data if path.parent in notes.listed}
    data |= {pattern: _hash(pattern) for pattern in patterns}
    outputs = set(map(_name, notes.written))
    found = {"modules": notes.modules, "data": {_name(path): digest for path, digest in data.items()}}
    found["code"] = code_hashes([*notes.scripts, *map(locate, places)])
    return {
        kind: {name: digest for name, digest in sorted(all_.items()) if name not in outputs}
        for kind, new in found.items()
        for all_ in [new | (earlier or {}).get(kind, {})]
    }


def _note_named(config: Config, scripts: Collection[Path]) -> None:
    """Native code opens files unseen, so those count too that an argument or the user's source spells out."""
    names: list[tuple[Path, str]] = []
    relocated(config, lambda name, is_code: None if is_code else names.append((Path(), name)))
    for script in set(scripts) - notes.scanned:
        if script.suffix == ".py" and is_users(script):
            with suppress(OSError, SyntaxError, ValueError):
                nodes = (
                    node
                    for node in ast.walk(ast.parse(script.read_bytes()))
                    if isinstance(node, ast.Constant)
                )
                texts = [node.value for node in nodes if isinstance(node.value, str) and "." in node.value]
                names += [(folder, text) for text in texts for folder in (script.parent, Path())]
    notes.scanned.update(scripts)
    for path in {file.resolve() for folder, name in names if (file := existing(folder, name))}:
        is_output = path.stat().st_mtime > notes.began
        if path not in notes.read and path.suffix != ".py" and _is_data(path) and not is_output:
            notes.read[path] = _hash(path)


def _name(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def changed_files(config: Config, record: Mapping[str, Any], root: Path | None) -> dict[str, str]:
    """What has changed since a run made its `record` in the folder `root`: each file, with its setting.

    A module that is gone does not count: either its importer has changed too, or the run will fail.
    """
    places, now = references(config) | {"env.file": config["env"].get("file")}, source_hashes(config)
    recorded = (record.get("sources") or {}).items()
    modules = {name: locate(name) for name in record.get("modules", {})}
    code = record.get("code", {}) | code_hashes(
        [*map(locate, references(config).values()), *modules.values()]
    )

    def is_same(first: str | None, second: str) -> bool:
        return bool(code.get(first, first) == code.get(second, second))

    changed = {
        places[key]: key for key, digest in recorded if places.get(key) and not is_same(now.get(key), digest)
    }
    for name, digest in record.get("modules", {}).items():
        if (path := modules[name]) and not is_same(_hash(path), digest):
            changed.setdefault(_name(path.resolve()), "")
    for name, digest in record.get("data", {}).items():
        paths = [folder / name for folder in {root or Path.cwd(), Path.cwd()}]
        if {_hash(path) for path in paths if path.is_file() or _matches(path)} != {digest}:
            changed[name] = ""
    return changed


def variable_hashes(variables: Mapping[str, str]) -> dict[str, str]:
    """Of `hydra.job.env_set`. The values may be secrets, so they are not stored."""
    return {
        name: hashlib.sha256(text.encode()).hexdigest()
        for name, text in variables.items()
        if not _NOT_OF_THE_TASK.search(name)
    }


def changed_variables(record: Mapping[str, Any], env_set: Mapping[str, str]) -> list[str]:
    """Those that were set for a run, and would have another value in this process under `env_set`."""
    now = variable_hashes({**os.environ, **env_set})
    return [name for name, digest in record.get("env_set", {}).items() if now.get(name) != digest]


def _matches(path: Path) -> list[str]:
    return sorted(file.name for file in path.parent.glob(path.name)) if path.name.startswith("*") else []


def _hash(path: Path) -> str:
    """Of a file's content; or for a pattern, of the names that match it."""
    if path.name.startswith("*"):
        return hashlib.sha256(repr(_matches(path)).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
