"""The reward that is trained is the one that is replayed, audited and shown on the page."""

import base64
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

import shaping
from experiments.settings.composing import compose
from experiments.training.experiment import build
from experiments.training.terms import reward_spec
from shaping.auditing.blackbox import OBJECTIVE_SCALE, BlackBox

WALK = '''
import gymnasium as gym
import numpy as np


class Walk(gym.Env):
    """Ten cells, with the goal in the last. `success` is the share of the way that is done."""

    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.t = 0
        return np.float32([0]), {}

    def step(self, action):
        before, self.x, self.t = self.x, max(0, self.x + 2 * int(action) - 1), self.t + 1
        info = {"right": float(self.x > before), "heat": self.x / 9, "success": self.x / 9}
        info |= {"reward_goal": 1.0} if self.x == 9 else {}
        return np.float32([self.x]), float(self.x == 9), self.x == 9, self.t == 20, info


def nearness(obs):
    return obs[:, 0] / 9 - 0.5


def right(step):
    return 1.0 * (step.next_obs[:, 0] > step.obs[:, 0])


def run(obs):
    return np.ones(len(obs), int)
'''
TASK = "env=gym env.id=walk.py:Walk"
STEPS = 240


@pytest.fixture
def walk(run):
    Path("walk.py").write_text(WALK)
    names = {}
    exec(WALK, names)
    return names


def drawn_reward(seed):
    """A bonus and a potential with random scales, forms and schedules; perhaps a floor and a constraint."""
    rng = np.random.default_rng(seed)
    pick = lambda *choices: choices[rng.integers(len(choices))]  # noqa: E731
    schedules = "null", "{0:0,100:2}", "{40:1,120:0}", "{0:1,100000:1,200000:0}"
    words = [
        "shaping=[bonus,phi] shaping.bonus.fn=walk.py:right shaping.phi.potential=walk.py:nearness",
        f"shaping.bonus.scale={pick(0, 0.3, -2)} shaping.phi.scale={pick(0, 1, 5)}",
        f"shaping.bonus.form={('raw', 'anneal', 'grm', 'bampf', 'pbim')[seed % 5]}",
        f"shaping.bonus.schedule={pick(*schedules)} shaping.phi.schedule={pick(*schedules)}",
        f"reward.objective_scale={pick(1, 0.5, 3)} reward.floor={pick('null', 0, -0.1)}",
        pick("", "limits.heat.fn=info.heat limits.heat.max=0.01"),
    ]
    return " ".join(words)


def by_hand(settings, step, bonus, multiplier):
    """The manual's formula, at the weights that training ends with."""

    def weight(name):
        entry = settings.shaping[name]
        points = entry["schedule"] or {0: 1}
        factor = np.interp(STEPS, [float(at) for at in points], list(points.values()))
        scale = bool(entry["scale"]) if entry.get("form") == "bampf" else entry["scale"]
        return scale * factor * (entry.get("form") != "anneal")

    phi, next_phi = (obs[:, 0] / 9 - 0.5 for obs in (step.obs, step.next_obs))
    total = settings.reward.objective_scale * step.base_reward + weight("bonus") * bonus
    total += weight("phi") * (settings.gamma * next_phi * ~step.terminated - phi)
    floored = total if settings.reward.floor is None else np.maximum(total, settings.reward.floor)
    return floored, multiplier * (step.info["heat"] - 0.01)


@pytest.mark.filterwarnings("ignore:pbim repays")
@pytest.mark.parametrize("seed", range(20))
def test_the_trained_the_replayed_and_the_audited_reward_are_equal(walk, seed):
    line = f"{TASK} agent=dqn n_envs=1 steps={STEPS} audit.enabled=false agent.learning_starts=230"
    experiment = build(compose(f"{line} agent.normalize_values=false {drawn_reward(seed)}".split()))
    settings, shaped, model = experiment.settings, experiment.stack.shaped, experiment.model
    manager, seen = shaped.manager, []
    reward = manager.reward

    def recording(step):
        seen.append((step, reward(step), manager.last_parts[1].copy(), manager.last_weights))
        return seen[-1][1]

    manager.reward = recording
    model.learn(STEPS, shaping.ForgetAnnealed(shaped))
    spec = reward_spec(settings, experiment.task)
    context = replace(manager.terms["phi"].context, n_envs=1)
    audited = BlackBox(spec, (*spec.names, OBJECTIVE_SCALE), context).fresh(1)
    multiplier, is_start = sum(limit.price for limit in shaped.limits.values()), True
    for number, (step, trained, bonus, weights) in enumerate(seen):
        if is_start:
            audited.reset(step.obs, np.ones(1, bool))
        is_start = step.terminated[0] or step.truncated[0]
        expected, penalty = by_hand(settings, step, bonus, multiplier)
        assert step.base_reward + audited(step) == pytest.approx(expected, abs=1e-6)
        assert model.replay_buffer.rewards[number] == pytest.approx(expected + penalty, abs=1e-5, rel=1e-5)
        if number > 0.8 * STEPS:
            expected, penalty = by_hand(
                settings, step, bonus, 0 if weights.multipliers is None else weights.multipliers[0]
            )
            assert trained == pytest.approx(expected + penalty, abs=1e-6)
    assert len(seen) == STEPS


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:pbim repays")
@pytest.mark.parametrize("seed", range(5))
def test_the_table_and_the_page_show_the_trained_reward(run, walk, seed):
    reward = (
        drawn_reward(seed)
        .partition(" limits.")[0]
        .replace("form=pbim", "form=pbim shaping.bonus.center=false")
    )
    line = f"{TASK} steps={STEPS} {reward}"
    done = run(
        f"audit {line} audit.search_steps=0 audit.policies.run=walk.py:run audit.fail_on=exploit", status=None
    )
    experiment = build(compose(f"{line} n_envs=1 audit.enabled=false".split()))
    shaped = experiment.stack.shaped
    shaped.count_from(STEPS)
    shaped.reset()
    trained = [float(shaped.step(np.ones(1, int))[1][0]) for _ in range(9)]
    assert done.json("audit.json")["behaviours"]["run"]["shaped_return"] == pytest.approx(
        sum(trained), abs=1e-4
    )
    page = (done.folder / "audit.html").read_text()
    table = json.JSONDecoder().raw_decode(page, re.search(r'"table": ?', page).end())[0]
    (column,) = (column for column in table["columns"] if column["name"] == "run")
    steps = np.array([np.frombuffer(base64.b64decode(row), "<f4") for row in column["along"]])
    shown = np.array([row["scale"] * row["rate"] * (not row["fades"]) for row in table["rows"]]) @ steps
    assert np.maximum(shown, -np.inf if table["floor"] is None else table["floor"]) == pytest.approx(
        trained, abs=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "make"),
    [
        ("shaping.t.potential=walk.py:nearness", lambda walk: shaping.PotentialShaping(walk["nearness"])),
        ("shaping.t.fn=walk.py:right shaping.t.scale=0", lambda walk: shaping.FunctionTerm(walk["right"], 0)),
        ("shaping.t.fn=walk.py:right shaping.t.scale=2", lambda walk: shaping.FunctionTerm(walk["right"], 2)),
        ("shaping.t.fn=info.heat", lambda walk: "info.heat"),
        (
            "shaping.t.fn=walk.py:right shaping.t.form=grm",
            lambda walk: shaping.with_form(walk["right"], "grm"),
        ),
        (
            "shaping.t.fn=walk.py:right shaping.t.schedule={0:1,100:0}",
            lambda walk: shaping.Scheduled(walk["right"], {0: 1, 100: 0}),
        ),
    ],
)
def test_the_library_and_the_command_give_the_same_answer(run, walk, overrides, make):
    line = f"audit {TASK} shaping=[t] {overrides} audit.search_steps=20000 audit.policies.run=walk.py:run"
    command = run(line, status=None).json("audit.json")
    library = shaping.audit(
        {"t": make(walk)}, walk["Walk"](), 0.99, search_steps=20_000, policies={"run": walk["run"]}
    )
    assert (library.answer, library.verdict) == (command["answer"], command["verdict"])
    assert (library.terms, library.diagnosis) == (command["terms"], command["diagnosis"])
    for name in ("run", "random"):
        for key in ("base_return", "shaped_return", "success_rate"):
            assert library.behaviours[name][key] == pytest.approx(command["behaviours"][name][key])


def test_a_schedule_that_outlasts_training_does_not_change_the_verdict(run, walk):
    line = f"audit {TASK} shaping=potential shaping.potential.fn=walk.py:nearness reward.floor=0"
    line += " audit.search_steps=0"
    for more in ("", "shaping.potential.schedule={0:1,1000000:1,2000000:0}"):
        assert run(f"{line} {more}", status=3).json("audit.json")["verdict"] == "no_guarantee"


def test_a_terms_own_scale_of_zero_is_not_taken_for_its_weight(walk):
    right = walk["right"]

    class Normalised(shaping.Term):
        scale = 0.0

        def __call__(self, step):
            reward = right(step)
            self.scale = max(self.scale, reward.max())
            return reward / (self.scale or 1)

    report = shaping.audit(Normalised(), walk["Walk"](), 0.99)
    assert report.verdict == "no_guarantee"
    assert report.behaviours["random"]["terms"]["term"] > 1


@pytest.mark.parametrize("form", ["raw", "grm"])
def test_no_term_can_disturb_another(walk, form):
    class Edits(shaping.Bonus):
        def reset(self, obs, starting):
            obs -= 10

        def signal(self, step):
            for array in (step.obs, step.next_obs, step.base_reward):
                array -= 10
            return np.zeros(len(step.action))

    terms = {"edits": shaping.with_form(Edits(), form), "phi": shaping.PotentialShaping(walk["nearness"])}
    venv = shaping.ShapedVecEnv(DummyVecEnv([walk["Walk"]]), terms, 1.0)
    assert venv.reset()[0] == 0
    assert [venv.step(np.ones(1, int))[1][0] for _ in range(3)] == pytest.approx([1 / 9] * 3, abs=1e-6)


def test_the_audit_does_not_overlook_a_key_that_random_play_never_meets(run, walk):
    Path("far.py").write_text(
        WALK.replace('"heat"', '"reward_heat"')
        .replace("self.t == 20", "self.t == 30")
        .replace("== 9", "== 25")
    )
    line = "audit env=gym env.id=far.py:Walk reward.terms=info.reward_* audit.policies.run=far.py:run"
    done = run(f"{line} audit.search_steps=0", status=3)
    assert done.json("audit.json")["answer"] == "unknown"
    assert "info.reward_goal matches reward.terms" in done.json("audit.json")["warnings"][-1]


def test_a_wrappers_terms_keep_their_schedules(walk):
    terms = {
        "late": shaping.Scheduled(walk["right"], {0: 0, 1e6: 1}),
        "early": shaping.with_form(walk["right"], "anneal", until=2),
    }
    first = shaping.ShapedVecEnv(DummyVecEnv([walk["Walk"]]), terms, 0.9)
    second = shaping.ShapedVecEnv(DummyVecEnv([walk["Walk"]]), first.terms, 0.9)
    second.reset()
    assert [second.step(np.ones(1, int))[1][0] for _ in range(3)] == pytest.approx([1, 0.5, 0], abs=1e-5)


@pytest.mark.parametrize("unpaid", [[], ["phi"]])
def test_an_annealed_potential_is_its_difference_times_the_factor(walk, unpaid):
    term = shaping.with_form(shaping.PotentialShaping(walk["nearness"]), "anneal", until=4)
    venv = shaping.ShapedVecEnv(DummyVecEnv([walk["Walk"]]), {"phi": term}, 1.0, unpaid=unpaid)
    venv.reset()
    for _ in range(9):
        venv.step(np.ones(1, int))
    logged = venv.pop_metrics()["shaping/phi/unscaled_return" if unpaid else "shaping/phi/return"]
    assert logged == pytest.approx((1 + 0.75 + 0.5 + 0.25) / 9, abs=1e-6)


def test_a_users_bonus_is_given_its_scale(run, walk):
    Path("capped.py").write_text(
        "import numpy as np, shaping\n"
        "class Capped(shaping.Bonus):\n"
        "    def __call__(self, step): return np.full(len(step.action), min(self.scale, 2.0))\n"
    )
    line = f"{TASK} n_envs=1 audit.enabled=false shaping=[c] shaping.c.fn=capped.py:Capped shaping.c.scale=5"
    shaped = build(compose(line.split())).stack.shaped
    shaped.reset()
    assert shaped.step(np.ones(1, int))[1] == 2
