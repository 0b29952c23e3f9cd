"""Load a user's function, and tell when a user's files have changed."""

import hashlib
import importlib.util
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from experiments.errors import BadInput, unknown
from experiments.settings.composing import Config


def allow_local_imports(folder: Path) -> None:
    """Last on the path, since a user's project may have an `agents` or `configs` of its own."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load_function(reference: str, key: str) -> Callable[..., Any]:
    """`file.py:name` or `module:name`, from a fresh run of the file, so no two loads share its globals."""
    location, _, name = reference.rpartition(":")
    path = _locate(location)
    if path is None:
        raise BadInput(f"{key}={reference}: there is no file or module {location}")
    if location.endswith(".py"):
        allow_local_imports(path.resolve().parent)
    module = ModuleType(f"user_code_{path.stem}")
    module.__file__ = str(path)
    if not location.endswith(".py"):
        module.__package__ = location if path.stem == "__init__" else location.rpartition(".")[0]
    before = set(sys.modules)
    sys.modules[module.__name__] = module  # Dataclasses look their module up while it runs.
    try:
        # Compiled from the source: cached bytecode misses an edit made within the same second.
        code = SourceFileLoader(name, str(path)).source_to_code(path.read_bytes(), str(path))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Overriding environment")  # The file may register one too.
            exec(code, vars(module))
    except Exception as error:
        raise BadInput(f"{key}={reference}: loading it raised {type(error).__name__}: {error}") from error
    finally:
        _forget(set(sys.modules) - before, [path.resolve().parent, Path.cwd()])
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        own = [n for n, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__]
        raise unknown(f"function in {key}={reference}", name, own)
    return function


def _forget(imported: set[str], folders: list[Path]) -> None:
    """Drop the user's own modules, so that the next load gets fresh globals in them too."""
    for name in imported:
        file = Path(getattr(sys.modules[name], "__file__", None) or "").resolve()
        ours = name.partition(".")[0] in ("shaping", "agents", "experiments")
        installed = ours or any(
            file.is_relative_to(Path(root).resolve()) for root in (sys.prefix, sys.base_prefix)
        )
        own = file.suffix == ".py" and any(map(file.is_relative_to, folders)) and not installed
        if own or name.startswith("user_code_"):
            del sys.modules[name]


def source_hashes(config: Config) -> dict[str, str]:
    """The SHA-256 of each file of the user's that a setting names."""
    references = {f"shaping.{name}.fn": term.get("fn") for name, term in config["shaping"].items()}
    references["env.id"] = config["env"]["id"]
    paths = {
        key: _locate(str(text).rpartition(":")[0]) for key, text in references.items() if ":" in str(text)
    }
    if config["env"].get("file"):
        paths["env.file"] = Path(config["env"]["file"]).expanduser()
    return {
        key: hashlib.sha256(path.read_bytes()).hexdigest()
        for key, path in paths.items()
        if path and path.is_file()
    }


def _locate(location: str) -> Path | None:
    if location.endswith(".py"):
        path = Path(location).expanduser()
        return path if path.is_file() else None
    allow_local_imports(Path.cwd())
    try:
        spec = importlib.util.find_spec(location)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
