"""The examples, at small size. test_packaging.py runs them from an installed package."""

import runpy
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FilterObservation
from minigrid.wrappers import RGBImgPartialObsWrapper
from PIL import Image

from experiments.settings.composing import compose
from experiments.training.experiment import build

EXAMPLES = Path(__file__).parent.parent / "examples"
pytestmark = pytest.mark.slow


def test_hoppers_named_terms_train_the_weights_of_its_own_reward(run):
    short = "steps=512 n_envs=2 eval.episodes=1 audit.enabled=false"
    named, plain = run(f"{short} config={EXAMPLES}/hopper.yaml"), run(f"{short} env=gym env.id=Hopper-v5")
    untrained = run(f"{short} env=gym env.id=Hopper-v5 agent.learning_rate=0")
    assert torch.allclose(run.weights(named.folder), run.weights(plain.folder), atol=1e-6)
    assert not torch.allclose(run.weights(untrained.folder), run.weights(plain.folder), atol=1e-4)
    scores = named.json("result.json")["eval"]
    whole = scores["base_return"] + scores["terms/alive"] + scores["terms/effort"]
    assert whole == pytest.approx(plain.json("result.json")["eval"]["base_return"], rel=1e-4)


def test_a_renderer_that_cannot_start_costs_only_the_film(run, monkeypatch):
    folder = run(f"config={EXAMPLES}/hopper.yaml steps=8 eval.episodes=1 audit.enabled=false").folder
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    done = run("evaluate", folder)
    assert done.json("evaluation.json") == run.json(folder / "result.json")["eval"]
    assert "No video" in done.out and "libosmesa6" in done.out


def test_lunar_landers_parts_add_up_to_its_own_reward_on_every_step(run):
    from gymnasium.envs.box2d.lunar_lander import heuristic

    experiment = build(compose([f"config={EXAMPLES}/lunar_lander.yaml", "n_envs=1", "audit.enabled=false"]))
    venv, upstream, outcomes = experiment.stack.shaped, gym.make("LunarLander-v3"), []
    experiment.stack.engine.seeds = iter([0] * 9)
    obs = venv.reset()
    for pilot in (lambda obs: heuristic(upstream.unwrapped, obs), lambda obs: 1):
        upstream.reset(seed=None if outcomes else 0)
        done = False
        while not done:
            action = pilot(obs[0])
            obs, reward, (done,), _ = venv.step(np.array([action]))
            assert reward[0] == pytest.approx(upstream.step(action)[1], abs=1e-3)
        outcomes.append(venv.last_rewards[:, 0].tolist())
    assert outcomes == [[100] + [0] * 6, [-100] + [0] * 6]


def test_the_mazes_potential_goes_round_the_wall_and_the_policy_never_sees_it(run):
    experiment = build(compose([f"config={EXAMPLES}/point_maze.yaml", "n_envs=1", "audit.enabled=false"]))
    assert set(experiment.model.observation_space) == {"observation", "achieved_goal", "desired_goal"}
    (env,) = experiment.stack.engine.envs
    obs, _ = env.reset(seed=0, options={"reset_cell": (1, 1), "goal_cell": (3, 1)})
    assert np.linalg.norm(obs["achieved_goal"] - obs["desired_goal"]) < 2.6 < 5.4 < obs["way"] < 6.6


def test_evaluate_films_the_landing_with_a_strip_for_each_term(run):
    folder = run(
        f"config={EXAMPLES}/lunar_lander.yaml steps=16 n_envs=1 eval.episodes=1 audit.enabled=false"
    ).folder
    film = Image.open(run("evaluate", folder).folder / "policy.gif")
    assert film.n_frames > 40 and film.height > 7 * 50 + 200


def test_the_pixel_maze_has_upstreams_pixels_and_a_screen_that_obeys_its_button():
    made = runpy.run_path(str(EXAMPLES / "pixel_maze.py"))
    maze = partial(gym.make, "MiniGrid-DoorKey-5x5-v0")
    pictures = partial(FilterObservation, filter_keys=["image"])
    ours = made["Remote"](gym.vector.SyncVectorEnv([lambda: pictures(maze())]))
    upstream, (before, _) = RGBImgPartialObsWrapper(maze(), tile_size=4), ours.reset(seed=0)
    upstream.reset(seed=0)
    for action in np.random.default_rng(0).integers(7, size=100):
        after = ours.step(action[None])[0]
        assert np.array_equal(after[0, 4:], upstream.step(action)[0]["image"])
        assert np.array_equal(after[0, :4], before[0, :4]) == (action != 6)
        before = after


@pytest.mark.parametrize("name", ["sparse_control.yaml agent.learning_starts=100", "pixel_maze.yaml"])
def test_explore_fades_with_sac_and_on_pixels_in_a_batched_simulator(run, name):
    done = run(f"config={EXAMPLES}/{name} steps=1024 n_envs=8 eval.episodes=1")
    result = done.json("result.json")
    assert (result["verdict"], result["learner"]) == ("fades", "tuned")
    assert any(row.get("shaping/explore/mean_distance", 0) > 0 for row in run.metrics(done.folder))
