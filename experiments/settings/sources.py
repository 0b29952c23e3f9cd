"""Find a user's files, and tell when they have changed."""

import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Collection, Mapping
from importlib.machinery import PathFinder
from pathlib import Path

from experiments.settings.tree import KWARGS, Config, flatten

OUR_PACKAGES = ("shaping", "agents", "experiments", "configs")
_OURS_AND_PYTHONS = [Path(__file__).resolve().parents[2] / name for name in OUR_PACKAGES]
_OURS_AND_PYTHONS += [Path(sysconfig.get_path("stdlib")).resolve()]
_noted: dict[str, str] = {}
_not_the_users: set[str] = set()  # Looking at thousands of modules once is enough.


def allow_local_imports(folder: Path) -> None:
    """Last on the path, since a user's project may have an `agents` or `configs` of its own."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def is_users(file: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(file.parts) or file.name.startswith("<")
    return not (installed or any(map(file.resolve().is_relative_to, _OURS_AND_PYTHONS)))


def locate(location: str) -> Path | None:
    """The source of `file.py` or of a module, found without running any of it."""
    if location.endswith(".py"):
        path = Path(location).expanduser()
        if path.is_file():
            allow_local_imports(path.resolve().parent)
        return path if path.is_file() else None
    allow_local_imports(Path.cwd())
    top, *parts = location.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _references(config: Config) -> dict[str, str]:
    """Each setting of the form `file.py:name` or `module:name`, with its file or module."""
    values = dict(
        flatten({part: config[part] for part in ("env", "agent", "shaping")}, whole=(KWARGS, "env.wrappers"))
    )
    wrappers = values.get("env.wrappers") or []
    for number, entry in enumerate(wrappers if isinstance(wrappers, list) else [wrappers]):
        values[f"env.wrappers.{number}"] = next(iter(entry), None) if isinstance(entry, dict) else entry
    code = (".fn", ".potential", "env.id", "env.objective", "env.privileged", "_class")
    return {
        key: text.rpartition(":")[0]
        for key, text in values.items()
        if isinstance(text, str) and ":" in text and (key.endswith(code) or key.startswith("env.wrappers."))
    }


def source_hashes(config: Config) -> dict[str, str]:
    """The SHA-256 of each file of the user's that a setting names."""
    paths = {key: locate(location) for key, location in _references(config).items()}
    if config["env"].get("file"):
        paths["env.file"] = Path(config["env"]["file"]).expanduser()
    return {key: _hash(path) for key, path in paths.items() if path and path.is_file()}


def note_modules(packages: Collection[str] = ()) -> None:
    """Hash the user's modules that are loaded now, and those of `packages` wherever they are installed."""
    for name, module in list(sys.modules.items()):
        if name in _noted or (name in _not_the_users and name.partition(".")[0] not in packages):
            continue
        file = Path(str(getattr(module, "__dict__", {}).get("__file__")))
        is_source = file.suffix == ".py" and not name.startswith(("__", "user_code_", "user_file_"))
        if is_source and (name.partition(".")[0] in packages or is_users(file)) and file.is_file():
            _noted[name] = _hash(file)
        else:
            _not_the_users.add(name)


def loaded_modules(config: Config) -> dict[str, str]:
    """The SHA-256 of each module of the user's that this run has imported so far, by its name."""
    named = {place.partition(".")[0] for place in _references(config).values() if not place.endswith(".py")}
    note_modules(named - set(OUR_PACKAGES))
    return dict(sorted(_noted.items()))


def forget_modules() -> None:
    _noted.clear()


def changed_modules(recorded: Mapping[str, str]) -> list[str]:
    """One that is gone does not count: either its importer has changed too, or the run will fail."""
    return [name for name, digest in recorded.items() if (path := locate(name)) and _hash(path) != digest]


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
