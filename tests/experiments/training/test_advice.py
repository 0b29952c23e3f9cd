"""Advice and value heads, from the command line."""

import pickle
import shutil
from pathlib import Path

import batches
import line
import numpy as np
import pytest
import torch
import yaml

from agents.value_heads import ValueHeads
from experiments.settings.composing import compose
from experiments.training import checkpoint

QUIET = "eval.every=0 eval.episodes=2 audit.enabled=false"
CAR = f"env=mountaincar {QUIET} steps=4096 agent.n_steps=16"
ADVISED = "shaping=arbitrary shaping.arbitrary.form=advice"


def forms(overrides):
    return {name: term["form"] for name, term in compose(overrides.split())["shaping"].items()}


def test_reward_form_is_that_of_every_term_that_names_none():
    terms = "shaping=[potential,rnd,arbitrary,progress] shaping.progress.form=raw"
    assert forms(f"{terms} reward.form=advice") == {
        "potential": "advice", "rnd": "advice", "arbitrary": "advice", "progress": "raw"
    }  # fmt: skip
    assert forms(f"{terms} reward.form=anneal") == {
        "potential": None, "rnd": "anneal", "arbitrary": "anneal", "progress": "raw"
    }  # fmt: skip


def test_terms_that_a_pattern_matches_take_it_too(run):
    shutil.copy(batches.__file__, "track.py")
    done = run(
        f"env=batched env.make=track.py:Track {QUIET} steps=256 reward.terms=info.parts.* reward.form=advice"
    )
    assert yaml.safe_load((done.folder / "config.yaml").read_text())["shaping"]["time"]["form"] == "advice"


@pytest.mark.slow
def test_one_word_mends_the_ruined_maze(run):
    ruined = "shaping=arbitrary steps=120000 eval.every=0 eval.episodes=20"
    scores = [run(f"{ruined} {word}").json("result.json") for word in ("", "reward.form=advice")]
    assert scores[0]["eval"]["base_return"] < 0.1 < 0.9 < scores[1]["eval"]["base_return"]
    assert scores[1]["verdict"] == "fades"


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_another_scale_trains_the_same_weights(run, agent):
    runs = [
        run(f"{CAR} agent={agent} {ADVISED} shaping.arbitrary.scale={scale}") for scale in (0.005, 5000, -5)
    ]
    small, large, opposite = (run.weights(done.folder) for done in runs)
    assert torch.equal(small, large)
    assert not torch.equal(small, opposite)


@pytest.mark.parametrize("agent", ["ppo", "dqn", "recurrent_ppo agent.n_epochs=1"])
def test_each_head_is_logged_until_it_ends(run, agent):
    heads = "shaping.count.form=raw shaping.count.gamma=0.9 shaping.count.episodic=false"
    limit = "limits.far.fn=displaced limits.far.max=0.01"
    rows = run.metrics(run(f"{CAR} agent={agent} {ADVISED} shaping=[arbitrary,count] {heads} {limit}").folder)
    early, last = next(row for row in rows if row["env_step"] > 2000), rows[-1]
    for name in ("advice", "count"):
        assert min(early[f"heads/{name}/{key}"] for key in ("weight", "value_loss", "advantage_share")) > 0
    assert early["heads/advice/advantage_share"] + early["heads/count/advantage_share"] < 1
    assert (last["heads/advice/weight"], last["heads/advice/advantage_share"]) == (0, 0)
    assert ("heads/advice/value_loss" in last, last["heads/count/weight"]) == (False, 1)
    assert last["limits/far/price"] < 0


def test_a_head_is_in_the_unit_of_the_scaled_reward(run):
    Path("mine.py").write_text("def again(step): return step.base_reward")
    head = "shaping.again.fn=mine.py:again shaping.again.gamma=0.99 shaping=again"
    shares = [
        run.metrics(run(f"{CAR} {head} env.reward_scale={scale}").folder)[0]["heads/again/advantage_share"]
        for scale in (10, 1000)
    ]
    assert shares == pytest.approx([0.5, 0.5], abs=0.02)


def test_masked_actions_take_advice(run):
    shutil.copy(line.__file__, "line.py")
    hint = "shaping=[right] shaping.right.fn=info.right reward.form=advice"
    done = run(f"env=gym env.id=line.py:Masked env.kwargs.goal=9 {hint} {QUIET} steps=2048 agent.n_epochs=2")
    assert "MaskablePPO" in done.out
    assert done.json("result.json")["eval"]["base_return"] == 1


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_a_late_reset_reaches_no_head(run, monkeypatch, agent):
    shutil.copy(batches.__file__, "track.py")
    seen, rollout = [], ValueHeads._rollout
    monkeypatch.setattr(ValueHeads, "_rollout", lambda self: seen.append(self) or rollout(self))
    hint = "shaping=[speed] shaping.speed.fn=info.speed reward.form=advice reward.advice.anneal_share=1"
    run(f"env=batched env.make=track.py:Track agent={agent} {hint} {QUIET} n_envs=4 steps=1024")
    advice = seen[0].advice  # A real step's speed is ±1.
    assert advice.mean**2 + advice.variance == pytest.approx(1)
    if agent == "dqn":
        buffer = seen[0].model.replay_buffer
        assert np.array_equal(
            buffer.head_rewards[0, : buffer.pos], 2 * buffer.actions[: buffer.pos, :, 0] - 1
        )


@pytest.mark.filterwarnings("ignore:`n_steps=.*` is ignored")
@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_advice_resumes_with_its_head(run, monkeypatch, stop_at, agent):
    overrides, started = f"{CAR} agent={agent} {ADVISED} resume=true", []
    init = ValueHeads.__init__

    def spy(self, *arguments):
        init(self, *arguments)
        started.append((self, self.saved()))

    monkeypatch.setattr(ValueHeads, "__init__", spy)
    stop_at(2064)
    folder = run(overrides, status=1).folder
    saved = pickle.loads((folder / checkpoint.NAME).read_bytes())
    assert run(overrides).folder == folder
    (first, _), (second, restored) = started
    assert restored["networks"]["advice"]["unit"] > 0
    for part in ("networks", "advice", "figures"):
        np.testing.assert_equal(restored[part], first.saved()[part])
    if agent == "dqn":
        stored = saved["replay_buffer"]["head_rewards"][:, :128]
        assert stored.all()
        assert np.array_equal(second.model.replay_buffer.head_rewards[:, :128], stored)
    assert run.metrics(folder)[-1]["heads/advice/weight"] == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            "env=gym env.id=Pendulum-v1 agent=sac shaping=count reward.form=advice",
            "agent=sac has no value heads",
        ),
        (
            "env=gym env.id=Pendulum-v1 agent=sac shaping=count shaping.count.gamma=0.9",
            "shaping.count.gamma=null",
        ),
        (f"{CAR} {ADVISED} agent.learner=stock", "agent.learner=stock has no value heads"),
        (f"{CAR} {ADVISED} reward.objective_scale=0", "objective_scale must be above 0"),
        (f"{CAR} {ADVISED} shaping.arbitrary.gamma=0.9", "reward.advice.gamma"),
        (f"{CAR} {ADVISED} reward.advice.gamma=1", "gamma below 1"),
        (f"{CAR} {ADVISED} reward.advice.strength=0", "reward.advice.strength=0"),
        (f"{CAR} shaping=count shaping.count.gamma=2", "shaping.count.gamma=2"),
        (f"{CAR} shaping=potential shaping.potential.form=grm", "its only form is advice"),
        (f"{CAR} shaping=rnd shaping.rnd.form=null", "shaping.rnd.form=None"),
        (f"tune search=reward {CAR} {ADVISED}", "whose scale has no effect"),
        (f"{CAR} {ADVISED} reward.form=hint", "reward.form=hint"),
    ],
)
def test_refusals(run, overrides, message):
    assert message in run(overrides, status=2).err


def test_settings_of_advice_without_any_are_pointed_out(run):
    raw = "shaping=arbitrary shaping.arbitrary.form=raw"
    done = run(f"{CAR} steps=256 {raw} reward.form=advice reward.advice.strength=2")
    assert "reward.form has no effect" in done.err
    assert "reward.advice.strength has no effect" in done.err


def test_a_stored_config_refuses_a_form_that_would_reach_no_term(run):
    stored = run(f"{CAR} steps=256 shaping=arbitrary reward.form=advice").folder / "config.yaml"
    assert "shaping.arbitrary.form=raw" in run(f"config={stored} reward.form=null", status=2).err
    assert run(f"config={stored} seed=1").json("result.json")["status"] == "finished"


def test_both_spellings_are_one_variant(run):
    for overrides in ("shaping=none", "shaping=none reward.form=advice seed=1", ADVISED):
        run(f"{CAR} steps=256 {overrides}")
    run(f"{CAR} steps=256 shaping=arbitrary reward.form=advice seed=1")
    groups = run("compare runs").json("summary.json")["groups"]
    assert [len(group["seeds"]) for group in groups] == [2, 2]


def test_solve_leaves_advice_out(run):
    assert run(f"solve {ADVISED}").json("solution.json")["shaping"] is None
