import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from experiments.commands.sweep.launch import Launcher
from experiments.commands.tune.reward import worth
from experiments.commands.tune.reward.behaviours import Behaviours
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.reward.weights import Weights
from experiments.commands.tune.runs import Outcome
from experiments.commands.tune.space import tuning_of
from experiments.errors import BadInput
from experiments.settings.composing import Composer

# Three steps to the right end an episode with 1. `lingering` pays more than that for never arriving.
CORRIDOR = """
import gymnasium as gym, numpy as np
from pathlib import Path
class Corridor(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 3, (1,)), gym.spaces.Discrete(2)
    def __init__(self, prize=1.0): self.prize = prize
    def reset(self, **_):
        self.x = 0
        return np.zeros(1, "f"), {}
    def step(self, action):
        self.x = max(0, self.x + 2 * int(action) - 1)
        return np.full(1, self.x, "f"), self.prize * (self.x == 3), self.x == 3, False, {}
gym.register("Corridor-v0", Corridor, max_episode_steps=8)
def place(obs): return obs[:, 0]
def lingering(step): return 1.0 - step.action
def undefined_later(step): return np.where((step.obs[:, 0] == 2) & Path("trained").exists(), np.nan, 0)
def never(step): return 0.0 * step.action
"""
SETTINGS = """
env: {name: gym, id: "corridor:Corridor-v0"}
agent: {n_steps: 32, batch_size: 64, n_epochs: 4, learning_rate: 0.02, policy_kwargs: {net_arch: []}}
n_envs: 2
gamma: 0.9
steps: 384
eval: {episodes: 1, every: 0}
audit: {enabled: false, search_steps: 20000}
shaping:
  place: {potential: corridor.py:place, scale: 0.1}
  lingering: {fn: corridor.py:lingering, scale: 2}
  never: {fn: corridor.py:never}
"""
LINE = "tune search=reward config=mine.yaml tune.trials=8 tune.seeds=1 tune.jobs=2 resume=true"


@pytest.fixture
def corridor(run):
    Path("corridor.py").write_text(CORRIDOR)
    Path("mine.yaml").write_text(SETTINGS)


def stop_at_launch(patch, number):
    launch, launches = Launcher.launch, []

    def stopping(self, works, folder, supervision, env):
        launches.append(works)
        launch(self, works[:1] if len(launches) == number else works, folder, supervision, env)

    patch.setattr(Launcher, "launch", stopping)


@pytest.mark.slow
def test_the_search_mends_an_exploitable_reward_within_its_budget(run, corridor, monkeypatch):
    with monkeypatch.context() as patch:
        stop_at_launch(patch, 2)
        assert "resume=true continues" in run(LINE, status=1).out
    done = run(LINE)
    folder = done.folder.parent
    outcome, page = run.json(folder / "tune.json"), (folder / "report.html").read_text()
    assert [outcome["fresh"][name]["iqm"] for name in ("tuned", "written")] == [1, 0]
    assert "adds 15 runs on fresh seeds" in done.out and len(list(folder.glob("fresh/*"))) == 15
    assert outcome["without_is_estimated"] and outcome["without"]["lingering"] > 0.2
    assert (
        "What to do" in page and "never" not in outcome["drop"] and outcome["terms"]["never"]["always_zero"]
    )
    assert "beats the reward as written, and is no better than no shaping" in page
    assert "<a href" not in page.split("<script>")[0]
    weights, best = run.json(folder / "weights.json"), yaml.safe_load(done.folder.read_text())
    assert {name: term.get("scale", 1) for name, term in best["shaping"].items()} == weights
    # Never arriving is worth 10 times the scale, and arriving 0.81.
    assert weights["lingering"] < 0.081 or best["shaping"]["lingering"]["form"] in ("advice", "anneal")
    assert weights["never"] == 1 and best["shaping"]["never"].get("form", "raw") == "raw"
    steps = sum(run.metrics(trial)[-1]["env_step"] for trial in folder.glob("trials/*"))
    assert steps <= outcome["steps"] <= 8 * 384
    runs = run.runs()
    assert run(LINE).folder == done.folder
    assert (run.runs(), run.json(folder / "tune.json")) == (runs, outcome)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert run(f"{done.folder} seed=1000").json("result.json")["eval"]["base_return"] == 1


@pytest.mark.slow
def test_an_objective_that_is_never_earned_ends_the_search_with_no_winner(run, corridor):
    done = run(f"{LINE} +env.kwargs.prize=0 audit.search_steps=0 tune.trials=4", status=2)
    assert "no candidate ever earned the objective" in done.err and not list(run.folder.rglob("best.yaml"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("shaping=none", "none is"),
        ("tune.fixed=[lingerng]", "lingering"),
        ("tune.fixed=[place,lingering,never]", "no weight to search"),
        ("tune.fixed=place tune.ranges.place=[1,2]", "is in tune.fixed"),
        ("tune.ranges.place=[2,1]", "[least, most]"),
        ("tune.ranges.place=[-1,1]", "tune.ranges.place"),
        ("tune.train=missing.py:train", "no such file"),
        ("tune.train=corridor.py:never tune.objective=success_rate", "returns the score"),
        ("search=ppo tune.fixed=[place]", "a setting of search=reward"),
    ],
)
def test_bad_settings_are_refused_before_a_folder_is_made(run, corridor, words, cause):
    assert cause in run(f"{LINE} {words}", status=2).err
    assert not Path("runs").exists()


@pytest.mark.slow
@pytest.mark.parametrize("fn", ["lingering", "undefined_later"])
def test_a_leader_whose_audit_finds_an_exploit_or_breaks_off_does_not_win(run, corridor, monkeypatch, fn):
    def audit_the_written(search):
        search.search(1, 1)
        Path("trained").touch()
        (trial,) = search.trials
        assert trial.has_score and not search.veto.passes(trial)
        raise BadInput(search.fate(trial))

    monkeypatch.setattr(Search, "run", audit_the_written)
    assert "ruled out" in run(f"{LINE} shaping.lingering.fn=corridor.py:{fn}", status=2).err


@pytest.mark.slow
def test_a_resumed_search_audits_again_at_a_new_size(run, corridor):
    line = f"{LINE} tune.trials=4 tune.fresh_seeds=1 tune.ranges.lingering=[0.001,1]"
    assert "Auditing" in run(f"{line} audit.search_steps=0").out
    assert "Auditing" not in run(f"{line} audit.search_steps=0").out
    folder = run(f"{line} audit.search_steps=2000").folder.parent
    assert 0 < run.json(folder / "tune.json")["audit_steps"] <= 3 * 2000


@pytest.mark.slow
def test_a_term_that_changed_no_run_of_the_users_trainer_is_not_dropped(run):
    Path("own.py").write_text("def train(weights, seed): return -abs(weights['speed'] - 1)")
    Path("own.yaml").write_text("shaping: {speed: {scale: 1}, guard: {scale: -1}}")
    line = "tune search=reward config=own.yaml tune.train=own.py:train tune.trials=4 tune.drop_each=true"
    assert "Drop no term." in run(f"{line} tune.fresh_seeds=2").out


# `torque` only costs score, but the limit needs it. `wrong` does harm, and `speed` is best at 4.
TRAINER = """
import json, math, os
def train(weights, seed):
    with open("calls", "a") as file: print(json.dumps([weights, seed]), file=file)
    if seed == 0 and (count := len(open("calls").readlines())) in (3, 4, 5):
        return {3: lambda: os.abort(), 4: lambda: {"score": math.nan, "heat": 0}, 5: lambda: exit()}[count]()
    score = -math.log(weights["speed"] / 4) ** 2 - 2 * math.log1p(weights["wrong"]) + weights["torque"]
    return {"score": score + seed % 5 / 1000, "heat": 1 / (0.1 - weights["torque"])}
"""
OWN = """
shaping: {speed: {scale: 1}, wrong: {scale: 3}, torque: {scale: -0.5},
  alive: {scale: 0.25}, spare: {scale: 0}}
limits: {heat: {max: 2.5}}
tune: {train: "trainer.py:train", fixed: [alive], ranges: {speed: [0.5, 8]}, trials: 20}
"""


@pytest.mark.slow
def test_the_users_trainer_is_tuned_within_its_ranges_and_limits(run, monkeypatch):
    Path("mine").mkdir()
    Path("mine/trainer.py").write_text(TRAINER)
    Path("mine/own.yaml").write_text(OWN)
    line = "tune search=reward config=mine/own.yaml resume=true"
    with monkeypatch.context() as patch:
        patch.setattr(Search, "_refuse_constant_score", lambda search: search.runs.supervision.stop.touch())
        run(line, status=1)
    done = run(line)
    calls = [json.loads(each) for each in Path("calls").read_text().splitlines()]
    assert len(calls) == len({str(each) for each in calls}) == 20 + 10
    assert all((it["alive"], it["spare"]) == (0.25, 0) and 0.5 <= it["speed"] <= 8 for it, _ in calls)
    folder = done.folder.parent
    weights, outcome = run.json(folder / "weights.json"), run.json(folder / "tune.json")
    assert weights["torque"] <= -0.3 and weights["wrong"] < 1 and weights["speed"] > 1.5
    assert outcome["against"] == {"written": "better", "none": "untested"} and outcome["verdict"] is None
    assert outcome["fresh"]["limits"]["heat"] == {
        "value": pytest.approx(1 / (0.1 - weights["torque"])),
        "met": True,
    }
    assert [run.json(each)["status"] for each in folder.glob("trials/*/result.json")].count("failed") == 3
    assert outcome["without"]["wrong"] > 0 and outcome["terms"]["spare"]["finding"] == "off"
    assert "must stay" in run(f"tune resume={folder} tune.fixed=[wrong]", status=2).err

    Path("mine/trainer.py").write_text(TRAINER.replace("math.log(weights", "math.log(1e-3 + weights"))
    assert "with its file as it was" in run(f"tune resume={folder}", status=2).err
    line += " tune.trials=8 tune.drop_each=true tune.seeds=1"
    outcome = run.json((done := run(line)).folder.parent / "tune.json")
    assert (
        outcome["without"]["wrong"] == pytest.approx(2 * math.log(4)) and not outcome["without_is_estimated"]
    )
    findings = {name: term["finding"] for name, term in outcome["terms"].items()}
    assert (findings["wrong"], findings["speed"], findings["alive"]) == ("harmful", "helpful", "useless")
    assert (
        "alive" not in done.out.partition("fresh seeds: tuned")[2]
    )  # It is fixed, and so not to be dropped.
    assert "trian" in run(f"{line} tune.train=mine/trainer.py:trian", status=2).err


@pytest.mark.slow
def test_a_limit_can_decide_alone_and_the_first_line_counts_the_winners_crashes(run):
    Path("trainer.py").write_text(
        "def train(weights, seed):\n    assert seed != 1000 or weights['a'] == 1\n"
        "    return {'score': 1, 'heat': 2 * (weights['a'] == 1)}"
    )
    Path("own.yaml").write_text("{shaping: {a: {scale: 1}}, limits: {heat: {max: 1}}}")
    done = run(
        "tune search=reward own.yaml tune.train=trainer.py:train tune.trials=4 tune.fresh_seeds=2", status=1
    )
    assert "But 1 of its 2 fresh runs failed." in done.out
    assert run.json(next(run.folder.rglob("weights.json")))["a"] != 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="submitit's stand-in for a cluster")
def test_trials_run_on_the_launcher_that_a_sweep_would_use(run):
    Path("trainer.py").write_text(
        "import os\ndef train(w, seed): return w['a'] + 100 * ('SUBMITIT_EXECUTOR' in os.environ)"
    )
    words = "tune.train=trainer.py:train tune.trials=4 tune.seeds=1 tune.fresh_seeds=1 tune.jobs=2"
    Path("own.yaml").write_text("shaping: {a: {scale: 1}}")
    done = run(f"tune search=reward own.yaml {words} hydra/launcher=submitit_local")
    assert run.json(done.folder.parent / "tune.json")["fresh"]["written"]["scores"] == [101]


def weights_of(scales, *words):
    shaping = {name: {"fn": f"info.{name}", "scale": scale} for name, scale in scales.items()}
    composed = Composer({"shaping": shaping}, tuning=True)(list(words))
    return Weights(composed.config, tuning_of(composed))


def test_no_point_leaves_the_ranges_and_only_a_range_with_0_drops_a_term():
    weights = weights_of({"a": -0.123, "b": 1, "c": 2}, "tune.ranges.a=[0.5,1.01]", "tune.ranges.c=[0,1]")
    low, high = (weights.scales_at({name: it[end] for name, it in weights.bounds.items()}) for end in (0, 1))
    assert (low, high) == ({"a": -0.0615, "b": 0, "c": 0}, {"a": -0.12, "b": 30, "c": 2})
    assert weights.scales_at({}) == weights.scales


def test_a_reward_is_expected_to_score_as_the_behaviours_that_it_pays_best():
    scores = np.random.default_rng(0).random(40)
    seen = Behaviours(scores, 0 * scores, np.c_[1 - scores, scores], np.zeros(40), np.zeros(2, bool))
    assert seen.expected(np.array([1, 4])) > 0.8 > 0.2 > seen.expected(np.array([4, 1]))


def test_a_form_is_chosen_only_for_terms_that_may_be_dropped():
    scales = {"a": 2, "b": 3, "c": -1, "d": -1}
    weights = weights_of(scales, "tune.fixed=[c]", "tune.ranges.d=[0.5,2]")
    assert weights.space["reward.form"].choices == ("written", "advice", "anneal")
    params = weights.params(scales, "advice")
    assert weights.changed_forms(params) == {"a": "advice", "b": "advice"}
    assert weights.point_of(params)["reward.form"] == "advice" and "reward.objective_scale" not in params
    assert weights.params(scales | {"a": 0, "b": 9}, "advice")["shaping.b.scale"] == 3
    ranged = weights_of({"a": 1, "b": 1}, "reward.form=advice", "tune.ranges.a=[2,4]")
    assert ranged.params({"a": 3, "b": 0})["shaping.a.scale"] == 3
    alone = weights_of(scales, "reward.objective_scale=0")
    assert alone.space["reward.form"].choices == ("written", "advice")
    assert alone.params(scales, "advice")["reward.objective_scale"] == 1
    assert weights_of(scales, "env=gym", "agent=sac").space["reward.form"].choices == ("written", "anneal")


@pytest.mark.parametrize(
    ("having", "lacking", "finding"),
    [
        ([1, 2, 3, 4, 5], [60, 70, 80, 90, 99], "harmful"),
        ([90, 91, 92, 93, 94], [85, 86, 87, 88, 89], "helpful"),
        ([90, 92, 94, 96, 98], [91, 93, 95, 96, 97], "useless"),
        ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], "hidden"),
        ([20, 40, 60, 80, 99], [19, 39, 59, 79, 98], "unclear"),
        ([1, 2, 3, 4, math.nan], [60, 70, 80, 90, 99], "unclear"),
    ],
)
def test_a_measured_worth_follows_the_one_test(having, lacking, finding):
    arms = ([Outcome(Path(), 1, score) for score in scores] for scores in (having, lacking))
    assert worth.measured(*arms, 0, 100).finding == finding
