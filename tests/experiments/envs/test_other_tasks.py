import itertools

import gymnasium as gym
import numpy as np
import pytest

from experiments.envs.minigrid import rules
from experiments.envs.mountaincar import energy
from shaping.envs.sb3 import AsVecEnv

ROUTE = "tfffffflfrtfffffrfftffffrfffff"  # Through the hard maze: toggle, forward, left and right.


@pytest.mark.parametrize("seed", range(4))
def test_mountaincar_equals_upstream(seed, make_task):
    engine, upstream = make_task("env=mountaincar").engine(1, iter([seed])), gym.make("MountainCar-v0")
    obs, rng = upstream.reset(seed=seed)[0], np.random.default_rng(seed)
    assert np.array_equal(engine.reset()[0], obs)
    outcome = [0, False, False]
    while not any(outcome[1:]):
        action = 2 * int(obs[1] > 0) if seed % 2 else int(rng.integers(3))
        obs, *outcome, _ = upstream.step(action)
        assert [value[0] for value in engine.advance(np.array([action]))] == outcome
        assert np.array_equal(engine.observe()[0], obs)
    assert outcome[1] == seed % 2


def test_a_coasting_car_keeps_its_energy(make_task):
    engine = make_task("env=mountaincar").engine(1, itertools.count())
    engine.reset()
    for _ in range(30):
        AsVecEnv(engine).step(np.array([2]))
    energies = np.concatenate([energy(AsVecEnv(engine).step(np.array([1]))[0]) for _ in range(100)])
    assert np.ptp(energies) < 0.1 * energies.mean()


def test_the_screen_changes_on_toggle_and_is_seen_only_in_view(make_task):
    engine = make_task("env=noisy_tv").engine(8, itertools.count())
    before, changes = engine.reset(), 0
    for actions in np.random.default_rng(0).choice([rules.LEFT, rules.TOGGLE, rules.DONE], (100, 8)):
        obs = AsVecEnv(engine).step(actions)[0]
        changed = (obs["screen"] != before["screen"]).any(axis=1) & (
            obs["watching"] & before["watching"] == 1
        )
        assert (actions[changed] == rules.TOGGLE).all()
        assert not obs["screen"][obs["watching"] == 0].any()
        before, changes = obs, changes + changed.sum()
    assert changes > 20


def test_a_screen_that_is_switched_off_stays_dark(make_task):
    engine = make_task("env=noisy_tv env.kwargs.screen=false").engine(8, itertools.count())
    engine.reset()
    seen = [AsVecEnv(engine).step(np.full(8, action))[0] for action in [rules.LEFT, rules.TOGGLE] * 4]
    assert any(obs["watching"].any() for obs in seen) and not any(obs["screen"].any() for obs in seen)


def test_bandit_episodes_follow_the_prior(make_task):
    engine = make_task("env=bandit").engine(4000, itertools.count())
    engine.reset()
    wins = sum(AsVecEnv(engine).step(np.zeros(4000, int))[1] for _ in range(10))
    # Under a uniform prior, every number of wins is as likely as any other.
    assert np.bincount(wins.astype(int)) / 4000 == pytest.approx([1 / 11] * 11, abs=0.02)


def test_exact_scores_of_known_policies(make_task):
    bandit = make_task("env=bandit").exact_scores(lambda obs: np.full((len(obs["step"]), 2), 0.5))
    assert bandit == pytest.approx({"exact_value": 5, "bayes_value": 6.021786, "regret": 1.021786})
    staying = make_task("env=caterpillar").exact_scores(
        lambda obs: np.tile([1.0, 0.0], (len(obs["step"]), 1))
    )
    assert staying == pytest.approx({"exact_value": 420, "bayes_value": 600.0265, "regret": 180.0265})


def test_only_the_screen_counts_as_watching_and_the_hard_maze_can_be_solved(make_task):
    engine = make_task("env=noisy_tv env.id=NoisyTV-Hard-v0").engine(1, itertools.count())
    engine.reset()
    engine._maze.agents[0, :3] = 3, 3, 0  # Facing the first door.
    moves = {"f": rules.FORWARD, "l": rules.LEFT, "r": rules.RIGHT, "t": rules.TOGGLE}
    outcomes = [AsVecEnv(engine).step(np.array([moves[move]])) for move in ROUTE]
    assert not any(obs["watching"][0] for obs, *_ in outcomes[:-1])
    assert outcomes[-1][1][0] == pytest.approx(1 - 0.9 * len(ROUTE) / 200)


def test_without_the_belief_the_policy_sees_its_state_last_action_and_last_reward(make_task):
    task = make_task("env=hint_bandit agent=recurrent_ppo")
    engine = task.engine(200, itertools.count())
    assert not task.view.of(engine.reset())[:, 1:].any()
    hinted = AsVecEnv(engine).step(np.full(200, 8))[0]
    good = hinted["state"] - 1
    assert set(good) == set(range(8))
    assert np.array_equal(task.view.of(hinted), np.column_stack([np.eye(9)[good + 1], [np.eye(10)[8]] * 200]))
    obs, rewards, *_ = AsVecEnv(engine).step((good + np.arange(200) % 2) % 8)
    assert set(rewards[::2]) == {1} and set(rewards[1::2]) == {0, 0.2}
    assert task.view.of(obs)[:, -1] == pytest.approx(rewards)
    assert task.functions()["certainty"](obs)[:2] == pytest.approx([-np.log(2), 0])


def test_exact_scores_of_known_policies_that_remember(make_task):
    def search(obs, parents):  # It tries the arms in turn, and stays on the good one.
        return np.where(obs["step"] == 0, 0, obs["last_action"] + (obs["last_reward"] < 1))

    scores = make_task("env=hint_bandit env.show_belief=false").exact_scores_with_memory(search)
    assert scores == pytest.approx({"exact_value": 15 / 8 + 0.1 * 25 / 8, "bayes_value": 4, "regret": 1.8125})

    seen = [np.zeros(1, bool)]

    def try_once(obs, parents):  # It eats at the bush, and goes back for good if that paid nothing.
        seen[0] = seen[0][parents] | ((obs["last_action"] == 0) & (obs["last_reward"] == 0))
        return (seen[0] == obs["state"]).astype(int)

    task = make_task("env=caterpillar env.show_belief=false")
    assert task.exact_scores_with_memory(try_once)["exact_value"] == pytest.approx(600.0265)


@pytest.mark.slow
def test_a_recurrent_agents_exact_value_is_the_mean_of_its_episodes(run):
    words = (
        "env=bandit env.pulls=4 agent=recurrent_ppo steps=256 n_envs=16 agent.n_steps=4 agent.batch_size=64"
    )
    words += (
        " agent.policy_kwargs.lstm_hidden_size=8 agent.learning_rate=0.05 eval.episodes=2560 eval.every=0"
    )
    scores = run(words).json("result.json")["eval"]
    assert scores["base_return"] == pytest.approx(scores["exact_value"], abs=0.08)


@pytest.mark.slow
def test_solve_reports_a_terms_effect_or_says_why_it_cannot(run):
    first, *_ = run("solve shaping=coverage").json("solution.json")["shaping"]
    assert first["algorithm"] == "certainty-equivalent"
    assert (first["regret_without"], first["regret_with"]) == pytest.approx((180.0265, 0))
    endless = run("solve shaping=count")
    assert "The shaping is left out" in endless.out and endless.json("solution.json")["shaping"] is None
