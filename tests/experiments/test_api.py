"""The commands as Python functions."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import experiments

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("run")]
QUIET = "wandb.mode=disabled", "audit.enabled=false", "eval.every=0", "eval.episodes=4"
MAZE = "env.id=MiniGrid-Empty-5x5-v0", "steps=2048", *QUIET


def test_a_run_is_the_commands_and_leaves_the_caller_as_it_was(run):
    np.random.seed(5)
    before = dict(os.environ), np.random.get_state()[1].tolist(), sys.modules["__main__"]
    ours = experiments.train(*MAZE, "shaping=potential")
    assert before == (dict(os.environ), np.random.get_state()[1].tolist(), sys.modules["__main__"])
    theirs = run("shaping=potential", *MAZE)
    assert torch.equal(run.weights(ours.folder), run.weights(theirs.folder))
    assert ours.metrics["eval/base_return"].iloc[-1] == ours.result["eval"]["base_return"]
    for bad in (["shaping=potentail"], [("seed=1",)], ["resume=nowhere"]):
        with pytest.raises(ValueError, match=r"Did you mean potential|one string|no folder of a run"):
            experiments.train(*bad)


def test_a_run_that_is_stopped_ends_the_callers_loop(stop_at):
    stop_at(1024)
    with pytest.raises(KeyboardInterrupt):
        experiments.train(*MAZE)
    assert experiments.load_runs("runs")["status"].tolist() == ["interrupted"]


def test_a_script_with_no_guard_sweeps_once_and_failed_runs_are_in_the_table():
    words = [*MAZE, "agent.n_epochs=1,0", "shaping=none,potential"]
    script = f"import experiments\nprint('top')\nruns = experiments.sweep(*{words})\n"
    script += "print([run.result['status'] for run in runs])"
    Path("script.py").write_text(script)
    out = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout
    assert out.split().count("top") == 1 and out.endswith("['finished', 'finished', 'failed', 'failed']\n")
    table = experiments.load_runs("runs").set_index(["agent.n_epochs", "shaping"]).sort_index()
    assert table["eval/base_return"].notna().tolist() == [False, False, True, True]
    assert table["shaping.potential.scale"].notna().tolist() == [False, True] * 2


@pytest.mark.parametrize("words", [["env=mountaincar"], ["env.id=MiniGrid-DoorKey-5x5-v0"]])
def test_make_env_steps_as_gymnasiums_own(words):
    ours = experiments.make_env(*words, "n_envs=3", "shaping=potential")
    name = "MountainCar-v0" if "mountaincar" in words[0] else words[0][7:]
    theirs = gym.make_vec(name, 3, "sync", {"autoreset_mode": "SameStep"})

    def seen(obs):
        return obs["image"] if isinstance(obs, dict) else obs

    assert seen(ours.reset(seed=7)[0]) == pytest.approx(seen(theirs.reset(seed=7)[0]))
    ours.action_space.seed(0)
    while True:
        actions = ours.action_space.sample()
        (obs, *outcome, info), (expected, *wanted, told) = ours.step(actions), theirs.step(actions)
        assert np.allclose(outcome, wanted) and obs in ours.observation_space
        if "final_obs" in told:
            break
        assert seen(obs) == pytest.approx(seen(expected))
    env = told["_final_obs"].argmax()
    assert seen(info["final_obs"][env]) == pytest.approx(seen(told["final_obs"][env]))
    with pytest.raises(ValueError, match="actions must be"):
        ours.step([0, 0, 99])


@pytest.mark.parametrize(
    "words",
    [
        "env.id=MiniGrid-Empty-Random-5x5-v0 agent=dqn eval.deterministic=true",
        "env=gym env.id=Pendulum-v1 env.frame_stack=2 env.normalize_obs=true env.rescale_actions=true",
        "env=gym env.id=CartPole-v1 agent=recurrent_ppo agent.n_steps=256 agent.n_epochs=1",
    ],
)
def test_a_loaded_agent_repeats_the_stored_evaluation_in_later_episodes_too(words):
    """Evaluation's seeds follow each other, so one env plays its episodes in turn."""
    from experiments.envs.task import evaluation_seeds

    run = experiments.train(*words.split(), "steps=2048", *QUIET)
    agent, envs = experiments.load_agent(run), experiments.make_env(run, "n_envs=2")
    obs, returns, sums = envs.reset(seed=evaluation_seeds(0, 1)[0])[0], [], np.zeros(2)
    episodes = [0, 1]
    while not {number for number, _ in returns} >= {0, 1, 2, 3}:
        obs, rewards, terminated, truncated, _ = envs.step(agent.predict(obs, deterministic=True)[0])
        sums += rewards
        for env in np.flatnonzero(terminated | truncated):
            returns.append((episodes[env], sums[env]))
            episodes[env], sums[env] = max(episodes) + 1, 0
    assert [total for _, total in sorted(returns)[:4]] == pytest.approx(
        run.result["eval"]["returns"], rel=1e-3
    )
    single = {key: part[0] for key, part in obs.items()} if isinstance(obs, dict) else obs[0]
    with pytest.raises(ValueError, match="needs episode_start"):
        agent.predict(single)
    assert agent.predict(single, episode_start=True)[0] in envs.single_action_space


def test_each_call_loads_the_users_files_afresh_and_only_those_that_it_needs(line, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("plots.py").touch()
    importlib.import_module("plots")
    Path("mine.py").write_text(
        "import gymnasium as gym, amounts\n"
        "def fixed(env): return gym.wrappers.TransformReward(env, lambda _: amounts.REWARD)"
    )
    for reward in (1, 2):
        Path("amounts.py").write_text(f"REWARD = {reward}")
        result = experiments.train(*line.split(), "env.wrappers=[mine.py:fixed]", *QUIET).result
        assert result["eval"]["base_return"] == reward * result["eval"]["length"]
        assert "amounts" in result["modules"] and "plots" not in result["modules"]
    experiments.make_env(experiments.load_runs("runs")["folder"][0]).close()
