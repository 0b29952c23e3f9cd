"""The audit before a run does not depend on the seed, so the jobs of one command share it."""

import pickle
from dataclasses import dataclass
from pathlib import Path

from experiments.envs.task import Task
from experiments.settings.schema import Settings
from experiments.settings.stored import read_record, read_stored
from experiments.storage import run_folder
from experiments.training.experiment import quick_audit
from shaping.auditing.report import Report


@dataclass(frozen=True)
class SharedAudits:
    """Audits the run in the folder `run`, unless `folder` holds the report of another of its seeds."""

    folder: Path
    run: Path

    def __call__(self, settings: Settings, task: Task) -> Report:
        config = read_stored(self.run / "config.yaml") | {"seed": 0, "label": None}
        file = self.folder / run_folder.identity(config, read_record(self.run)["sources"])
        if file.exists():
            report: Report = pickle.loads(file.read_bytes())
            return report
        report = quick_audit(settings, task)
        self.folder.mkdir(exist_ok=True)
        own = self.folder / self.run.name  # Two seeds may write at once.
        own.write_bytes(pickle.dumps(report))
        own.replace(file)
        return report
