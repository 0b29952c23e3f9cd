"""`init_from`, and `resume=FOLDER` with more steps."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from experiments.settings.composing import compose
from experiments.training.experiment import build
from experiments.training.saved import SavedRun
from experiments.training.trained_terms import bonus_in

pytestmark = pytest.mark.slow
QUIET = "eval.episodes=2 eval.every=1024 audit.enabled=false"
CAR = f"env=mountaincar n_envs=4 agent.n_steps=64 steps=2048 {QUIET}"
MAZE = f"env.id=MiniGrid-Empty-5x5-v0 n_envs=8 steps=2048 {QUIET}"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def built(line):
    return build(compose(line.split()))


def test_a_new_run_starts_from_the_agent_the_normaliser_and_the_shared_bonuses(run):
    first = run(f"{CAR} shaping=[rnd,count] env.normalize_obs=coarse").folder
    before, saved = contents(first), SavedRun(first)
    line = (
        f"{CAR} init_from={first} seed=1 shaping=[rnd,icm] shaping.rnd.form=advice env.normalize_obs=coarse"
    )
    new = built(line)
    assert torch.equal(
        torch.cat([x.flatten() for x in new.model.policy.state_dict().values()]), run.weights(first)
    )
    obs = np.array([[-0.5, 0.01]], np.float32)
    assert new.normalizer.normalize_obs(obs) == pytest.approx(saved.agent[1].normalize_obs(obs))
    ours, theirs = (
        bonus_in(terms["rnd"]).networks.state_dict() for terms in (new.trained_terms, saved.trained_terms)
    )
    assert all(torch.equal(ours[key], theirs[key]) for key in theirs)
    critic = new.model.policy.value_net.weight.clone()
    new.model.learn(1, callback=lambda *_: False)
    assert torch.equal(new.model.policy.value_net.weight, critic)  # Advice starts only a new critic at 0.
    assert run(line).json("result.json")["init_from"]["steps"] == 2048 and contents(first) == before


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("agent=dqn", "agent=ppo"),
        ("agent.policy_kwargs.activation_fn=ReLU", "agent.policy_kwargs.activation_fn="),
        ("env.inputs=[view,colors]", "env.inputs="),
        ("shaping=rnd shaping.rnd.width=32", "shaping.rnd.width=64"),
        ("shaping=rnd n_envs=4", "n_envs=8"),
        ("env.kwargs.agent_view_size=5", "observation space"),
        ("init_from=nowhere", "holds no run"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(run, words, named):
    first = run(f"{MAZE} shaping=rnd steps=512").folder
    assert named in run(f"{MAZE} init_from={first} {words}", status=2).err and run.runs() == [first]


def test_compare_counts_the_earlier_steps_and_pools_the_seeds(run):
    run(f"-m {MAZE} shaping=rnd steps=1024 seed=0,1 out=pre")
    run(f"-m {MAZE} init_from=pre steps=1024 seed=0,1 env.threshold=0 out=all")
    run(f"-m {MAZE} seed=0,1 env.threshold=0 out=all")
    groups = run("compare all figures=false").json("summary.json")["groups"]
    scratch, tuned = sorted(groups, key=lambda group: "init_from=rnd@" in group["label"])
    assert (tuned["n"], tuned["steps"], tuned["baseline"]) == (2, 2048, scratch["label"])
    assert [group["seeds"][0]["steps_to_threshold"] for group in (scratch, tuned)] == [1024, 2048]


@pytest.mark.parametrize("agent", ["ppo", "dqn agent.learning_starts=256"])
def test_a_finished_run_is_trained_further_in_a_new_folder(run, agent):
    first = run(f"{MAZE} agent={agent} shaping=[count,rnd] shaping.rnd.form=advice").folder
    before = contents(first)
    done = run(f"resume={first} steps=4096")
    rows, earlier = run.metrics(done.folder), run.metrics(first)
    assert contents(first) == before and done.folder.parent == first.parent
    assert rows[: len(earlier)] == earlier and rows[-1]["env_step"] == 4096
    later = rows[len(earlier) :]
    assert {row["shaping/count/weight"] for row in later} == {0} and "Resuming from step 2,048" in done.out
    assert later[0]["shaping/count/table_size"] == earlier[-1]["shaping/count/table_size"] > 0
    assert rows[-1]["train/n_updates"] > earlier[-1]["train/n_updates"]
    assert {round(row.get("rollout/exploration_rate", 0.03), 6) for row in later} == {0.03}
    assert (
        "already finished" in (again := run(f"resume={first} steps=4096")).out and again.folder == done.folder
    )
    assert "can only be raised" in run(f"resume={first} steps=1024", status=2).err
    assert "must stay" in run(f"resume={first} steps=8192 gamma=0.5", status=2).err


def test_an_interrupted_run_and_its_multiplier_go_on_too(run, line, stop_at):
    stop_at(64)
    first = run(f"{line} checkpoint.every=0", status=1).folder
    stop_at(-1)
    assert "Resuming from step 64" in run(f"resume={first} steps=256").out
    Path("cost.py").write_text("def one(step): return 1.0 + 0 * step.base_reward")
    first = run(f"{line} limits.cost.fn=cost.py:one limits.cost.max=0.5 steps=512").folder
    prices = [-row["limits/cost/price"] for row in run.metrics(run(f"resume={first} steps=768").folder)]
    assert prices == sorted(prices) and prices[-1] > -run.metrics(first)[-1]["limits/cost/price"] > 0


def test_a_whole_sweep_is_trained_further(run):
    first = run(f"-m {MAZE} shaping=none,potential steps=1024").folder
    before, second = contents(first), run(f"resume={first} steps=2048").folder
    configs = [yaml.safe_load(file.read_text()) for file in second.glob("*/config.yaml")]
    assert [config["notes"] for config in configs] == [{"extended_from": [1024]}] * 2 and contents(
        first
    ) == before
    assert [json.loads(file.read_text())["steps"] for file in second.glob("*/result.json")] == [2048] * 2
    assert run(f"resume={first} steps=2048").folder == second
    assert run(f"-m {MAZE} shaping=none,potential resume={first}").folder == second


def test_a_run_that_kept_no_state_of_its_bonus_is_refused(run):
    first = run(f"{CAR} shaping=rnd env.normalize_obs=true").folder
    (first / "terms.pkl").unlink()
    assert "no state of shaping.rnd" in run(f"resume={first} steps=4096", status=2).err
    new = built(f"{CAR} init_from={first} env.normalize_obs=true")
    assert new.normalizer.obs_rms.count == pickle.loads((first / "normalizer.pkl").read_bytes()).obs_rms.count


def test_a_longer_run_has_its_own_rollout_and_rate_and_must_get_to_an_update(run):
    line = f"{MAZE} agent.decay_rate=true eval.every=0"
    first = run(f"{line} steps=128").folder
    longer, direct = (
        run.metrics(run(words).folder)[-1] for words in (f"resume={first} steps=1152", f"{line} steps=1152")
    )
    assert (
        longer["train/n_updates"] == 4 + 4 * 4
        and longer["train/learning_rate"] == direct["train/learning_rate"]
    )
    assert "set steps=384 or more" in run(f"resume={first} steps=300", status=2).err


def test_the_levels_of_the_source_count_and_a_replaced_or_moved_source_is_noticed(run, monkeypatch):
    line = "env.id=MiniGrid-DoorKey-5x5-v0 n_envs=8 eval.episodes=20 eval.every=0 audit.enabled=false"
    Path("a").mkdir()
    monkeypatch.chdir("a")
    met = run(f"{line} steps=4096 out=pre").json("result.json")["eval_levels_trained_on"]
    tuning = f"{line} steps=256 init_from=pre env.hold_out=true resume=true"
    assert run(tuning).json("result.json")["eval_levels_trained_on"] == met > 0
    monkeypatch.chdir(Path.cwd().rename(run.folder / "b"))
    assert "already finished" in run(tuning).out
    shutil.rmtree("pre")
    run(f"{line} steps=256 out=pre")
    assert "already finished" not in run(tuning).out
    assert "seed=1000" in run(f"tune {line} steps=256 init_from=pre tune.seeds=1", status=2).err


def test_an_edited_bonus_does_not_get_the_old_ones_constants(run, line):
    code = "import shaping\nclass B(shaping.Bonus):\n"
    code += "    def signal(self, step): return 1.0 + 0 * step.base_reward\n"
    Path("mine.py").write_text(code)
    line += " shaping=[b] shaping.b.fn=mine.py:B"
    line += f" init_from={run(line).folder} shaping.b.fn=../{Path.cwd().name}/mine.py:B"
    run(line)
    Path("mine.py").write_text(code.replace("1.0", "5.0"))
    assert "mine.py changed" in run(line, status=2).err
