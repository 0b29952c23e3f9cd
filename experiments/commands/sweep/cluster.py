"""Hand jobs to submitit, and follow each until it has ended."""

import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from experiments import processes
from experiments.commands.sweep import slurm
from experiments.commands.sweep.child import LOG, Supervision, Work, import_path
from experiments.commands.sweep.status import ENDED, mark, status_of
from experiments.commands.sweep.task import Task
from experiments.display import say
from experiments.storage import run_folder
from experiments.storage.heartbeat import SLURM_ID

_LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize is 1001.
_SLOWEST_POLL, _TIME_TO_SAVE = 30, 60
# submitit wants all other keys with the prefix slurm_.
_GENERIC = ("name", "timeout_min", "mem_gb", "cpus_per_task", "gpus_per_node", "stderr_to_stdout")
_NOT_PASSED = ("_target_", "submitit_folder", "max_num_timeout", "nodes", "tasks_per_node")


class Cluster:
    """`kind` is `slurm`, or `local` for submitit's stand-in on this machine."""

    def __init__(self, kind: str, settings: dict[str, Any], folder: Path, supervision: Supervision) -> None:
        self._is_slurm, self._out, self._supervision = kind == "slurm", folder.parent, supervision
        self._retries = settings.get("max_num_timeout", 0)
        self._at_once = settings.get("array_parallelism", _LARGEST_ARRAY)
        self._executor = submitit.AutoExecutor(
            settings["submitit_folder"], kind, slurm_max_num_timeout=self._retries
        )
        passed = {key: value for key, value in settings.items() if key not in _NOT_PASSED}
        self._executor.update_parameters(
            **{key if key in _GENERIC else f"slurm_{key}": value for key, value in passed.items()}
        )
        self._live: dict[str, Work] = {}
        self._ours: dict[
            str, submitit.Job[None]
        ] = {}  # Of the live tasks, those that this process submitted.
        self._submissions: Counter[Work] = Counter()

    def run(self, works: Sequence[Work]) -> None:
        os.environ |= import_path()
        processes.release()
        waiting, started = self._submit(works), time.monotonic()
        while self._live and not self._supervision.cancelled():
            self._sleep(min(_SLOWEST_POLL, 1 + (time.monotonic() - started) / 10))
            ended = self._ended()
            waiting += [work for id, state in ended.items() if (work := self._close(id, state))]
            if ended and waiting:
                waiting = self._submit(waiting)
            if not waiting and all(status_of(work.folder) in ENDED for work in self._live.values()):
                return
        if self._live:
            self._cancel()

    def _submit(self, works: Sequence[Work]) -> list[Work]:
        """Returns those that the cluster refused, as it does past a constraint on queued jobs."""
        with run_folder.laying_out(self._out):  # Another sweep may be submitting the same runs.
            works = self._not_yet_queued([work for work in works if status_of(work.folder) not in ENDED])
            if self._is_slurm and works:
                arrays = math.ceil(len(works) / _LARGEST_ARRAY)
                self._executor.update_parameters(slurm_array_parallelism=max(1, self._at_once // arrays))
            while works and not self._supervision.cancelled():
                array = works[:_LARGEST_ARRAY]
                try:
                    tasks = self._executor.map_array(Task(), array, [self._supervision] * len(array))  # type: ignore[no-untyped-call]
                except FailedJobError as error:
                    say(f"The cluster refused {len(works):,} jobs: {' '.join(str(error).split())}")
                    break
                for work, task in zip(array, tasks, strict=True):
                    self._live[task.job_id], self._ours[task.job_id] = work, task
                    self._submissions[work] += 1
                    if self._is_slurm:
                        (work.folder / SLURM_ID).write_text(task.job_id)
                works = works[_LARGEST_ARRAY:]
        return list(works)

    def _not_yet_queued(self, works: list[Work]) -> list[Work]:
        """The others have tasks from an earlier command, which are followed from here on."""
        ids = {
            (work.folder / SLURM_ID).read_text(): work for work in works if (work.folder / SLURM_ID).exists()
        }
        ended = slurm.ended(ids) if self._is_slurm else ids
        adopted = {id: work for id, work in ids.items() if id not in ended}
        if adopted:
            say(f"Slurm already has {len(adopted):,} of the jobs, and they are not submitted again.")
        self._live |= adopted
        queued = set(adopted.values())
        return [work for work in works if work not in queued]

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end and not self._supervision.cancelled():
            time.sleep(0.1)

    def _ended(self) -> dict[str, str]:
        if self._is_slurm:
            return slurm.ended(self._live)
        return {id: "FAILED" for id in self._live if self._ours[id].done()}

    def _close(self, id: str, state: str) -> Work | None:
        """The task's work, if it is to be submitted again."""
        work, task = self._live.pop(id), self._ours.pop(id, None)
        if status_of(work.folder) in ENDED or self._supervision.cancelled():
            return None
        if task is None or (state == "PREEMPTED" and self._submissions[work] <= self._retries):
            return work
        saved = state in slurm.STOPS or status_of(work.folder) == "interrupted"
        reason = f"its task {id} ended as {state}: see {task.paths.folder}"
        mark(work.folder, "interrupted" if saved else "failed", reason, patience=10)
        return None

    def _cancel(self) -> None:
        """Queued tasks go at once, and running ones get the time to save."""
        say(f"Cancelling {len(self._live):,} tasks.")
        if self._is_slurm:
            slurm.cancel(self._live)
        end = time.monotonic() + _TIME_TO_SAVE
        while time.monotonic() < end:
            training = {
                id
                for id, work in self._live.items()
                if (work.folder / LOG).exists() and status_of(work.folder) == "running"
            }
            if not training or training <= self._ended().keys():
                return
            time.sleep(1)
