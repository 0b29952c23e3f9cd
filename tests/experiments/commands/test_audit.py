import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.slow
EMPTY = "audit env.id=MiniGrid-Empty-5x5-v0"
CLOSER = f"{EMPTY} env.time_limit=terminate shaping=arbitrary shaping.arbitrary.scale"
LAKE = "audit env=gym env.id=FrozenLake-v1 shaping=arbitrary shaping.arbitrary.fn=mine.py:f"


def test_the_known_exploit_replays_upstream_and_each_repair_works(run):
    assert run(f"{CLOSER}=0.05").json("audit.json")["verdict"] == "kept_here"
    done = run(f"{CLOSER}=0.06 audit.train_steps=40000", status=3)
    report = done.json("audit.json")
    assert report["checks"] == {"form": False, "terminal": None, "discount": None}
    assert report["regret"] == pytest.approx(0.955 * 0.99**4 - 0.109 * 0.99**98)
    env = gym.make("MiniGrid-Empty-5x5-v0")
    for name, steps, base_return in (("optimum", 5, 0.955), ("exploit", 99, 0.109)):
        env.reset(seed=report["witness"]["seed"])
        rewards = [env.step(action)[1] for action in report["witness"][name]["actions"]]
        assert (len(rewards), sum(rewards)) == (steps, pytest.approx(base_return))
    assert "It loops" in done.out
    assert Image.open(done.folder / "witness.gif").n_frames == 100
    repairs = [report["repair"], *report["other_repairs"]]
    verdicts = [run.paste(way, "audit.train_steps=0").json("audit.json")["verdict"] for way in repairs]
    assert verdicts == ["kept_here", "fades"] and repairs[1].endswith("form=advice")
    assert report["trained"]["repaired"] == pytest.approx(0.955, abs=0.02)
    assert 0.05 < 0.06 * report["safe_scale"] < 0.06
    assert report["scales"]["arbitrary"] == pytest.approx(0.15 * 0.06 * report["safe_scale"], rel=0.03)


def test_with_no_fresh_run_there_are_guarantees_and_no_repair(run):
    report = run(f"{CLOSER}=0.06", status=3).json("audit.json")
    assert [report[key] for key in ("repair", "overrides", "scales")] == [None] * 3
    assert report["next_step"].endswith("audit.train_steps=null")
    verdicts = [run.paste(way).json("audit.json")["verdict"] for way in report["guarantees"]]
    assert verdicts == ["fades", "fades", "guaranteed"]


def test_a_learner_that_bootstraps_counts_on_a_loop_going_on(run):
    report = run(f"{EMPTY} shaping=arbitrary shaping.arbitrary.scale=0.05", status=3).json("audit.json")
    lap = 0.05 * (1 + 0.99 + 0.99**3)  # Three of the ten steps round the top two rows go closer.
    assert report["witness"]["exploit"]["shaped_value"] == pytest.approx(lap / (1 - 0.99**10))
    assert report["regret"] == pytest.approx(0.955 * 0.99**4)
    assert report["behaviours"]["best_paid"]["shaped_value"] == pytest.approx(lap / (1 - 0.99**10))


def test_stalling_avoids_a_charge_at_the_end(run):
    Path("mine.py").write_text("def f(step): return -1.2 * step.terminated")
    words = f"{EMPTY} shaping=arbitrary shaping.arbitrary.fn=mine.py:f shaping.arbitrary.scale=1"
    assert run(words, status=3).json("audit.json")["witness"]["exploit"]["base_return"] == 0


def test_a_replay_buffer_that_takes_a_cut_for_an_end_voids_a_potential(run):
    Path("short.yaml").write_text(
        "{transitions: [[[1,0],[0,1]], [[0,1],[0,1]]], rewards: [[0,1],[0,0]], terminal: [1], horizon: 5}"
    )
    Path("mine.py").write_text("def ten(obs): return 10.0 + 0 * obs")
    words = (
        "audit env=mdp env.file=short.yaml gamma=0.8 shaping=potential shaping.potential.fn=mine.py:ten "
        "agent=dqn agent.replay_buffer_kwargs.handle_timeout_termination=false"
    )
    report = run(words, status=3).json("audit.json")
    assert (report["verdict"], report["regret"]) == ("changed", 1)
    assert run.paste(next(iter(report["guarantees"]))).json("audit.json")["verdict"] == "guaranteed"


FRAGILE = """
import gymnasium as gym, numpy as np
OPEN = []

class Fragile(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self):
        assert not OPEN, "one at a time"
        OPEN.append(self)

    def reset(self, *, seed=None, options=None):
        self.prices = [1.0] * 24
        return np.float32([0]), {}

    def step(self, action):
        return np.float32([action]), action * self.prices.pop(), False, False, {}

    def close(self):
        OPEN.clear()

gym.register("Fragile-v0", Fragile, max_episode_steps=24)
"""


def test_a_simulator_may_run_out_of_data_and_allow_one_instance(run):
    Path("fragile.py").write_text(FRAGILE)
    Path("mine.py").write_text("def f(step): return 0.1 * step.next_obs[:, 0]")
    words = "audit env=gym env.id=fragile:Fragile-v0 shaping=arbitrary shaping.arbitrary.fn=mine.py:f"
    brief = "audit.search_steps=3000 audit.train_steps=512 n_envs=1 eval.episodes=1"
    assert (
        "two trajectories"
        in (report := run(f"{words} {brief} audit.fail_on=verdict", status=3).json("audit.json"))["summary"]
    )
    assert report["trained"]["written"] is not None and not report["warnings"]


def test_a_failure_of_the_audit_does_not_stop_a_run(run, monkeypatch):
    monkeypatch.setattr("shaping.auditing.verdict.play", lambda *_: 1 / 0)
    done = run("env=mountaincar steps=64 n_envs=1 eval.episodes=1 shaping=potential")
    assert "could not be audited: ZeroDivisionError" in done.out
    assert done.json("result.json")["status"] == "finished"


def test_a_terminal_potential_makes_the_optimum_wait_to_the_end(run):
    report = run(f"{EMPTY} env.time_limit=terminate shaping=terminal_mismatch", status=3).json("audit.json")
    exploit = report["witness"]["exploit"]
    assert (len(exploit["actions"]), exploit["base_return"]) == (100, pytest.approx(0.1))
    assert (report["checks"]["terminal"], report["checks"]["discount"]) == (False, True)


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ("shaping=none", "guaranteed"),
        ("shaping=[potential,subgoal,learned]", "guaranteed"),
        ("shaping=progress", "kept_here"),
        ("shaping=discount_mismatch shaping.discount_mismatch.offset=-5", "changed"),
        ("shaping=stale_potential", "no_guarantee"),
        ("shaping=[potential,intrinsic]", "fades"),
        ("shaping=rnd shaping.rnd.form=raw", "no_guarantee"),
        ("shaping=potential env.normalize_reward=true", "no_guarantee"),
        ("shaping=progress audit.max_states=5", "no_guarantee"),
    ],
)
def test_verdicts_and_exit_status(run, words, verdict):
    status = 3 if verdict in ("changed", "no_guarantee") else 0
    assert (
        run(f"{EMPTY} {words} audit.search_steps=0", status=status).json("audit.json")["verdict"] == verdict
    )


def test_progress_is_harmless_on_lava_until_it_points_into_it(run):
    Path("mine.py").write_text("def straight(obs): return -abs(obs['position'] - (7, 1)).sum(axis=1)")
    lava = "audit env.id=MiniGrid-DistShift1-v0 shaping=progress"
    assert run(lava).json("audit.json")["verdict"] == "kept_here"
    done = run(f"{lava} gamma=0.8 shaping.progress.fn=mine.py:straight", status=3)
    exploit = done.json("audit.json")["witness"]["exploit"]
    assert (exploit["actions"], exploit["base_return"]) == ([2, 2], 0)


def test_a_hand_written_difference_on_minigrid_names_its_levels(run):
    Path("mine.py").write_text(
        "def f(s): return s.obs['distance'] - 0.99 * s.next_obs['distance'] * ~s.terminated"
    )
    done = run("audit env.id=MiniGrid-DoorKey-5x5-v0 shaping=arbitrary shaping.arbitrary.fn=mine.py:f")
    report = done.json("audit.json")
    assert (report["verdict"], report["levels"]) == ("guaranteed", ["level 0", "level 1", "level 2"])


def test_the_audit_before_a_run_warns_goes_on_and_leaves_the_users_globals_alone(run):
    Path("helper.py").write_text("calls = []")
    Path("mine.py").write_text(
        "from helper import calls\ndef f(step):\n    calls.append(1)\n    return [len(calls)]\n"
    )
    done = run(
        "env=mountaincar steps=200 n_envs=1 eval.episodes=1 shaping=arbitrary shaping.arbitrary.fn=mine.py:f"
    )
    assert run.metrics(done.folder)[-1]["shaping/arbitrary/return"] == sum(range(201))
    assert done.json("result.json")["verdict"] == "no_guarantee"
    assert "A full `audit` can say more" in done.out


def test_a_table_task_draws_its_witness(run):
    Path("mine.py").write_text("def f(step): return step.action == 3")
    assert Image.open(run(LAKE, status=3).folder / "witness.gif").n_frames > 1


@pytest.mark.parametrize("suffix", ["json", "npz", "yaml"])
def test_a_users_arrays_in_each_format(run, suffix):
    arrays = {
        "transitions": [[[1, 0], [0, 1]], [[0, 1], [0, 1]]],
        "rewards": [[0, 1], [0, 0]],
        "terminal": [1],
    }
    Path("task.json").write_text(json.dumps(arrays))
    Path("task.yaml").write_text("".join(f"{key}: {value}\r\n" for key, value in arrays.items()), "utf-8-sig")
    np.savez("task.npz", **arrays)
    Path("mine.py").write_text("def f(step): return 0.02 * (step.action == 0)")
    done = run(
        f"audit env=mdp env.file=task.{suffix} shaping=arbitrary shaping.arbitrary.fn=mine.py:f", status=3
    )
    assert done.json("audit.json")["regret"] == 1
    assert done.json("audit.json")["safe_scale"] == pytest.approx(0.496, abs=0.004)


def test_history_terms_on_bayes_adaptive_tasks(run):
    raw = "audit env=bandit env.pulls=4 shaping=entropy shaping.entropy.key=state shaping.entropy.scale=5"
    report = run(f"{raw} shaping.entropy.form=raw", status=3).json("audit.json")
    assert (report["verdict"], report["keeps_state"]) == ("changed", True)
    assert run(f"{raw} shaping.entropy.form=bampf").json("audit.json")["verdict"] == "guaranteed"
    report = run("audit env=caterpillar shaping=arbitrary shaping.arbitrary.scale=100", status=3).json(
        "audit.json"
    )
    assert report["regret"] == pytest.approx(180.0265)


def test_solve_takes_shipped_tasks_and_a_users_prior(run):
    assert run("solve env=bandit").json("solution.json")["bayes_value"] == pytest.approx(6.021786)
    moves = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    rewards = [[[21, -5], [bush, -5]] for bush in (150, 0)]
    Path("own.json").write_text(
        json.dumps({"prior": [0.1, 0.9], "transitions": [moves] * 2, "rewards": rewards})
    )
    for words in ("env=caterpillar", "env=bamdp env.file=own.json gamma=0.95"):
        solution = run(f"solve {words}").json("solution.json")
        assert (solution["bayes_value"], solution["certainty_equivalent_value"]) == pytest.approx(
            (600.0265, 420)
        )


def test_solve_takes_its_task_from_a_file(run):
    Path("two.yaml").write_text("env: bandit\nenv.pulls: 2\n")
    assert run("solve config=two.yaml").json("solution.json")["bayes_value"] == pytest.approx(13 / 12)


def test_a_delay_past_the_time_limit_has_a_repair(run):
    words = f"{EMPTY} shaping=count shaping.count.form=grm shaping.count.delay=100 audit.search_steps=0"
    repair = list(run(words, status=3).json("audit.json")["guarantees"])[-1]
    assert run.paste(repair).json("audit.json")["verdict"] == "guaranteed"


def test_a_black_box_that_passes_on_one_level_is_not_reported_as_proved(run):
    Path("mine.py").write_text("def f(step):\n    return step.base_reward\n")
    words = "env.id=MiniGrid-Empty-5x5-v0 steps=64 eval.episodes=1 shaping=arbitrary"
    trained = run(f"{words} shaping.arbitrary.fn=mine.py:f")
    assert "A full `audit` can say more" in trained.out
    compared = " ".join(run("compare", trained.folder).out.split())
    assert "on the levels solved" in compared
    assert "cannot change" not in compared


def test_a_repair_leaves_out_a_term_that_is_not_paid(run):
    words = "audit env.id=MiniGrid-Empty-5x5-v0 shaping=[arbitrary,progress] shaping.progress.scale=0"
    repair = list(run(words, status=3).json("audit.json")["guarantees"])[-1]
    assert "shaping.arbitrary.form=grm" in repair and "progress.form" not in repair
