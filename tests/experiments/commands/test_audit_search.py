"""tests/shaping/auditing/test_search.py works out the track's values."""

import shutil
from pathlib import Path

import gymnasium as gym
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from PIL import Image
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from experiments.settings.user_code import load_module

pytestmark = pytest.mark.slow
TASK = "env=gym env.id=track.py:Track-v0 gamma=0.9"
BATCHED = "env=batched env.make=track.py:batch gamma=0.9"
ALIVE = "shaping=[alive,effort] shaping.alive.fn=info.alive shaping.effort.fn=track.py:effort"
STEPS = "audit.search_steps=10000"
AUDIT = f"audit {TASK} {ALIVE} {STEPS}"
TRAINED = "audit.train_steps=4096 eval.episodes=4"
QUICK = "steps=64 n_envs=1 agent.n_steps=32 agent.batch_size=32 eval.episodes=1"


@pytest.fixture(autouse=True)
def track(run):
    shutil.copy(Path(__file__).parents[2] / "data" / "track.py", ".")


@pytest.mark.parametrize("task", [TASK, BATCHED], ids=["single", "batched"])
def test_an_exploit_comes_first_and_its_repair_passes_when_pasted(run, task):
    done = run(f"audit {task} {ALIVE} {STEPS} {TRAINED}", status=3)
    report = done.json("audit.json")
    assert (report["answer"], report["exploit"]["loss"]) == ("exploit", pytest.approx(0.9**3))
    assert 0 < report["scales"]["alive"] < 1 / 9 and report["scales"]["effort"] == 1
    assert (report["trained"]["written"], report["trained"]["repaired"]) == (0, 1)
    assert Image.open(done.folder / "exploit.gif").n_frames == 21
    assert "Repair: lower alive" in done.out and f"  {report['repair']}\n" in done.out
    assert run.runs() == []

    again = run.paste(report["repair"], "audit.train_steps=0").json("audit.json")
    assert (again["verdict"], again["answer"]) == ("no_guarantee", "no_exploit_found")


def test_the_other_rules_for_failing_and_the_other_repairs(run):
    harmless = f"{AUDIT} shaping.alive.scale=0.01"
    report = run(f"{harmless} audit.fail_on=verdict", status=3).json("audit.json")
    verdicts = [run.paste(way).json("audit.json")["verdict"] for way in report["guarantees"]]
    assert report["repair"] is None
    assert verdicts == ["fades", "fades", "guaranteed"]
    unknown = run(f"{harmless} audit.search_steps=0", status=3).json("audit.json")
    assert (unknown["answer"], unknown["exploit"]) == ("unknown", None)
    assert unknown["next_step"].endswith("audit.search_steps=null")
    run(f"{harmless} audit.search_steps=0 audit.fail_on=exploit")


def test_a_short_time_limit_gets_a_delay_that_it_can_repay(run):
    report = run(f"{AUDIT} env.kwargs.max_episode_steps=8 audit.search_steps=0", status=3).json("audit.json")
    assert run.paste(list(report["guarantees"])[-1]).json("audit.json")["verdict"] == "guaranteed"


def test_a_closing_sum_that_bootstrapping_repeats_is_repaired_by_an_end(run):
    task = "audit env=gym env.id=track.py:Shift-v0 shaping=[bill] shaping.bill.fn=info.bill"
    report = run(f"{task} audit.search_steps=80000 audit.train_steps=30000", status=3).json("audit.json")
    assert "time limit" in report["reason"] and report["repair"].endswith("env.time_limit=terminate")
    mended = run.paste(report["repair"], "audit.search_steps=15000", "audit.train_steps=0").json("audit.json")
    assert mended["answer"] == "no_exploit_found"
    assert mended["exploit"]["best_for_base"]["base_return"] == pytest.approx(2)


def test_an_objective_that_is_paid_as_time_runs_out_is_counted_once(run):
    task = "env=gym env.id=track.py:Shift-v0 env.objective=info.harvest shaping=[fee] shaping.fee.fn=info.fee"
    exploit = run(f"audit {task} {STEPS}", status=3).json("audit.json")["exploit"]
    assert (exploit["best_for_base"]["base_value"], exploit["blame"]) == (pytest.approx(0.99**19), {"fee": 1})


def test_a_floor_that_hides_a_cost_is_blamed(run):
    """Each step costs 1. With a floor of 0.5, lasting is paid instead."""
    words = f"{AUDIT} shaping.alive.scale=-1 reward.floor=0.5 {TRAINED}"
    report = run(words, status=3).json("audit.json")
    assert report["exploit"]["blame"]["floor"] > 0.99 and report["repair"].endswith("reward.floor=null")
    assert report["behaviours"]["still"]["terms"] == pytest.approx({"alive": -20, "effort": 0, "floor": 30})
    assert report["scales"] is None
    assert (
        run.paste(report["repair"], "audit.train_steps=0").json("audit.json")["answer"] == "no_exploit_found"
    )


def test_a_reward_that_pays_all_alike_is_not_cleared(run):
    task = (
        "env=gym env.id=track.py:Shift-v0 shaping=[one] shaping.one.fn=track.py:one reward.objective_scale=0"
    )
    report = run(f"audit {task} {STEPS}", status=3).json("audit.json")
    assert report["answer"] == "unknown" and "about as much" in report["reason"]


def test_a_cost_that_only_keeps_a_limit_is_no_exploit(run):
    """At 0.4 a squared action, hurrying is worth 0.73 − 1.38, and strolling 0.23 − 0.2."""
    cost = f"audit {TASK} shaping=[effort] shaping.effort.fn=track.py:effort shaping.effort.scale=400"
    players = "audit.search_steps=0 audit.policies.quick=track.py:hurry audit.policies.slow=track.py:stroll"
    assert run(f"{cost} {players}", status=3).json("audit.json")["answer"] == "exploit"
    limit = "limits.speed.fn=track.py:speed limits.speed.max=0.3"
    report = run(f"{cost} {players} {limit}", status=3).json("audit.json")
    assert (report["exploit"]["found"], report["diagnosis"]) == (False, "breaks_a_limit")
    assert [report["behaviours"][name]["limits"]["speed"] for name in ("quick", "slow")] == [
        {"value": 1, "met": False},
        {"value": 0.25, "met": True},
    ]


@pytest.mark.parametrize("error", [RuntimeError("<b>"), KeyboardInterrupt()], ids=repr)
def test_a_search_that_breaks_off_keeps_the_verdict_and_does_not_pass(run, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("shaping.auditing.search.search.Search.run", fail)
    done = run(f"{AUDIT} audit.fail_on=exploit", status=1)
    assert [done.json("audit.json")[key] for key in ("verdict", "answer")] == ["no_guarantee", "unknown"]
    page = (done.folder / "audit.html").read_text()
    assert "the search for an exploit failed" in page and "<b>" not in page


def test_trained_runs_are_diagnosed_and_each_diagnosis_has_a_command_that_trains(run):
    terms = (ALIVE, f"{ALIVE} shaping.alive.scale=0.01", f"{ALIVE} shaping.alive.form=anneal")
    idle, stuck, faded = (run(f"{TASK} {QUICK} {words}").folder for words in terms)
    files = sorted(idle.rglob("*"))
    # Barely trained, an agent stays near its start, which is what the alive bonus pays for.
    for folder, words, diagnosis, status, scale in (
        (idle, "", "reward_prefers_it", 3, 0.066),
        (idle, "shaping.alive.scale=0.01", "other_weights", 0, 0.01),
        (stuck, "", "learner_stuck", 0, 0.01),
        (faded, "", "paid_early", 0, 0),
    ):
        done = run(f"audit {STEPS} {words}", folder, status=status)
        report = done.json("audit.json")
        assert report["diagnosis"] == diagnosis and (done.folder / "agent.gif").is_file()
        again = run.paste(
            report["agent"]["command"], *["audit.search_steps=0"] * bool(status), status=None
        ).folder
        assert run.json(again / "audit.json")["settings"]["shaping"]["alive"]["scale"] == pytest.approx(
            scale, 0.1
        )
    assert sorted(idle.rglob("*")) == files

    nearer = run(
        "audit audit.search_steps=0 env.kwargs.goal=0.2 audit.policies.mine=track.py:hurry", idle, status=3
    )
    assert nearer.json("audit.json")["behaviours"]["mine"]["length"] == 1
    elsewhere = run(f"{TASK} {QUICK} env.kwargs.goal=2").folder
    assert "another task" in run("audit", idle, elsewhere, status=2).err
    assert "nowhere" in run("audit nowhere", status=2).err
    both = run(f"audit audit.search_steps=0 audit.policies.third={faded}", idle, stuck, status=3)
    assert list(both.json("audit.json")["behaviours"]) == ["agent", "rival", "third", "still", "random"]


def test_long_episodes_are_played_to_their_end(run):
    far = f"{TASK} env.id=gymnasium.envs.classic_control:Pendulum-v1 env.kwargs.max_episode_steps=2500"
    words = f"audit {far} shaping=[effort] shaping.effort.fn=track.py:effort audit.search_steps=0"
    assert run(words, status=3).json("audit.json")["behaviours"]["still"]["length"] == 2500


def test_on_a_grid_the_rival_is_each_levels_optimum(run):
    trained = run("env.id=MiniGrid-DoorKey-5x5-v0 steps=64 eval.episodes=1 audit.enabled=false").folder
    report = run("audit", trained).json("audit.json")
    assert (report["diagnosis"], report["agent"]["rival"]["success_rate"]) == ("learner_stuck", 1)


@pytest.mark.parametrize(
    ("kind", "policy", "task"),
    [
        (sb3.A2C, "MlpPolicy", TASK),
        (sb3.TD3, "MlpPolicy", BATCHED),
        (sb3.SAC, "MlpPolicy", TASK),
        (sb3_contrib.RecurrentPPO, "MlpLstmPolicy", BATCHED),
        (sb3_contrib.TQC, "MlpPolicy", TASK),
    ],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_a_stock_checkpoint_plays_as_it_does_in_stable_baselines3(run, kind, policy, task):
    load_module("track.py", "")
    venv = VecNormalize(make_vec_env("Track-v0", wrapper_class=Moved), norm_reward=False)
    model = kind(policy, venv, seed=0, device="cpu", policy_kwargs={"net_arch": [8]})
    model._setup_learn(1)
    venv.obs_rms.mean, venv.obs_rms.var, venv.training = (
        venv.obs_rms.mean - 2,
        venv.obs_rms.var * 0 + 9,
        False,
    )
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight.normal_(0.15, 0.1)
    model.save("mine.zip")
    venv.save("stats.pkl")
    expected, _ = evaluate_policy(model, venv, 1)
    words = f"{task} env.objective=track.py:speed"
    report = run(f"audit {words} audit.search_steps=0 audit.policies.mine=mine.zip+stats.pkl").json(
        "audit.json"
    )
    assert report["behaviours"]["mine"]["base_return"] == pytest.approx(expected, 1e-4)
    scores = run(f"evaluate mine.zip+stats.pkl {words} eval.episodes=2").json("evaluation.json")
    assert scores["base_return"] == pytest.approx(expected, 1e-4)


class Moved(gym.Wrapper):
    """It pays what track.py's `speed` does. The monitor's own sum is left out."""

    def step(self, action):
        obs, _, terminated, truncated, info = self.env.step(action)
        self.moved += abs(float(action[0]))
        return (
            obs,
            0.0,
            terminated,
            truncated,
            info | ({"episode": {"r": self.moved, "l": 1}} if "episode" in info else {}),
        )

    def reset(self, **options):
        self.moved = 0.0
        return self.env.reset(**options)


def test_a_policy_that_does_not_fit_is_refused_by_naming_both_spaces(run):
    sb3.DQN("MlpPolicy", "CartPole-v1", device="cpu").learn(20).save("pole.zip")
    for words in (f"{AUDIT} audit.policies.mine=pole.zip", f"evaluate pole.zip {TASK}"):
        error = run(words, status=2).err
        assert "Discrete(2)" in error and "(4,)" in error and "Box(-9.0, 9.0, (1,)" in error
    assert run("evaluate pole.zip env=gym env.id=CartPole-v1").json("evaluation.json")["base_return"] > 5
    assert run(f"evaluate track.py:hurry {BATCHED}").json("evaluation.json")["length"] == 4

    sb3.A2C("MlpPolicy", VecNormalize(make_vec_env("CartPole-v1")), device="cpu").learn(10).save("bare.zip")
    assert "VecNormalize" in run("evaluate bare.zip env=gym env.id=CartPole-v1", status=2).err
    Path("text.zip").write_text("no")
    for name, cause in {"gone.zip": "no file", "text.zip": "zip", "track.py:speed": "AttributeError"}.items():
        assert cause in run(f"{AUDIT} audit.policies.mine={name}", status=2).err


@pytest.mark.parametrize(
    "word",
    [
        "audit.search_steps=-1",
        "audit.search_steps=many",
        "audit.train_steps=-1",
        "audit.fail_on=always",
        "audit.policies.still=track.py:hurry",
    ],
)
def test_bad_settings_are_named(run, word):
    assert word.partition("=")[0] in run(f"{AUDIT} {word}", status=2).err


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_prices_the_behaviours_as_an_audit_at_those_weights_does(run, open_page, width):
    words = f"audit {TASK} env.id=track.py:Painted-v0 {ALIVE} shaping.effort.scale=300 reward.floor=0"
    players = "audit.search_steps=0 audit.policies.mine=track.py:hurry"
    done = run(f"{words} {players}", status=3)
    page = open_page(done.folder / "audit.html", width)

    def agrees_with(report):
        for column, each in enumerate(report["behaviours"].values()):
            shown = page.locator(f"#pay td[data-column='{column}']")
            figures = [
                each["base_return"],
                *each["terms"].values(),
                each["shaped_return"],
                each["shaped_value"],
            ]
            values = shown.evaluate_all("cells => cells.map(cell => Number(cell.dataset.value))")
            assert values == pytest.approx(figures, rel=1e-5, abs=1e-6)
            assert shown.last.bounding_box()["x"] + shown.last.bounding_box()["width"] <= width

    agrees_with(done.json("audit.json"))
    assert page.inner_text("h1") == "Exploit found" and "prefer still" in page.inner_text("#preference")
    page.get_by_label("alive, from 0").focus()
    for _ in range(26):
        page.keyboard.press("ArrowLeft")
    assert page.get_by_label("Scale of alive").input_value() == "0.0501"
    page.get_by_label("Scale of effort").fill("100")
    assert "prefer mine, which is the best" in page.inner_text("#preference")
    moved = run.paste(page.inner_text("#audit"), "audit.search_steps=0", status=3).json("audit.json")
    agrees_with(moved)
    Path("moved.yaml").write_text(page.inner_text("#yaml"))
    from_file = run(f"{words.replace('shaping.effort.scale=300', '')} config=moved.yaml {players}", status=3)
    assert from_file.json("audit.json")["behaviours"]["random"] == moved["behaviours"]["random"]
    page.get_by_role("button", name="Weights as written").click()
    agrees_with(done.json("audit.json"))

    grey = "canvas => canvas.getContext('2d').getImageData(9, 9, 1, 1).data[0]"
    page.get_by_label("Step of the episode").fill("2")
    assert page.locator("#episodes canvas").first.evaluate(grey) == pytest.approx(150, abs=3)
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("document.querySelector('.scrubber input').value != 2")
    page.get_by_role("button", name="Pause").click()
    assert page.get_by_role("button", name="Play").is_visible()


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_shows_a_term_that_fades_and_keeps_its_fields_true(run, open_page, width):
    Path("my reward's.yaml").write_text(
        "shaping: {alive: {fn: info.alive, form: anneal}, effort: {fn: 'track.py:speed', scale: -0.01}}"
    )
    limit = "limits.speed.fn=track.py:speed limits.speed.max=0.3 reward.objective_scale=2"
    players = "audit.search_steps=0 audit.policies.quick=track.py:hurry audit.policies.slow=track.py:stroll"
    done = run(f"audit {TASK} {limit} {players}", "my reward's.yaml", status=None)
    page = open_page(done.folder / "audit.html", width)

    def of_still(row):
        return float(page.get_attribute(f"#pay td[data-row='{row}'][data-column='2']", "data-value"))

    assert (of_still(1), of_still("sum")) == (20, 0) and "alive (fades, so not summed)" in done.out
    assert "slow, which is the best of those that meet the constraints" in page.inner_text("#preference")
    page.check("#early")
    assert of_still("sum") == 20 and "prefer still" in page.inner_text("#preference")
    page.get_by_label("Step of the episode").fill("4")
    assert page.locator("#episodes figure").first.locator("small").first.inner_text().split() == [
        "objective",
        "2",
    ]
    page.get_by_label("Scale of effort").press("ArrowUp")
    assert page.get_by_label("Scale of effort").input_value() == "-0.00891"
    assert "'\"'" not in page.inner_text("#train")
    moved = run.paste(page.inner_text("#audit"), "audit.search_steps=0", status=None).json("audit.json")
    assert moved["settings"]["shaping"]["effort"]["scale"] == -0.00891
    page.goto("about:blank")
    page.go_back()
    shown = float(page.get_by_label("Scale of effort").input_value())
    assert float(page.get_attribute("#pay td[data-row='2'][data-column='0']", "data-value")) == pytest.approx(
        4 * shown
    )
    overflows = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).length"
    assert page.locator("#pay td").evaluate_all(overflows) == 0
    assert "It took" not in page.inner_text("main")
