import signal
import time
from pathlib import Path

import psutil
import pytest

from experiments.commands.sweep.plan import plan
from experiments.envs.catalog import build_task
from experiments.settings.composing import options
from experiments.settings.schema import Settings, checked
from experiments.training.agent import checked_agent
from experiments.training.terms import build_terms

SHORT = (
    "-m env.id=MiniGrid-Empty-5x5-v0 steps=4096 eval.episodes=2 audit.enabled=false hydra.launcher.n_jobs=2"
)
LONG = f"{SHORT} steps=409600 seed=0,1 checkpoint.every=10000 resume=true"
FUNCTIONS = """
import os
def fine(step): return step.action * 0.0
def nan(step): return step.action * float("nan")
def dies(step):
    if len(step.action) == 64: os.kill(os.getpid(), 9)
    return step.action * 0.0
"""


def statuses(run):
    return sorted(run.json(folder / "result.json")["status"] for folder in run.runs())


def once_training(run, process):
    while process.poll() is None and not list(run.folder.rglob("checkpoint.pkl")):
        time.sleep(0.05)
    return psutil.Process(process.pid).children(recursive=True)


def test_settings_of_unselected_terms_are_dropped_and_equal_jobs_merged():
    jobs = plan(["shaping=none,potential", "shaping.potential.scale=0.1,1", "seed=range(2)"])
    variants = ["none", "potential shaping.potential.scale=0.1", "potential shaping.potential.scale=1"]
    assert [job.variant for job in jobs] == [variant for variant in variants for _ in range(2)]


@pytest.mark.parametrize("name", options("study"))
def test_every_study_composes_and_builds(name):
    jobs = plan([f"study={name}", "seed=0"])
    assert len({job.variant for job in jobs}) == len(jobs) > 1
    for settings in (checked(Settings, job.config) for job in jobs):
        checked_agent(settings)
        assert build_terms(settings, build_task(settings)).keys() == settings.shaping.keys()


def test_a_failed_a_killed_and_a_refused_job_cost_only_themselves(run):
    Path("mine.py").write_text(FUNCTIONS)
    names = ",".join(f"mine.py:{name}" for name in ("nan", "dies", "gone", "fine"))
    done = run.apart(f"{SHORT} shaping=arbitrary shaping.arbitrary.fn={names}", "out=my runs (é)", status=1)
    assert statuses(run) == ["failed", "failed", "failed", "finished"]
    assert all(words in done.out for words in ("reward of nan", "killed by SIGKILL", "unknown function"))
    assert done.out.count("log.txt") == 3
    groups = run("compare figures=false", "my runs (é)").json("summary.json")["groups"]
    assert sorted((group["n"], group["failed"]) for group in groups) == [(0, 1), (0, 1), (0, 1), (1, 0)]


def test_a_users_own_packages_do_not_hide_ours_from_the_jobs(run):
    for package in ("agents", "experiments"):
        Path(package).mkdir()
        Path(package, "__init__.py").write_text("raise RuntimeError")
    run.apart(f"{SHORT} seed=0,1")
    assert statuses(run) == ["finished", "finished"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 1), (signal.SIGKILL, -9)])
def test_a_stopped_sweep_leaves_no_job_running_and_resumes(run, number, status):
    process = run.start(LONG)
    children = once_training(run, process)
    process.send_signal(number)
    run.finish(process, status)
    _, alive = psutil.wait_procs(children, timeout=20, callback=None)
    assert not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]
    assert "interrupted" in statuses(run)
    run.apart(LONG)
    assert statuses(run) == ["finished", "finished"]
    for folder in run.runs():
        steps = [row["env_step"] for row in run.metrics(folder)]
        assert (steps, steps[-1]) == (sorted(set(steps)), 409_600)
    assert "2 already finished" in run(LONG).out


def test_submitit_requeues_a_preempted_job_which_resumes(run):
    line = LONG.replace("hydra.launcher.n_jobs=2", "hydra/launcher=submitit_local")
    process = run.start(f"{line} seed=0")
    tasks = [
        child for child in once_training(run, process) if "submitit.core._submit" in " ".join(child.cmdline())
    ]
    tasks[0].send_signal(signal.SIGUSR2)
    run.finish(process)
    assert statuses(run) == ["finished"]
    assert "Resuming from step" in (run.runs()[0] / "log.txt").read_text()
