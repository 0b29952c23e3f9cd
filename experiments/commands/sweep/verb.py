"""`-m`: lay out the jobs, launch them under one progress display, and name every failure."""

import shlex
import threading
from collections.abc import Sequence
from pathlib import Path

from experiments.commands.sweep.child import LOG, Work, supervised
from experiments.commands.sweep.launch import Launcher, is_for_hydra
from experiments.commands.sweep.plan import Job, plans
from experiments.commands.sweep.status import ENDED, mark, status_of
from experiments.display import progress, say
from experiments.errors import BadInput
from experiments.settings import overrides
from experiments.settings.schema import checked
from experiments.storage import run_folder


def sweep(words: list[str]) -> int:
    readings = plans([word for word in words if not is_for_hydra(word)])
    own = overrides.single(word for word in words if word.startswith("config_dir=")).values()
    searched = [f"hydra.searchpath=['file://{Path(folder).expanduser().absolute()}']" for folder in own]
    launcher = Launcher([*searched, *filter(is_for_hydra, words)])
    folder, runs = _lay_out(readings)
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
                works = [Work(run, job.variant) for run, job in waiting.items()]
                launcher.launch(works, folder, supervision, waiting[works[0].folder].config["env"]["name"])
        except Exception as error:  # The cluster's, as a rule. The jobs' own results follow.
            say(f"The launcher failed: {type(error).__name__}: {error}")
        finally:
            done.set()
            watcher.join()
    return _report(runs, folder)


def _lay_out(readings: Sequence[Sequence[Job]]) -> tuple[Path, dict[Path, Job]]:
    """All jobs take the reading under which most of them have a run already, and today's if none has."""
    first = readings[0][0].config
    out = first["out"]
    if any(job.config["out"] != out for job in readings[0]):
        raise BadInput("the jobs of a sweep share one `out`")
    resume = checked(bool, first["resume"], "resume")
    with run_folder.laying_out(out):
        earlier = run_folder.EarlierRuns(out) if resume else None
        jobs, found = max(
            (
                (jobs, [earlier.find(job.config, job.sources) if earlier else None for job in jobs])
                for jobs in readings
            ),
            key=lambda reading: sum(map(bool, reading[1])),
        )
        folder = next((run.parent for run in found if run and "-sweep-" in run.parent.name), None)
        folder = folder or run_folder.new_folder(out, "sweep")
        return folder, {
            run or run_folder.create_run(folder, job.config, job.sources): job
            for run, job in zip(found, jobs, strict=True)
        }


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


def _report(runs: dict[Path, Job], folder: Path) -> int:
    statuses = []
    for run, job in runs.items():
        mark(run, "interrupted", unless=[*ENDED, "interrupted"])
        result = run_folder.read_result(run)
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
    return int(set(statuses) != {"finished"})
