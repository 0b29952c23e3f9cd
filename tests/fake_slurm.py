"""Slurm's commands as shell scripts over a folder, with the test as the scheduler."""

import os
import re
import runpy
import shlex
import sys

from experiments.commands.sweep.local import FORKING

# The file tasks/ID holds a task's state, and scripts/N the batch script of submission N.
COMMANDS = {
    "srun": "exit 1",
    "sbatch": """
        last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
        if [ "${last:-0}" -gt 1000 ]; then echo "Invalid job array specification" >&2; exit 1; fi
        if [ -e full ] && grep -qsE 'PENDING|RUNNING' tasks/*; then echo QOSMaxSubmit >&2; exit 1; fi
        id=$(($(ls scripts | wc -l) + 1)); cp "$1" scripts/$id
        if [ -z "$last" ]; then echo PENDING > tasks/$id; fi
        for task in $(seq 0 "${last:--1}"); do echo PENDING > tasks/${id}_$task; done
        echo "Submitted batch job $id"
    """,
    "sacct": "[ -e no_accounts ] && exit 1; echo 'JobID|State'; cd tasks; grep -H . * | tr : '|'",
    "squeue": "cd tasks; grep -lE 'PENDING|RUNNING|SUSPENDED' *; true",
    "scancel": 'for id in "$@"; do echo "CANCELLED by 7" > tasks/$id; done',
    "scontrol": 'echo PENDING > requeued; mv requeued tasks/"$2"',
}


class FakeSlurm:
    def __init__(self, folder):
        self.folder = folder
        for name in ("bin", "tasks", "scripts"):
            (folder / name).mkdir(parents=True)
        for name, script in COMMANDS.items():
            (folder / "bin" / name).write_text(f"#!/bin/sh\ncd {shlex.quote(str(folder))}\n{script}\n")
            (folder / "bin" / name).chmod(0o755)

    def states(self):
        return {file.name: file.read_text().strip() for file in (self.folder / "tasks").iterdir()}

    def set(self, id, state):
        """In one move, since a task that is caught with no state counts as gone."""
        (self.folder / "state").write_text(f"{state}\n")
        (self.folder / "state").replace(self.folder / "tasks" / id)

    def script(self, number):
        return (self.folder / "scripts" / str(number)).read_text()

    def start(self, id):
        """As a node would, in a process group of its own. It is forked, to spare the imports."""
        self.set(id, "RUNNING")
        array, _, index = id.partition("_")
        names = {"SUBMITIT_EXECUTOR": "slurm", "SLURM_JOB_ID": array}
        names |= {"SLURM_ARRAY_JOB_ID": array, "SLURM_ARRAY_TASK_ID": index} if index else {}
        words = shlex.split(re.search(r" -m (.*)", self.script(array))[1])
        task = FORKING.Process(target=_node, args=(words, os.environ | names))
        task.start()
        return task


def _node(words, environment):
    os.setsid()
    os.environ |= environment
    sys.argv = words
    runpy.run_module(words[0], run_name="__main__")
