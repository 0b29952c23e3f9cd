import math
from pathlib import Path

import pytest
import yaml

from experiments.commands.tune.reward.candidates import Reward, combined
from experiments.commands.tune.reward.halving import Trial
from experiments.commands.tune.reward.page import sentences
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.reward.worth import Arm, worth_of_terms
from experiments.commands.tune.runs import Runs
from experiments.errors import BadInput

# Three steps to the right end an episode with 1. `lingering` pays more than that for never arriving.
CORRIDOR = """
import gymnasium as gym, numpy as np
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
def undefined_later(step): return np.where(step.obs[:, 0] == 2, np.nan, 0)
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
LINE = "tune search=reward config=mine.yaml tune.trials=8 tune.seeds=1 resume=true"


@pytest.fixture
def corridor(run):
    Path("corridor.py").write_text(CORRIDOR)
    Path("mine.yaml").write_text(SETTINGS)


@pytest.mark.slow
def test_the_search_mends_an_exploitable_reward_within_its_budget(run, corridor, monkeypatch):
    train = Runs.train

    def stopped_at_the_second_pause(self, requests, until=None):
        if until == 256:
            self.supervision.stop.touch()
        return train(self, requests, until)

    with monkeypatch.context() as patch:
        patch.setattr(Runs, "train", stopped_at_the_second_pause)
        assert "resume=true continues" in run(LINE, status=1).out
    done = run(LINE)
    folder = done.folder.parent
    outcome, page = run.json(folder / "tune.json"), (folder / "report.html").read_text()
    assert [outcome["fresh"][name]["iqm"] for name in ("tuned", "written")] == [1, 0]
    assert outcome["without"] == {"lingering": 1, "never": 0, "place": 0}
    assert "Harmful: lingering." in page and "Useless as written: never, place." in page
    assert "beats the reward as written, and is no better than no shaping" in page
    best = yaml.safe_load(done.folder.read_text())
    assert (best["shaping.lingering.scale"], best["shaping.lingering.form"]) != (2, "raw")
    assert run(f"{done.folder} seed=1000").json("result.json")["eval"]["base_return"] == 1

    trials = [run.metrics(trial)[-1]["env_step"] for trial in folder.glob("trials/*")]
    assert sum(trials) < outcome["steps"] <= 8 * 384
    assert f"{sum(trials):,} to train" in page
    assert min(trials) < 384 and set(trials) <= {128, 256, 384}
    configs = [yaml.safe_load(file.read_text()) for file in folder.glob("trials/*/config.yaml")]
    later = [each["shaping"]["never"] for each in configs if int(each["label"].split()[1]) >= 6]
    assert {(term["scale"], term["form"]) for term in later} == {(1, "raw")}
    runs = run.runs()
    assert run(LINE).folder == done.folder
    assert (run.runs(), run.json(folder / "tune.json")) == (runs, outcome)


@pytest.mark.slow
def test_an_objective_that_is_never_earned_ends_the_search_with_no_winner(run, corridor):
    done = run(f"{LINE} +env.kwargs.prize=0 audit.search_steps=0", status=2)
    assert "no candidate ever earned the objective" in done.err
    assert (
        "each term alone" in done.out
        and "Round 2" not in done.out
        and not list(run.folder.rglob("best.yaml"))
    )


def test_a_reward_with_no_term_is_refused_before_a_folder_is_made(run):
    assert "none is" in run("tune search=reward env=mountaincar", status=2).err
    assert not Path("runs").exists()


@pytest.mark.slow
@pytest.mark.parametrize("fn", ["lingering", "undefined_later"])
def test_a_leader_whose_audit_finds_an_exploit_or_breaks_off_does_not_win(run, corridor, monkeypatch, fn):
    """With no screen and no rounds, only the real audit stands in the way."""
    winners = []

    def two_candidates(search):
        rewards = search.written, search.written.without("lingering", "never")
        search.trials = [Trial(number, each) for number, each in enumerate(rewards)]
        winners.append(search.best_audited().reward.paying)
        raise BadInput("that is all")

    monkeypatch.setattr("experiments.commands.tune.reward.search._SCREEN_SHARE", 0)
    monkeypatch.setattr(Search, "ranking", lambda search: search.trials)
    monkeypatch.setattr(Search, "run", two_candidates)
    run(f"{LINE} shaping.lingering.fn=corridor.py:{fn}", status=2)
    assert winners == [["place"]]


def reward(**scales):
    return Reward.written({name: {"scale": scale, "form": "raw"} for name, scale in scales.items()})


def test_changes_that_helped_are_combined_and_then_taken_further():
    better = [reward(a=4, b=4, c=1), reward(a=4, b=1, c=1), reward(a=0, b=1, c=1), reward(a=1, b=0, c=1)]
    assert combined(reward(a=1, b=1, c=1), better) == [reward(a=4, b=0, c=1), reward(a=8, b=0, c=1)]


@pytest.mark.parametrize(
    ("harms", "suspects", "exploitable", "findings"),
    [
        (["a"], [], [], {"a": "harmful", "b": "useless", "good": "helpful"}),
        (["a"], ["b"], [], {"a": "harmful", "b": "useless", "good": "helpful"}),
        (["a", "b"], ["a"], ["a"], {"a": "hidden", "b": "harmful", "good": "helpful"}),
        (["a", "b"], [], [], {"a": "hidden", "b": "hidden", "good": "hidden"}),
    ],
)
def test_terms_are_measured_without_the_harmful_ones(harms, suspects, exploitable, findings):
    def measure(rewards):
        levels = [
            0 if set(harms) & set(each.paying) else 50 + 50 * ("good" in each.paying) for each in rewards
        ]
        return [Arm(tuple(level + seed for seed in range(5))) for level in levels]

    worths = worth_of_terms(reward(a=1, b=1, good=1), suspects, exploitable, measure)
    assert {name: worth.finding(2, 102) for name, worth in worths.items()} == findings
    assert worths["good"].change == (-50 if findings["good"] == "helpful" else 0)


def test_with_too_few_seeds_for_a_test_a_harmful_term_is_still_taken_out():
    def measure(rewards):
        return [Arm((0, 0) if "a" in each.paying else (5, 6 + ("b" in each.paying))) for each in rewards]

    worths = worth_of_terms(reward(a=1, b=1, idle=1), [], [], measure)
    assert [(each.change, each.finding(0, 6)) for each in worths.values()] == [
        (6, "unclear"),
        (-0.5, "unclear"),
        (0, "useless"),
    ]


def test_no_difference_is_claimed_from_too_few_finished_seeds():
    tuned, written = Arm((9, 9, 9, 9, math.nan)), Arm((0, 0, 0, 0, 0))
    fresh = {
        "seeds": range(5),
        "tuned": tuned.summary(),
        "written": written.summary(),
        "none": written.summary(),
    }
    outcome = {
        "fresh": fresh,
        "against": dict.fromkeys(("written", "none"), tuned.against(written)),
        "terms": {},
    }
    assert "no reward can be called better" in sentences(outcome, reward(a=1), reward(a=2))[0]
    assert fresh["tuned"]["failed"] == 1
