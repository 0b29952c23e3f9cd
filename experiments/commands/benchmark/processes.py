"""Wall time and peak memory of whole commands. `size` multiplies the amount of work."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from experiments.commands.benchmark.timing import Figure
from experiments.settings.composing import compose
from experiments.settings.files import read_mapping
from experiments.storage.run_folder import update_result, write_yaml

_MAIN = "from experiments.cli import main; main()"
_STAND_INS = "experiments.commands.benchmark.stand_ins"


def _measure(*command: str, checkout: Path | None = None) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of the process and its children together."""
    env = os.environ | ({"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"} if checkout else {})
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([sys.executable, *command], stdout=output, stderr=subprocess.STDOUT, env=env)
        while process.poll() is None:
            with suppress(psutil.Error):  # A process may end between two calls.
                peak = max(
                    peak, sum(member.memory_info().rss for member in [process, *process.children(True)])
                )
            time.sleep(0.1)
        if process.returncode not in (0, 3):
            output.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read().decode()}")
    return time.perf_counter() - started, peak / 1e6


def lab(overrides: str, out: str | Path, *more: str, checkout: Path | None = None) -> tuple[float, float]:
    return _measure(
        "-c", _MAIN, *overrides.split(), *more, "wandb.mode=offline", f"out={out}", checkout=checkout
    )


def _against(
    other: Path | None, name: str, warm_up: str, overrides: str, rounds: int = 1
) -> Iterator[Figure]:
    """A command's seconds, with the other checkout's first if there is one. The ratio is of speeds."""
    checkouts = {f"{name}, other checkout": other} if other else {}
    with tempfile.TemporaryDirectory() as out:
        timers = {
            label: partial(lab, out=out, checkout=checkout)
            for label, checkout in (checkouts | {name: None}).items()
        }
        for timer in timers.values():
            timer(warm_up)
        table = np.array([[timer(overrides) for timer in timers.values()] for _ in range(rounds)])
    seconds, memory = table.transpose(2, 0, 1)
    for label, times in zip(timers, seconds.T, strict=True):
        yield Figure(
            label, float(np.median(times)), "s", float(np.median(seconds[:, 0] / times)) if other else None
        )
    yield Figure(f"{name}, peak memory", float(memory[:, -1].max()), "MB")


def job(size: float) -> Iterator[Figure]:
    steps = max(1, int(compose()["steps"] * size))
    with tempfile.TemporaryDirectory() as out:
        lab("shaping=potential steps=4096", out)  # Warms the cache of compiled code.
        baseline, _ = _measure("-m", "experiments.commands.benchmark.baseline", f"steps={steps}")
        seconds, memory = lab(f"shaping=potential steps={steps}", out)
        _, longer = lab(f"shaping=potential steps={10 * steps}", out)
    yield Figure(f"baseline, {steps:,} steps", baseline, "s", 1.0)
    yield Figure("main job", seconds, "s", seconds / baseline)
    yield Figure("main job, peak memory", memory, "MB")
    yield Figure("at ten times the steps, to that", longer, "MB", longer / memory)


def footprint(size: float) -> Iterator[Figure]:
    steps, overrides = max(1, int(40_960 * size)), "env=gym env.id=Pendulum-v1 eval.every=0"
    with tempfile.TemporaryDirectory() as out:
        memory, longer = (lab(f"{overrides} steps={count}", out)[1] for count in (steps, 10 * steps))
    yield Figure(f"Pendulum, {steps:,} steps, peak memory", memory, "MB")
    yield Figure("at ten times the steps, to that", longer, "MB", longer / memory)
    yield Figure("--help", _measure("-c", _MAIN, "--help")[0], "s")


def audit(size: float, against: Path | None) -> Iterator[Figure]:
    """With the safe scale and the GIF."""
    overrides, rounds = "audit shaping=arbitrary audit.levels=1 audit.search_steps=0", max(1, int(3 * size))
    warm_up = f"{overrides} env.id=MiniGrid-Empty-5x5-v0"
    yield from _against(against, "DoorKey-8x8 level", warm_up, overrides, rounds)
    taxi = f"{overrides} env=gym env.id=Taxi-v4 shaping.arbitrary.fn={_STAND_INS}:north"
    yield from _against(None, "Taxi", warm_up, taxi)


def study(size: float, against: Path | None) -> Iterator[Figure]:
    steps, seeds = max(1, int(compose()["steps"] * size)), max(1, int(10 * size))
    overrides = "-m shaping=none,potential,arbitrary,intrinsic"
    name = f"{seeds} seeds × 4 shapings"
    yield from _against(
        against, name, f"{overrides} steps=4096", f"{overrides} seed=range({seeds}) steps={steps}"
    )


def sweep(size: float) -> Iterator[Figure]:
    steps, jobs = max(1, int(compose()["steps"] * size)), max(2, int(20 * size))
    rates = []
    with tempfile.TemporaryDirectory() as out:
        for cores in (1, 2):
            overrides = f"-m shaping=potential seed=range({jobs}) steps={steps} hydra.launcher.n_jobs={cores}"
            rates.append(jobs * steps / lab(overrides, out)[0])
            yield Figure(f"{jobs} main jobs, {cores} at a time", rates[-1], "steps/s", rates[-1] / rates[0])


def compare(size: float) -> Iterator[Figure]:
    count = max(2, int(1000 * size))
    with tempfile.TemporaryDirectory() as out:
        lab(f"shaping=potential steps={max(1, int(compose()['steps'] * size))}", Path(out) / "one")
        (run,) = (Path(out) / "one").iterdir()
        config = read_mapping(run / "config.yaml", "config")
        for number in range(count):
            copy = Path(out) / "runs" / str(number)
            shutil.copytree(run, copy, ignore=shutil.ignore_patterns("wandb", "model.zip"))
            config["shaping"]["potential"]["scale"], config["seed"] = divmod(number, 50)
            write_yaml(copy / "config.yaml", config)
        seconds, _ = lab("compare", out, str(Path(out) / "runs"))
        refresh = _refresh(Path(out))
    yield Figure(f"{count:,} runs, 50 to a variant, with figures", seconds, "s")
    yield Figure("a refresh of watch=true, with 20 of them running", refresh, "s")


def _refresh(out: Path) -> float:
    """The median seconds, where one more run has finished each time, and all the others have logged."""
    from experiments.commands.compare import Refresher

    running = sorted((out / "runs").iterdir())[::-1][: 20 * 50 : 50]
    for run in running:
        update_result(run, status="running")
        (run / "metrics.jsonl").touch()
    refresher, times = Refresher([out / "runs"], out, "base_return", None, "none"), []
    refresher.refresh(follows=True)
    for run in running[:5]:
        update_result(run, status="finished")
        for other in running:
            (other / "metrics.jsonl").touch()
        began = time.perf_counter()
        refresher.refresh(follows=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times)
