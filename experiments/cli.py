"""The command line. Heavy libraries are imported by the verb that needs them, so `--help` is quick."""

import gc
import os
import re
import sys
import textwrap
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import yaml

from experiments import __version__
from experiments.display import warn
from experiments.errors import BadInput, SimulatorFailed, unknown
from experiments.settings import overrides
from experiments.settings.composing import FOLDER, compose, options, presets
from experiments.settings.flags import take_flags

# Each verb's module has a `main`, which takes the words after the verb and returns the exit status.
_VERBS = {name: name for name in ("train", "evaluate", "audit", "solve", "dashboard")}
_VERBS |= {name: f"{name}.verb" for name in ("compare", "tune", "benchmark")}
_GROUPS = ("env", "agent", "shaping", "study", "search")

_HELP = """\
Does this reward shaping help, and did it change the objective?

Usage: {me} [VERB] [KEY=VALUE ...]

  {me} shaping=potential env=minigrid            train and evaluate one run
  {me} -m shaping=none,potential seed='range(10)' out=runs/doorkey
  {me} -m study=doorkey                          a sweep, or a shipped study
  {me} compare runs/doorkey                      rank the runs below a folder
  {me} audit shaping=arbitrary                   judge a shaping, with no training
  {me} evaluate RUN                              evaluate a saved run again
  {me} solve env=caterpillar                     solve a Bayes-adaptive task
  {me} tune search=ppo tune.trials=20            search settings
  {me} dashboard wandb.entity=TEAM               build the W&B workspace
  {me} benchmark                                 measure speed and memory
  {me} --cfg job env=mountaincar                 print the settings of a run

{groups}

Settings (all are in docs/settings.md):
  env.id=MiniGrid-Empty-5x5-v0    env.engine=auto|compiled|reference    env.time_limit=bootstrap|terminate
  shaping=[potential,count]       shaping.potential.fn=my.py:phi        shaping.potential.scale=0.5
  shaping.rnd.form=raw|anneal|bampf|pbim|grm                            agent.learning_rate=1e-3
  gamma=0.99  seed=0  steps=1e6  n_envs=64  device=auto|cpu|cuda  out=runs  label=NAME  resume=true
  eval.every=10000  eval.episodes=100  wandb.mode=auto|online|offline|disabled  config=best.yaml

Exit status: 0 done, 1 a run failed, 2 bad input, 3 the audit's verdict is changed or no_guarantee."""


def main() -> None:
    # Before NumPy is imported, and for every child: one thread a job, and no window or sound for pictures.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYGAME_HIDE_SUPPORT_PROMPT"):
        os.environ.setdefault(name, "1")
    for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
        os.environ.setdefault(name, "dummy")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    warnings.showwarning = lambda message, *_, **__: warn(re.sub(r"\x1b\[\d*m|WARN: ", "", str(message)))
    sys.exit(run(sys.argv[1:]))


def run(words: Sequence[str]) -> int:
    """The exit status."""
    warn.cache_clear()
    try:
        return _dispatch(list(words))
    except BadInput as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
    except (Exception, SystemExit) as error:  # A user's code may call sys.exit(0).
        if isinstance(
            error, OSError | FloatingPointError | SimulatorFailed | import_module("shaping").ShapingError
        ):
            print(f"Failed: {error}", file=sys.stderr)
        else:
            traceback.print_exc()
    return 1


def _dispatch(words: list[str]) -> int:
    flags, words = take_flags(words)
    if flags.help:
        return _help()
    if flags.version:
        print(__version__)
        return 0
    if len({word for word in words if word.startswith("shaping=")}) > 1:
        warn("only the last shaping= counts; write shaping=[a,b] for a sum, or -m shaping=a,b for a sweep.")
    if flags.cfg or flags.info:
        return _print_settings(words, flags.package, flags.info)
    if flags.multirun:
        if words and words[0] in _VERBS:
            raise BadInput(f"-m sweeps training runs only; run `{words[0]}` once for each setting")
        from experiments.commands.sweep.verb import sweep

        return sweep(words)
    named = words and not (re.search("^~|=", words[0]) or overrides.is_config_file(words[0]))
    verb = words.pop(0) if named else "train"
    if verb not in _VERBS:
        raise unknown(f"verb {verb}", verb, _VERBS)
    return int(_load(f"experiments.commands.{_VERBS[verb]}").main(words))


def _load(name: str) -> ModuleType:
    """The libraries make a million lasting objects, which the garbage collector can leave alone."""
    if "torch" in sys.modules:
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _print_settings(words: list[str], part: str | None, with_sources: bool) -> int:
    config = compose(overrides.single(words))
    if with_sources:
        names = [
            preset["name"]
            for preset in presets(config["env"]["name"], config["env"]["id"].rpartition(":")[2])
        ]
        print(
            f"# The defaults and presets are in {FOLDER}. Presets for this task: {', '.join(names) or 'none'}"
        )
    shown: Any = config
    for name in part.split(".") if part else ():
        if not isinstance(shown, dict) or name not in shown:
            raise unknown(f"part --package {part}", name, shown if isinstance(shown, dict) else ())
        shown = shown[name]
    print(yaml.safe_dump(shown, sort_keys=False, allow_unicode=True), end="")
    return 0


def _help() -> int:
    groups = (f"{name + ':':9}{', '.join(options(name))}" for name in _GROUPS)
    wrapped = "\n".join(textwrap.fill(line, 105, subsequent_indent=" " * 9) for line in groups)
    me = "python run.py" if sys.argv[0].endswith("run.py") else "shaping-lab"
    print(_HELP.format(me=me, groups=wrapped))
    return 0
