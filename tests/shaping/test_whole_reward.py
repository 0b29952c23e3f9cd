"""Schedules, the floor, the objective's scale, the action before, and limits, in both wrappers."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv
from toys import Corridor, Noise, rewards_of, shaped

from shaping import (
    ForgetAnnealed,
    Limit,
    PotentialShaping,
    Scheduled,
    ShapedVecEnv,
    ShapedVectorEnv,
    ShapingError,
    audit,
    with_form,
)


def one(step):
    return np.ones(len(step.action))


def place(obs):
    return 2 * obs[:, 0] + 1


def test_a_schedule_is_linear_between_its_points_and_level_outside():
    venv = shaped(Scheduled(one, {2: 1, 6: 3, 7: -1}), n=1)
    assert rewards_of(venv, 9).ravel().tolist() == [1, 1, 1, 1.5, 2, 2.5, 3, -1, -1]


@pytest.mark.parametrize("schedule", [{5: 0, 2: 1}, {-1: 0}, {}, [0, 1], {0: "high"}, {0: np.nan}])
def test_a_bad_schedule_is_refused(schedule):
    with pytest.raises(ShapingError, match="schedule"):
        Scheduled(one, schedule)


@pytest.mark.parametrize(
    "term", [PotentialShaping(place), with_form(lambda step: step.action, "grm", delay=2)]
)
def test_a_scheduled_potential_still_telescopes(term):
    venv = shaped(Scheduled(term, {0: 0.5, 8: 4.5}), make=partial(Corridor, 5))
    sums = rewards_of(venv, 10).reshape(2, 5) @ 0.9 ** np.arange(5)
    first = np.array([0.5, 3]) * (
        not hasattr(term.potential, "delay")
    )  # The factor at each start, times Φ(s₀).
    assert sums == pytest.approx(-first)
    assert audit(Scheduled(term, {0: 0, 9: 1}), Noise("box"), 0.9).verdict == "guaranteed"


def test_the_audit_judges_a_schedule_at_its_end():
    lake = gym.make("FrozenLake-v1")
    assert audit(Scheduled(one, {0: 0, 1e6: 1}), lake, 0.9).verdict == "changed"
    faded = audit(Scheduled(one, {0: 1, 500: 0}), lake, 0.9)
    assert faded.verdict == "fades" and "ends at step 500" in faded.summary and "changed" in faded.summary


def both_wrappers(terms, **options):
    """What each pays one copy of a task that pays for action 1, and ends after three steps."""

    class Three(Corridor):
        def step(self, action):
            obs, _, *rest = super().step(action)
            return obs, float(action), *rest

    make, actions = partial(Three, 3), np.array([[1], [0], [1], [1], [1], [0]])
    stock = ShapedVecEnv(DummyVecEnv([make]), terms, 0.9, **options)
    gathered = ShapedVectorEnv(
        gym.vector.SyncVectorEnv([make], autoreset_mode="SameStep"), terms, 0.9, **options
    )
    for envs in stock, gathered:
        envs.reset()
        yield [float(envs.step(action)[1][0]) for action in actions], envs.pop_metrics()


def test_the_floor_is_on_all_that_a_step_pays_and_is_logged():
    for paid, metrics in both_wrappers({"cost": lambda step: -one(step)}, objective_scale=3, floor=0.5):
        assert paid == [2, 0.5, 2, 2, 2, 0.5]
        figures = [
            metrics[key] for key in ("train/base_return", "train/shaped_return", "shaping/floor/return")
        ]
        assert (figures, metrics["shaping/floor/share"]) == ([2, 4.5, 1.5], pytest.approx(1 / 3))


def test_the_action_before_is_zero_at_each_start():
    for paid, _ in both_wrappers({"before": lambda step: step.prev_action}, objective_scale=0):
        assert paid == [0, 1, 0, 0, 1, 1]


def test_a_table_cannot_clear_a_term_that_reads_the_action_before():
    report = audit(lambda step: 1.0 * (step.prev_action == 3), gym.make("FrozenLake-v1"), 0.9)
    assert (report.verdict, report.levels) == ("no_guarantee", [])


@pytest.mark.parametrize("floor", [None, 0.5])
def test_replay_holds_todays_weights_and_prices(floor):
    terms = {"ramp": Scheduled(lambda step: step.action - 0.5, {0: 0, 60: 4})}
    limits = {"ones": Limit(lambda step: step.action, max=0.1, every=16)}
    venv = ShapedVecEnv(DummyVecEnv([Noise] * 2), terms, 0.9, floor=floor, limits=limits)
    model = DQN("MlpPolicy", venv, gamma=0.9, buffer_size=200, learning_starts=999, seed=0, device="cpu")
    with pytest.raises(ShapingError, match="ForgetAnnealed"):
        model.learn(8)
    model.learn(120, ForgetAnnealed(venv))
    action, price = model.replay_buffer.actions[:60, :, 0], venv.limits["ones"].price
    truth = np.maximum(action + 4 * (action - 0.5), floor or -9) + price * (action - 0.1)
    assert price < 0 and model.replay_buffer.rewards[:60] == pytest.approx(truth, abs=1e-5)


def priced(steps=400, unit=1.0, **bounds):
    limits = {"limit": Limit(lambda step: unit * step.action, **bounds, every=8)}
    venv = ShapedVecEnv(DummyVecEnv([Noise] * 2), {}, 0.9, limits=limits)
    venv.reset()
    return np.array([venv.step(np.array([0, 1]))[1] for _ in range(steps)]), venv.limits["limit"]


def test_a_slack_limit_charges_nothing():
    paid, limit = priced(min=0.2, max=0.8)
    assert (paid == [0, 1]).all() and (limit.value, limit.price) == (0.5, 0)


def test_a_limit_charges_the_same_in_any_unit():
    assert priced(unit=4000, max=1600)[0] == pytest.approx(priced(max=0.4)[0], rel=1e-5)


@pytest.mark.parametrize(
    ("bounds", "share"), [({"max": 0}, -1), ({"min": 2}, 1), ({"max": -3, "per": "episode"}, -(0.5**0.5))]
)
def test_the_price_of_a_limit_that_cannot_be_met_stops_rising(bounds, share):
    assert priced(**bounds)[1].price == pytest.approx(
        share * 100
    )  # A hundred times the mean reward, per spread.


def test_a_sum_over_episodes_of_any_length_is_measured_without_bias():
    limit = Limit(lambda step: step.terminated, max=9, per="episode", every=512)
    venv, values = (
        ShapedVecEnv(DummyVecEnv([partial(Noise, limit=999)] * 8), {}, 0.9, limits={"ends": limit}),
        [],
    )
    venv.seed(0)
    venv.reset()
    for _ in range(640):
        venv.step(np.ones(8, int))
        values.append(venv.limits["ends"].value)
    assert np.mean(values[128:]) == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("per", ["step", "episode"])
def test_a_constant_quantity_gets_a_sane_price(per):
    venv = shaped(
        one, make=Noise, limits={"time": Limit(lambda step: 0.05 * one(step), max=0.01, per=per, every=8)}
    )
    rewards_of(venv, 600)
    assert -1e4 < venv.limits["time"].price < 0
    assert priced(unit=0, max=0)[1].price == 0
