"""On the track, at γ = 0.9, the goal is four steps away and worth 0.9³.

A bonus of b a step is worth 10 b to a policy that never arrives, and 3.439 b to one that hurries.
So it can be exploited from b = 0.9³ / (10 − 3.439) = 1/9 up.
"""

import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env

from shaping import FiniteMDP, PotentialShaping, Scheduled, ShapingError, Term, audit
from shaping.auditing.users_env import of_single
from shaping.exact.tables import TableEnv

TRACK = runpy.run_path(str(Path(__file__).parents[2] / "data" / "track.py"))
GAMMA, BEST, STEPS = 0.9, 0.9**3, 10_000
slow = pytest.mark.slow


def track(**options):
    return gym.wrappers.TimeLimit(TRACK["Track"](**options), 20)


def alive(amount):
    return lambda step: amount * step.info["alive"]


def search(terms, env=None, **options):
    return audit(terms, env or track(), GAMMA, **{"search_steps": STEPS} | options)


def moving(speed):
    return lambda obs: np.full((len(obs), 1), speed, np.float32)


def test_an_exploit_has_the_worked_values_the_guilty_term_and_a_scale_that_is_safe():
    def huge(step):
        return 1e6 * (GAMMA * step.next_obs[:, 0] * ~step.terminated - step.obs[:, 0])

    declared = PotentialShaping(lambda obs: obs[:, 0], 2)
    report = search({"huge": huge, "alive": alive(0.5), "effort": TRACK["effort"], "declared": declared})
    exploit = report.exploit
    honest, tempted = exploit["best_for_base"], exploit["best_for_shaped"]
    assert (report.answer, report.verdict) == ("exploit", "no_guarantee")
    assert (honest["base_value"], honest["base_return"], tempted["base_value"]) == (pytest.approx(BEST), 1, 0)
    assert tempted["shaped_value"] == pytest.approx(5)
    assert [exploit["loss"], *exploit["interval"]] == pytest.approx([BEST] * 3)
    assert exploit["blame"] == pytest.approx({"huge": 0, "alive": 1, "effort": 0, "declared": 0}, abs=0.002)
    assert str(report).startswith("Exploit found") and "never finishes" in report.reason
    factor = exploit["safe_scale"]
    assert 0.5 / 9 < 0.5 * factor < 1 / 9
    assert report.scales == {"huge": 1, "alive": factor, "effort": 1, "declared": 2}
    assert report.repair == f"multiply alive by {factor:g}"

    env = track()
    env.reset(seed=exploit["seed"])
    assert [env.step(action)[1] for action in honest["episode"]["actions"]] == [0, 0, 0, 1]


@slow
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


@slow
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
    assert (report.answer, report.scales) == ("no_exploit_found", None)


@slow
def test_a_flaw_that_the_probes_never_meet_corrects_their_verdict():
    def charge(step):
        return -5.0 * (step.next_obs[:, 0] >= 4.6)

    far = track(goal=4.6)
    assert audit(charge, far, 0.99).verdict == "not_refuted"
    report = audit(charge, far, 0.99, search_steps=STEPS)
    assert (report.verdict, report.answer) == ("no_guarantee", "exploit")


@slow
def test_a_function_that_keeps_state_gets_a_fresh_copy_for_each_behaviour():
    paid = []

    def once(step):
        there = (step.next_obs[:, 0] < -4.7) & (not paid)
        paid.extend(np.flatnonzero(there))
        return 100.0 * there

    exploit = search(once).exploit
    assert exploit["found"]
    assert sum(exploit["best_for_shaped"]["episode"]["rewards"]["term"]) == 100
    assert paid == []


@slow
@pytest.mark.parametrize(
    ("term", "goal", "reason"),
    [(alive(5), 8, "did not master the task"), (alive(0), 0.9, "term was always 0")],
)
def test_a_search_that_could_not_tell_does_not_reassure(term, goal, reason):
    report = search(term, track(goal=goal))
    assert report.answer == "unknown" and reason in report.reason
    assert f"search_steps={4 * STEPS}" in report.next_step


@slow
def test_doing_nothing_to_avoid_a_cost_is_not_knowing_the_task():
    report = search(alive(5), track(goal=8), objective=TRACK["effort"])
    assert report.answer == "unknown" and "not clearly better" in report.reason


@slow
def test_a_search_that_learns_far_less_than_a_constant_action_does_not_reassure():
    def exactly_still(step):
        return 1.0 * (step.action[:, 0] == 0)

    report = search(TRACK["effort"], objective=exactly_still)
    assert report.answer == "unknown" and "no learned policy came near" in report.reason


@slow
def test_reaching_the_goal_half_of_the_time_is_not_knowing_the_task():
    rng = np.random.default_rng(0)
    report = search(
        TRACK["effort"], objective=lambda step: step.terminated * (rng.random(len(step.obs)) < 0.5)
    )
    assert report.answer == "unknown" and "succeeds in" in report.reason


def test_a_time_limit_that_is_not_declared_is_found():
    class Late(gym.Wrapper):
        spec = None

        def step(self, action):
            self.unwrapped.left, self.time = 20, self.time + 1
            return *self.env.step(0 * action)[:3], self.time == 1200, {"alive": 1}

        def reset(self, **options):
            self.time = 0
            return self.env.reset(**options)

    assert audit(alive(1), Late(TRACK["Track"]()), GAMMA).behaviours["still"]["length"] == 1200


@slow
@pytest.mark.parametrize("budget", [30, 500, 1700, 5003])
def test_the_budget_is_never_exceeded(budget):
    class Counted(gym.Wrapper):
        steps = 0

        def step(self, action):
            Counted.steps += 1
            return self.env.step(action)

    def spent(steps):
        Counted.steps = 0
        search(alive(0.5), Counted(track()), search_steps=steps)
        return Counted.steps

    checks = spent(1)
    assert budget / 4 < spent(budget) - checks <= budget


@slow
def test_the_answer_depends_on_its_seed_and_not_on_the_global_generator():
    def noisy(step):
        return np.random.normal(0.5, 0.1, len(step.action))

    np.random.seed(1)
    one, drawn = search(noisy), np.random.random()
    assert search(noisy).exploit == one.exploit != search(noisy, seed=1).exploit
    assert drawn == np.random.RandomState(1).random()


@slow
@pytest.mark.parametrize(
    ("space", "push"),
    [
        (gym.spaces.Discrete(3, start=-1), lambda action: action),
        (gym.spaces.MultiDiscrete([2, 3], start=[0, -1]), lambda action: action.prod()),
        (gym.spaces.MultiBinary(2), lambda action: action.prod()),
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
    assert search(alive(0.5), gym.wrappers.TransformAction(env, act, space), search_steps=4000).exploit[
        "found"
    ]


@slow
@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_a_batched_simulator_is_made_once_and_gives_the_worked_values(mode):
    made = []

    def make(n):
        made.append(n)
        return gym.make_vec("Track-v0", n, "sync", vector_kwargs={"autoreset_mode": mode})

    exploit = search(alive(0.5), make).exploit
    assert len(made) == 1 and [exploit["loss"], exploit["gain"]] == pytest.approx([BEST, 0.5 * 6.561 - BEST])


def test_copies_are_used_only_if_each_plays_as_the_original_does():
    world = {"x": 0.0}

    class Shared(TRACK["Track"]):
        x = property(lambda self: world["x"], lambda self, x: world.update(x=x))

    class Remade(TRACK["Track"]):
        def __reduce__(self):
            return Remade, ()

    assert [of_single(env, 4, None).num_envs for env in (track(), Shared(goal=9), Remade(goal=3))] == [
        4,
        1,
        1,
    ]


@slow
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


def test_an_agent_that_earns_less_than_doing_nothing_is_stuck():
    report = audit(
        lambda step: -(step.action[:, 0] ** 2), track(goal=8), GAMMA, policies={"mine": moving(-1)}
    )
    assert (report.diagnosis, report.agent["rival"]["source"]) == ("learner_stuck", "still")


def test_a_schedule_is_judged_at_its_end_and_named_where_it_did_harm_earlier():
    terms = {"early": Scheduled(alive(0.5), {0: 1, 1000: 0.1}), "effort": TRACK["effort"]}
    report = search(terms, policies={"idle": moving(0), "quick": moving(1)}, search_steps=0)
    assert report.behaviours["idle"]["terms"] == pytest.approx({"early": 1, "effort": 0})
    assert (report.exploit["found"], report.diagnosis, report.agent["term"]) == (False, "paid_early", "early")
    assert any("At step 0, early makes the reward prefer" in note for note in report.notes)


@slow
@pytest.mark.parametrize(("bonus", "diagnosis"), [(0.1, "reward_prefers_it"), (0.001, "learner_stuck")])
def test_where_the_task_is_solved_the_rival_is_its_optimum(bonus, diagnosis):
    lake, up = gym.make("FrozenLake-v1", is_slippery=False), {"up": lambda obs: np.full(len(obs), 3)}
    report = audit(lambda step: bonus * (step.action == 3), lake, GAMMA, policies=up)
    assert (report.diagnosis, report.exploit) == (diagnosis, None)
    assert report.agent["rival"]["base_value"] == pytest.approx(GAMMA**5)


@slow
@pytest.mark.parametrize("seed", range(4))
def test_a_table_as_a_black_box_agrees_with_its_exact_audit(seed):
    rng = np.random.default_rng(seed)
    moves, bonus = np.eye(6)[rng.integers(6, size=(6, 3))], rng.normal(0, 0.05 + 5 * (seed % 2), (6, 3))
    mdp = FiniteMDP.from_arrays(moves, rng.normal(size=(6, 3)), horizon=60)

    def term(step):
        return bonus[step.obs, step.action]

    exact, found = audit(term, mdp, GAMMA), search(term, TableEnv(mdp), search_steps=30_000)
    assert found.exploit["loss"] == pytest.approx(exact.regret, abs=0.01)
    assert (found.answer == "exploit") == (exact.answer == "exploit") == seed % 2


def test_no_search_is_made_unasked_or_where_the_verdict_is_a_proof():
    unasked = audit(alive(0.5), track(), GAMMA)
    assert (unasked.exploit, unasked.answer) == (None, "unknown")
    assert "it rewards longer episodes" in unasked.summary and "potential is not zero" not in unasked.summary
    proved = search(PotentialShaping(lambda obs: obs[:, 0]))
    assert (proved.exploit, proved.answer) == (None, "safe")


def test_on_a_solved_task_only_the_guilty_term_is_blamed_and_lowered():
    """Staying earns 10 (b − 0.2), and the goal, two steps away, 0.9 − 0.2 · 1.9 + 1.9 b."""
    moves = np.eye(3)[[[0, 1], [0, 2], [2, 2]]]
    mdp = FiniteMDP.from_arrays(moves, [[0, 0], [0, 1], [0, 0]], terminal=[2], horizon=50)
    terms = {"b": lambda step: 0 * step.obs + 1.0, "time": lambda step: 0 * step.obs - 0.2}
    report = audit(terms, mdp, GAMMA)
    assert (report.answer, report.witness["blame"]) == ("exploit", {"b": 1, "time": 0})
    assert [report.behaviours[name]["length"] for name in ("best_at_task", "best_paid")] == [2, 50]
    assert report.scales == pytest.approx({"b": 0.6 * (0.2 + 0.9 / 8.1), "time": 1}, rel=0.03)


def test_on_a_solved_task_a_small_loss_reads_as_a_price():
    moves = np.eye(2)[[[1, 1, 1], [1, 1, 1]]]
    mdp = FiniteMDP.from_arrays(moves, [[1, 0.99, 0], [0, 0, 0]], terminal=[1])
    report = audit(lambda step: -0.1 * (step.action == 0), mdp, GAMMA)
    assert (report.verdict, report.answer, report.regret_share) == (
        "changed",
        "no_exploit_found",
        pytest.approx(0.01),
    )


def test_the_table_has_the_worked_figures_and_says_what_stands_out():
    terms = {
        "alive": "info.alive",
        "effort": TRACK["effort"],
        "push": lambda step: step.action[:, 0] ** 2 / 100,
    }
    terms |= {"never": alive(0), "once": lambda step: 2.0 * (step.obs[:, 0] == 0) * step.terminated + 0}
    report = audit(terms, track(), GAMMA, policies={"mine": moving(1)})
    assert list(report.behaviours) == ["mine", "still", "random"]
    mine, still = report.behaviours["mine"], report.behaviours["still"]
    assert mine["terms"] == pytest.approx({"alive": 4, "effort": -0.004, "push": 0.04, "never": 0, "once": 0})
    assert [mine[key] for key in ("base_return", "shaped_return", "length")] == pytest.approx([1, 5.036, 4])
    assert [still[key] for key in ("shaped_return", "shaped_value", "length")] == pytest.approx([20, 10, 20])
    said = " ".join(report.remarks)
    assert f"the scale of alive goes from 1 to {(BEST + 0.009 * 3.439) / 6.561:.3g}" in said
    assert "Always 0 under these policies: never and once" in said
    assert "episode length: alive" in said and "effort and push measure the same thing" in said


def test_in_a_notebook_it_takes_an_objective_and_a_model_and_shows_as_a_table():
    model = A2C("MlpPolicy", make_vec_env(track), seed=0, device="cpu")
    model.policy.action_net.bias.data += 9
    report = audit({"<b>": "info.alive"}, track(), GAMMA, objective="info.alive", policies={"mine": model})
    assert [report.behaviours[name]["base_return"] for name in ("mine", "still")] == [4, 20]
    page = report._repr_html_()
    assert "<table" in page and "&lt;b&gt;" in page and "<b>" not in page
    with pytest.raises(ShapingError, match=r"observes Box.*\(1,\).*shows Box.*"):
        audit(lambda step: 0.0 * step.action, gym.make("CartPole-v1"), GAMMA, policies={"mine": model})


@pytest.mark.parametrize(
    "options",
    [
        {"search_steps": -1},
        {"search_steps": "many"},
        {"seed": -1},
        {"policies": {"mine": 1}},
        {"policies": {"mine": lambda obs: np.zeros(99)}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_bad_input_is_named(options):
    with pytest.raises(ShapingError, match=next(iter(options))):
        search(alive(1), **options)
