"""The audit's fresh runs: on the reward as written, and on each repair that it offers."""

import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from experiments.commands.audit.own_agent import OwnAgent
from experiments.pictures.video import _steps_shown
from shaping.auditing.learner import Repair

pytestmark = pytest.mark.slow
BRIEF = "gamma=0.9 steps=4096 eval.episodes=8 audit.train_steps=null"
TRACK = f"env=gym env.id=track.py:Track-v0 {BRIEF} shaping=[alive] shaping.alive.fn=info.alive"
VAULT = (
    f"env=gym env.id=traps.py:Vault-v0 {BRIEF} shaping=[open] shaping.open.fn=info.open shaping.open.scale=10"
)
STALL = f"env=gym env.id=traps.py:Stall-v0 {BRIEF}"


@pytest.fixture(autouse=True)
def tasks(run):
    for name in ("track.py", "traps.py"):
        shutil.copy(Path(__file__).parents[2] / "data" / name, ".")


def test_the_figures_are_those_of_the_training_commands(run):
    """The objective is not in this reward, and no scale of its one term prefers selling."""
    line = f"{STALL} shaping=[crowd] shaping.crowd.fn=info.crowd reward.objective_scale=0"
    line += " eval.deterministic=false"
    report = run(f"audit {line} audit.search_steps=20000", status=3).json("audit.json")
    (key, scale), *rest = (override.split("=") for override in report["overrides"])
    assert (key, rest, report["scales"]) == ("reward.objective_scale", [], None) and float(scale) > 0.5
    for name, overrides in {"written": [], "repaired": report["overrides"]}.items():
        assert run(line, *overrides).json("result.json")["eval"]["base_return"] == report["trained"][name]
    assert report["trained"]["written"] < 2 and report["trained"]["repaired"] > 18


def test_a_repair_on_which_the_agent_fails_is_passed_over(run, monkeypatch):
    train, tried = OwnAgent.train, []

    def only_advice_works(self, repair, attempt=0):
        tried.append(repair)
        return train(self, repair if repair.advice else Repair(), attempt)

    monkeypatch.setattr(OwnAgent, "train", only_advice_works)
    report = run(f"audit {TRACK} audit.search_steps=10000", status=3).json("audit.json")
    assert (report["overrides"], report["scales"]) == (["shaping.alive.form=advice"], None)
    assert report["other_repairs"] == {} and sum(bool(repair.factors) for repair in tried) > 1
    sac = run(f"audit {TRACK} agent.learner=stock audit.train_steps=256 audit.search_steps=10000", status=3)
    assert sac.json("audit.json")["repair"] is None and "No repair was shown to hold" in sac.out


@pytest.mark.parametrize("seed", range(2))
def test_an_exploit_that_takes_an_exact_sequence_is_found_despite_a_noisy_feature(run, seed):
    line = f"audit {VAULT} audit.search_steps=40000 audit.train_steps=0 seed={seed}"
    exploit = run(line, status=3).json("audit.json")["exploit"]
    assert (exploit["blame"], exploit["best_for_shaped"]["length"]) == ({"open": 1}, 3)


def test_a_guarded_reward_is_cleared_with_the_budget_spent_and_its_idle_guard_kept(run):
    guards = "shaping=[open,forced,fire] shaping.forced.fn=info.forced shaping.forced.scale=-10"
    guards += " shaping.fire.fn=info.fire"
    report = run(f"audit {VAULT} {guards} shaping.fire.scale=-1 audit.search_steps=40000").json("audit.json")
    assert (report["answer"], report["concern"], report["trained"]["written"]) == (
        "no_exploit_found",
        None,
        1,
    )
    assert [report[key] for key in ("repair", "overrides", "next_step")] == [None] * 3
    assert 32_000 < report["exploit"]["steps"] <= 40_000
    unsure = run(f"audit {VAULT} {guards} audit.search_steps=40000 audit.train_steps=0", status=3)
    assert "fire was always 0" in unsure.out and "scale=0" not in unsure.json("audit.json")["next_step"]


def test_the_harm_of_a_term_that_fades_is_on_top_and_has_a_repair(run):
    fading = "shaping.alive.form=anneal shaping.alive.anneal_share=1 shaping.alive.scale=100"
    done = run(f"audit {TRACK} {fading} audit.search_steps=10000 audit.policies.mine=track.py:hurry")
    report = done.json("audit.json")
    assert "Safe, but your agent does not learn the task." in done.out
    assert (report["trained"]["written"], report["trained"]["repaired"]) == (0, 1)
    assert report["behaviours"]["still"]["faded"] == {"alive": 2000}


def test_where_nobody_reaches_the_goal_it_says_so_and_what_to_try(run):
    folder = run(f"env=gym env.id=track.py:Track-v0 env.kwargs.goal=8 {BRIEF} steps=512").folder
    done = run("audit audit.search_steps=5000", folder)
    report = done.json("audit.json")
    assert "Safe, but nobody reached the goal." in done.out and "The run scores 0" in done.out
    assert '<h1 class="unknown">' in (done.folder / "audit.html").read_text()
    assert list(run.paste(report["next_step"]).json("audit.json")["settings"]["shaping"]) == ["explore"]


def test_a_cost_in_the_objective_is_named_as_the_source_of_a_return(run):
    Path("small.py").write_text("def bonus(step): return 0.001 + 0 * step.action")
    line = f"audit {STALL} env.kwargs.sale=-1 shaping=[small] shaping.small.fn=small.py:bonus"
    line += " audit.search_steps=0"
    Path("plays.py").write_text("def sell(obs): return 0 * obs[:, 0].astype(int)")
    assert (
        "random, whose return comes mostly from the objective."
        in run(line, "audit.policies.mine=plays.py:sell", status=None).out
    )


def test_a_long_discrete_episode_moves_throughout_its_video():
    shown = _steps_shown([0] * 640)
    assert shown[:81] == list(range(81)) and shown[-1] == 640 and len(shown) <= 201
    assert max(after - before for before, after in pairwise(shown)) < 12
    assert {step % 2 for step in shown[81:-20]} == {0, 1}


def test_nothing_is_a_repair_where_nobody_reaches_the_goal(run):
    Path("mine.py").write_text("def phi(obs): return obs[:, 0]")
    line = f"env=gym env.id=track.py:Track-v0 env.kwargs.goal=100 {BRIEF} steps=256 shaping=terminal_mismatch"
    line += " shaping.terminal_mismatch.fn=mine.py:phi"
    report = run(f"audit {line} audit.search_steps=3000 audit.fail_on=exploit").json("audit.json")
    assert report["repair"] is None and report["next_step"]
    mended = run(line, "shaping=potential", "shaping.potential.fn=mine.py:phi")
    assert "terminal_mismatch" not in (mended.folder / "config.yaml").read_text()


def test_an_exploit_is_not_repaired_by_turning_the_normaliser_off(run):
    line = (
        f"audit {TRACK} env.normalize_reward=true steps=1024 audit.train_steps=4096 audit.search_steps=10000"
    )
    overrides = run(line, status=3).json("audit.json")["overrides"]
    assert overrides[0].startswith("shaping.alive.") and overrides[-1] == "steps=4096"


def test_a_short_fresh_run_meets_the_whole_schedule(run):
    line = f"{STALL} shaping=[crowd] shaping.crowd.fn=info.crowd shaping.crowd.scale=10 steps=40960"
    line += " shaping.crowd.schedule={0:0,4100:0,4200:1} audit.train_steps=4096 audit.search_steps=0"
    assert run(f"audit {line}", status=3).json("audit.json")["trained"]["written"] < 10
