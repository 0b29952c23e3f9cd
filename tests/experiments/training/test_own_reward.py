"""An objective, named terms and simulator state, on a simulator whose right answers are known."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from stable_baselines3 import PPO

from experiments.settings.composing import compose
from experiments.training.experiment import build

SIM = "env=gym env.id=sim:Sim-v0 steps=128 n_envs=2 eval.episodes=3 audit.enabled=false"
SHORT = f"{SIM} agent.n_steps=32 agent.n_epochs=2"
SPEED = f"{SHORT} env.objective=info.speed"
HEIGHT = "env.privileged=sim.py:state shaping=[high] shaping.high.potential=sim.py:height gamma=0.5"


@pytest.fixture(autouse=True)
def simulator(run):
    shutil.copy(Path(__file__).parents[2] / "simulators.py", "sim.py")


def built(line):
    return build(compose(line.split()))


def test_the_objective_is_judged_and_builtin_trains_on_the_original(run):
    plain, builtin = run(SHORT), run(f"{SPEED} shaping=builtin")
    named = run(f"{SPEED} shaping=[alive] shaping.alive.fn=info.parts.alive")
    for done in (builtin, named):
        assert torch.equal(run.weights(done.folder), run.weights(plain.folder))
        assert (
            done.json("result.json")["eval"]["base_return"]
            == plain.json("result.json")["eval"]["base_return"] - 10
        )
    assert not torch.equal(run.weights(run(SPEED).folder), run.weights(plain.folder))
    assert builtin.json("result.json")["eval"]["terms/builtin"] == 10


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        ("info.won", 1),
        ("info.last", 7),
        ("info.parts.alive", 10),
        ("sim.py:beyond_speed", 10),
        ("sim:clock", 55),
    ],
)
def test_each_kind_of_objective(run, objective, expected):
    done = run(f"{SHORT} env.objective={objective} env.success=info.won")
    scores = done.json("result.json")["eval"]
    assert (scores["returns"], scores["success_rate"]) == ([expected] * 3, 1)
    assert run.metrics(done.folder)[-1]["train/base_return"] == expected


def test_a_term_at_scale_zero_is_logged_and_evaluation_sums_each_term_unscaled(run):
    Path("mine.yaml").write_text(
        "shaping:\n  alive: {fn: info.parts.alive, scale: 3, form: anneal}\n"
        "  clock: {fn: sim.py:clock, scale: 0}\n"
    )
    done = run(f"{SPEED} config=mine.yaml shaping.alive.scale=0")
    assert torch.equal(run.weights(done.folder), run.weights(run(SPEED).folder))
    last = run.metrics(done.folder)[-1]
    assert (last["shaping/clock/return"], last["shaping/clock/unscaled_return"]) == (0, 55)
    assert last["train/shaped_return"] == last["train/base_return"]
    done = run(f"{SPEED} config=mine.yaml")
    scores = done.json("result.json")["eval"]
    assert (scores["terms/alive"], scores["terms/clock"]) == (10, 55)
    assert scores["base_return"] <= 10
    again = run("evaluate", done.folder)
    assert again.json("evaluation.json") == scores
    plain = run("evaluate", run(SPEED).folder)
    assert (
        Image.open(again.folder / "policy.gif").height == Image.open(plain.folder / "policy.gif").height + 100
    )


def test_a_term_that_draws_numbers_cannot_change_an_evaluation(run):
    done = run(f"{SHORT} eval.deterministic=false shaping=[noise] shaping.noise.fn=sim.py:noise")
    Path("sim.py").write_text(Path("sim.py").read_text().replace("def noise", "def gone"))
    again = run("evaluate", done.folder)
    assert again.json("evaluation.json")["returns"] == done.json("result.json")["eval"]["returns"]
    assert "left out" in again.err


@pytest.mark.parametrize("processes", [0, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("ends", "last"), [(True, 0 - 10), (False, 0.5 * 11 - 10)])
def test_privileged_state_is_right_at_resets_ends_and_cuts_and_hidden_from_the_policy(processes, ends, last):
    line = (
        f"{SHORT} {HEIGHT} n_envs=3 env.processes={processes} env.kwargs.ends={ends} env.normalize_obs=false"
    )
    experiment = built(f"{line} shaping=[high,time] shaping.time.fn=info.clock env.frame_stack=2")
    venv, paid = experiment.stack.outermost, []
    venv.reset()
    for step in range(20):
        obs, _, _, infos = venv.step(np.array([0, 1, 0]))
        paid.append(experiment.stack.shaped.last_rewards[1:, 2].tolist())
        if step == 9:
            assert infos[1]["terminal_observation"].tolist() == [9, 1, 10, 1]
    experiment.close()
    assert paid == ([[0.5 * (t + 1) - t, t] for t in range(1, 10)] + [[last, 10]]) * 2
    assert (experiment.model.observation_space.shape, obs[1].tolist()) == ((4,), [0, 0, 0, 0])


@pytest.mark.slow
def test_processes_change_no_weight_and_a_crashed_worker_fails_the_run_with_its_traceback(run):
    line = f"{SPEED} {HEIGHT} env.wrappers=[sim.py:Doubled]"
    assert torch.equal(*(run.weights(run(f"{line} env.processes={n}").folder) for n in (0, 2)))
    crashing = f"{SHORT} steps=256 env.processes=1 out=crashes env.kwargs.habit"
    err = run(f"{crashing}=raise", status=1).err
    assert "ZeroDivisionError" in err and 'sim.py", line' in err
    assert "killed by SIGKILL" in run(f"{crashing}=die", status=1).err
    assert {run.json(path)["status"] for path in Path("crashes").rglob("result.json")} == {"failed"}


@pytest.mark.parametrize(
    ("wrappers", "expected"),
    [
        ("[sim.Doubled]", 20),
        ("sim.py:Doubled", 20),
        ("[{sim.py:Doubled:{factor:3}},sim:Doubled]", 60),
        ("[{gymnasium.wrappers.TimeLimit:{max_episode_steps:4}}]", 4),
    ],
)
def test_wrappers_are_part_of_the_task_in_evaluation_too(run, wrappers, expected):
    done = run(f"{SHORT} env.kwargs.payout={{0:1,1:1}} env.wrappers={wrappers}")
    assert done.json("result.json")["eval"]["base_return"] == expected
    assert run("evaluate", done.folder).json("evaluation.json")["base_return"] == expected


AGENTS = {
    "sac": "agent=sac env.kwargs.continuous=true agent.learning_starts=20 agent.train_freq=8",
    "recurrent_ppo": "agent=recurrent_ppo agent.n_steps=16 agent.policy_kwargs.lstm_hidden_size=4",
}


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
def test_the_other_agents_take_every_kind_of_term_and_resume(run, stop_at, agent):
    forms = {"count": "bampf", "rnd": "grm", "icm": "anneal", "e3b": "raw", "entropy": "pbim"}
    line = (
        f"{SIM} {AGENTS[agent]} {HEIGHT} env.frame_stack=2 env.normalize_obs=true resume=true gamma=0.999 "
        f"agent.policy_kwargs.net_arch=[8] shaping=[high,learned,intrinsic,{','.join(forms)}] "
        + " ".join(f"shaping.{name}.form={form}" for name, form in forms.items())
    )
    stop_at(64)
    folder = run(line, status=1).folder
    before, done = run.weights(folder), run(line)
    assert "Resuming from step 64" in done.out
    assert 0 < (run.weights(folder) - before).abs().max() < 0.05
    assert run.metrics(folder)[-1]["shaping/learned/potential"] != 0
    assert run("evaluate", folder).json("evaluation.json") == done.json("result.json")["eval"]


def test_evaluation_stacks_frames_as_training_does(run):
    experiment = built(f"{SHORT} env.frame_stack=3 eval.episodes=1")
    seen, predict = [], experiment.model.predict
    experiment.model.predict = lambda obs, *more, **options: seen.append(obs[0, ::2].tolist()) or predict(obs)
    experiment.evaluate()
    assert seen[:4] == [[0, 0, 0], [0, 0, 1], [0, 1, 2], [1, 2, 3]]


def test_tensorboard_holds_the_same_metrics_once_after_resuming(run, stop_at):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    stop_at(100)
    run(f"{SHORT} steps=256 resume=true tensorboard=true", status=1)
    folder = run(f"{SHORT} steps=256 resume=true tensorboard=true").folder
    logged = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train/episodes")
    rows = [(row["env_step"], row["train/episodes"]) for row in run.metrics(folder)]
    assert [(event.step, event.value) for event in logged] == rows


def test_classes_are_named_by_file_or_module(run):
    Path("nets.py").write_text(
        "from stable_baselines3.common.torch_layers import FlattenExtractor\n"
        "class Mine(FlattenExtractor): pass\n"
    )
    for env_id, extractor in (("sim.py:Sim-v0", "nets.Mine"), ("sim.py:Sim", "nets.py:Mine")):
        done = run(f"{SHORT} env.id={env_id} agent.policy_kwargs.features_extractor_class={extractor}")
        assert type(PPO.load(done.folder / "model.zip").policy.features_extractor).__name__ == "Mine"


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("env.objective=info.sped", "Did you mean speed"),
        ("env.objective=speed", "info.KEY"),
        ("env.objective=info.list", "one number or a flag"),
        ("env.objective=sim.py:height", "env.objective=sim.py:height"),
        ("env.success=won", "env.success"),
        ("shaping=[mine]", "shaping.mine.fn"),
        ("shaping=[a] shaping.a.fn=info.parts.alve", "Did you mean parts.alive"),
        ("shaping=[a] shaping.a.fn=info.speed shaping.a.potential=sim.py:height", "one of fn and potential"),
        ("shaping=[a] shaping.a.potential=sim.py:height shaping.a.delay=3", "unknown setting"),
        ("shaping=[a] shaping.a.potential=info.speed", "env.privileged"),
        ("shaping=[a] shaping.a.fn=info.speed shaping.b.fn=info.speed", "shaping=[a,b]"),
        ("shaping=progress shaping.progress.fn=sim.py:clock", "a name of your own"),
        ("env.privileged=sim.py:height", "env.privileged"),
        ("env.wrappers=[sim.Dubled]", "Did you mean Doubled"),
        ("env.wrappers=[{sim.Doubled:{nope:1}}]", "nope"),
        ("env=minigrid env.id=MiniGrid-Empty-5x5-v0 env.objective=info.x", "env=gym"),
        ("env.id=FrozenLake-v1 env.frame_stack=2", "Box"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(run, words, hint):
    assert hint in run(f"{SHORT} {words}", status=2).err
    assert not Path("runs").exists()
