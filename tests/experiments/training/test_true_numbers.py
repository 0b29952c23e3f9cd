"""Evaluation plays the task that training played, and each reported number is right or refused."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from PIL import Image
from quirks import Arms, Lamp, gathered
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from experiments.envs.task import evaluation_seeds
from shaping import ShapedVectorEnv
from shaping.envs.batch import Batch

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quirks")]
QUICK = "eval.every=0 audit.enabled=false"
GYM, BATCH = f"{QUICK} env=gym env.id=quirks.py:", f"{QUICK} env=batched env.make=quirks.py:"


def scores(done):
    return done.json("result.json")["eval"]


def test_the_main_jobs_curve_does_not_start_with_its_lucky_episodes(run):
    rows = run.metrics(run(f"env=minigrid shaping=none steps=60000 {QUICK} eval.episodes=1").folder)
    returns = [row["train/base_return"] for row in rows if "train/base_return" in row]
    assert any(row["train/episodes"] for row in rows if row["env_step"] < 64 * 640)
    assert returns
    assert max(returns) < 0.1


def test_a_logged_mean_weighs_every_env_alike(run):
    done = run(f"{BATCH}Fleet env.objective=info.one n_envs=8 steps=4096 eval.episodes=10")
    assert {row["train/base_return"] for row in run.metrics(done.folder)} == {3.5}
    assert (scores(done)["base_return"], len(scores(done)["returns"])) == (3.5, 16)


def test_a_prime_number_of_episodes_is_still_shared_among_envs(run):
    done = run(f"evaluate quirks.py:ones {BATCH}Fleet eval.episodes=257")
    assert done.json("evaluation.json")["base_return"] == pytest.approx(3.5, abs=0.02)


def test_the_final_evaluation_has_all_of_trainings_envs(run):
    done = run(f"{BATCH}Fleet env.objective=info.one n_envs=64 steps=4096 eval.episodes=2 eval.every=1024")
    returns = [row["eval/base_return"] for row in run.metrics(done.folder) if "eval/base_return" in row]
    assert returns == [2.5, 2.5, 2.5, 3.5]
    assert run("evaluate", done.folder).json("evaluation.json") == scores(done)


@pytest.mark.parametrize(
    "more",
    [
        "",
        "env.kwargs.episodic_life=true env.kwargs.reward_clip=true",
        "env.wrappers=[{gymnasium.wrappers.vector.ClipReward:{min_reward:-1,max_reward:1}}]",
    ],
)
def test_atari_is_evaluated_on_the_games_score(run, more):
    envpool = pytest.importorskip("envpool")
    pool = envpool.make_gymnasium("SpaceInvaders-v5", num_envs=1, seed=evaluation_seeds(0, 1, False)[0])
    pool.reset()
    score, ended = 0.0, False
    while not ended:
        info = pool.step(np.ones(1, int))[4]
        score, ended = score + info["reward"][0], info["terminated"][0]
    done = run(f"evaluate quirks.py:fire env=envpool env.id=SpaceInvaders-v5 eval.episodes=1 {more}")
    assert done.json("evaluation.json")["base_return"] == score > 100


def test_a_wrapper_that_clips_ataris_rewards_is_left_out_of_evaluation(run):
    wrapper = "env.wrappers=[stable_baselines3.common.atari_wrappers.ClipRewardEnv]"
    done = run(f"{GYM}Stock {wrapper} env.rescale_actions=false steps=256 n_envs=2")
    assert run.metrics(done.folder)[-1]["train/base_return"] == -10
    assert scores(done)["base_return"] < -550


@pytest.mark.parametrize(
    "task", [f"{GYM}Calendar", f"{GYM}StockedCalendar", f"{BATCH}gathered env.kwargs.kind=Calendar"]
)
def test_a_simulator_that_ignores_its_seed_plays_distinct_episodes(run, task):
    returns = scores(run(f"{task} n_envs=10 steps=320 eval.episodes=10"))["returns"]
    assert sorted(returns) == np.repeat(range(10), len(returns) // 10).tolist()


def test_a_mean_over_envs_is_refused_where_random_actions_could_be_lucky(run):
    assert (
        "all envs together"
        in run(f"{BATCH}Guessers shaping.x.fn=info.log.reward_push shaping=[x]", status=2).err
    )


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        (f"{GYM}Lamp env.wrappers=[gymnasium.wrappers.NormalizeObservation]", "env.normalize_obs=true"),
        (f"{BATCH}gathered env.kwargs.vector=Async env.kwargs.normalized=true", "env.normalize_reward=true"),
        (f"{GYM}Lamp env.wrappers=[gymnasium.wrappers.NormalizeReward]", "env.normalize_reward=true"),
        (
            f"{BATCH}gathered env.wrappers=[gymnasium.wrappers.vector.NormalizeReward]",
            "env.normalize_reward=true",
        ),
    ],
)
def test_a_wrapper_with_running_statistics_is_refused(run, line, setting):
    assert setting in run(line, status=2).err


@pytest.mark.parametrize(("task", "late", "disagrees"), [("Curriculum", 2, True), ("Calendar", 4.5, False)])
def test_the_result_shows_late_training_where_it_disagrees(run, task, late, disagrees):
    done = run(f"{GYM}{task} n_envs=1 steps=2000 eval.episodes=10")
    assert done.json("result.json")["train"] == {
        "base_return": pytest.approx(late, abs=0.3),
        "disagrees": disagrees,
    }
    assert ("Late in training the base return was" in done.out) == disagrees


REPEATING = "env.wrappers=[{gymnasium.wrappers.RepeatAction:{num_repeats:2}}]"


@pytest.mark.parametrize(
    "line",
    [
        f"{GYM}Lamp {REPEATING} env.objective=info.one",
        f"{GYM}Wear {REPEATING} limits.lit.fn=info.parts.lit limits.lit.max=1",
        f"{BATCH}gathered env.kwargs.repeats=2 env.kwargs.vector=Async env.objective=info.one",
        f"{BATCH}gathered env.kwargs.repeats=2 shaping=[one] shaping.one.fn=info.one",
    ],
)
def test_a_key_that_holds_one_frame_of_several_is_refused(run, line):
    assert "only the last frame's" in run(line, status=2).err


def test_a_wrapper_that_sums_its_frames_is_read(run):
    done = run(f"evaluate quirks.py:first {GYM}Lamp env.wrappers=[quirks.py:SumsInfo] env.objective=info.one")
    assert done.json("evaluation.json")["base_return"] == 10


def test_an_integer_in_one_env_does_not_cut_the_fractions_of_the_others():
    seen = []
    shaped = ShapedVectorEnv(
        gathered(8, "Wear"), {"wear": lambda step: seen.append(step) or step.info["wear"]}, 0.9
    )
    batch = Batch(gathered(8, "Wear"))
    obs = shaped.reset(seed=0)[0], batch.reset(0)[0]
    for _ in range(8):
        after = shaped.step(np.zeros(8, int))[0], batch.step(np.zeros(8, int))
        assert seen[-1].info["wear"] == pytest.approx(0.8 * obs[0][:, 0])
        assert after[1].info["wear"] == pytest.approx(0.8 * obs[1][:, 0])
        obs = after[0], after[1][0]


def test_maniskills_conventions_give_the_right_sums(run):
    batch = Batch(Arms(2))
    batch.reset(0)
    infos = [batch.step(np.zeros((2, 1))).info for _ in range(6)]
    assert [info["elapsed"].tolist() for info in infos] == [[1, 1], [2, 2], [1, 3], [2, 1], [1, 2], [2, 3]]
    assert scores(run(f"{BATCH}Arms env.objective=info.one n_envs=4 steps=256"))["base_return"] == 3.5


def test_a_limit_per_episode_is_not_met_on_a_part_of_one(run):
    line = f"{GYM}Lamp env.kwargs.length=1000 steps=256 eval.episodes=1 eval.max_steps=100"
    done = run(line, "limits.one={fn:info.one,max:500,per:episode}")
    assert (done.json("result.json")["limits"]["one"]["met"], "NOT shown to be met" in done.out) == (
        False,
        True,
    )


def test_a_limit_is_kept_over_envs_that_differ(run):
    line = f"{BATCH}Fleet env.kwargs={{length:10,cheap_env:7}} n_envs=10 steps=30000"
    limit = run(line, "limits.cost={fn:info.cost,max:0.25}").json("result.json")["limits"]["cost"]
    assert limit["value"] == pytest.approx(0.25, rel=0.1)
    assert limit["price"] < 0


@pytest.mark.parametrize(("more", "length"), [("", 500), ("eval.max_steps=20", 20)])
def test_a_typed_cap_on_evaluation_is_obeyed(run, more, length):
    done = run(f"evaluate quirks.py:first env=gym env.id=Acrobot-v1 eval.episodes=1 {more}")
    assert done.json("evaluation.json")["length"] == length


@pytest.mark.parametrize(
    "more", ["n_envs=2", "n_envs=16 shaping.seen.form=grm", "n_envs=2 shaping.seen.scale=0"]
)
def test_evaluation_shows_the_trained_term_and_leaves_it_unchanged(run, more):
    term = "shaping=[seen] shaping.seen.fn=quirks.py:Experience shaping.seen.scale=3"
    line = f"{GYM}Lamp steps=2048 {term} {more}"
    done, often = run(line, "eval.episodes=5"), run(line, "eval.episodes=5", "eval.every=256")
    assert scores(done)["terms/seen"] == pytest.approx(2 * 10)
    assert run("evaluate", done.folder).json("evaluation.json") == scores(done)
    assert run.weights(often.folder).equal(run.weights(done.folder))
    (done.folder / "terms.pkl").unlink()
    assert "terms/seen" not in run("evaluate", done.folder).json("evaluation.json")


def test_a_metric_that_is_no_number_is_named_in_one_line(run):
    failed = run(f"{GYM}Lamp steps=512 shaping=[heat] shaping.heat.fn=quirks.py:Heat", status=1)
    assert failed.err.startswith("Failed: shaping.heat: its metric 'visits' must be one number")


@pytest.mark.parametrize(
    ("kind", "task", "make"),
    [
        (sb3.SAC, "env.id=Pendulum-v1", lambda: gym.make("Pendulum-v1")),
        (sb3.DQN, "env.id=CartPole-v1", lambda: gym.make("CartPole-v1")),
        (sb3.DQN, "env.id=quirks.py:Lamp env.kwargs.offset=100", lambda: Lamp(offset=100)),
    ],
)
@pytest.mark.parametrize("steps", [150, 200])
def test_an_off_policy_model_needs_the_normaliser_that_it_had(run, kind, task, make, steps):
    for name, wrap in (("plain", lambda venv: venv), ("normalised", VecNormalize)):
        venv = wrap(DummyVecEnv([make]))
        kind("MlpPolicy", venv, buffer_size=200, learning_starts=200, seed=0, device="cpu").learn(steps).save(
            name
        )
    venv.save("normalised.pkl")
    line = f"env=gym {task} eval.episodes=1 eval.max_steps=2"
    assert "VecNormalize" in run(f"evaluate normalised.zip {line}", status=2).err
    for policy in ("plain.zip", "normalised.zip+.pkl", "normalised.zip+none"):
        assert run(f"evaluate {policy} {line}").json("evaluation.json")["length"] == 2


@pytest.mark.parametrize("task", ["Lamp env.kwargs.offset=100 agent=dqn", "Stock"])
def test_a_runs_own_model_finds_its_normaliser_and_its_range_of_actions(run, task):
    done = run(f"{GYM}{task} steps=2048")
    again = run(f"evaluate {done.folder}/model.zip {GYM}{task}").json("evaluation.json")
    assert again["returns"] == pytest.approx(scores(done)["returns"], rel=1e-4)


def test_a_copy_of_a_runs_model_is_told_its_range_of_actions(run):
    done = run(f"{GYM}Stock steps=256 env.normalize_obs=false")
    shutil.copy(done.folder / "model.zip", "best.zip")
    again = run(f"evaluate best.zip {GYM}Stock env.rescale_actions=true").json("evaluation.json")
    assert again["returns"] == pytest.approx(scores(done)["returns"], rel=1e-4)


def test_a_picture_of_floats_is_not_black(run):
    with Image.open(run(f"evaluate quirks.py:first {GYM}Camera").folder / "policy.gif") as video:
        assert video.convert("RGB").getpixel((160, 200)) == pytest.approx((204,) * 3, abs=4)


def test_a_pool_with_no_time_limit_has_no_horizon(make_task):
    pytest.importorskip("envpool")
    assert make_task("env=envpool env.id=BabyAI-GoToRedBall-v0").horizon != 0


@pytest.mark.parametrize(
    "line",
    [
        f"{GYM}Diverging",
        f"{GYM}Diverging agent=dqn shaping=explore",
        f"{BATCH}gathered env.kwargs.kind=Diverging n_envs=4",
        f"{GYM}Diverging shaping=potential shaping.potential.fn=quirks.py:clock audit.enabled=true",
    ],
)
def test_a_nan_in_a_terminal_observation_trains(run, line):
    done = run(f"{line} steps=4096")
    assert scores(done)["base_return"] == 4
    assert done.json("result.json")["verdict"] in (None, "guaranteed")


def test_a_nan_that_the_learner_would_bootstrap_from_fails(run):
    assert "observation with nan" in run(f"{GYM}Diverging env.kwargs.terminates=false", status=1).err
