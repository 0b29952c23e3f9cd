"""Simulators that stock Stable-Baselines3 trains on, and those that deserve one clear line."""

import shutil
import sys
from pathlib import Path

import pytest

from experiments.commands import train

SIM = "env=gym env.id=sim.py:Sim-v0 steps=256 n_envs=1 agent.n_steps=64 agent.n_epochs=1 eval.episodes=4"
FLAT = f"{SIM} env.kwargs.payout={{0:2,1:2}}"


@pytest.fixture(autouse=True)
def simulator(run):
    shutil.copy(Path(__file__).parents[2] / "simulators.py", "sim.py")


@pytest.mark.parametrize(
    "words", ["env.kwargs.habit=int32", "env.kwargs.habit=mixed n_envs=2", "n_envs=3 env.kwargs.habit=inf"]
)
def test_an_ordinary_habit_trains_and_evaluates(run, words):
    done = run(f"{FLAT} {words}")
    assert done.json("result.json")["eval"]["returns"] == [20] * 4
    assert run("evaluate", done.folder).json("evaluation.json")["returns"] == [20] * 4
    assert "disturb" not in done.out


def test_instances_that_share_a_simulator_are_never_stepped_at_once(run):
    line = f"{FLAT} env.kwargs.habit=shared eval.every=64 shaping=[a] shaping.a.fn=info.speed"
    done = run(line)
    assert done.json("result.json")["eval"]["returns"] == [20] * 4
    assert {row["train/base_return"] for row in run.metrics(done.folder)} == {20}
    assert run("evaluate", done.folder).json("evaluation.json")["returns"] == [20] * 4
    assert {row["train/base_return"] for row in run.metrics(run(f"{line} n_envs=2").folder)} == {20}


def test_kwargs_arrive_as_written_from_a_file_too(run):
    Path("mine.yaml").write_text("env:\n  kwargs:\n    payout: {0: 1, 1: 1, speed.max: 2}\n")
    for words, expected in (("", 30), ("env.kwargs.payout.0=4 env.kwargs.payout={1:4}", 60)):
        done = run(f"{SIM} config=mine.yaml {words}")
        assert done.json("result.json")["eval"]["base_return"] == expected
    assert run(f"config={done.folder}/config.yaml").json("result.json")["eval"]["base_return"] == 60


def test_an_episode_that_the_cap_cuts_is_reported(run):
    done = run(f"{SIM} env.kwargs.habit=endless eval.max_steps=50")
    assert done.json("result.json")["eval"]["cut_episodes"] == 4
    assert "cut 4 of 4" in done.err and "cut short" in done.out
    whole = run("evaluate", done.folder, "eval.max_steps=60").json("evaluation.json")
    assert (whole["base_return"], "cut_episodes" in whole) == (60, False)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("env.kwargs.habit='old reset'", "Gymnasium's interface"),
        ("env.kwargs.habit='old step'", "Gymnasium's interface"),
        ("env.kwargs.habit=vector", "reward must be one number"),
        ("env.kwargs.habit=none", "reward must be one number"),
        ("env.kwargs.habit=scalar", "shape (1,)"),
        ("env.kwargs.habit=shape", "observation of shape (3,)"),
        ("n_envs=2", "write obs[:, 0], and not obs[0]"),
    ],
)
def test_a_broken_contract_is_named_before_anything_is_written(run, words, hint):
    done = run(f"{SIM} shaping=potential shaping.potential.fn=sim.py:of_one", words, status=2)
    assert hint in done.err and len(done.err.splitlines()) <= 2
    assert ("env.id=" in done.err) == ("habit" in words)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("habit", "hint"), [("exit", "sys.exit(0)"), ("blank", "nan in obs[1], at step 100")]
)
@pytest.mark.parametrize("shaping", ["none", "count"])
def test_a_late_fault_fails_the_run_and_is_named(run, habit, hint, shaping):
    assert (
        hint in run(f"{SIM} env.kwargs.habit={habit} env.kwargs.ends=false shaping={shaping}", status=1).err
    )
    result = run.json(run.runs()[0] / "result.json")
    assert result["status"] == "failed" and hint in result["error"]


@pytest.mark.parametrize("package", ["shaping", "agents"])
def test_a_package_that_one_of_ours_hides_is_named(run, package):
    Path(package).mkdir()
    Path(package, "__init__.py").touch()
    Path(package, "maze.py").write_text("LIMIT = 20")
    Path("maze.py").write_text(f"from {package}.maze import LIMIT")
    for env_id in ("maze:Maze-v0", f"{package}.maze:Maze-v0"):
        assert f"package {package} hides yours: rename" in run(f"env=gym env.id={env_id}", status=2).err


@pytest.mark.parametrize(
    ("env_id", "module", "extra"),
    [
        ("Hopper-v5", "mujoco", "mujoco"),
        ("LunarLander-v3", "Box2D", "box2d"),
        ("PointMaze_UMaze-v3", "gymnasium_robotics", "robotics"),
    ],
)
def test_a_missing_simulator_names_its_install_command(run, monkeypatch, env_id, module, extra):
    import gymnasium as gym

    for name in [
        name for name in sys.modules if name.startswith(("gymnasium.envs.mujoco", "gymnasium.envs.box2d"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(gym.registry, "PointMaze_UMaze-v3", raising=False)
    assert f"pip install 'shaping-lab[{extra}]'" in run(f"env=gym env.id={env_id}", status=2).err


def test_an_edit_to_any_module_of_the_users_makes_another_run(run, monkeypatch):
    Path("game").mkdir()
    Path("game/__init__.py").write_text("from game.rules import Sim")
    Path("game/rules.py").write_text("from sim import Sim")
    line = f"{FLAT} env.id=game:Sim-v0 resume=true"
    first = run(line).folder
    assert run(line).folder == first
    for file in ("game/rules.py", "sim.py"):
        Path(file).write_text(Path(file).read_text() + "\n# A comment.")
        assert run(line).folder == first
        Path(file).write_text(Path(file).read_text() + "\nEDITED = True")
        assert run(line).folder != first
        first = run(line).folder


@pytest.mark.parametrize("earlier", [False, True])
def test_a_run_that_another_process_finishes_meanwhile_is_not_trained_again(
    run, monkeypatch, stop_at, earlier
):
    line, build, files = f"{FLAT} resume=true", train.build, {}
    if earlier:
        stop_at(100)
        run(line, status=1)

    def overtaken(*arguments, **options):
        monkeypatch.setattr(train, "build", build)
        files.update({path: path.read_bytes() for path in run(line).folder.iterdir()})
        return build(*arguments, **options)

    monkeypatch.setattr(train, "build", overtaken)
    assert "already finished" in run(line).out
    assert len(run.runs()) == 1
    assert files == {path: path.read_bytes() for path in run.runs()[0].iterdir()}
