"""The command line. Heavy libraries are imported by the command that needs them, so `--help` is quick."""

import gc
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from experiments import __version__, processes
from experiments.commands.flags import print_settings, take_flags
from experiments.commands.usage import usage
from experiments.display import command, warn
from experiments.errors import BadInput, MayResume, RunFailed, unknown
from experiments.settings.overrides import is_config_file, take_resumed
from shaping.errors import ShapingError, SimulatorFailed

# Each command's module has a `main`, which takes the overrides after the command and returns the exit status.
_COMMANDS = {name: name for name in ("train", "evaluate", "audit", "solve", "dashboard")}
_COMMANDS |= {name: f"{name}.command" for name in ("init", "compare", "tune", "benchmark")}


def main() -> None:
    processes.set_defaults()
    warnings.showwarning = lambda message, *_, **__: warn(re.sub(r"\x1b\[\d*m|WARN: ", "", str(message)))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that simulators are closed.
    processes.guard()
    sys.exit(run(sys.argv[1:]))


def run(overrides: Sequence[str]) -> int:
    """The exit status."""
    warn.cache_clear()
    try:
        return _dispatch(list(overrides))
    except MayResume as error:
        words = [*(word for word in overrides if not word.startswith("resume=")), f"resume={error.folder}"]
        advice = f"To start anew, choose another out=. To go on with it:\n  {command(*words)}"
        print(f"Error: {error}\n{advice}", file=sys.stderr)
        return 2
    except BadInput as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
    except (Exception, SystemExit) as error:  # A user's code may call sys.exit(0).
        if isinstance(error, OSError | FloatingPointError | RunFailed | ShapingError | SimulatorFailed):
            print(f"Failed: {error}", file=sys.stderr)
        elif not _is_end_of_output(error):
            traceback.print_exc()
    return 1


def _is_end_of_output(error: BaseException) -> bool:
    """As after `| head`, where Rich exits. A simulator's broken socket is an error like any other."""
    return isinstance(error, SystemExit) and isinstance(error.__context__, BrokenPipeError)


def _dispatch(overrides: list[str]) -> int:
    if "--version" in overrides:
        print(__version__)
        return 0
    flags, overrides = take_flags(overrides)
    if flags.help or flags.hydra_help:
        print(usage(next(iter(overrides), "train" if flags.multirun else None)))
        return 0
    if len({word for word in overrides if word.startswith("shaping=")}) > 1:
        warn("only the last shaping= counts; write shaping=[a,b] for a sum, or -m shaping=a,b for a sweep.")
    named = overrides and not (re.search("^~|=", overrides[0]) or is_config_file(overrides[0]))
    command = overrides.pop(0) if named else "train"
    if command not in _COMMANDS:
        raise unknown(f"command {command}", command, _COMMANDS)
    if flags.cfg or flags.info:
        return print_settings(flags, overrides)
    if flags.multirun and command != "train":
        raise BadInput(f"-m sweeps training runs only; run `{command}` once for each setting")
    module = "sweep.command" if flags.multirun else _COMMANDS[command]
    folder, others = take_resumed(overrides)
    if folder and command in ("train", "tune"):
        return int(_load(_kind_of(folder)).resume(folder, others))
    return int(_load(module).main(overrides))


def _kind_of(folder: Path) -> str:
    """The module that continues what `folder` holds."""
    if (folder / "config.yaml").is_file():
        return "train"
    if any(folder.glob("study-*")):
        return "tune.command"
    if any(folder.glob("*/result.json")) or any(folder.glob("plan-*.json")):
        return "sweep.command"
    raise BadInput(f"resume={folder} is no folder of a run, a sweep or a search. Nor is it true or false")


def _load(name: str) -> ModuleType:
    """The libraries make a million lasting objects, which the garbage collector can leave alone."""
    if sys.platform == "win32" and name.startswith(("sweep", "tune", "benchmark")):
        raise BadInput("-m, tune and benchmark need Linux or macOS. On Windows, run them under WSL")
    name = f"experiments.commands.{name}"
    if "torch" in sys.modules:
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
