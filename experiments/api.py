"""The commands as Python functions, for a script or a notebook. Each override is one string."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd

from experiments import processes
from experiments.display import warn
from experiments.errors import BadInput
from experiments.settings.overrides import take_resumed, word
from experiments.settings.paths import existing
from experiments.settings.stored import read_record
from experiments.settings.tree import flatten
from experiments.settings.user_code import as_in_a_new_process
from experiments.storage.run_folder import read_metrics

if TYPE_CHECKING:  # These load torch or a simulator, which a script that only reads runs does not need.
    from gymnasium.vector import VectorEnv

    from experiments.training.loaded_agent import LoadedAgent


@dataclass(frozen=True)
class Run:
    """It stands for its folder, so `f"init_from={run}"` works."""

    folder: Path

    @property
    def result(self) -> dict[str, Any]:
        """Its result.json."""
        return read_record(self.folder)

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each line of metrics.jsonl. A metric that a line lacks is NaN."""
        return pd.DataFrame(read_metrics(self.folder))

    def __fspath__(self) -> str:
        return str(self.folder)

    __str__ = __fspath__


def train(*overrides: str) -> Run:
    """Train one run in this process. Bad input raises a `ValueError`, and a run that fails its own error."""
    with _as_a_command():
        from experiments.commands import train as command

        folder, others = take_resumed(_checked(overrides))
        if folder and not (folder / "config.yaml").is_file():
            raise BadInput(f"resume={folder} is no folder of a run. For that of a sweep, call sweep")
        run = Run(command.go_on(folder, others) if folder else command.start(others))
    _raise_if_stopped([run])
    return run


def sweep(*overrides: str) -> list[Run]:
    """As `-m`, in the order of its jobs. A job that failed is in the list, with its error in `result`."""
    with _as_a_command():
        from experiments.commands.sweep import command

        folder, others = take_resumed(_checked(overrides))
        if folder and not (any(folder.glob("*/result.json")) or any(folder.glob("plan-*.json"))):
            raise BadInput(f"resume={folder} is no folder of a sweep")
        runs = list(map(Run, command.go_on(folder, others) if folder else command.start(others)))
    _raise_if_stopped(runs)
    return runs


def load_runs(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each run below `folder`, finished or not, with its settings and its final scores."""
    from experiments.commands.compare.reading.folders import Reader
    from experiments.commands.compare.reading.metric import BASE_RETURN

    found, rows = Reader([Path(folder).expanduser().absolute()], BASE_RETURN).read(), []
    for run in found.runs:
        scores = run.result.eval.model_dump(exclude_unset=True) if run.finished and run.result.eval else {}
        row: dict[str, Any] = {"folder": str(run.folder), "status": "damaged" if run.left_out else run.state}
        row |= dict(flatten(run.config.model_dump())) | {"shaping": "+".join(run.config.shaping) or "none"}
        row |= {"earlier_steps": run.earlier_steps}
        rows.append(row | {f"eval/{name}": score for name, score in scores.items() if name != "returns"})
    return pd.DataFrame(rows + [{"folder": str(stray), "status": "damaged"} for stray in found.strays])


def load_agent(run: str | os.PathLike[str]) -> "LoadedAgent":
    """The agent of a run, with Stable-Baselines3's `predict` for the observations of `make_env`."""
    with _as_a_command():
        from experiments.training.loaded_agent import LoadedAgent
        from experiments.training.saved import SavedRun

        saved = SavedRun(Path(run).expanduser())
        if saved.changed:
            warn(f"{', '.join(saved.changed)} changed since {saved.folder} was trained.")
        return LoadedAgent(saved)


def make_env(*overrides: str | os.PathLike[str]) -> "VectorEnv[Any, Any, Any]":
    """`n_envs` of the task, with the base reward. A run among the overrides stands for its settings."""
    words = list(map(_or_settings_of_run, overrides))
    with _as_a_command():
        from experiments.envs.as_gymnasium import TaskEnv
        from experiments.envs.catalog import build_task
        from experiments.settings.composing import compose
        from experiments.settings.schema import Settings, checked
        from experiments.training.fitting import fitted_alone

        settings = checked(Settings, fitted_alone(compose(_checked(words), fitted_alone)))
        task = build_task(settings).as_evaluated()
        seeds = task.training_seeds(settings)
        return TaskEnv(task.engine(settings.n_envs, seeds), task.resets_late, seeds)


def _or_settings_of_run(override: Any) -> Any:
    if isinstance(override, str | os.PathLike) and (file := existing(Path(override), "config.yaml")):
        return word("config", str(file))
    return override


def _checked(overrides: Any) -> list[str]:
    for override in overrides:
        if not isinstance(override, str):
            raise BadInput(f'each override is one string, as in "seed=1", and not {override!r:.80}')
    return list(overrides)


def _raise_if_stopped(runs: list[Run]) -> None:
    """Ctrl-C has saved the runs. It must still end the caller's loop."""
    if any(run.result.get("status") == "interrupted" for run in runs):
        raise KeyboardInterrupt


@contextmanager
def _as_a_command() -> Iterator[None]:
    """With the command line's environment, and afterwards the caller's threads and random streams again.

    The caller's script is hidden, since every new process would run it again from the top.
    """
    import torch
    from threadpoolctl import threadpool_limits

    from shaping.randomness import private_randomness

    environment, script, threads = dict(os.environ), sys.modules["__main__"], torch.get_num_threads()
    folders = [Path.cwd(), Path(getattr(script, "__file__", None) or "none").resolve().parent]
    processes.set_defaults()
    sys.modules["__main__"] = ModuleType("__main__")
    warn.cache_clear()
    try:
        with threadpool_limits(1), private_randomness(0), as_in_a_new_process(folders):
            yield
    finally:
        sys.modules["__main__"] = script
        torch.set_num_threads(threads)
        os.environ.clear()
        os.environ.update(environment)
