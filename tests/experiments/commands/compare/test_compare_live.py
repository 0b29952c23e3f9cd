"""A sweep that is under way."""

import json
import os
import signal
import socket
import time
from contextlib import ExitStack

import psutil
import pytest

from experiments.commands.compare import Refresher
from experiments.commands.compare.reading import folders
from experiments.storage import heartbeat


def log(folder, values):
    with (folder / "metrics.jsonl").open("a") as file:
        file.writelines(
            json.dumps({"env_step": step, "eval/base_return": value}) + "\n" for step, value in values.items()
        )


def begun(lab, values, **kwargs):
    log(folder := lab.run(status="running", steps=0, **kwargs), values)
    return folder


@pytest.fixture
def sweep(lab):
    """`none` is done, and would lead on its final score. At step 300 `potential` is ahead."""
    with ExitStack() as alive:
        alive.enter_context(heartbeat.beating(lab.runs))
        lab.seeds([0.9, 0.9], solved_at=[500, 500])
        running = begun(lab, {100: 0.1, 300: 0.4}, shaped=True)
        alive.enter_context(heartbeat.beating(running))
        lab.run(status="running", steps=0, shaped=True, seed=1)
        yield running, alive


def test_it_shows_how_far_it_is_and_who_leads_at_a_common_step(lab, sweep, capsys):
    summary = lab.compare()
    assert summary["progress"] == {"share": 2.3 / 4, "jobs": {"finished": 2, "running": 1, "queued": 1}}
    so_far = summary["tasks"][0]["so_far"]
    assert (so_far["step"], [(row["label"], row["iqm"], row["n"]) for row in so_far["variants"]]) == (
        300,
        [("potential", 0.4, 1), ("none", 0, 2)],
    )
    printed = capsys.readouterr().out
    assert "57% done: 2 finished, 1 running, 1 queued." in printed and "did not finish" not in printed
    assert 'href="#problems"' not in (lab.out / "report.html").read_text()


@pytest.mark.parametrize(
    ("host", "pid", "age", "state"),
    [
        (None, None, 999, "running"),
        (None, 2**22 + 1, 0, "dead"),
        ("node7", 1, 30, "running"),
        ("node7", 1, 999, "dead"),
    ],
)
def test_a_job_is_dead_once_its_process_is_gone_or_another_machine_falls_silent(lab, host, pid, age, state):
    folder = begun(lab, {700: 0})
    owner = [host or socket.gethostname(), pid or os.getpid(), psutil.Process().create_time()]
    (folder / heartbeat.NAME).write_text(json.dumps(owner))
    os.utime(folder / heartbeat.NAME, (time.time() - age,) * 2)
    (problem,) = lab.compare()["unfinished"]
    assert problem["reason"].endswith("at step 700") and ("died" in problem["reason"]) == (state == "dead")


def test_a_job_is_queued_only_while_its_sweep_or_slurm_holds_it(lab):
    plain, submitted = (lab.run(status="running", steps=0, seed=seed) for seed in range(2))
    (submitted / heartbeat.SLURM_ID).write_text("7_1")
    assert lab.compare()["progress"]["jobs"] == {"queued": 2}
    (plain.parent / heartbeat.NAME).write_text(json.dumps([socket.gethostname(), 2**22 + 1, 0]))
    assert lab.compare()["progress"]["jobs"] == {"queued": 1, "dead": 1}
    os.utime(submitted / heartbeat.SLURM_ID, (time.time() - 2 * 86400,) * 2)
    assert lab.compare()["progress"]["jobs"] == {"dead": 2}


def test_a_preempted_job_waits_and_a_new_start_replaces_an_interrupted_one(lab):
    (lab.run(status="interrupted", seed=0) / heartbeat.SLURM_ID).write_text("7_0")
    lab.run(status="interrupted", seed=1)
    assert lab.compare()["progress"]["jobs"] == {"interrupted": 2}
    with heartbeat.beating(lab.runs), heartbeat.beating(begun(lab, {100: 0}, seed=1)):
        assert lab.compare()["progress"]["jobs"] == {"running": 1, "queued": 1}


def test_a_queued_job_joins_the_runs_that_were_asked_for_alike(lab):
    for n_envs, n_steps in ((2, 128), (8, 32)):
        for seed in range(2):
            changes = {"n_envs": n_envs, "agent.n_steps": n_steps}
            lab.run(n_envs + seed, seed=seed, changes=changes, fitted=["agent.n_steps"])
        lab.run(status="running", seed=2, changes={"n_envs": n_envs, "agent.n_steps": "auto"})
    summary = lab.compare()
    assert len(summary["groups"]) == 2 and "confounded" not in (lab.out / "report.html").read_text()


def test_a_queued_job_whose_terms_are_not_matched_yet_is_no_baseline(lab):
    pattern = {"reward.terms": "info.reward_*"}
    lab.run(status="running", seed=1, changes=pattern)
    lab.run(shaped=True, seed=0)
    assert lab.groups()["potential"]["baseline"] is None
    lab.run(changes=pattern | {"shaping.run": {"fn": "info.reward_run"}}, fitted=["shaping.run"])
    assert len(lab.groups()) == 2


@pytest.mark.parametrize(
    ("costs", "broken"),
    [
        ([{"eval/limits/t": cost} for cost in (50, 0.5, 0.5, 0.5, 0.5)], ["t"]),
        ([{"limits/t/value": 99}], ["t"]),
        ([{"limits/t/value": 99, "eval/limits/t": 0.5}], []),
    ],
)
def test_so_far_a_constraint_is_judged_as_at_the_end_and_by_what_was_logged_by_then(lab, costs, broken):
    begun(lab, {100: 0}, shaped=True)
    for seed, cost in enumerate(costs):
        folder = begun(lab, {100: 1, 200: 1}, seed=seed, changes={"limits.t.max": 1})
        with (folder / "metrics.jsonl").open("a") as file:
            for row in (cost | {"env_step": 100}, {"env_step": 200, "eval/limits/t": 7}):
                print(json.dumps(row), file=file)
    (task,) = [
        task for task in lab.compare()["tasks"] if any(row["iqm"] for row in task["so_far"]["variants"])
    ]
    assert [row["broken"] for row in task["so_far"]["variants"] if row["iqm"]] == [broken]


def test_a_job_that_was_killed_has_the_step_of_its_log(lab):
    log(lab.run(status="failed", steps=0, error="the job's process was killed by SIGKILL"), {600: 0})
    assert lab.compare()["failed"][0]["reason"].startswith("at step 600:")


def test_a_refresh_reads_only_what_changed_and_gives_what_a_new_comparison_does(lab, sweep, monkeypatch):
    refresher, read, read_curves = (
        Refresher([lab.runs], lab.out, "base_return", None, "none"),
        [],
        folders.read_curves,
    )
    refresher.refresh(follows=False)
    log(sweep[0], {600: 0.5})
    monkeypatch.setattr(
        folders,
        "read_curves",
        lambda file, *rest, **more: read.append(file.parent) or read_curves(file, *rest, **more),
    )
    refresher.refresh(follows=False)
    assert read == [sweep[0]]
    refreshed = [(lab.out / name).read_text() for name in ("summary.json", "report.html")]
    assert lab.compare()["tasks"][0]["so_far"]["variants"][0]["label"] == "none"
    assert refreshed == [(lab.out / name).read_text() for name in ("summary.json", "report.html")]


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 375])
def test_the_open_page_follows_and_keeps_the_readers_choices(lab, sweep, open_page, width):
    refresher = Refresher([lab.runs], lab.out, "base_return", None, "none")
    refresher.refresh(follows=True)
    page = open_page(lab.out / "report.html", width)
    page.get_by_role("button", name="Only potential").click()
    page.get_by_label("From step").fill("200")
    page.keyboard.press("Enter")
    page.wait_for_selector("body[data-ready]")
    lines = page.locator("[data-name=learning_curves] .mark-line path")
    assert lines.count() == 1 and "at step 300" in page.inner_text("#jobs")
    top = page.evaluate("scrollY")

    log(sweep[0], {600: 0.5})
    refresher.refresh(follows=True)
    page.get_by_text("So far, at step 600").wait_for()
    page.wait_for_selector("body[data-ready]")
    assert (lines.count(), page.get_by_label("From step").input_value()) == (1, "200")
    assert not page.get_by_role("checkbox", name="none").is_checked()
    page.wait_for_function(f"Math.abs(scrollY - {top}) < 2")

    sweep[1].close()
    (lab.runs / heartbeat.NAME).write_text(json.dumps([socket.gethostname(), 2**22 + 1, 0]))
    refresher.refresh(follows=True)
    page.get_by_role("link", name="2 problems").wait_for()
    assert not refresher.is_live and page.locator("#progress").count() == 0


@pytest.mark.slow
def test_a_watch_of_a_real_sweep_sees_a_job_die_and_ends_with_the_sweep(run):
    line = "-m env=mountaincar seed=0,1 steps=1e9 eval.every=20000 eval.episodes=1 audit.enabled=false"
    sweep = run.start(f"{line} hydra.launcher.n_jobs=1 out=sweep")

    def wait_for(is_there):
        deadline = time.monotonic() + 120
        while not (found := is_there()):
            assert time.monotonic() < deadline
            time.sleep(0.2)
        return found

    def summary():
        return next((run.json(file) for file in run.folder.glob("seen/*/summary.json")), {"tasks": [{}]})

    try:
        wait_for(lambda: list(run.folder.glob("sweep/*/*/metrics.jsonl")))
        watch = run.start("compare sweep watch=true figures=false out=seen")
        wait_for(lambda: summary()["tasks"][0].get("so_far"))
        assert summary()["progress"]["jobs"] == {"running": 1, "queued": 1}
        (job,) = run.folder.glob(f"sweep/*/*/{heartbeat.NAME}")
        os.kill(json.loads(job.read_text())[1], signal.SIGKILL)
        wait_for(lambda: summary()["progress"]["jobs"] == {"running": 1, "failed": 1})
    finally:
        sweep.terminate()
    run.finish(sweep, status=1)
    final = run.finish(watch).json("summary.json")
    assert final["progress"]["jobs"] == {"interrupted": 1, "failed": 1}
    assert "at step 0" not in final["failed"][0]["reason"] and not list(run.folder.rglob(heartbeat.NAME))
