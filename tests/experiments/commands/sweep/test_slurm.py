import os
import signal
from pathlib import Path

import pytest
from fake_slurm import FakeSlurm
from forked import until

from experiments.commands.sweep import cluster
from experiments.commands.sweep.child import Work, supervised
from experiments.commands.sweep.launch import Launcher
from experiments.commands.sweep.local import start_server
from experiments.settings.composing import Composer

pytestmark = pytest.mark.slow
RUN = "env=mountaincar n_envs=2 steps=256 eval.episodes=1 audit.enabled=false"
LINE = f"-m {RUN} resume=true hydra/launcher=slurm"


@pytest.fixture
def slurm(run, monkeypatch):
    fake = FakeSlurm(run.folder / "slurm")
    monkeypatch.setenv("PATH", f"{fake.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(cluster, "_SLOWEST_POLL", 0.05)
    start_server("minigrid")
    return fake


def results(run):
    return [run.json(folder / "result.json") for folder in sorted(run.runs(), key=lambda run: run.name[16:])]


def submitted(run, count):
    until(lambda: len(list(run.folder.glob("runs/*/*/.slurm-id"))) == count)


def complete(slurm, id):
    task = slurm.start(id)
    task.join()
    slurm.set(id, "FAILED" if task.exitcode else "COMPLETED")


@pytest.mark.parametrize("accounts", [True, False])
def test_a_dead_task_costs_only_itself(run, slurm, meanwhile, accounts):
    def scheduler():
        submitted(run, 2)
        slurm.set("1_1", "SUSPENDED")
        slurm.set("1_0", "OUT_OF_MEMORY")
        until(lambda: results(run)[0]["status"] == "failed")
        complete(slurm, "1_1")

    if not accounts:
        (slurm.folder / "no_accounts").touch()
    meanwhile(scheduler)
    done = run(f"{LINE} seed=0,1", status=1)
    assert [result["status"] for result in results(run)] == ["failed", "finished"]
    assert f"seed=0: its task 1_0 ended as {'OUT_OF_MEMORY' if accounts else 'unknown'}" in done.out


def test_resuming_follows_the_tasks_that_slurm_has_and_submits_the_rest(run, slurm, meanwhile, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cluster.Cluster, "_sleep", lambda *_: 1 / 0)  # As when the login is cut off.
        run(f"{LINE} seed=0,1", status=1)
    slurm.set("1_1", "NODE_FAIL")

    def scheduler():
        until(lambda: "2" in {file.read_text() for file in run.folder.glob("runs/*/*/.slurm-id")})
        complete(slurm, "1_0")
        complete(slurm, "2")

    meanwhile(scheduler)
    assert "already has 1 of the jobs" in run(f"{LINE} seed=0,1").out
    assert slurm.states().keys() == {"1_0", "1_1", "2"}


def test_ctrl_c_cancels_the_queued_tasks(run, slurm, meanwhile):
    meanwhile(lambda: (submitted(run, 3), os.kill(os.getpid(), signal.SIGINT)))
    assert "3 interrupted" in run(f"{LINE} seed=0,1,2", status=1).out
    assert list(slurm.states().values()) == ["CANCELLED by 7"] * 3


@pytest.mark.parametrize("notice", [True, False])
def test_a_preempted_task_saves_is_queued_again_and_resumes(run, slurm, meanwhile, notice):
    def scheduler():
        submitted(run, 1)
        task = slurm.start("1")
        until(lambda: list(run.folder.rglob("checkpoint.pkl")))
        os.killpg(task.pid, signal.SIGTERM)
        until(lambda: results(run)[0]["status"] == "interrupted")
        task.join(0.5)
        assert task.is_alive()  # Ending now would count as success.
        os.killpg(task.pid, signal.SIGUSR2 if notice else signal.SIGKILL)
        task.join()
        if not notice:
            slurm.set("1", "PREEMPTED")
            until(lambda: (run.runs()[0] / ".slurm-id").read_text() == "2")
        (queued,) = (id for id, state in slurm.states().items() if state == "PENDING")
        complete(slurm, queued)

    meanwhile(scheduler)
    run(f"{LINE} steps=6144 checkpoint.every=256 agent.n_epochs=1 eval.every=0")
    assert "Resuming from step" in (run.runs()[0] / "log.txt").read_text()


def test_a_large_sweep_is_split_into_arrays_that_share_the_parallelism(run, slurm, monkeypatch):
    monkeypatch.setattr(cluster.Cluster, "_sleep", lambda *_: os.kill(os.getpid(), signal.SIGINT))
    works = [Work(run.folder / "runs" / str(number), "") for number in range(1002)]
    for work in works:
        work.folder.mkdir(parents=True)
    with supervised(run.folder / "runs") as supervision:
        words = ["hydra/launcher=slurm", "hydra.launcher.partition=long", "hydra.job.name=mine"]
        Launcher(Composer()(words).hydra, words).launch(works, run.folder / "runs", supervision, "gym")
    assert len(slurm.states()) == 1002
    assert all(
        f"#SBATCH --{flag}\n" in slurm.script(1)
        for flag in ("array=0-999%128", "partition=long", "job-name=mine")
    )


def test_jobs_past_a_limit_on_the_queue_are_submitted_once_there_is_room(run, slurm, meanwhile, monkeypatch):
    def scheduler():
        for id in ("1", "2"):
            submitted(run, int(id))
            complete(slurm, id)

    monkeypatch.setattr(cluster, "_LARGEST_ARRAY", 1)
    (slurm.folder / "full").touch()
    meanwhile(scheduler)
    assert "refused 1 jobs: QOSMaxSubmit" in run(f"{LINE} seed=0,1").out


def test_a_users_own_packages_do_not_hide_ours_from_a_task(run):
    for package in ("agents", "experiments"):
        Path(package).mkdir()
        Path(package, "__init__.py").write_text("raise RuntimeError")
    run(LINE.replace("=slurm", "=submitit_local"))
    assert results(run)[0]["status"] == "finished"
