"""Where the jobs of a sweep run, as Hydra's launcher is set."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import joblib
from omegaconf import DictConfig, OmegaConf

from experiments.commands.sweep.child import Supervision, Work
from experiments.commands.sweep.local import run_locally, start_server
from experiments.errors import BadInput
from experiments.settings.overrides import key_of

_KINDS = {"Joblib": "cores", "Basic": "one core", "Slurm": "slurm", "Local": "local"}
_READ = {
    "cores": ("n_jobs",),
    "local": ("submitit_folder", "timeout_min", "gpus_per_node", "stderr_to_stdout"),
}


class Launcher:
    """`hydra` is what `overrides` composed. A key among them that this launcher would not read is refused."""

    def __init__(self, hydra: DictConfig, overrides: Sequence[str]) -> None:
        self._config = hydra
        name = hydra.hydra.launcher._target_.rpartition(".")[2].removesuffix("Launcher")
        if name not in _KINDS:
            raise BadInput(f"hydra/launcher chooses {name}. Choices: joblib, basic, slurm, submitit_local")
        self._kind = _KINDS[name]
        for key in (key.split(".")[2] for key in map(key_of, overrides) if key.startswith("hydra.launcher.")):
            is_read = self._kind == "slurm" or key in _READ.get(self._kind, ())
            if not is_read or key in ("nodes", "tasks_per_node"):
                raise BadInput(f"hydra.launcher.{key} would have no effect: a job is one process of its own")
        if self._kind == "slurm" and not shutil.which("sbatch"):
            raise BadInput("hydra/launcher=slurm needs Slurm's sbatch, which is not on the PATH")
        if not (workers := hydra.hydra.launcher.n_jobs if self._kind == "cores" else 1):
            raise BadInput("hydra.launcher.n_jobs=0: give a number of workers, or -1 for every core")
        self.workers: int = joblib.effective_n_jobs(workers)
        self.is_cluster = self._kind in ("slurm", "local")

    def _settings(self, folder: Path) -> dict[str, Any]:
        OmegaConf.update(self._config, "hydra.sweep.dir", str(folder).replace("${", "\\${"))
        return cast(dict[str, Any], OmegaConf.to_container(self._config.hydra.launcher, resolve=True))

    def launch(self, works: Sequence[Work], folder: Path, supervision: Supervision, env: str) -> None:
        """Returns when all the jobs have ended, however they did."""
        # What all jobs share is set here too, for libraries that read it as they are imported.
        os.environ |= {
            name: text
            for name, text in works[0].variables.items()
            if all(work.variables.get(name) == text for work in works)
        }
        if self.is_cluster:
            from experiments.commands.sweep.cluster import Cluster  # submitit is an optional extra.

            Cluster(self._kind, self._settings(folder), folder, supervision).run(works)
        else:
            start_server(env)
            run_locally(works, supervision, self.workers)
