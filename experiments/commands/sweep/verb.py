"""`-m`: lay out the jobs, launch them under one progress display, and name every failure."""

import shlex
import threading
from collections.abc import Sequence
from pathlib import Path

from experiments.commands.sweep.child import LOG, supervised
from experiments.commands.sweep.launch import Launcher
from experiments.commands.sweep.plan import Job, plan
from experiments.display import progress, say
from experiments.errors import BadInput
from experiments.settings.schema import checked
from experiments.storage import run_folder


def sweep(words: list[str]) -> int:
    for_hydra = [word for word in words if word.lstrip("+").startswith(("hydra/", "hydra."))]
    jobs, launcher = plan([word for word in words if word not in for_hydra]), Launcher(for_hydra)
    folder, runs = _lay_out(jobs)
    waiting = [(run, job) for run, job in zip(runs, jobs, strict=True) if _status(run) != "finished"]
    say(f"Sweep of {len(jobs)} jobs, {len(jobs) - len(waiting)} already finished: {folder}")
    for run, _ in waiting:
        run_folder.update_result(run, status="running", error=None)
    if waiting:
        done = threading.Event()
        watcher = threading.Thread(target=_show_progress, args=(waiting, done))
        watcher.start()
        try:
            with supervised(folder) as supervision:
                launcher.launch([(run, job.variant) for run, job in waiting], folder, supervision)
        except Exception as error:  # The cluster's, as a rule. The jobs' own results follow.
            say(f"The launcher failed: {type(error).__name__}: {error}")
        finally:
            done.set()
            watcher.join()
    return _report(runs, jobs, folder)


def _lay_out(jobs: Sequence[Job]) -> tuple[Path, list[Path]]:
    out = jobs[0].config["out"]
    if any(job.config["out"] != out for job in jobs):
        raise BadInput("the jobs of a sweep share one `out`")
    earlier = run_folder.earlier_runs(out) if checked(bool, jobs[0].config["resume"], "resume") else {}
    found = [earlier.get(run_folder.identity(job.config, job.sources)) for job in jobs]
    folder = next((run.parent for run in found if run and "-sweep-" in run.parent.name), None)
    folder = folder or run_folder.new_folder(out, "sweep")
    runs = [
        run or run_folder.create_run(folder, job.config, job.sources)
        for run, job in zip(found, jobs, strict=True)
    ]
    return folder, runs


def _status(run: Path) -> str | None:
    return run_folder.read_result(run).get("status")


def _show_progress(jobs: Sequence[tuple[Path, Job]], done: threading.Event) -> None:
    sizes = {
        run: job.config["steps"] if type(job.config["steps"]) in (int, float) else 1 for run, job in jobs
    }
    ended: dict[Path, str | None] = {}
    with progress(max(1, int(sum(sizes.values())))) as show:
        while not done.wait(1):
            running = [run for run in sizes if run not in ended and (run / LOG).exists()]
            ended |= {run: status for run in running if (status := _status(run)) in ("finished", "failed")}
            steps = sum(sizes[run] for run in ended) + sum(
                run_folder.last_step(run) for run in running if run not in ended
            )
            failed = list(ended.values()).count("failed")
            show(int(steps), f"{len(ended)} of {len(jobs)} jobs done, {failed} failed")


def _report(runs: Sequence[Path], jobs: Sequence[Job], folder: Path) -> int:
    results = [run_folder.read_result(run) for run in runs]
    for run, job, result in zip(runs, jobs, results, strict=True):
        if result.get("status") == "running":
            result |= run_folder.update_result(run, status="interrupted")
        if result.get("status") != "finished" and (run / LOG).exists():
            why = " ".join((result.get("error") or f"at step {result.get('steps', 0):,}").split())
            say(f"{result.get('status', 'failed')}: {job.variant} seed={job.config['seed']}: {why}")
            say(f"  log: {run / LOG}")
    statuses = [result.get("status", "failed") for result in results]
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
