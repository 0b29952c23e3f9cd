"""Atari needs no setting, on either emulator."""

import itertools

import numpy as np
import pytest
import torch

import agents
from agents.ppo_torch import TorchPath
from experiments.settings.composing import compose
from experiments.settings.defaults import presets
from experiments.training import wrappers
from experiments.training.fitting import fitted_alone

pytestmark = pytest.mark.slow
EMULATORS = ["env=atari env.id=SpaceInvaders-v5", "env=envpool env.id=SpaceInvaders-v5"]


def test_the_preset_covers_envpools_games_and_no_other_task():
    envpool = pytest.importorskip("envpool")
    tasks = envpool.list_all_envs()
    covered = [task for task in tasks if "atari" in [preset["name"] for preset in presets("envpool", task)]]
    assert covered == [task for task in tasks if "atari" in envpool.registration.registry.specs[task][0]]


@pytest.mark.parametrize("emulator", EMULATORS)
def test_training_clips_rewards_and_evaluation_has_the_games_score(make_task, emulator):
    task = make_task(emulator)
    assert compose(emulator.split())["env"]["kwargs"]["repeat_action_probability"] == 0.25
    rewards = []
    for played in (task, task.as_evaluated()):
        engine = played.engine(2, itertools.count(1))
        obs = engine.reset()
        rewards.append(np.array([engine.step(np.ones(2, int))[0].base_reward for _ in range(150)]))
        engine.close()
    assert (obs.shape, obs.dtype, task.horizon) == ((2, 4, 84, 84), np.uint8, 27_000)
    assert np.array_equal(rewards[0], np.sign(rewards[1]))
    assert rewards[1].max() >= 5


@pytest.mark.parametrize(
    "more", ["shaping=rnd shaping.rnd.update_every=16", "agent=dqn agent.learning_starts=8"]
)
def test_a_run_trains_and_draws(run, more):
    short = "n_envs=2 steps=32 agent.batch_size=8 eval.episodes=1 eval.max_steps=12 audit.enabled=false"
    done = run(f"env=atari {short} {more} agent.n_steps=4")
    assert (run("evaluate", done.folder).folder / "policy.gif").exists()


def test_an_unknown_game_is_refused(run):
    assert "Breakout-v5" in run("env=atari env.id=Brakout-v5", status=2).err


def test_images_that_are_sent_once_train_the_same_weights(run, monkeypatch):
    monkeypatch.setattr(agents.PPO, "_new_path", lambda self: TorchPath.of(self.policy))
    line = "env=gym env.id=toys:Noise-v0 env.kwargs.limit=3 env.kwargs.kind=channels_first n_envs=2 steps=64"
    line += " agent.n_steps=16 agent.batch_size=16 agent.n_epochs=1"
    line += " eval.episodes=1 eval.every=0 audit.enabled=false shaping=icm reward.form=advice device=cpu"
    stored = run.weights(run(line).folder)
    monkeypatch.setattr(wrappers, "sends_images_once", lambda *arguments: True)
    assert torch.allclose(run.weights(run(line).folder), stored, atol=1e-4)


@pytest.mark.parametrize(("kind", "networks"), [("image", "paper"), ("box", "small")])
def test_only_a_task_with_images_gets_the_papers_networks(kind, networks):
    config = fitted_alone(compose(f"env=gym env.id=toys:Noise-v0 env.kwargs.kind={kind} shaping=icm".split()))
    assert config["shaping"]["icm"]["on_images"] == networks
