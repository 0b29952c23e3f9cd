"""Run jobs on this machine's cores, or hand them to submitit for a cluster."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import hydra
import joblib
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.commands.sweep.child import Supervision, run_isolated
from experiments.errors import BadInput
from experiments.settings.composing import FOLDER


class Launcher:
    """`words` are the `hydra…` overrides of the command line. Hydra only composes the launcher's settings."""

    def __init__(self, words: Sequence[str]) -> None:
        try:
            with hydra.initialize_config_dir(str(FOLDER), version_base="1.3"):
                composed = hydra.compose("sweep", list(words), return_hydra_config=True).hydra.launcher
        except (HydraException, OmegaConfBaseException) as error:
            advice = " (it comes with the extra: pip install 'shaping-lab[slurm]')" * (
                "submitit" in str(error)
            )
            raise BadInput(f"{' '.join(words)}: {str(error).splitlines()[0]}{advice}") from None
        self._settings = cast(dict[str, Any], OmegaConf.to_container(composed))
        target = self._settings.pop("_target_")
        self.local, self._cluster = "submitit" not in target, "slurm" if "Slurm" in target else "local"
        if self._cluster == "slurm" and not shutil.which("sbatch"):
            raise BadInput("hydra/launcher=slurm needs Slurm's sbatch, which is not on the PATH")
        if not self._settings.get("n_jobs", 1):
            raise BadInput("hydra.launcher.n_jobs=0: give a number of workers, or -1 for every core")

    def launch(self, jobs: Sequence[tuple[Path, str]], folder: Path, supervision: Supervision) -> None:
        """Each job is a run folder and its variant's name. Returns when all have ended, however they did."""
        if self.local:
            with ThreadPoolExecutor(joblib.effective_n_jobs(self._settings.get("n_jobs", 1))) as pool:
                list(pool.map(lambda job: run_isolated(job[0], job[1], supervision), jobs))
            return
        import submitit

        options = self._settings | {"name": "shaping-lab"}
        del options["submitit_folder"]
        retries = (
            {"slurm_max_num_timeout": options.pop("max_num_timeout")} if "max_num_timeout" in options else {}
        )
        executor = submitit.AutoExecutor(folder / ".submitit" / "%j", self._cluster, **retries)
        shared = executor._valid_parameters()
        executor.update_parameters(
            **{key if key in shared else f"slurm_{key}": value for key, value in options.items()}
        )

        class Task(submitit.helpers.Checkpointable):
            """A task that is pre-empted is queued again with the same arguments."""

            __call__ = staticmethod(run_isolated)

        for task in executor.map_array(Task(), *zip(*jobs, strict=True), [supervision] * len(jobs)):  # type: ignore[no-untyped-call]
            task.wait()
