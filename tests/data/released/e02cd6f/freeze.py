"""Made this folder's stored files. It runs from here, with a checkout of e02cd6f first on PYTHONPATH."""

import json
import shutil
import signal
from pathlib import Path
from unittest import mock

import yaml

from experiments import cli
from experiments.commands.sweep import launch
from experiments.training import loop

ON_STEP, RUN_LOCALLY = loop._Trainer._on_step, launch.run_locally


def stopping_at(step):
    def on_step(self):
        if self.model.num_timesteps == step:
            signal.raise_signal(signal.SIGTERM)
        return ON_STEP(self)

    return mock.patch.object(loop._Trainer, "_on_step", on_step)


def stopping_after(count):
    begun = []

    def run_locally(works, supervision, workers):
        for work in works:
            if len(begun) == count:
                return supervision.stop.touch()
            begun.append(RUN_LOCALLY([work], supervision, workers))

    return mock.patch.object(launch, "run_locally", run_locally)


if __name__ == "__main__":
    commands = yaml.safe_load(Path("commands.yaml").read_text())
    resumed = {}
    for name, entry in commands["runs"].items():
        words = f"{entry['words']} {commands['common']} out=stored/{name}".split()
        assert cli.run([*words, "seed=0"]) == 0
        with stopping_at(entry["stop"]):
            assert cli.run([*words, "seed=1"]) == 1
        # What the release made of the interrupted run, on a copy.
        shutil.copytree(f"stored/{name}", "copy")
        assert cli.run([*words, "seed=1", "out=copy"]) == 0
        last = next(Path("copy").glob("*seed1*/metrics.jsonl")).read_text().splitlines()[-1]
        resumed[name] = json.loads(last)
        shutil.rmtree("copy")
    Path("resumed.json").write_text(json.dumps(resumed))
    for name, line in commands["searches"].items():
        with stopping_after(2):
            assert cli.run(f"{line} {commands['common']} out=stored/{name}".split()) == 1
