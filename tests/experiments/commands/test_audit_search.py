import shutil
from pathlib import Path

import pytest
from PIL import Image

pytestmark = pytest.mark.slow
TASK = "env=gym env.id=track.py:Track-v0 gamma=0.9"
ALIVE = "shaping=[alive,effort] shaping.alive.fn=info.alive shaping.effort.fn=track.py:effort"
AUDIT = f"audit {TASK} {ALIVE} audit.search_steps=3000"


@pytest.fixture(autouse=True)
def track(run):
    shutil.copy(Path(__file__).parents[2] / "data" / "track.py", ".")


def test_an_exploit_is_shown_and_its_repair_passes(run):
    done = run(f"{AUDIT} audit.fail_on=exploit", status=3)
    report = done.json("audit.json")
    assert report["exploit"]["loss"] == pytest.approx(0.9**3)
    assert Image.open(done.folder / "exploit.gif").n_frames == 21
    repair = report["repair"].partition(" (")[0]
    page = (done.folder / "audit.html").read_text()
    for words in ("never finishes", repair):
        assert words in page and words in done.out
    assert 'src="data:image/gif' in page

    again = run(f"{AUDIT} {repair} audit.fail_on=exploit").json("audit.json")
    assert (again["verdict"], again["exploit"]["found"]) == ("no_guarantee", False)
    assert run(f"{AUDIT} {repair} audit.search_steps=0", status=3).json("audit.json")["exploit"] is None


@pytest.mark.parametrize("error", [RuntimeError("<b>"), KeyboardInterrupt()], ids=repr)
def test_a_search_that_breaks_off_keeps_the_verdict_and_does_not_pass(run, monkeypatch, error):
    def fail(hunt):
        raise error

    monkeypatch.setattr("shaping.auditing.search.hunt.Hunt.search", fail)
    done = run(f"{AUDIT} audit.fail_on=exploit", status=1)
    assert done.json("audit.json")["verdict"] == "no_guarantee"
    page = (done.folder / "audit.html").read_text()
    assert "the search for an exploit failed" in page and "<b>" not in page


def test_trained_runs_are_diagnosed_and_serve_as_rivals(run):
    quick = "steps=64 n_envs=1 agent.n_steps=32 agent.batch_size=32 eval.episodes=1"
    idle, other = (run(f"{TASK} {quick} {words}").folder for words in (ALIVE, "seed=1"))
    files = sorted(idle.rglob("*"))
    # Barely trained, the agent stays near its start, which is what this reward pays for.
    for words, diagnosis in (("", "reward_prefers_it"), ("shaping.alive.scale=0.01", "learner_stuck")):
        done = run(f"audit audit.search_steps=3000 {words}", idle, other, status=3)
        assert done.json("audit.json")["diagnosis"] == diagnosis
        assert (done.folder / "agent.gif").is_file()
    assert sorted(idle.rglob("*")) == files

    elsewhere = run(f"{TASK} {quick} env.kwargs.goal=2").folder
    assert "another task" in run("audit", idle, elsewhere, status=2).err
    assert "nowhere" in run("audit nowhere", status=2).err


def test_on_a_grid_the_rival_is_each_levels_optimum(run):
    trained = run("env.id=MiniGrid-DoorKey-5x5-v0 steps=64 eval.episodes=1 audit.enabled=false").folder
    report = run("audit", trained).json("audit.json")
    assert (report["diagnosis"], report["agent"]["rival"]["success_rate"]) == ("learner_stuck", 1)


@pytest.mark.parametrize("word", ["audit.search_steps=-1", "audit.search_steps=many", "audit.fail_on=always"])
def test_bad_settings_are_named(run, word):
    assert word.partition("=")[0] in run(f"{AUDIT} {word}", status=2).err
