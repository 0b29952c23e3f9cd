import errno
import pickle
import re
import shutil
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import yaml
from stable_baselines3 import DQN

from experiments.envs.minigrid.engines import CompiledEngine
from experiments.training import checkpoint

# Stock's `load` gives this warning, wrongly.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:`n_steps=.*` is ignored")]
CAR = "env=mountaincar eval.episodes=1 eval.every=0 audit.enabled=false resume=true"
SMALL_DQN = f"{CAR} agent=dqn n_envs=1 steps=618 agent.learning_starts=50 agent.exploration_final_eps=0.07"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_dqn_goes_on_with_its_schedules_buffer_normaliser_and_shaping(run, monkeypatch, stop_at, device):
    stop_at(608)
    line = f"{SMALL_DQN} device={device} shaping=[count,rnd,learned] shaping.count.anneal_share=1"
    folder = run(line, status=1).folder
    saved = pickle.loads((folder / checkpoint.NAME).read_bytes())
    before, table_size = run.weights(folder), run.metrics(folder)[-1]["shaping/count/table_size"]
    restored = []
    restore = checkpoint.restore
    monkeypatch.setattr(checkpoint, "restore", lambda *args: restored.append(args[1]) or restore(*args))

    assert run(line).folder == folder
    model, last = DQN.load(folder / "model.zip", device="cpu"), run.metrics(folder)[-1]
    assert (model.num_timesteps, model.exploration_rate) == (618, 0.07)
    assert {int(state["step"]) for state in model.policy.optimizer.state.values()} == {model._n_updates}
    assert torch.allclose(run.weights(folder), before, atol=0.01)
    assert (last["shaping/count/weight"], last["env_step"]) == (0, 618)
    assert last["shaping/count/table_size"] >= table_size > 5
    assert np.array_equal(
        restored[0].model.replay_buffer.actions[:607], saved["replay_buffer"]["actions"][:607]
    )
    assert restored[0].stack.normalizer.obs_rms.count > 618
    assert not (folder / checkpoint.NAME).exists()


def test_after_kill_9_the_run_ends_at_the_right_step_with_whole_metrics(run):
    line = "env.id=MiniGrid-Empty-5x5-v0 shaping=intrinsic steps=204800 checkpoint.every=20000 resume=true"
    process = run.start(line)
    while process.poll() is None and not list(run.folder.rglob(checkpoint.NAME)):
        time.sleep(0.02)
    time.sleep(0.1)
    process.kill()
    run.finish(process, status=-9)
    with (run.runs()[0] / "metrics.jsonl").open("a") as file:
        file.write('{"env_step": 99')
    done = run(line)
    resumed = int(re.search(r"Resuming from step ([\d,]+)", done.out)[1].replace(",", ""))
    rows = run.metrics(done.folder)
    assert [row["env_step"] for row in rows] == list(range(2048, 204_801, 2048))
    # What was learned is kept: the first rollout after resuming reaches the goal far more often.
    assert rows[resumed // 2048]["train/episodes"] > 5 * rows[0]["train/episodes"]
    assert done.json("result.json")["eval"]["base_return"] > 0.9


def test_a_finished_run_is_skipped_unless_a_setting_or_a_users_file_changed(run):
    Path("mine.py").write_text("def phi(obs): return obs[:, 0]")
    line = f"{SMALL_DQN} shaping=potential shaping.potential.fn=mine.py:phi"
    first = run(line).folder
    again = run(f"{line} steps=6.18e2 shaping.potential.scale=1")
    assert (again.folder, "already finished" in again.out) == (first, True)
    assert run(f"{line} gamma=0.9").folder != first
    Path("mine.py").write_text("def phi(obs): return obs[:, 1]")
    assert run(line).folder != first


def test_a_full_disk_fails_clearly_and_leaves_the_last_checkpoint_whole(run, monkeypatch):
    pickler = checkpoint.Pickler

    def filling(file):
        if list(run.folder.rglob(checkpoint.NAME)):
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        return pickler(file)

    line = f"{SMALL_DQN} checkpoint.every=200"
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "Pickler", filling)
        assert "No space left" in run(line, status=1).err
    assert run.json(run.runs()[0] / "result.json")["status"] == "failed"
    assert "Resuming from step 200" in run(line).out


def test_an_evaluation_that_was_due_is_not_lost(run, stop_at):
    stop_at(110)
    line = f"{CAR} n_envs=1 agent.n_steps=64 agent.batch_size=64 eval.every=100 steps=320"
    run(line, status=1)
    assert [row["env_step"] for row in run.metrics(run(line).folder) if "eval/base_return" in row] == [
        110,
        238,
        302,
        320,
    ]


def test_a_run_stored_in_format_1_is_evaluated_resumed_and_compared(run):
    shutil.copytree(Path(__file__).parents[2] / "data" / "format1", "data/format1")
    stored = run.weights(Path("data/format1"))
    assert run("evaluate data/format1").json("evaluation.json")["length"] == 200
    done = run("config=data/format1/config.yaml resume=true")
    assert "Resuming from step 60" in done.out
    assert 0 < (run.weights(done.folder) - stored).abs().max() < 0.2  # New weights would lie far off.
    assert run("compare data figures=false").json("summary.json")["groups"][0]["n"] == 1


def test_a_stored_run_without_the_optional_keys_is_the_same_experiment(run):
    new = run("steps=64 eval.episodes=1 audit.enabled=false shaping=intrinsic shaping.intrinsic.events=null")
    old = Path(shutil.copytree(new.folder, new.folder.with_name("old")))
    config = yaml.safe_load((old / "config.yaml").read_text())
    term = config["shaping"]["intrinsic"]
    del config["env"]["hold_out"], term["events"], term["event_weight"]
    (old / "config.yaml").write_text(yaml.safe_dump(config))
    assert (
        run(f"config={old}/config.yaml").json("result.json")["identity"]
        == new.json("result.json")["identity"]
    )
    assert [
        group["n"] for group in run("compare figures=false", old.parent).json("summary.json")["groups"]
    ] == [1]


def test_a_run_says_how_many_evaluation_levels_it_trained_on_also_before_it_was_resumed(
    run, stop_at, monkeypatch
):
    played, start = [], CompiledEngine.start

    def noting(self, index, seed):
        played.append(seed)
        start(self, index, seed)

    def level(seed):
        world = gym.make("MiniGrid-DoorKey-5x5-v0").unwrapped
        world.reset(seed=seed)
        return world.grid.encode().tobytes(), *world.agent_pos, world.agent_dir

    monkeypatch.setattr(CompiledEngine, "start", noting)
    words = "env.id=MiniGrid-DoorKey-5x5-v0 steps=256 n_envs=8 eval.episodes=30 eval.every=0 resume=true"
    stop_at(128)
    run(words, "audit.enabled=false", status=1)
    stop_at(None)
    done = run(words, "audit.enabled=false")
    trained = {level(seed) for seed in played if seed < 2**31}
    met = sum(level(seed) in trained for seed in set(played) if seed >= 2**31)
    assert 0 < met == done.json("result.json")["eval_levels_trained_on"] < 30
    assert f"The levels of {met} of them" in done.out


@pytest.mark.parametrize(
    "learner",
    [
        "env=mountaincar n_envs=2 agent.n_steps=50 agent.batch_size=50",
        "env=mountaincar agent=dqn n_envs=1 agent.learning_starts=50",
        "env=gym env.id=Pendulum-v1 agent=sac agent.batch_size=8",
    ],
    ids=["ppo", "dqn", "sac"],
)
def test_explore_keeps_its_distance_through_a_checkpoint_and_then_fades(run, stop_at, monkeypatch, learner):
    stop_at(200)
    line = f"{learner} shaping=explore steps=400 eval.episodes=1 eval.every=0 resume=true"
    run(line, status=1)
    kept, restore = [], checkpoint.restore

    def noting(folder, experiment, *more):
        restored = restore(folder, experiment, *more)
        term = experiment.stack.shaped.manager.terms["explore"]
        kept.append((term._steps, term._metric.directions.any()))
        return restored

    monkeypatch.setattr(checkpoint, "restore", noting)
    done = run(line)
    assert kept == [(200, True)]
    assert run.metrics(done.folder)[-1]["shaping/explore/weight"] == 0
    assert done.json("result.json")["verdict"] == "fades"


def test_intrinsic_points_to_explore_only_where_it_has_no_hints(run):
    line = "shaping=intrinsic steps=64 eval.episodes=1 audit.enabled=false"
    assert "shaping=explore" in run(f"{line} env=mountaincar").out
    assert "shaping=explore" not in run(f"{line} env.id=MiniGrid-Empty-5x5-v0").out
