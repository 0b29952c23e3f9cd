"""Made this folder's stored files. It runs from here, with a checkout of c8724ef first on PYTHONPATH."""

import json
import shutil
import signal
from pathlib import Path
from unittest import mock

import library
import yaml

from experiments import cli, train

ON_STEP = train._Trainer._on_step


def stopping_at(step):
    def on_step(self):
        if self.model.num_timesteps == step:
            signal.raise_signal(signal.SIGTERM)
        return ON_STEP(self)

    return mock.patch.object(train._Trainer, "_on_step", on_step)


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
        resumed[name] = json.loads(
            next(Path("copy").glob("*seed1*/metrics.jsonl")).read_text().splitlines()[-1]
        )
        shutil.rmtree("copy")
    Path("resumed.json").write_text(json.dumps(resumed))
    assert cli.run(f"{commands['tune']} {commands['common']} tune.trials=2 out=stored/tune".split()) == 0

    venv = library.shaped()
    library.rewards(venv)
    Path("terms.pkl").write_bytes(venv.dump_terms())
    figures = library.figures() | {"restored": library.rewards(venv)}
    Path("library.json").write_text(json.dumps(figures))
