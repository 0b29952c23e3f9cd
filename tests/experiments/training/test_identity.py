"""A run is its settings, the user's code, and the data that this reads."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml
from stable_baselines3 import PPO

from experiments.settings import defaults


def success(done):
    return done.json("result.json")["eval"]["success_rate"]


@pytest.mark.parametrize(
    ("how", "file"),
    [
        ("open", "goal.txt"),
        ("numpy", "goal.txt"),
        ("literal", "goal.dat"),
        ("named.bin", "named.bin"),
        ("folder", "levels/new.lvl"),
    ],
)
def test_data_that_the_simulator_reads_is_part_of_the_task(run, line, how, file):
    Path("levels").mkdir()
    for name in ("goal.txt", "goal.dat", "named.bin", "levels/old.lvl"):
        Path(name).write_text("5")
    line += f" env.id=line.py:Course env.kwargs.how={how} resume=true"
    first = run(line)
    assert (success(first), run(line).folder) == (1, first.folder)  # Its own log changes nothing.
    Path(file).write_text("9")
    assert success(run(line)) == 0
    groups = run("compare runs figures=false").json("summary.json")["groups"]
    assert len({group["task"]["name"] for group in groups}) == 2
    assert "changed since" in run(f"resume={first.folder}", status=2).err
    assert "add env.id=line.py:Course" in run("evaluate", first.folder, status=2).err
    assert run("evaluate env.id=line.py:Course", first.folder).json("evaluation.json")["success_rate"] == 0


@pytest.mark.slow
def test_so_is_what_only_a_worker_reads(run, line):
    Path("goal.txt").write_text("5")
    done = run(f"{line} env.id=line.py:Late env.processes=1 steps=256 audit.enabled=false")
    assert "goal.txt" in done.json("result.json")["data"]


def test_an_agent_is_not_judged_by_a_term_that_did_not_train_it(run, line):
    Path("term.py").write_text("def pay(step): return 0.0 * step.action")
    folder = run(f"{line} shaping=[go-right] shaping.go-right.fn=term.py:pay").folder
    words = "audit audit.search_steps=0 audit.fail_on=exploit shaping.go-right.scale=0.01"
    assert run(words, folder).json("audit.json")["diagnosis"]
    Path("term.py").write_text("def pay(step): return 1.0 * step.action")
    done = run(words, folder)
    assert (done.json("audit.json")["diagnosis"], "term.py changed since" in done.out) == (None, True)


@pytest.fixture
def project(run, line):
    """A folder with its own settings, simulator and data."""
    Path("new").mkdir()
    shutil.move("line.py", "new")
    Path("new/goal.bin").write_text("5")
    Path("new/mine.py").write_text("from line import Course")
    Path("new/base.yaml").write_text("env: {name: gym, id: 'mine:Course', kwargs: {how: goal.bin}}")
    return f"{line.partition('Walk')[2]} config=new/base.yaml"


def test_what_a_file_names_is_found_from_that_file(run, project, monkeypatch):
    Path("line.py").write_text("raise RuntimeError")
    folder = run(project).folder
    Path("mine.py").write_text("raise RuntimeError")
    assert "could be new/mine.py or" in run(project, status=2).err
    monkeypatch.chdir(folder.parent)
    assert run("evaluate", folder).json("evaluation.json")["success_rate"] == 1
    assert success(run(f"config={folder}/config.yaml")) == 1


@pytest.mark.slow
def test_best_yaml_works_from_any_folder(run, project, monkeypatch):
    Path("search.yaml").write_text("agent.n_epochs: [1, 2]")
    best = run(f"tune {project} search=search.yaml tune.trials=1 tune.seeds=1 tune.fresh_seeds=1").folder
    assert set(yaml.safe_load(best.read_text())["agent"]) == {"name", "n_steps", "n_epochs"}
    monkeypatch.chdir("runs")
    assert success(run(f"config={best}")) == 1


@pytest.mark.slow
def test_a_users_package_is_theirs_or_is_refused(run, line):
    for name in ("configs", "experiments"):
        Path(name).mkdir()
        Path(name, "__init__.py").write_text("BONUS = 3")
        Path(f"of_{name}.py").write_text(
            f"def pay(step):\n    import {name}\n    return getattr({name}, 'BONUS', 1) + 0 * step.action"
        )
    line += " env.id=line.py:Forward shaping=[b] shaping.b.fn=of_"
    assert run.apart(f"{line}configs.py:pay").json("result.json")["eval"]["terms/b"] == 15
    assert "package experiments hides yours" in run.apart(f"{line}experiments.py:pay", status=2).err


def test_a_term_at_scale_zero_changes_no_verdict(run, line):
    line += " shaping=[near,right] shaping.near.potential=line.py:near shaping.right.fn=info.right"
    for form in ("raw", "pbim", "anneal", "bampf"):
        report = run(f"audit {line} shaping.right.scale=0 shaping.right.form={form}").json("audit.json")
        assert (report["verdict"], report["terms"]["right"]) == ("guaranteed", "not paid")


@pytest.fixture
def better_defaults(monkeypatch):
    def change():
        better = [{"name": "new", "all": {"gamma": 0.5, "agent.n_epochs": 1}}]
        monkeypatch.setattr(defaults, "presets", lambda env, env_id: better)

    return change


def test_a_run_is_found_by_what_its_user_set_whatever_the_defaults_have_become(
    run, line, stop_at, better_defaults
):
    line += " resume=true"
    stop_at(100)
    plain, other = run(line, status=1).folder, run(f"{line} gamma=0.9", status=1).folder
    stop_at(None)
    better_defaults()
    done = run(line)
    assert (done.folder, "Resuming from step 100" in done.out) == (plain, True)
    assert PPO.load(plain / "model.zip", device="cpu").n_epochs == 10
    assert "gamma=0.9, which must stay" in run(f"resume={other} gamma=0.8", status=2).err
    assert run(f"resume={other}").json("result.json")["status"] == "finished"
    assert yaml.safe_load((run(f"{line} seed=1").folder / "config.yaml").read_text())["gamma"] == 0.99
    assert run(f"{line} gamma=0.5").folder not in (plain, other)
    assert "no folder of a run" in run("resume=nowhere", status=2).err


@pytest.mark.slow
def test_a_sweep_and_a_search_go_on_under_their_own_settings(run, line, better_defaults):
    Path("search.yaml").write_text("agent.learning_rate: {low: 0.001, high: 0.01}")
    tune = f"tune {line} search=search.yaml tune.seeds=1 tune.fresh_seeds=1 resume=true out=searches"
    sweep, study = run(f"-m {line} seed=0,1").folder, run(f"{tune} tune.trials=1").folder.parent
    better_defaults()
    assert "3 jobs, 2 already finished" in run(f"-m {line} seed=0,1,2 resume=true").out
    assert "3 jobs, 3 already finished" in run(f"resume={sweep}").out
    assert run(f"{tune} tune.trials=2").folder.parent == study
    Path("search.yaml").unlink()
    assert "Trial 2 complete" in run(f"resume={study} tune.trials=3").out
    assert "tune.seeds=1, which must stay" in run(f"resume={study} tune.seeds=2", status=2).err
    assert {yaml.safe_load((each / "config.yaml").read_text())["gamma"] for each in run.runs()} == {0.99}


def test_a_term_that_cannot_be_pickled_costs_no_checkpoint(run, line, stop_at):
    line += " shaping=[a] shaping.a.fn=line.py:locked resume=true"
    stop_at(100)
    run(line, status=1)
    assert "Resuming from step 100" in run(line).out


def test_sweeps_say_which_systems_they_need(run, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    for words in ("-m seed=0,1", "tune"):
        assert "need Linux or macOS" in run(words, status=2).err
