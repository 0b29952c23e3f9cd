"""What a simulator declares or shares is obeyed, or refused, in training, evaluation and the audit alike."""

import re
from pathlib import Path

import gymnasium as gym
import pytest

from experiments.envs.sharing import sharing_of

BONUS = "shaping=[right] shaping.right.fn=info.right"

HIGHWAY = """
from highway_env.envs import HighwayEnvFast
class Grey(HighwayEnvFast):
    def __init__(self):
        picture = {"observation_shape": (64, 64), "stack_size": 1, "weights": [0.3, 0.6, 0.1]}
        super().__init__({"observation": {"type": "GrayscaleObservation", **picture}, "duration": 2})
def spread(step): return step.next_obs.std(axis=(1, 2, 3))
"""


def scores(done):
    return done.json("result.json")["eval"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", ["env.id=line.py:Shared n_envs=4 env.processes=2", "env.id=line.py:SharedNoisy eval.every=64"]
)
def test_copies_that_share_a_simulator_neither_train_nor_score_together(run, line, words):
    done = run(f"{line} env.kwargs.limit=4 {words}")  # Four steps cannot reach 5.
    assert (scores(done)["success_rate"], "each gets a process" in done.out) == (0, True)
    assert {row["train/base_return"] for row in run.metrics(done.folder)} == {0}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [("Walk", "nothing"), ("Counting", "nothing"), ("SharedUnseen", "process"), ("SharedFile", "machine")],
)
def test_what_instances_share(line, make_task, name, expected):
    assert make_task(f"{line} env.id=line.py:{name}").sharing == expected


@pytest.mark.slow
def test_what_is_shared_outside_the_process_allows_one_copy(run, line):
    line += " env.id=line.py:SharedFile env.kwargs.limit=4 eval.every=32"
    assert "set n_envs=1" in run(line, status=2).err
    done = run(f"{line} n_envs=1")
    assert [row["eval/length"] for row in run.metrics(done.folder) if "eval/length" in row] == [4]


def test_a_flag_of_success_is_true_or_false(run, line):
    line += " env.kwargs.goal=99 env.success=info"
    assert scores(run(f"{line}.nan"))["success_rate"] == 0
    for key in ("text", "half"):
        assert f"info.{key} must be true or false" in run(f"{line}.{key}", status=2).err


def test_success_in_mid_episode_stands_beside_that_of_the_last_step(run, line):
    done = run(f"{line} env.success=info.second")
    assert (scores(done)["success_rate"], scores(done)["success_once"]) == (0, 1)
    assert run.metrics(done.folder)[-1]["eval/success_once"] == 1
    assert "0% on the last step, and 100% on any step" in done.out
    assert "metric=success_once" in run("compare runs figures=false").out
    assert run("compare runs figures=false metric=success_once").json("summary.json")["groups"][0]["iqm"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("words", ["Masked", "Masked env.processes=1", "Orders", "Unbounded", "Grid"])
def test_the_actions_that_a_simulator_declares_are_all_it_gets(run, line, stop_at, words):
    """These simulators raise an error for any other action."""
    line += f" {BONUS} resume=true eval.deterministic=false env.id=line.py:{words}"
    stop_at(100)
    run(line, status=1)
    done = run(line)
    assert run("evaluate", done.folder).json("evaluation.json") == scores(done)
    audit = run("audit audit.search_steps=3000 audit.fail_on=exploit shaping.right.scale=1e-9", done.folder)
    assert audit.json("audit.json")["complete"] and audit.json("audit.json")["diagnosis"]


def test_a_term_sees_the_whole_numbers_that_the_simulator_got(run, line):
    done = run(f"{line} env.id=line.py:Orders shaping=[whole] shaping.whole.fn=line.py:is_whole")
    last = [row for row in run.metrics(done.folder) if row["train/episodes"]][-1]
    assert last["shaping/whole/return"] == last["train/length"]
    assert scores(done)["terms/whole"] == scores(done)["length"]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("env.id=line.py:Masked agent=dqn", "only agent=ppo obeys"),
        ("env.id=line.py:Masked agent=recurrent_ppo", "only agent=ppo obeys"),
        ("env.id=line.py:Unbounded agent=sac", "bounded actions, and line.py:Unbounded has Box(-inf, inf"),
        ("agent=dqn agent.learning_starts=500", "never be updated"),
    ],
)
def test_an_agent_that_cannot_do_it_is_refused(run, line, words, hint):
    assert hint in run(f"{line} {words}", status=2).err
    assert not Path("runs").exists()


def test_a_run_with_no_update_fails_and_a_short_one_learns(run, line):
    endless = "agent=dqn n_envs=1 agent.train_freq=[1,episode] env.kwargs={limit:999,goal:999}"
    assert "no episode ended" in run(f"{line} {endless} agent.n_steps=1", status=1).err
    assert run.json(run.runs()[0] / "result.json")["status"] == "failed"
    for agent in ("ppo", "recurrent_ppo"):
        done = run(f"{line} agent={agent} agent.n_steps=2048 agent.n_epochs=10 steps=101")
        assert run.metrics(done.folder)[-1]["train/n_updates"] == 10


def test_a_fault_is_blamed_on_its_cause(run, line):
    Path("wide.py").write_text(Path("line.py").read_text(), "utf-16")
    Path("outer.py").write_text("from wide import Walk")
    for name in ("wide", "outer"):
        assert "saved as UTF-8" in run(f"{line} env.id={name}.py:Walk", status=2).err
    failed = run(f"{line} env.objective=line.py:infinite env.kwargs.goal=99", status=1)
    assert "env.objective gave a reward of inf" in failed.err


@pytest.mark.slow
def test_the_manuals_wrappers_train(run):
    page = (Path(__file__).parents[3] / "docs" / "your-own.md").read_text()
    Path("mine.yaml").write_text(re.search(r"```yaml\n(env:\n  wrappers.*?)```", page, re.DOTALL)[1])
    Path("mine.py").write_text("from gymnasium import Wrapper as SensorNoise")
    assert scores(run("mine.yaml env=gym env.id=Pendulum-v1 steps=64 eval.episodes=1"))["length"] == 200


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FetchPush-v4", "HandReach-v3"])
def test_the_robotics_extra_trains(run, name):
    assert scores(run(f"env=gym env.id={name} steps=64 eval.episodes=1"))["length"] == 50


@pytest.mark.slow
def test_highway_env_draws_under_the_commands_own_settings(run, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("mine.py").write_text(HIGHWAY)
    Path("mine.yaml").write_text(
        "env: {name: gym, id: 'mine.py:Grey'}\nshaping: {spread: {fn: mine.py:spread}}"
    )
    assert scores(run.apart("mine.yaml steps=4 eval.episodes=1 audit.enabled=false"))["terms/spread"] > 1


def test_a_users_class_is_not_taken_for_a_registered_task_of_its_name(run, line):
    Path("mine.py").write_text("from line import Forward\nclass CartPole(Forward): pass")
    assert (
        scores(run(f"{line} env.id=mine.py:CartPole"))["base_return"]
        == scores(run(f"{line} env.id=line.py:Forward"))["base_return"]
    )


def test_a_task_that_ends_early_and_starts_at_random_shares_nothing():
    assert sharing_of(lambda: gym.make("CartPole-v1")) == "nothing"
