"""Wall time and peak memory of whole commands. `size` multiplies the amount of work."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from experiments.commands.benchmark.rates import Figure
from experiments.settings.composing import compose
from experiments.settings.files import read_mapping
from experiments.storage.run_folder import write_yaml


def _measure(*command: str) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of the process and its children together."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([sys.executable, *command], stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):  # A process may end between two calls.
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
            time.sleep(0.1)
        if process.returncode not in (0, 3):
            output.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read().decode()}")
    return time.perf_counter() - started, peak / 1e6


def _lab(words: str, out: str | Path, *more: str) -> tuple[float, float]:
    main = "from experiments.cli import main; main()"
    return _measure("-c", main, *words.split(), *more, "wandb.mode=offline", f"out={out}")


def job(size: float) -> Iterator[Figure]:
    steps = max(1, int(compose({})["steps"] * size))
    with tempfile.TemporaryDirectory() as out:
        _lab("shaping=potential steps=4096", out)  # Warms the cache of compiled code.
        baseline, _ = _measure("-m", "experiments.commands.benchmark.baseline", f"steps={steps}")
        seconds, memory = _lab(f"shaping=potential steps={steps}", out)
        _, longer = _lab(f"shaping=potential steps={10 * steps}", out)
    yield Figure(f"baseline, {steps:,} steps", baseline, "s", 1.0)
    yield Figure("main job", seconds, "s", seconds / baseline)
    yield Figure("main job, peak memory", memory, "MB")
    yield Figure("at ten times the steps, to that", longer, "MB", longer / memory)


def audit(size: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as out:
        bonus = Path(out) / "bonus.py"
        bonus.write_text("def north(step):\n    return 3.0 * (step.action == 1)\n")
        tasks = {
            "Taxi": ["env=gym", "env.id=Taxi-v4", f"shaping.arbitrary.fn={bonus}:north"],
            "DoorKey-8x8 level": [],
        }
        _lab("audit shaping=arbitrary env.id=MiniGrid-Empty-5x5-v0", out)
        for name, words in tasks.items():
            seconds, memory = _lab("audit shaping=arbitrary audit.levels=1", out, *words)
            yield Figure(f"{name}, with safe scale and GIF", seconds, "s")
            yield Figure(f"{name}, peak memory", memory, "MB")


def sweep(size: float) -> Iterator[Figure]:
    steps, jobs = max(1, int(compose({})["steps"] * size)), max(2, int(20 * size))
    rates = []
    with tempfile.TemporaryDirectory() as out:
        for cores in (1, 2):
            words = f"-m shaping=potential seed=range({jobs}) steps={steps} hydra.launcher.n_jobs={cores}"
            rates.append(jobs * steps / _lab(words, out)[0])
            yield Figure(f"{jobs} main jobs, {cores} at a time", rates[-1], "steps/s", rates[-1] / rates[0])


def compare(size: float) -> Iterator[Figure]:
    count = max(2, int(1000 * size))
    with tempfile.TemporaryDirectory() as out:
        _lab(f"shaping=potential steps={max(1, int(compose({})['steps'] * size))}", Path(out) / "one")
        (run,) = (Path(out) / "one").iterdir()
        config = read_mapping(run / "config.yaml", "config")
        for number in range(count):
            copy = Path(out) / "runs" / str(number)
            shutil.copytree(run, copy, ignore=shutil.ignore_patterns("wandb", "model.zip"))
            config["shaping"]["potential"]["scale"], config["seed"] = divmod(number, 50)
            write_yaml(copy / "config.yaml", config)
        seconds, _ = _lab("compare", out, str(Path(out) / "runs"))
    yield Figure(f"{count:,} runs, 50 to a variant, with figures", seconds, "s")
