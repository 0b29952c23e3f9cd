"""On the track, at γ = 0.9, the goal is four steps away and worth 0.9³.

A bonus of b a step is worth 10 b to a policy that never arrives, and 3.439 b to one that hurries.
So it can be exploited from b = 0.9³ / (10 − 3.439) = 1/9 up.
"""

import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from shaping import FiniteMDP, PotentialShaping, ShapingError, Term, audit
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
    ids=str,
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
