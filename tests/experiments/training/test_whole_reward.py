"""The reward as its designer writes it, from the command line."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml

from experiments.commands.init.formula import formula_of
from experiments.settings.composing import compose
from experiments.training.experiment import build

EXAMPLES = Path(__file__).parents[3] / "examples"
POGO = "env=gym env.id=pogo.py:Pogo-v0"
SHORT = "steps=512 n_envs=2 eval.episodes=2 eval.every=0 audit.enabled=false"
THROTTLE = "env=gym env.id=known.py:Throttle-v0 eval.every=0 eval.episodes=1 audit.enabled=false"
MINE = """
import numpy as np, shaping
def rate(step, power=2): return (np.abs(step.action - step.prev_action) ** power).sum(axis=1)
class Clock(shaping.Bonus):
    def __init__(self, tick): self.tick = tick
    def setup(self, context): self.t = np.zeros(context.n_envs)
    def reset(self, obs, starting): self.t[starting] = 0
    def signal(self, step):
        self.t += self.tick
        return self.t.copy()
def height(obs, times=1): return times * obs[:, 0]
"""
LATE = """
from line import Walk
class Late(Walk):
    n = 0
    def step(self, action):
        self.n += 1
        *rest, _ = super().step(action)
        return *rest, {"r_a": 1} | ({"r_b": 1} if self.n > 2100 else {})
"""


@pytest.fixture(autouse=True)
def files(run):
    for file in "pogo.py", "limits/known.py":
        shutil.copy(EXAMPLES / file, ".")
    Path("mine.py").write_text(MINE)


def paid(line, steps=300):
    """The learner's rewards and the rows behind them, under random play."""
    with closing(build(compose(f"{line} {SHORT}".split()))) as experiment:
        venv, shaped, rng = experiment.stack.outermost, experiment.stack.shaped, np.random.default_rng(0)
        venv.reset()
        actions = 0.4 * rng.uniform(-1, 1, (steps, 2, *venv.action_space.shape))
        total, rows = zip(*((venv.step(each)[1], shaped.last_rewards) for each in actions), strict=True)
    return np.array(total), dict(zip(["base", *shaped.terms], np.swapaxes(rows, 0, 1), strict=False))


def test_a_pattern_and_a_floor_pay_the_simulators_own_reward():
    own, _ = paid(f"{POGO} env.kwargs.clip=true")
    ours, rows = paid(f"{POGO} env.objective=info.reward_track reward.terms=info.reward_* reward.floor=0")
    assert ours == pytest.approx(own, abs=1e-6) and 0 < (own == 0).mean() < 1
    assert len(rows) == 8 and "track" not in rows


def test_a_match_is_adjusted_by_its_name_and_shaping_replaces_a_files_matches():
    Path("mine.yaml").write_text("reward: {terms: info.raw.*}\nshaping: {alive: {scale: 3}}")
    _, rows = paid(f"{POGO} config=mine.yaml shaping.torque.scale=-1", 3)
    assert len(rows) == 9 and (rows["alive"] == 3).all() and (rows["torque"] < 0).all()
    assert paid(f"{POGO} config=mine.yaml shaping=none", 1)[1].keys() == {"base"}
    assert paid(f"{POGO} config=mine.yaml shaping=[alive,torque]", 1)[1].keys() == {"base", "alive", "torque"}


def test_a_run_with_matched_terms_is_found_again_and_says_what_the_floor_changed(run):
    line = f"{POGO} {SHORT} reward.terms=info.reward_* reward.objective_scale=0 reward.floor=0 resume=true"
    done = run(line)
    assert 0.1 < done.json("result.json")["floor_share"] < 0.9 and "The floor changed" in done.out
    assert len(yaml.safe_load((done.folder / "config.yaml").read_text())["shaping"]) == 8
    for again in line, f"config={done.folder}/config.yaml":
        assert run(again).folder == done.folder


def test_a_match_that_random_play_never_meets_is_not_left_unpaid(run, line):
    Path("late.py").write_text(LATE)
    words = "env.id=late.py:Late reward.terms=info.r_* n_envs=1 steps=2400 audit.enabled=false"
    assert "info.r_b matches reward.terms" in run(f"{line} {words}", status=1).err


def test_classes_and_arguments_under_a_shipped_name(run):
    Path("mine.yaml").write_text(
        "shaping:\n  count: {fn: 'mine.py:Clock', args: {tick: 2}, scale: 0.5}\n"
        "  entropy: {fn: 'mine.py:rate', args: {power: 0}}\n"
        "  up: {potential: 'mine.py:height', args: {times: 0}}"
    )
    done = run(f"{THROTTLE} config=mine.yaml steps=200 n_envs=1")
    scores, last = done.json("result.json")["eval"], run.metrics(done.folder)[-1]
    assert [scores[f"terms/{name}"] for name in ("count", "entropy", "up")] == [50 * 51, 100, 0]
    assert last["shaping/count/return"] == 25 * 51


def test_a_schedule_goes_on_after_a_resume(run, stop_at):
    Path("mine.yaml").write_text("shaping: {up: {fn: info.raw.alive, schedule: {0: 5, 9: 5}}}")
    stop_at(300)
    stopped = run(f"{POGO} {SHORT} config=mine.yaml shaping.up.schedule={{0:0,1.024e3:1}}", status=1).folder
    stop_at(None)
    assert run.metrics(run(f"resume={stopped}").folder)[-1]["shaping/up/schedule"] == 0.5


def test_a_floor_voids_a_potentials_guarantee(run):
    line = f"audit {POGO} shaping=[up] shaping.up.potential=mine.py:height audit.search_steps=0"
    assert (
        run(f"{line} shaping.up.schedule={{0:0,99:1}} reward.objective_scale=2").json("audit.json")["verdict"]
        == "guaranteed"
    )
    assert (
        run(f"{line} reward.floor=0", status=3)
        .json("audit.json")["guarantees"]
        .popitem()[0]
        .endswith("reward.floor=null")
    )
    assert run(f"{line} reward.objective_scale=0", status=3).json("audit.json")["verdict"] == "no_guarantee"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("reward.terms=info.cost_*", "reward.terms=info.cost_* matches no key"),
        ("reward.terms=reward", "reward.terms=reward"),
        ("reward.terms=info.reward_* shaping.torqe.scale=2", "Did you mean reward_torque?"),
        (
            "shaping=[a] shaping.a.fn=info.vx shaping.a.schedule={9:1,3:0}",
            "shaping.a.schedule is out of order",
        ),
        ("shaping=[a] shaping.a.fn=mine.py:rate shaping.a.args.powr=1", "unexpected keyword argument 'powr'"),
        ("shaping=[a] shaping.a.fn=pogo.py:Pogo", "subclass of shaping.Bonus"),
        (
            "limits.speed.fn=info.vx limits.speed.min=2 limits.speed.max=1",
            "limits.speed has min=2.0 above max=1.0",
        ),
        ("limits.speed.fn=info.vx", "limits.speed needs a max"),
        ("limits.speed.fn=info.vx limits.speed.most=1", "limits.speed.most"),
        ("reward.objective_scale=0", "the scale 0"),
    ],
)
def test_a_bad_reward_is_refused_by_name(run, words, cause):
    assert cause in run(f"{POGO} {SHORT} {words}", status=2).err and not Path("runs").exists()


@pytest.mark.parametrize(
    "task",
    [
        f"{POGO} env.kwargs.clip=true",
        pytest.param(
            "env=envpool env.id=Go1JoystickFlatTerrain-v1 env.observe=state", marks=pytest.mark.slow
        ),
        pytest.param("env=gym env.id=Hopper-v5 env.reward_scale=1", marks=pytest.mark.slow),
    ],
)
def test_init_writes_a_file_that_pays_the_simulators_own_reward(run, task):
    Path("reward.yaml").write_text("mine")
    ours, rows = paid(f"config={run(f'init {task}').folder}")
    assert ours == pytest.approx(rows["base"], rel=1e-5, abs=1e-7) and ours.any() and len(rows) > 3
    assert Path("reward.yaml").read_text() == "mine"


def test_init_finds_unequal_factors_and_claims_nothing_else():
    columns = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, 500)), strict=True))
    reward = np.maximum(3 * columns["a"] - 0.25 * columns["c"], -2)
    found = formula_of(columns, reward)
    assert (found.factors, found.floor) == ({"a": 3, "c": -0.25}, -2)
    assert formula_of(columns, columns["a"] + columns["b"] ** 2) is None


@pytest.mark.slow
def test_limits_are_kept_at_their_known_price_and_rank_first(run):
    """The best left throttle is √max, at a price of −1 / (2 √max). The right one is free, and earns 50."""
    line = f"{THROTTLE} limits.heat.fn=info.left"
    done = run(f"{line} limits.heat.max=0.25")
    result = done.json("result.json")
    assert result["limits"]["heat"]["value"] == pytest.approx(0.25, rel=0.15)
    assert result["limits"]["heat"]["price"] == pytest.approx(-1, rel=0.3)
    assert result["eval"]["base_return"] > 0.95 * 75 and "Constraint heat" in done.out
    assert "Constraint heat is NOT met" in run(f"{line} limits.heat.min=2").out
    run(f"{line} limits.heat.max=9 steps=256")
    compared = run("compare runs figures=false")
    ranking = [(it["limits"]["heat"]["met"], it["iqm"]) for it in compared.json("summary.json")["groups"]]
    assert ranking == sorted(ranking, reverse=True) and ranking[-1][1] > min(iqm for _, iqm in ranking)
    assert "NOT met" in compared.out and "multiplier" in (compared.folder / "report.html").read_text()


def test_a_slack_limit_changes_no_weight(run):
    plain = run(f"{THROTTLE} steps=2048 n_envs=8").folder
    slack = run(f"{THROTTLE} steps=2048 n_envs=8 limits.heat.fn=info.left limits.heat.max=9")
    assert run.weights(slack.folder).equal(run.weights(plain))
    assert slack.json("result.json")["limits"]["heat"] | {"value": 0} == {
        "value": 0,
        "met": True,
        "price": 0,
        "max": 9,
        "min": None,
        "per": "step",
    }


GOAL = """
from line import Walk
class Far(Walk):
    def step(self, action):
        obs, reward, *flags, info = super().step(action)
        parts = {"cost": -0.5 * action, "arm": {"lift": 0.25 * obs[0]}}
        return obs, parts["cost"] + parts["arm"]["lift"] + 100 * reward, *flags, {"parts": parts}
"""


def test_a_goal_that_init_never_saw_is_still_paid(run, line):
    Path("goal.py").write_text(GOAL)
    file = run("init env=gym env.id=goal.py:Far env.kwargs.goal=35").folder
    with closing(build(compose(f"config={file} {SHORT}".split()))) as experiment:
        experiment.stack.outermost.reset()
        rewards = [experiment.stack.outermost.step(np.ones(2, int))[1][0] for _ in range(35)]
    assert rewards[-2:] == [8, 108.25]


def test_a_nested_match_is_adjusted_by_its_name(run, line):
    Path("goal.py").write_text(GOAL)
    done = run(
        f"{line} env.id=goal.py:Far reward.terms=info.parts.* shaping.arm_lift.scale=0 audit.enabled=false"
    )
    last = [row for row in run.metrics(done.folder) if row["train/episodes"]][-1]
    assert last["shaping/arm_lift/return"] == 0 != last["shaping/arm_lift/unscaled_return"]


def test_no_shaping_pays_the_objective_whatever_the_file_says():
    Path("mine.yaml").write_text("reward: {floor: 0, objective_scale: 0}\nshaping: {a: {fn: info.vx}}")
    total, rows = paid(f"{POGO} config=mine.yaml shaping=none")
    assert total == pytest.approx(rows["base"]) and total.min() < 0


def test_a_bonus_fades_only_if_it_does_so_within_the_run(run):
    line = f"audit {POGO} shaping=[a] shaping.a.fn=info.vx audit.search_steps=0 reward.objective_scale=2"
    for words in "shaping.a.form=anneal", "shaping.a.schedule={0:1,1e4:0}":
        assert run(f"{line} {words}").json("audit.json")["verdict"] == "fades"
    assert (
        run(f"{line} shaping.a.schedule={{0:1,1e9:0}}", status=3).json("audit.json")["verdict"]
        == "no_guarantee"
    )


@pytest.mark.slow
def test_under_sac_a_price_settles_and_the_best_actions_keep_the_limit(run):
    task = f"env=gym env.id={Path(__file__).parents[3]}/examples/limits/known.py:Throttle-v0"
    agent = (
        "agent=sac steps=6000 agent.learning_rate=2e-3 agent.policy_kwargs.net_arch=[16] agent.batch_size=64"
    )
    limit = "limits.heat.fn=info.left limits.heat.max=0.25"
    done = run(f"{task} {agent} {limit} eval.episodes=1 eval.every=0 audit.enabled=false")
    prices = [row["limits/heat/price"] for row in run.metrics(done.folder)[-20:]]
    assert prices == pytest.approx([-1] * 20, abs=0.4)  # The slope of √heat at the bound.
    assert done.json("result.json")["limits"]["heat"]["value"] == pytest.approx(0.25, abs=0.06)
