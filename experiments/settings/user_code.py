"""Load a user's functions, classes and environments."""

import builtins
import hashlib
import importlib
import importlib.util
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from experiments.errors import BadInput, unknown
from experiments.settings.fingerprints import listen, note_modules
from experiments.settings.paths import OUR_PACKAGES, allow_local_imports, locate, package_of
from shaping.user_files import is_users

_IMPORT = builtins.__import__


@contextmanager
def blamed_on(setting: str, doing: str, interface: str = "") -> Iterator[None]:
    """An error in a user's code becomes one line that names the setting, and where it was raised.

    One that was raised outside that code, where it is called, is followed by the `interface` to keep.
    """
    try:
        yield
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        place = f" ({Path(last.filename).name}, line {last.lineno})" * is_users(Path(last.filename))
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        if isinstance(error, SyntaxError) and error.filename is None:  # Python could not even read it.
            cause += ". A Python file must be saved as UTF-8, and UTF-16 gives this"
        advice = f"\n{interface}" if interface and not place else ""
        raise BadInput(f"{setting}: {doing} raised {cause}{place}{advice}") from error


def _hidden(name: str, *folders: Path) -> Path | None:
    """The user's package or module that one of ours, of the same name, keeps from being imported."""
    own = (folder / entry for folder in folders for entry in (name, f"{name}.py") if name in OUR_PACKAGES)
    return next(
        (
            module_name
            for module_name in own
            if (module_name.is_file() or any(module_name.glob("*.py"))) and is_users(module_name / "x")
        ),
        None,
    )


def _refuse_hidden(name: str, *folders: Path) -> None:
    if _hidden(name, *folders):
        raise BadInput(f"Shaping Lab's own package {name} hides yours: rename yours, as in my_{name}")


def _guarded_import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    """It would get ours where it may mean its own. Names of the public library can only be ours."""
    if not level and (top := name.partition(".")[0]) in OUR_PACKAGES and globals and globals.get("__file__"):
        file = Path(globals["__file__"])
        is_public = name == "shaping" and fromlist and set(fromlist) <= set(_IMPORT(name).__all__)
        if is_users(file) and not is_public and globals["__name__"] != "__main__":
            _refuse_hidden(top, file.parent, package_of(file)[0], Path.cwd())
    return _IMPORT(name, globals, locals, fromlist, level)


def _prepare(location: str) -> None:
    """For code that is about to run. The guard on imports costs nothing where no name clashes."""
    listen()
    folders = [Path(location).expanduser().parent, Path.cwd()] if location.endswith(".py") else [Path.cwd()]
    if not location.endswith(".py"):
        _refuse_hidden(location.partition(".")[0], *folders)
    clashes = any(_hidden(name, *folders) for name in OUR_PACKAGES)
    builtins.__import__ = _guarded_import if clashes else builtins.__import__


def load_function(reference: str, key: str) -> Callable[..., Any]:
    """`file.py:name` or `module:name`, from a fresh run of the file, so no two loads share its globals."""
    location, _, name = reference.rpartition(":")
    path = _found(location, f"{key}={reference}")
    module = ModuleType(f"user_code_{path.stem}")
    before = set(sys.modules)
    try:
        with blamed_on(f"{key}={reference}", "loading it"):
            _run(module, path)
    finally:
        note_modules()
        _forget(set(sys.modules) - before, [path.resolve().parent, Path.cwd()])
    return _member(module, name, f"function in {key}={reference}")


def load_class(reference: str, key: str, kind: str = "class") -> Any:
    """`module.Class`, `module:Class` or `file.py:Class`."""
    location, _, name = reference.rpartition(":" if ":" in reference else ".")
    if not location:
        raise BadInput(f"{key}={reference}: write module.Class or file.py:Class")
    return _member(load_module(location, f"{key}={reference}"), name, f"{kind} in {key}={reference}")


def load_module(location: str, setting: str) -> ModuleType:
    """A module by its name or its file, run once."""
    allow_local_imports(Path.cwd())
    _prepare(location)
    with blamed_on(setting, "loading it"):
        if not location.endswith(".py"):
            return importlib.import_module(location)
        path = _found(location, setting).resolve()
        return _module_of(path, path.read_bytes())


@cache
def _module_of(path: Path, content: bytes) -> ModuleType:
    """The content is an argument so that an edited file is run again."""
    module = ModuleType(f"user_file_{hashlib.sha256(bytes(path) + content).hexdigest()[:8]}")
    _run(module, path)
    import cloudpickle

    cloudpickle.register_pickle_by_value(module)  # A saved model must open where no module has this name.
    return module


def _found(location: str, setting: str) -> Path:
    _prepare(location)
    if (path := locate(location)) is None:
        cause = f"there is no file or module {location}" if location else "write file.py:name"
        raise BadInput(f"{setting}: {cause}")
    return path


def _run(module: ModuleType, path: Path) -> None:
    module.__file__, module.__package__ = str(path), package_of(path)[1]
    sys.modules[module.__name__] = module  # Dataclasses look their module up while it runs.
    # Compiled from the source: cached bytecode misses an edit made within the same second.
    code = SourceFileLoader(module.__name__, str(path)).source_to_code(path.read_bytes(), str(path))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Overriding environment")  # The file may register one too.
        exec(code, vars(module))
    _compile_afresh(module)


def _compile_afresh(module: ModuleType) -> None:
    """Numba's cache names a function's module, and fails in any process that cannot import that name."""
    for value in vars(module).values():
        if type(value).__name__ == "CPUDispatcher" and value.__module__ == module.__name__:
            value._cache = importlib.import_module("numba.core.caching").NullCache()


def _member(module: ModuleType, name: str, what: str) -> Callable[..., Any]:
    if not callable(member := getattr(module, name, None)):
        names = (
            n
            for n, item in vars(module).items()
            if str(getattr(item, "__module__", "")).startswith(module.__name__)
        )
        raise unknown(what, name, names)
    return cast(Callable[..., Any], member)


@contextmanager
def as_in_a_new_process(folders: list[Path]) -> Iterator[None]:
    """The user's modules below `folders` are loaded anew if they are needed, and otherwise not seen."""
    hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if _is_own(name, folders)}
    _module_of.cache_clear()
    try:
        yield
    finally:
        sys.modules.update(hidden)


def _is_own(name: str, folders: list[Path]) -> bool:
    file = str(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
    if not file.endswith(".py") or name.startswith(("user_file_", "__")) or not is_users(file):
        return False
    return any(map(Path(file).resolve().is_relative_to, folders))


def _forget(imported: set[str], folders: list[Path]) -> None:
    """Drop the user's own modules, so that the next load gets fresh globals in them too."""
    for name in imported:
        if _is_own(name, folders) or name.startswith("user_code_"):
            _compile_afresh(sys.modules.pop(name))
