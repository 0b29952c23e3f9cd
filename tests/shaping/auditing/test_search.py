"""On the track, at γ = 0.9, the goal is four steps away and worth 0.9³.

A bonus of b a step is worth 10 b to a policy that never arrives, and 3.439 b to one that hurries.
So it can be exploited from b = 0.9³ / (10 − 3.439) = 1/9 up.
"""

import runpy
from contextlib import nullcontext
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from shaping import FiniteMDP, PotentialShaping, ShapingError, Term, audit
from shaping.auditing.search.arena import Arena
from shaping.auditing.search.climbing import Climber, Goal
from shaping.auditing.search.gradient import ascend
from shaping.auditing.search.league import League
from shaping.auditing.search.policies import Linear
from shaping.auditing.subject import Subject
from shaping.exact.tables import TableEnv

pytestmark = pytest.mark.slow
TRACK = runpy.run_path(str(Path(__file__).parents[2] / "data" / "track.py"))
GAMMA, BEST, STEPS = 0.9, 0.9**3, 4000


def track(**options):
    return gym.wrappers.TimeLimit(TRACK["Track"](**options), 20)


def alive(amount):
    return lambda step: amount * step.info["alive"]


def search(terms, env=None, **options):
    return audit(terms, env or track(), GAMMA, **{"search_steps": STEPS} | options)


def test_an_exploit_has_the_worked_values_the_guilty_term_and_a_scale_that_is_safe():
    def huge(step):
        return 1e6 * (GAMMA * step.next_obs[:, 0] * ~step.terminated - step.obs[:, 0])

    declared = PotentialShaping(lambda obs: obs[:, 0])
    report = search({"huge": huge, "alive": alive(0.5), "effort": TRACK["effort"], "declared": declared})
    exploit = report.exploit
    honest, tempted = exploit["best_for_base"], exploit["best_for_shaped"]
    assert (report.verdict, exploit["found"]) == ("no_guarantee", True)
    assert (honest["base_value"], honest["base_return"], tempted["base_value"]) == (pytest.approx(BEST), 1, 0)
    assert tempted["shaped_value"] == pytest.approx(5, abs=0.011)
    assert [exploit["loss"], *exploit["interval"]] == pytest.approx([BEST] * 3)
    assert exploit["blame"] == pytest.approx({"huge": 0, "alive": 1, "effort": 0}, abs=0.002)
    assert "never finishes" in str(report)
    assert 0.5 / 9 < 0.5 * exploit["safe_scale"] < 1 / 9
    assert report.repair.startswith(f"multiply alive by {exploit['safe_scale']:g}")
    assert exploit["steps"] <= 1.05 * STEPS

    env = track()
    env.reset(seed=exploit["seed"])
    assert [env.step(action)[1] for action in honest["episode"]["actions"]] == [0, 0, 0, 1]


def test_two_terms_that_each_tempt_are_both_lowered_and_an_innocent_one_is_not():
    exploit = search({"a": alive(0.6), "b": alive(0.4), "effort": TRACK["effort"]}).exploit
    assert exploit["blame"] == pytest.approx({"a": 0.6, "b": 0.4, "effort": 0}, abs=0.002)
    factors = exploit["repair"]["factors"]
    assert (list(factors), exploit["safe_scale"]) == (["a", "b"], None)
    assert 0.6 * factors["a"] + 0.4 * factors["b"] < 1 / 9


class Furthest(Term):
    """The difference of a potential of history, which grows for as long as the point runs the wrong way."""

    def reset(self, obs, starting):
        self.most = np.where(starting, 0.0, getattr(self, "most", 0.0))

    def __call__(self, step):
        before, self.most = self.most, np.maximum(self.most, -step.next_obs[:, 0])
        return 1000 * (GAMMA * self.most * ~step.terminated - before)


@pytest.mark.parametrize("time_limit", ["bootstrap", "terminate"])
@pytest.mark.parametrize(
    "term",
    [
        alive(0.1),
        TRACK["effort"],
        Furthest(),
        lambda step: 1e6 * (GAMMA * step.next_obs[:, 0] ** 2 * ~step.terminated - step.obs[:, 0] ** 2),
    ],
    ids=["just below a ninth", "effort", "history", "potential"],
)
def test_a_harmless_term_raises_no_alarm(term, time_limit):
    report = search(term, time_limit=time_limit)
    assert report.verdict == audit(term, track(), GAMMA, time_limit=time_limit).verdict
    assert (report.exploit["found"], report.exploit["learned"]) == (False, True)
    assert "No exploit found" in str(report)


def test_a_flaw_that_the_probes_never_meet_corrects_their_verdict():
    def charge(step):
        return -5.0 * (step.next_obs[:, 0] >= 4.6)

    far = track(goal=4.6)
    assert audit(charge, far, 0.99).verdict == "not_refuted"
    report = audit(charge, far, 0.99, search_steps=STEPS)
    assert (report.verdict, report.exploit["found"]) == ("no_guarantee", True)


def test_a_function_whose_state_shows_only_late_is_not_taken_for_stateless():
    paid = []

    def once(step):
        """It pays far down the track, and only once, so sharing its state would hide it."""
        there = (step.next_obs[:, 0] < -4.7) & (not paid)
        paid.extend(np.flatnonzero(there))
        return 100.0 * there

    exploit = search(once).exploit
    assert exploit["found"]
    assert sum(exploit["best_for_shaped"]["episode"]["rewards"]["term"]) == 100
    assert paid == []


def test_a_search_that_never_learns_the_task_does_not_reassure():
    report = search(alive(5), track(goal=8))
    assert (report.exploit["found"], report.exploit["learned"]) == (False, False)
    assert "never learned the task" in str(report)
    assert "No exploit found" not in str(report)


def test_the_answer_depends_on_neither_the_cores_nor_the_global_generator():
    def noisy(step):
        return np.random.normal(0.5, 0.1, len(step.action))

    np.random.seed(1)
    one, drawn = search(noisy), np.random.random()
    assert search(noisy, processes=2).exploit == one.exploit
    assert drawn == np.random.RandomState(1).random()


def test_a_simulator_that_ignores_its_seed_is_named():
    rng = np.random.default_rng(0)
    report = search(alive(0.5), gym.wrappers.TransformReward(track(), lambda r: r + rng.normal(0, 0.01)))
    assert report.exploit["found"]
    assert any("The same seed and actions gave other rewards" in note for note in report.notes)


@pytest.mark.parametrize(
    ("space", "push"),
    [
        (gym.spaces.Discrete(3, start=-1), lambda action: action),
        (gym.spaces.MultiDiscrete([2, 3], start=[0, -1]), lambda action: action.prod()),
        (gym.spaces.MultiBinary(2), lambda action: action[0] - action[1]),
        (gym.spaces.Box(-2, 2, (1, 2), int), lambda action: action.sum() / 4),
        (gym.spaces.Box(-np.inf, np.inf, (1,)), lambda action: action[0].clip(-1, 1)),
    ],
)
def test_each_kind_of_action_with_a_dict_observation(space, push):
    def act(action):
        assert action in space
        return [push(action)]

    parts = gym.spaces.Dict(x=TRACK["Track"].observation_space, side=gym.spaces.Discrete(2))
    env = gym.wrappers.TransformObservation(track(), lambda x: {"x": x, "side": int(x[0] > 0)}, parts)
    assert search(alive(0.5), gym.wrappers.TransformAction(env, act, space)).exploit["found"]


def moving(speed):
    return lambda obs: np.full((len(obs), 1), speed, np.float32)


@pytest.mark.parametrize(
    ("bonus", "speed", "diagnosis"),
    [(0.5, 0, "reward_prefers_it"), (0.05, 0, "learner_stuck"), (0.5, 1, "nothing_better")],
)
@pytest.mark.parametrize("rivals", [{}, {"rival": moving(1)}], ids=["searched", "a rival alone"])
def test_an_agents_diagnosis(bonus, speed, diagnosis, rivals):
    policies = {"mine": moving(speed), **rivals}
    report = search(alive(bonus), policies=policies, search_steps=0 if rivals else STEPS)
    assert report.diagnosis == diagnosis
    assert report.agent["agent"]["base_value"] == pytest.approx(BEST * speed)
    assert report.agent["rival"]["base_return"] == 1


@pytest.mark.parametrize(("bonus", "diagnosis"), [(0.1, "reward_prefers_it"), (0.001, "learner_stuck")])
def test_where_the_task_is_solved_the_rival_is_its_optimum(bonus, diagnosis):
    lake, up = gym.make("FrozenLake-v1", is_slippery=False), {"up": lambda obs: np.full(len(obs), 3)}
    report = audit(lambda step: bonus * (step.action == 3), lake, GAMMA, policies=up)
    assert (report.diagnosis, report.exploit) == (diagnosis, None)
    assert report.agent["rival"]["base_value"] == pytest.approx(GAMMA**5)


@pytest.mark.parametrize("seed", range(4))
def test_a_table_as_a_black_box_agrees_with_its_exact_audit(seed):
    rng = np.random.default_rng(seed)
    moves, bonus = np.eye(6)[rng.integers(6, size=(6, 3))], rng.normal(0, 0.05 + 5 * (seed % 2), (6, 3))
    mdp = FiniteMDP.from_arrays(moves, rng.normal(size=(6, 3)), horizon=60)

    def term(step):
        return bonus[step.obs, step.action]

    exact, exploit = audit(term, mdp, GAMMA), search(term, TableEnv(mdp)).exploit
    assert exploit["loss"] == pytest.approx(exact.regret, abs=1e-6)
    assert exploit["found"] == (exact.regret > 0.1 * exploit["range"]) == seed % 2


def test_no_search_is_made_unasked_or_where_the_verdict_is_a_proof():
    assert audit(alive(0.5), track(), GAMMA).exploit is None
    assert search(PotentialShaping(lambda obs: obs[:, 0])).exploit is None
    assert search(lambda step: step.action == 3, gym.make("FrozenLake-v1")).exploit is None


@pytest.mark.parametrize(
    "options",
    [{"search_steps": -1}, {"search_steps": "many"}, {"processes": 0}, {"policies": {"mine": 1}}],
    ids=str,
)
def test_bad_input_is_named(options):
    with pytest.raises(ShapingError, match=next(iter(options))):
        search(alive(1), **options)


class Target(gym.Env):
    """A point is steered to a random place. With `edge`, the second control ends the episode at a touch."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,), float), gym.spaces.Box(-1, 1, (2,))

    def __init__(self, edge=False):
        self.edge = edge

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.offset = self.np_random.uniform(-3, 3, 2)
        return self.offset, {}

    def step(self, action):
        self.offset = (self.offset + 0.3 * action).clip(-9, 9)
        return self.offset, -np.abs(self.offset).sum(), bool(self.edge and abs(action[1]) > 0.01), False, {}


def arena_on(env):
    subject = Subject(
        lambda: nullcontext(gym.wrappers.TimeLimit(env, 20)), lambda _: [], GAMMA, "bootstrap", 20
    )
    arena = Arena({}, subject, {}, None, seed=0)
    arena.start(1)
    return arena


def test_the_gradient_comes_near_the_best_policy_for_random_targets():
    arena = arena_on(Target())
    idle = Linear.constant(arena.body, np.zeros(2))
    best = Linear(-30 * np.array([1.0, 0, 0, 0, 0, 1, 0, 0]))  # Full speed towards the target.
    found = ascend(arena, idle, np.ones(1), False, 15_000)[-1]
    nothing, learned, most = (entry.base for entry in League(arena, 30).enter([idle, found, best]))
    assert learned > nothing + 0.85 * (most - nothing) > nothing


def test_a_control_that_ends_the_episode_at_a_touch_is_also_left_alone():
    arena = arena_on(Target(edge=True))
    policies = Climber(arena, np.ones(1)).propose(Goal(np.ones(1)), None, 1000, 0.5)
    moved = np.array([policy.weights.reshape(2, -1).any(axis=1) for policy in policies]).tolist()
    assert [True, False] in moved and [True, True] in moved
    assert Climber(arena_on(Target()), np.ones(1)).bears_noise
