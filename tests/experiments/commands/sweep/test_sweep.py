"""Most of these sweep in the test's own process, so that they share one server, and its imports."""

import multiprocessing
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from forked import command, until

from experiments.commands.sweep.local import FORKING, start_server
from experiments.storage import run_folder

pytestmark = pytest.mark.slow
RUN = "env.id=MiniGrid-Empty-5x5-v0 steps=4096 eval.episodes=2 audit.enabled=false"
SHORT = f"-m {RUN} hydra.launcher.n_jobs=2"
LONG = f"{SHORT} steps=51200 agent.n_epochs=1 seed=0,1 checkpoint.every=2000 resume=true"
FUNCTIONS = """
import os
def fine(step): return step.action * 0.0
def nan(step): return step.action * float("nan")
def dies(step):
    if len(step.action) == 64: os.kill(os.getpid(), 9)
    return step.action * 0.0
def noted(step):
    if len(step.action) > 128: open(os.environ["NOTES"], "a").write(f"{os.getpid()} ")
    return step.action * 0.5
"""


def statuses(run):
    return sorted(run.json(folder / "result.json")["status"] for folder in run.runs())


def once_training(run):
    until(lambda: list(run.folder.rglob("checkpoint.pkl")))


def assert_resumes(run):
    assert "interrupted" in statuses(run)
    run(LONG)
    assert statuses(run) == ["finished", "finished"]
    for folder in run.runs():
        steps = [row["env_step"] for row in run.metrics(folder)]
        assert (steps, steps[-1]) == (sorted(set(steps)), 51_200)
    assert "2 already finished" in run(LONG).out


def test_a_failed_a_killed_and_a_refused_job_cost_only_themselves(run):
    Path("mine.py").write_text(FUNCTIONS)
    names = ",".join(f"mine.py:{name}" for name in ("nan", "dies", "gone", "fine"))
    done = run(f"{SHORT} shaping=arbitrary shaping.arbitrary.fn={names}", "out=my runs (é)", status=1)
    assert statuses(run) == ["failed", "failed", "failed", "finished"]
    assert all(words in done.out for words in ("reward of nan", "killed by SIGKILL", "unknown function"))
    assert done.out.count("log.txt") == 3
    groups = run("compare figures=false", "my runs (é)").json("summary.json")["groups"]
    assert sorted((group["n"], group["failed"]) for group in groups) == [(0, 1), (0, 1), (0, 1), (1, 0)]


def test_seeds_share_an_audit_and_a_job_ends_as_it_does_alone(run, monkeypatch):
    Path("mine.py").write_text(FUNCTIONS)
    monkeypatch.setenv("NOTES", "alone")
    line = f"{RUN} audit.enabled=true shaping=arbitrary shaping.arbitrary.fn=mine.py:noted"
    more = "shaping.arbitrary.scale=0.5,1 seed=0,1 hydra.launcher.n_jobs=1 +hydra.job.env_set.NOTES=auditors"
    sweep = run(f"-m {line} {more}").folder
    assert len(set(Path("auditors").read_text().split())) == 2
    alone = run(f"{line} seed=1 shaping.arbitrary.scale=1")
    identity = alone.json("result.json")["identity"]
    (job,) = (each for each in sweep.glob("2*") if run.json(each / "result.json")["identity"] == identity)
    assert torch.equal(run.weights(job), run.weights(alone.folder))
    # The run in this process counts the tests among the user's modules.
    of_files = {"modules": {}, "data": {}, "code": {}}
    assert run.json(job / "audit.json") | of_files == alone.json("audit.json") | of_files
    assert alone.json("audit.json")["verdict"] == "changed"


def test_new_seeds_join_the_runs_of_the_release_with_the_settings_that_those_had(run):
    released = Path(__file__).parents[3] / "data" / "released"
    commands = yaml.safe_load((released / "commands.yaml").read_text())
    shutil.copytree(released / "stored" / "pendulum", "runs")
    shutil.copy(released / "mine.py", ".")
    line = f"-m {commands['runs']['pendulum']['words']} {commands['common']} seed=0,1,2"
    assert run(line, status=2).err.endswith(f" resume={run.folder / 'runs'}\n")
    done = run(f"{line} resume=runs")
    assert "3 jobs, 1 already finished" in done.out
    agents = [yaml.safe_load((folder / "config.yaml").read_text())["agent"] for folder in run.runs()]
    assert agents == [agents[0]] * 3


def test_a_stopped_sweep_saves_its_jobs_and_resumes(run, meanwhile):
    meanwhile(lambda: (once_training(run), os.kill(os.getpid(), signal.SIGTERM)))
    run(LONG, status=1)
    assert not multiprocessing.active_children()
    assert_resumes(run)


def test_a_killed_sweep_leaves_no_job_running_and_resumes(run):
    for package in ("agents", "experiments"):  # A user's own must not hide ours from the jobs.
        Path(package).mkdir()
        Path(package, "__init__.py").write_text("raise RuntimeError")
    process = run.start(LONG)
    once_training(run)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    run.finish(process, -9)
    _, alive = psutil.wait_procs(children, timeout=20)
    assert not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]
    assert_resumes(run)


def test_two_sweeps_and_a_single_run_at_once_train_each_run_once(run):
    start_server("minigrid")
    line = f"{SHORT} seed=range(4) resume=true"
    others = [
        FORKING.Process(target=partial(command, f"{words} wandb.mode=disabled"))
        for words in (line, f"{RUN} seed=3 resume=true")
    ]
    for other in others:
        other.start()
    run(line)
    for other in others:
        other.join()
    assert others[0].exitcode == 0
    assert statuses(run) == ["finished"] * 4
    logs = [*run.folder.rglob("log.txt"), *run.folder.glob("output-*")]
    assert sum(log.read_text().count("PPO on MiniGrid") for log in logs) == 4


def test_a_run_that_another_process_trains_is_waited_for_and_left_alone(run, meanwhile):
    line = f"{SHORT} resume=true hydra.launcher.n_jobs=1"
    (first,) = run(f"{line} seed=0").folder.glob("2*")
    run_folder.update_result(first, status="running")
    log, holding = (first / "log.txt").read_text(), []

    def other():
        with run_folder.lock(first):
            holding.append(True)
            until(lambda: statuses(run) == ["finished", "running"])
            run_folder.update_result(first, status="finished")

    meanwhile(other)
    until(lambda: holding)
    assert "2 finished" in run(f"{line} seed=0,1").out
    assert (first / "log.txt").read_text() == log
