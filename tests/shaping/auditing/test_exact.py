import itertools
import random

import gymnasium as gym
import numpy as np
import pytest

from shaping import (
    DiscountMismatch,
    FiniteMDP,
    PotentialShaping,
    Progress,
    ShapingError,
    StalePotential,
    TerminalMismatch,
    audit,
)

TABLES = [
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"is_slippery": False}),
    ("CliffWalking-v1", {}),
    ("CliffWalkingSlippery-v1", {}),
    ("Taxi-v4", {}),
    ("Taxi-v4", {"is_rainy": True}),
]
LAKE = gym.make("FrozenLake-v1")


def phi(obs):
    return 2 + np.sin(obs)


def by_hand(step, dtype=float):
    return dtype(0.95) * phi(step.next_obs).astype(dtype) * ~step.terminated - phi(step.obs).astype(dtype)


def checks(report):
    return [report.checks[name] for name in ("form", "terminal", "discount")]


@pytest.mark.parametrize(("name", "options"), TABLES)
@pytest.mark.parametrize("time_limit", ["bootstrap", "terminate"])
def test_each_flaw_fails_its_own_check(name, options, time_limit):
    def judged(term):
        return audit(term, gym.make(name, **options), 0.95, time_limit=time_limit)

    report = judged(by_hand)
    assert (report.verdict, report.regret, report.levels) == ("guaranteed", 0, [name])
    assert checks(judged(TerminalMismatch(phi))) == [True, False, True]
    report = judged(DiscountMismatch(phi, 0.8))
    assert (checks(report), report.implied_discount) == ([True, True, False], pytest.approx(0.8))


def test_progress_and_a_bonus_for_an_action():
    report = audit(Progress(phi), LAKE, 0.95)
    assert (checks(report), report.implied_discount) == ([True, False, False], 1)
    assert checks(audit(lambda step: step.action == 0, LAKE, 0.95)) == [False, None, None]


def test_float32_rounding_is_forgiven_and_a_tiny_bonus_is_not():
    assert audit(lambda step: by_hand(step, np.float32), LAKE, 0.95).verdict == "guaranteed"
    assert audit(lambda step: by_hand(step) + 1e-5 * (step.action == 0), LAKE, 0.95).verdict == "kept_here"


def two_goals(second_step):
    """Goal 1 pays 0 and goal 2 pays 100."""
    moves = np.zeros((3, 2, 3))
    moves[0, 0, 1] = moves[0, 1, 2] = 1
    return FiniteMDP.from_arrays(moves, [[0, 100], [0, 0], [0, 0]], terminal=[1, 2], horizon=second_step)


@pytest.mark.parametrize(
    ("gamma", "verdict"), [(10 / 99 - 1e-3, "kept_here"), (10 / 99, "changed"), (0.5, "changed")]
)
def test_two_goals_flip_where_grzes_says_and_ties_count(gamma, verdict):
    report = audit(TerminalMismatch(lambda obs: np.array([0, 1000, 10])[obs]), two_goals(None), gamma)
    assert (report.verdict, report.regret) == (verdict, 100 * (verdict == "changed"))
    assert report.checks["terminal"] is False


def test_equal_terminal_potentials_are_accepted_under_a_fixed_horizon_only():
    term = TerminalMismatch(lambda obs: np.array([3, 7, 7])[obs])
    assert audit(term, two_goals(1), 0.9, time_limit="terminate").verdict == "guaranteed"
    moves = [[[0, 1, 0], [0, 0, 1]], [[0, 0, 1]] * 2, [[0, 0, 1]] * 2]
    assert (
        audit(term, FiniteMDP.from_arrays(moves, np.zeros((3, 2)), terminal=[2]), 0.9).verdict == "kept_here"
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("horizon", [None, 3])
def test_regret_and_the_safe_scale_agree_with_trying_every_policy(seed, horizon):
    rng = np.random.default_rng(seed)
    moves = rng.multinomial(2, [1 / 3] * 3, (3, 2)) / 2
    base, bonus = rng.integers(3, size=(3, 2)), rng.integers(4, size=(3, 2))
    start, states = rng.dirichlet([1] * 3), np.arange(3)

    def value(plan, rewards):
        if horizon is None:
            return start @ np.linalg.solve(np.eye(3) - 0.9 * moves[states, plan[0]], rewards[states, plan[0]])
        values = np.zeros(3)
        for policy in plan:
            values = rewards[states, policy] + 0.9 * moves[states, policy] @ values
        return start @ values

    plans = np.array(list(itertools.product(range(2), repeat=3 * (horizon or 1)))).reshape(
        -1, horizon or 1, 3
    )
    plain, extra = (np.array([value(plan, rewards) for plan in plans]) for rewards in (base, bonus))

    def regret(scale):
        total = plain + scale * extra
        return plain.max() - plain[total > total.max() - 1e-11].min()

    mdp = FiniteMDP.from_arrays(moves, base, start, horizon=horizon)
    report = audit(lambda step: bonus[step.obs, step.action], mdp, 0.9, time_limit="terminate")
    assert report.regret == pytest.approx(regret(1), abs=1e-9)
    if report.safe_scale:
        assert regret(report.safe_scale) < 1e-9 < regret(report.safe_scale * 1.02)


def test_the_witness_replays_on_the_upstream_environment():
    env = gym.make("Taxi-v4")
    witness = audit(lambda step: 3.0 * (step.action == 1), env, 0.95).witness
    assert set(witness["exploit"]["loop"]["actions"]) == {1}
    for episode in (witness["optimum"], witness["exploit"]):
        env.reset()
        env.unwrapped.s = episode["states"][0]
        states, rewards, *_ = zip(*map(env.step, episode["actions"]), strict=True)
        assert (list(states), sum(rewards)) == (episode["states"][1:], episode["base_return"])


SEEN = {"calls": 0}


def counts_its_calls(step):
    SEEN["calls"] += 1
    return by_hand(step) + 0.01 * SEEN["calls"]


@pytest.mark.parametrize(
    "term",
    [
        counts_its_calls,
        lambda step: by_hand(step) + np.random.random(len(step.action)),
        lambda step: by_hand(step) + random.random(),
        lambda step: step.next_obs - step.next_obs.mean(),
        StalePotential(phi, 0.9),
    ],
)
def test_state_and_randomness_are_detected_and_left_untouched(term):
    before = random.getstate(), np.random.get_state()[1].tolist()
    report = audit(term, LAKE, 0.95)
    assert (report.keeps_state, report.regret) == (True, None)
    assert report.verdict in ("no_guarantee", "not_refuted")
    assert (SEEN["calls"], before) == (0, (random.getstate(), np.random.get_state()[1].tolist()))


def test_zeroing_at_a_cut_is_wrong_only_where_the_learner_bootstraps():
    def zeroed_at_any_end(step):
        return 0.95 * phi(step.next_obs) * ~(step.terminated | step.truncated) - phi(step.obs)

    report = audit(zeroed_at_any_end, LAKE, 0.95)
    assert (report.verdict, report.checks["terminal"]) == ("no_guarantee", False)
    assert audit(zeroed_at_any_end, LAKE, 0.95, time_limit="terminate").verdict == "guaranteed"


def test_a_sum_is_solved_as_a_whole():
    halves = {"a": lambda step: step.action * 1.0, "b": lambda step: by_hand(step) - step.action}
    assert audit(halves, LAKE, 0.95).verdict == "guaranteed"
    assert audit({"a": halves["a"], "safe": PotentialShaping(phi)}, LAKE, 0.95).verdict == "changed"


def test_limits():
    report = audit(by_hand, gym.make("Taxi-v4"), 0.95, max_states=100)
    assert report.verdict == "not_refuted"
    assert "more than 100" in report.notes[0]
    assert audit(PotentialShaping(phi), LAKE, 1, time_limit="terminate").regret == 0
    with pytest.raises(ShapingError, match="infinite"):
        audit(by_hand, gym.make("CliffWalking-v1"), 1)
    broken = gym.make("FrozenLake-v1")
    broken.unwrapped.P[4][2] = broken.unwrapped.P[4][2][:2]
    with pytest.raises(ShapingError, match="state 4, action 2"):
        audit(by_hand, broken, 0.95)


def test_a_wrapper_that_changes_the_task_is_not_judged_by_the_table():
    report = audit(by_hand, gym.wrappers.ClipReward(gym.make("CliffWalking-v1"), -2, 2), 0.95)
    assert (report.verdict, report.regret) == ("not_refuted", None)
    assert "ClipReward" in report.warnings[0]


def test_a_wrapper_that_random_play_cannot_notice_is_not_trusted_either():
    env = gym.wrappers.TransformReward(gym.make("FrozenLake8x8-v1"), lambda reward: 100 * reward)
    assert audit(lambda step: np.full(len(step.action), 0.02), env, 0.99).regret is None


def test_a_time_limit_counts_however_it_was_added():
    made = gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=8)
    by_wrapper = gym.wrappers.TimeLimit(type(made.unwrapped)(is_slippery=False), 8)
    regrets = [
        audit(lambda step: np.full(len(step.action), 0.02), env, 0.99, time_limit="terminate").regret
        for env in (made, by_wrapper)
    ]
    assert regrets == pytest.approx([0.99**5 - 0.99**7] * 2)


def test_zeroing_at_a_cut_is_found_far_from_the_start():
    def aboard(obs):
        return 10.0 * (obs // 4 % 5 == 4)

    def term(step):
        return 0.95 * aboard(step.next_obs) * ~(step.terminated | step.truncated) - aboard(step.obs)

    assert audit(term, gym.make("Taxi-v4"), 0.95).checks["terminal"] is False
