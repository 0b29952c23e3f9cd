"""Read the `hydra…` words of a sweep, which choose where its jobs run. Hydra only composes them."""

import os
import shutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, cast

import hydra
import joblib
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.commands.sweep.child import Supervision, Work
from experiments.commands.sweep.local import run_locally, start_server
from experiments.display import warn
from experiments.errors import BadInput
from experiments.settings.composing import FOLDER

_KINDS = {"Joblib": "cores", "Basic": "one core", "Slurm": "slurm", "Local": "local"}
_ALWAYS_READ = (
    "hydra/launcher",
    "hydra.searchpath",
    "hydra.job.env_set*",
    "hydra.job.env_copy",
    "hydra.mode",
)
_SUBMITIT_LOCAL = ("submitit_folder", "timeout_min", "gpus_per_node", "stderr_to_stdout")
_READ = {
    "cores": ("hydra.launcher.n_jobs",),
    "one core": (),
    "local": tuple(f"hydra.launcher.{key}" for key in _SUBMITIT_LOCAL),
    "slurm": ("hydra.launcher.*", "hydra.job.name"),
}
# These are not even composed, so their values may hold anything.
_INSTEAD = {
    "hydra.run.dir": "out= says where the runs go",
    "hydra.sweep.*dir": "out= says where the runs go",
    "hydra.job.chdir": "jobs run in the folder that the command is typed in",
    "hydra[./]sweeper*": "list the values on the command line, as in seed=0,1, or use `tune`",
    "hydra.launcher.nodes": "a job is one process",
    "hydra.launcher.tasks_per_node": "a job is one process",
}


def is_for_hydra(word: str) -> bool:
    return word.lstrip("+~").startswith(("hydra/", "hydra."))


class Launcher:
    """Warns of each of the `words` that has no effect."""

    def __init__(self, words: Sequence[str]) -> None:
        keys = {word: word.lstrip("+~").partition("=")[0] for word in words}
        advice = {
            word: text for word in words for key, text in _INSTEAD.items() if fnmatchcase(keys[word], key)
        }
        try:
            with hydra.initialize_config_dir(str(FOLDER), "shaping-lab", version_base="1.3"):
                composed = [word for word in words if word not in advice]
                self._config = hydra.compose("sweep", composed, return_hydra_config=True)
            settings = self._settings(Path())
            self._environment = {name: str(text) for name, text in self._config.hydra.job.env_set.items()}
        except (HydraException, OmegaConfBaseException, KeyError) as error:
            extra = " (it comes with the extra: pip install 'shaping-lab[slurm]')" * (
                "submitit" in str(error)
            )
            raise BadInput(f"{' '.join(words)}: {str(error).splitlines()[0]}{extra}") from None
        name = settings["_target_"].rpartition(".")[2]
        self._kind = _KINDS.get(name.removesuffix("Launcher"), "cores")
        if name.removesuffix("Launcher") not in _KINDS:
            warn(f"hydra/launcher chooses {name}, which has no effect: the jobs run on this machine.")
        for word, key in keys.items():
            if word in advice or not any(fnmatchcase(key, read) for read in _ALWAYS_READ + _READ[self._kind]):
                warn(f"{key} has no effect{': ' + advice[word] if word in advice else ''}.")
        if self._kind == "slurm" and not shutil.which("sbatch"):
            raise BadInput("hydra/launcher=slurm needs Slurm's sbatch, which is not on the PATH")
        self._workers = settings.get("n_jobs", -1) if self._kind == "cores" else 1
        if not self._workers:
            raise BadInput("hydra.launcher.n_jobs=0: give a number of workers, or -1 for every core")

    def _settings(self, folder: Path) -> dict[str, Any]:
        OmegaConf.update(self._config, "hydra.sweep.dir", str(folder).replace("${", "\\${"))
        return cast(dict[str, Any], OmegaConf.to_container(self._config.hydra.launcher, resolve=True))

    def launch(self, works: Sequence[Work], folder: Path, supervision: Supervision, env: str) -> None:
        """Returns when all the jobs have ended, however they did."""
        os.environ |= self._environment
        if self._kind in ("slurm", "local"):
            from experiments.commands.sweep.cluster import Cluster  # submitit is an optional extra.

            Cluster(self._kind, self._settings(folder), folder, supervision).run(works)
        else:
            start_server(env)
            run_locally(works, supervision, joblib.effective_n_jobs(self._workers))
