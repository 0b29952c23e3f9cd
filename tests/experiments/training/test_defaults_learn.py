"""The defaults learn at any number of envs, in any range of actions, and on flags or frames."""

import numpy as np
import pytest
import stable_baselines3 as sb3
import yaml
from gymnasium import spaces
from stable_baselines3.common.torch_layers import NatureCNN

from experiments.envs.actions import Actions, needs_rescaling
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.training.normalizer import normalizer_for
from shaping.envs.outcomes import Outcomes
from shaping.envs.sb3 import Lockstep

pytestmark = pytest.mark.usefixtures("quirks")
QUICK = "eval.every=0 audit.enabled=false"
GYM, FLEET = f"{QUICK} env=gym env.id=quirks.py:", f"{QUICK} env=batched env.make=quirks.py:Fleet"


def base_return(done):
    return done.json("result.json")["eval"]["base_return"]


@pytest.mark.slow
@pytest.mark.parametrize("steps", [64, 128, 1024])
def test_every_update_has_a_rate_above_0(run, steps):
    done = run(f"{GYM}Lamp n_envs=2 agent.n_steps=32 agent.learning_rate=0.01 steps={steps}")
    assert run.metrics(done.folder)[-1]["train/learning_rate"] == pytest.approx(0.01 * 64 / steps)


@pytest.mark.slow
def test_many_envs_get_enough_updates_or_are_refused(run):
    assert "steps=6291456" in run(f"{FLEET} n_envs=4096", status=2).err
    assert base_return(run(f"{FLEET} n_envs=1024")) > 0.9 * 3.5


@pytest.mark.slow
def test_a_wide_range_of_actions_is_learned(run):
    done = run(f"{GYM}Stock steps=20000")
    assert base_return(done) > -10 * 3
    assert run("evaluate", done.folder).json("evaluation.json")["base_return"] == base_return(done)


def test_a_range_near_unit_size_is_left_alone(run):
    done = run(f"{QUICK} env=gym env.id=Pendulum-v1 steps=64 eval.episodes=1")
    assert sb3.PPO.load(done.folder / "model.zip", device="cpu").action_space.high == 2


def test_only_bounded_ranges_are_rescaled():
    own = spaces.Box(np.float32([0, -np.inf, 5]), np.float32([100, np.inf, 5]))
    assert Actions(own, rescale=True)(np.array([[-1, 7, 5], [0.2, -7, 5]])).tolist() == [
        [0, 7, 5],
        [60, -7, 5],
    ]
    ranges = [(-1, 1), (0, 1), (-2, 2), (0, 100), (-0.01, 0.01), (9, 11)]
    assert [needs_rescaling(spaces.Box(*it, (1,))) for it in ranges] == [False] * 3 + [True] * 3


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_dqn_learns_whatever_the_rewards_unit(run, unit):
    assert base_return(run(f"{GYM}Lamp agent=dqn steps=4000 env.reward_scale={unit}")) == 10


class Stream(Lockstep):
    def __init__(self, rows):
        super().__init__(rows.shape[1], spaces.Box(-np.inf, np.inf, rows.shape[2:]), spaces.Discrete(2))
        self.rows = iter(rows)

    def reset(self):
        return next(self.rows)

    def step_wait(self):
        no = np.zeros(self.num_envs, bool)
        return next(self.rows), no * 0.0, no, Outcomes(no, no, None, no)


def test_coarse_leaves_flags_alone_and_meets_its_bounds():
    rng, size = np.random.default_rng(0), (100, 16)
    flags = [rng.random(size) < share for share in (0, 0.002, 0.5, 0.998)]
    others = [1e6 + rng.choice([-1, 1], size), 1e-3 * rng.normal(size=size), 1e3 * rng.normal(size=size)]
    rows = np.stack(flags + others, axis=-1).astype(np.float32)
    normalizer = normalizer_for(
        Stream(rows), checked(Settings, compose(["env=gym", "env.normalize_obs=coarse"]))
    )
    normalizer.reset()
    for _ in rows[1:]:
        normalizer.step(None)
    seen = normalizer.normalize_obs(rows.reshape(-1, 7))
    assert normalizer.normalize_obs(np.ones((1, 7), np.float32))[0, :4] == pytest.approx(1, abs=0.01)
    assert seen[:, 4:].std(axis=0) == pytest.approx([1, 0.5, 10], rel=0.02)
    assert np.abs(seen.mean(axis=0)).max() < 1.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "channels"),
    [
        ("env.wrappers=[{gymnasium.wrappers.FrameStackObservation:{stack_size:4}}]", 12),
        ("env.wrappers=[gymnasium.wrappers.GrayscaleObservation]", 1),
        ("env.wrappers=[gymnasium.wrappers.GrayscaleObservation] env.frame_stack=4", 4),
        (
            "env.wrappers=[gymnasium.wrappers.GrayscaleObservation,{gymnasium.wrappers.FrameStackObservation:{stack_size:2}}]",
            2,
        ),
    ],
)
def test_grey_and_stacked_frames_get_a_cnn(run, more, channels):
    done = run(f"{GYM}Camera {more} steps=8 agent.n_epochs=1 eval.episodes=1")
    model = sb3.PPO.load(done.folder / "model.zip", device="cpu")
    assert isinstance(model.policy.features_extractor, NatureCNN)
    assert model.observation_space.shape == (channels, 36, 40)


@pytest.mark.slow
@pytest.mark.parametrize("sweep", ["", "-m"])
def test_what_refers_to_a_fitted_value_gets_that_value(run, sweep):
    run(
        f"{sweep} {GYM}Lamp steps=512 n_envs=1 agent.batch_size=${{agent.n_steps}} label=n${{agent.n_epochs}}"
    )
    config = yaml.safe_load((run.runs()[0] / "config.yaml").read_text())
    assert (config["agent"]["batch_size"], config["agent"]["n_steps"], config["label"]) == (256, 256, "n10")


@pytest.mark.slow
def test_a_removed_key_is_known_to_the_keys_that_are_fitted(run):
    done = run(f"{GYM}Lamp steps=8192 ~agent.n_steps")
    assert yaml.safe_load((done.folder / "config.yaml").read_text())["n_envs"] == 1
    assert run.metrics(done.folder)[-1]["train/n_updates"] == 4 * 10
