import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from experiments import cli
from experiments.settings.composing import compose
from experiments.settings.defaults import options
from experiments.training.experiment import build
from experiments.training.wrappers import PolicyView

pytestmark = pytest.mark.slow

SHORT = "steps=256 n_envs=4 eval.episodes=2 eval.every=0 audit.enabled=false"
PPO_SHORT = f"{SHORT} agent.n_steps=32 agent.batch_size=64"
DQN_SHORT = f"{SHORT} agent=dqn agent.learning_starts=64 agent.buffer_size=500"
EMPTY = "env.id=MiniGrid-Empty-5x5-v0"
TASKS = [
    EMPTY,
    "env=mountaincar",
    "env=noisy_tv",
    "env=bandit",
    "env=caterpillar",
    "env=gym env.id=FrozenLake-v1",
]


def test_it_learns_and_leaves_a_whole_run_folder(run):
    done = run(f"{EMPTY} shaping=potential steps=4e4 eval.every=20_000")
    result, rows = done.json("result.json"), run.metrics(done.folder)
    assert (result["format"], result["status"], result["verdict"]) == (1, "finished", "guaranteed")
    assert result["eval"]["base_return"] > 0.9
    assert (result["steps"], result["eval"]["success_rate"], len(result["eval"]["returns"])) == (
        40_000,
        1,
        100,
    )
    assert [row["env_step"] for row in rows if "eval/base_return" in row] == [20_480, 40_000]
    # Every episode starts at Φ = 0 and terminates.
    assert rows[-1]["shaping/potential/discounted_return"] == pytest.approx(0, abs=1e-9)
    assert {"shaping/potential/potential", "train/shaped_return", "train/value_loss"} <= rows[-1].keys()
    assert PPO.load(done.folder / "model.zip", device="cpu").gamma == 0.99
    assert "Audit: safe (verdict guaranteed)" in done.out and "s left" in done.out


@pytest.mark.parametrize("agent", [PPO_SHORT, DQN_SHORT], ids=["ppo", "dqn"])
@pytest.mark.parametrize("task", TASKS)
def test_every_shaping_on_every_task(run, task, agent, monkeypatch):
    issued, received, step_wait = [], [], PolicyView.step_wait

    def noting(self):
        outcome = step_wait(self)
        issued.append(self.venv.last_rewards.sum(axis=1) * self._reward_scale)
        received.append(outcome[1].sum(dtype=float))
        return outcome

    monkeypatch.setattr(PolicyView, "step_wait", noting)
    Path("mine.py").write_text("def phi(obs): return obs / 16\ndef bonus(step): return step.action\n")
    names = [name for name in options("shaping") if name not in ("none", "builtin")]  # It needs an objective.
    words = []
    if "gym" in task:
        of_state = "potential subgoal progress guided terminal_mismatch discount_mismatch stale_potential"
        words = [f"shaping.{name}.fn=mine.py:phi" for name in of_state.split()] + [
            "shaping.arbitrary.fn=mine.py:bonus"
        ]
    elif task in ("env=bandit", "env=caterpillar"):
        names.remove("subgoal")
    done = run(f"{task} {agent} steps=1024 shaping=[{','.join(names)}]", *words)
    ended = [row for row in run.metrics(done.folder) if "train/base_return" in row]
    assert ended
    for row in ended:
        paid = sum(row[f"shaping/{name}/return"] for name in names)
        assert row["train/shaped_return"] == pytest.approx(row["train/base_return"] + paid)
    # That sum would hold if nothing were paid. Only a statistic that can stand still may pay nothing.
    idle = {
        name for name, paid in zip(sorted(names), np.transpose(issued)[1:], strict=True) if not paid.any()
    }
    assert idle <= {"subgoal", "best_so_far"}
    assert received == pytest.approx(np.sum(issued, axis=1), rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("kind", ["box", "discrete", "image", "small_image", "dict"])
@pytest.mark.parametrize("agent", [PPO_SHORT, DQN_SHORT, f"{PPO_SHORT} env.kwargs.continuous=true"])
def test_a_users_environment_with_each_kind_of_space(run, kind, agent):
    done = run(f"env=gym env.id=toys:Noise-v0 env.kwargs.kind={kind} {agent} shaping=[intrinsic,rnd]")
    scores = done.json("result.json")["eval"]
    assert scores["success_rate"] is None
    assert run("evaluate", done.folder).json("evaluation.json") == scores


@pytest.mark.cuda
@pytest.mark.parametrize("agent", [PPO_SHORT, DQN_SHORT])
@pytest.mark.parametrize(("kind", "device"), [("image", "cuda"), ("box", "cpu")])
def test_auto_picks_the_gpu_for_images_only(run, agent, kind, device):
    done = run(
        f"env=gym env.id=toys:Noise-v0 env.kwargs.kind={kind} {agent} shaping=[icm,learned]",
        "checkpoint.every=100",
    )
    assert done.json("result.json")["device"] == device
    assert run("evaluate", done.folder).json("evaluation.json") == done.json("result.json")["eval"]


@pytest.mark.cuda
def test_the_gpu_learns(run):
    result = run(f"{EMPTY} shaping=[potential,rnd] steps=4e4 device=cuda").json("result.json")
    assert (result["device"], result["learner"]) == ("cuda", "tuned")
    assert result["eval"]["base_return"] > 0.9


@pytest.mark.parametrize("agent", [PPO_SHORT, DQN_SHORT], ids=["ppo", "dqn"])
def test_only_the_seed_and_the_rewards_decide_the_weights(run, agent):
    def weights(words):
        return run.weights(run(f"{EMPTY} {agent} {words}").folder)

    plain = weights("")
    zero = [f"shaping.{name}.scale=0" for name in ("potential", "rnd", "count", "learned")]
    assert torch.equal(plain, weights("eval.every=64 checkpoint.every=64 env.engine=reference"))
    assert torch.equal(
        plain, weights(f"shaping=[potential,rnd,count,learned] {' '.join(zero)} audit.enabled=true")
    )
    assert not torch.equal(plain, weights("seed=1"))
    assert not torch.equal(plain, weights("shaping=potential"))


def test_a_bonus_never_leaks_into_a_base_return(run):
    Path("my bonus (é).py").write_text(
        "import numpy as np\ndef f(step): return np.full(len(step.action), 100)"
    )
    words = "shaping.arbitrary.fn=my bonus (é).py:f", "out=runs [é], 1", "label=a, b"
    done = run(
        f"env=mountaincar {DQN_SHORT} shaping=arbitrary steps=1000 n_envs=1 agent.learning_starts=990",
        *words,
    )
    rows = [row for row in run.metrics(done.folder) if row["train/episodes"]]
    assert [(row["train/base_return"], row["train/shaped_return"]) for row in rows] == [(-200, 19_800)] * 5
    assert done.json("result.json")["eval"]["base_return"] == -200
    assert done.folder.parent.name == "runs [é], 1"
    assert DQN.load(done.folder / "model.zip", device="cpu").num_timesteps == 1000


@pytest.mark.parametrize("n_envs", [1, 4])
def test_steps_count_all_copies(run, n_envs):
    assert (
        run.metrics(run(f"env=gym {PPO_SHORT} steps=2048 n_envs={n_envs} agent.n_epochs=1").folder)[-1][
            "env_step"
        ]
        == 2048
    )


def test_evaluation_is_capped_where_there_is_no_time_limit(run):
    done = run(f"env=gym env.id=CliffWalking-v1 {PPO_SHORT} eval.max_steps=7")
    assert done.json("result.json")["eval"]["length"] == 7


@pytest.mark.parametrize(
    "task", [EMPTY, "env=mountaincar steps=2e4 n_envs=8 agent.n_steps=64", "env=noisy_tv"]
)
def test_evaluate_repeats_the_returns_in_a_new_process_on_the_other_engine(run, task):
    done = run(f"{PPO_SHORT} eval.episodes=8 {task}")
    files = {path: path.read_bytes() for path in done.folder.rglob("*") if path.is_file()}
    again = run.apart("evaluate", done.folder, "env.engine=reference")
    assert again.json("evaluation.json") == done.json("result.json")["eval"]
    assert (again.folder / "policy.gif").read_bytes().startswith(b"GIF")
    assert files == {path: path.read_bytes() for path in done.folder.rglob("*") if path.is_file()}


def test_the_normaliser_is_saved_as_the_stock_class(run):
    folder = run(f"env=mountaincar {PPO_SHORT}").folder
    normalizer = VecNormalize.load(folder / "normalizer.pkl", make_vec_env("MountainCar-v0"))
    assert (type(normalizer), round(normalizer.obs_rms.count)) == (VecNormalize, 260)


def test_a_runs_config_repeats_it_in_a_new_folder(run):
    first = run(f"env=mountaincar {PPO_SHORT} shaping=[potential,count] label=1e-3").folder
    second = run(f"config={first / 'config.yaml'}").folder
    assert first != second
    assert torch.equal(run.weights(first), run.weights(second))


def test_a_nan_stops_the_run_and_names_the_term_and_step(run):
    Path("bad.py").write_text("import numpy as np\ndef f(step): return np.where(step.truncated, np.nan, 0)")
    done = run(f"{EMPTY} {PPO_SHORT} steps=999 shaping=arbitrary shaping.arbitrary.fn=bad.py:f", status=1)
    assert "'arbitrary' gave a reward of nan at step 400" in done.err
    assert run.json(run.runs()[0] / "result.json")["status"] == "failed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_model(run, number):
    process = run.start(f"{EMPTY} steps=1e9 eval.every=2048")
    while process.poll() is None and not any(
        path.stat().st_size for path in run.folder.rglob("metrics.jsonl")
    ):
        time.sleep(0.1)
    process.send_signal(number)
    done = run.finish(process, status=1)
    result = done.json("result.json")
    assert (result["status"], result["eval"]) == ("interrupted", None)
    assert PPO.load(done.folder / "model.zip", device="cpu").num_timesteps == result["steps"] > 0


@pytest.mark.parametrize(
    "command", ["train", "audit", "compare", "evaluate", "init", "solve", "tune", "dashboard", "benchmark"]
)
def test_each_command_has_its_own_help(capsys, command):
    assert cli.run([command, "--help"]) == 0
    text = capsys.readouterr().out
    assert command in text.partition("Usage:")[2].splitlines()[0]
    assert (Path(__file__).parents[3] / text.split()[-1]).is_file()


def test_help_lists_the_choices_without_importing_torch():
    code = "import sys; from experiments.cli import run; run(['--help']); assert 'torch' not in sys.modules"
    text = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(name in text for group in ("env", "shaping", "study") for name in options(group))


def test_presets_follow_the_id_and_lie_below_the_command_line(run):
    def settings(words):
        return yaml.safe_load(run(f"--cfg job {words}").out)

    assert settings("env.id=MiniGrid-MultiRoom-N6-v0")["steps"] != settings("seed=0")["steps"]
    assert settings("env.id=MiniGrid-MultiRoom-N6-v0 steps=7")["steps"] == 7
    assert settings("shaping=arbitrary")["agent"] == settings("shaping=potential")["agent"]
    assert settings("env=mountaincar")["shaping"] == {}
    assert (
        settings("env=mountaincar shaping=potential shaping.potential.fn=a.py:f")["shaping"]["potential"][
            "scale"
        ]
        == 1
    )


def test_a_learned_potential_is_in_units_of_the_base_reward():
    experiment = build(compose(f"{EMPTY} {PPO_SHORT} shaping=learned".split()))
    assert experiment.settings.env.reward_scale == 30
    critic = experiment.model.policy.value_net
    torch.nn.init.zeros_(critic.weight)
    torch.nn.init.constant_(critic.bias, 30 * 0.8)
    experiment.stack.outermost.reset()
    manager = experiment.stack.shaped.manager
    assert manager.potentials(manager.weights)["learned"] == pytest.approx(0.5 * 0.8)


@pytest.mark.parametrize(
    ("term", "word", "key", "expected"),
    [
        ("potential", "fn=discounted_goal", "offset", -1),
        ("potential", "fn=closeness", "offset", 0),
        ("intrinsic", "form=grm", "scale", 0.003),
        ("intrinsic", "events=null", "scale", 0.01),
    ],
)
def test_a_presets_scale_and_offset_go_with_its_signal(term, word, key, expected):
    words = ["env.id=MiniGrid-MultiRoom-N6-v0", f"shaping={term}", f"shaping.{term}.{word}"]
    assert compose(words)["shaping"][term][key] == expected


def test_a_count_sees_the_noisy_screen():
    stack = build(compose(f"env=noisy_tv {PPO_SHORT} shaping=intrinsic".split())).stack
    stack.shaped.reset()
    paid = 0
    for _ in range(4):  # In one of the four directions, the screen is in view.
        for action in [0, *[5] * 5]:
            rewards = stack.shaped.step(np.full(4, action))[1]
            paid += (rewards > 0).sum() * (action == 5)
    assert paid >= 10


def test_state_dependent_noise_repeats_in_evaluation_and_leaves_training_alone(run):
    line = (
        f"env=gym env.id=Pendulum-v1 {PPO_SHORT} agent.use_sde=true eval.deterministic=false agent.n_epochs=1"
    )
    done = run(line)
    assert run("evaluate", done.folder).json("evaluation.json") == done.json("result.json")["eval"]
    assert torch.equal(run.weights(done.folder), run.weights(run(f"{line} eval.every=64").folder))


def test_a_write_that_fails_names_its_file_and_a_warning_is_given_once(run):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    err = run.apart(f"env=gym env.id=CartPole {PPO_SHORT}", status=1, preexec_fn=limit).err
    assert "File too large" in err and "checkpoint.pkl" in err
    assert err.count("Using the latest versioned environment") == 1
