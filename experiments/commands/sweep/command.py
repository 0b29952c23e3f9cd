"""`-m`: lay out the jobs, launch them under one progress display, and name every failure."""

import json
import os
import shlex
import threading
import zlib
from collections import Counter
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from experiments.commands.sweep.child import LOG, Work, supervised
from experiments.commands.sweep.launch import Launcher
from experiments.commands.sweep.plan import Job, plan
from experiments.commands.sweep.status import ENDED, mark, status_of
from experiments.display import progress, say
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.overrides import key_of
from experiments.settings.roles import role_of
from experiments.settings.schema import checked
from experiments.settings.stored import read_record, read_stored
from experiments.storage import run_folder
from experiments.storage.earlier import (
    Earlier,
    Stored,
    cannot_tell,
    comparable,
    refuse_changes,
    refuse_other_variables,
    with_more_steps,
)


def main(overrides: list[str]) -> int:
    return _status(start(overrides))


def resume(folder: Path, overrides: list[str]) -> int:
    return _status(go_on(folder, overrides))


def _status(runs: list[Path]) -> int:
    return int(any(status_of(run) != "finished" for run in runs))


def start(overrides: list[str]) -> list[Path]:
    """Returns the folders of its runs."""
    jobs, hydra = plan(overrides)
    launcher = Launcher(hydra, overrides)
    return _sweep(*_lay_out(jobs, overrides, None), launcher)


def go_on(folder: Path, overrides: list[str]) -> list[Path]:
    """With the overrides of a sweep, its jobs. Without, every run in the folder, perhaps for more `steps`."""
    keys = {
        key
        for key in map(key_of, overrides)
        if not key.startswith("hydra") and role_of(key).changes != "nothing"
    }
    if keys - {"steps"}:
        jobs, hydra = plan(overrides)
        launcher = Launcher(hydra, overrides)
        if shorter := _shorter_runs(jobs, overrides, folder):
            return _sweep(*_extended(folder, shorter, jobs[0].config["steps"], folder.parent), launcher)
        return _sweep(*_lay_out(jobs, overrides, folder), launcher)
    for file in sorted(folder.glob("plan-*.json")):
        stored = json.loads(file.read_bytes())
        with chdir(folder.resolve() / stored["working_folder"]):
            _lay_out(plan(stored["overrides"])[0], stored["overrides"], folder)
    composed, runs = Composer()(overrides), dict[Path, Job]()
    launcher = Launcher(composed.hydra_of_job(), overrides)
    for file in sorted(folder.glob("*/result.json")):
        run = Stored(file.parent, read_stored(file.with_name("config.yaml")))
        if status_of(run.folder) != "finished":
            refuse_changes(run, run.config)
            refuse_other_variables(run.folder, composed.variables(len(runs)))
        variant = run.record.get("variant") or run_folder.label_of(run.config)
        runs[run.folder] = Job(run.config, [], variant, composed.variables(len(runs)))
    if keys:
        out = composed.config["out"] if "out" in map(key_of, overrides) else folder.parent
        folder, runs = _extended(folder, runs, composed.config["steps"], out)
    return _sweep(folder, runs, launcher)


def _shorter_runs(jobs: list[Job], overrides: list[str], folder: Path) -> dict[Path, Job]:
    """The runs in `folder`, if the sweep was typed again with nothing changed but more `steps`."""
    had = {read_stored(file)["steps"] for file in folder.glob("*/config.yaml")}
    wanted = {job.config["steps"] for job in jobs}
    if len(had) != 1 or len(wanted) != 1 or not isinstance(min(wanted), int) or min(wanted) <= min(had):
        return {}
    earlier, jobs = Earlier.runs(folder), plan([*overrides, f"steps={min(had)}"])[0]
    found = [(earlier.find(job.config, job.chosen), job) for job in jobs]
    runs = {
        run.folder: replace(job, config=read_stored(run.folder / "config.yaml")) for run, job in found if run
    }
    return runs if len(runs) == len(jobs) else {}


def _extended(folder: Path, runs: dict[Path, Job], steps: int, out: Path) -> tuple[Path, dict[Path, Job]]:
    """A new sweep, of the runs that train these further."""
    if all(job.config["steps"] == steps for job in runs.values()):
        return folder, runs
    jobs = {}
    for run, job in runs.items():
        stored, config = Stored(run, job.config), job.config | {"steps": steps}
        if not (longer := with_more_steps(stored, config)):
            raise BadInput(f"{run} has steps={job.config['steps']}, which can only be raised")
        refuse_other_variables(run, job.variables)
        jobs[run] = replace(job, config=longer)
    with run_folder.laying_out(out):
        earlier = Earlier.runs(out)
        found = {run: earlier.find(job.config) for run, job in jobs.items()}
        homes = (run.folder.parent for run in found.values() if run and "-sweep-" in run.folder.parent.name)
        home, runs = next(homes, None) or run_folder.new_folder(out, "sweep"), {}
        for run, job in jobs.items():
            begun = found[run]
            runs[
                begun.folder
                if begun
                else run_folder.create_run(home, job.config, [], job.variant, extends=run)
            ] = job
    return home, runs


def _sweep(folder: Path, runs: dict[Path, Job], launcher: Launcher) -> list[Path]:
    waiting = {run: job for run, job in runs.items() if status_of(run) != "finished"}
    say(f"Sweep of {len(runs)} jobs, {len(runs) - len(waiting)} already finished: {folder}")
    for run in waiting:
        mark(run, "running", unless=["finished"])
    if waiting:
        done = threading.Event()
        watcher = threading.Thread(target=_show_progress, args=(waiting, done))
        watcher.start()
        try:
            with supervised(folder) as supervision:
                seeds = Counter(job.variant for job in waiting.values())
                works = [
                    Work(run, job.variant, None, job.variables, seeds.pop(job.variant, 0))
                    for run, job in waiting.items()
                ]
                launcher.launch(works, folder, supervision, waiting[works[0].folder].config["env"]["name"])
        except Exception as error:  # The cluster's, as a rule. The jobs' own results follow.
            say(f"The launcher failed: {type(error).__name__}: {error}")
        finally:
            done.set()
            watcher.join()
    _report(runs, folder)
    return list(runs)


def _lay_out(jobs: list[Job], overrides: list[str], named: Path | None) -> tuple[Path, dict[Path, Job]]:
    """The sweep's folder, and each job by its run. `named` is the folder that `resume=` names."""
    first = jobs[0].config
    out = named or first["out"]
    if any(job.config["out"] != first["out"] for job in jobs):
        raise BadInput("the jobs of a sweep share one `out`")
    with run_folder.laying_out(out):
        earlier = Earlier.runs(out) if named or checked(bool, first["resume"], "resume") else Earlier(())
        found = [earlier.find(job.config, job.chosen) for job in jobs]
        for index, job in enumerate(jobs):
            doubtful = [] if found[index] else earlier.doubtful(job.config, job.chosen)
            if doubtful := [run for run in doubtful if run not in found]:
                if not named or len(doubtful) > 1:
                    where = doubtful[0].folder if named else doubtful[0].folder.parent
                    raise cannot_tell(where, doubtful[0].differences(comparable(job.config)))
                found[index] = doubtful[0]
                doubtful[0].record["chosen"] = job.chosen  # New seeds take their settings from it.
        for run, job in zip(found, jobs, strict=True):
            if run:
                refuse_other_variables(run.folder, job.variables)
        homes = (run.folder.parent for run in found if run and "-sweep-" in run.folder.parent.name)
        folder = named or next(homes, None) or run_folder.new_folder(out, "sweep")
        runs, plan_file = {}, _store_plan(folder, overrides)
        for run, job in zip(found, jobs, strict=True):
            if run:
                runs[run.folder] = job
            else:
                config = earlier.sibling(job.config, job.chosen)
                runs[run_folder.create_run(folder, config, job.chosen, job.variant, job.variables)] = job
        plan_file.unlink()
        return folder, runs


def _store_plan(folder: Path, overrides: list[str]) -> Path:
    """It stands for the jobs until each has a folder, so that a sweep which is stopped sooner loses none."""
    file = folder / f"plan-{zlib.crc32(repr(overrides).encode()):08x}.json"
    here = os.path.relpath(Path.cwd(), folder.resolve())
    run_folder.write_json(file, {"format": run_folder.FORMAT, "overrides": overrides, "working_folder": here})
    return file


def _show_progress(jobs: dict[Path, Job], done: threading.Event) -> None:
    sizes = {
        run: job.config["steps"] if type(job.config["steps"]) in (int, float) else 1
        for run, job in jobs.items()
    }
    ended: dict[Path, str | None] = {}
    with progress(max(1, int(sum(sizes.values())))) as show:
        while not done.wait(1):
            running = [run for run in sizes if run not in ended and (run / LOG).exists()]
            ended |= {run: status for run in running if (status := status_of(run)) in ENDED}
            steps = sum(sizes[run] for run in ended) + sum(
                run_folder.last_step(run) for run in running if run not in ended
            )
            failed = list(ended.values()).count("failed")
            show(int(steps), f"{len(ended)} of {len(jobs)} jobs done, {failed} failed")


def _report(runs: dict[Path, Job], folder: Path) -> None:
    statuses = []
    for run, job in runs.items():
        mark(run, "interrupted", unless=[*ENDED, "interrupted"])
        result = read_record(run)
        statuses.append(result.get("status", "failed"))
        if statuses[-1] != "finished" and (result.get("error") or (run / LOG).exists()):
            why = " ".join((result.get("error") or f"at step {result.get('steps', 0):,}").split())
            say(f"{statuses[-1]}: {job.variant} seed={job.config['seed']}: {why}")
            if (run / LOG).exists():
                say(f"  log: {run / LOG}")
    say(
        ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(["finished", *statuses]))
        + "."
    )
    if "interrupted" in statuses:
        say("The same command with resume=true continues.")
    if any(folder.glob("*/wandb/offline-run-*")):
        say(f"W&B logged offline. To upload: wandb sync {shlex.quote(str(folder))}/*/wandb/latest-run")
    say(str(folder))
