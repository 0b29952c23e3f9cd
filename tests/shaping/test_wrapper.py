from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from simulators import Sim
from stable_baselines3 import A2C, DQN, PPO, HerReplayBuffer
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize
from toys import Corridor, Noise, rewards_of, shaped

import agents
from shaping import LearnedPotential, LogTerms, PotentialShaping, ShapedVecEnv, ShapingError, with_form
from shaping.envs.info import Infos


def odd(obs):
    return 1 + 2 * obs[:, 0]


@pytest.mark.parametrize(
    ("terminates", "truncates", "last"), [(True, False, -3.0), (False, True, 1.5), (True, True, -3.0)]
)
def test_worked_values_for_each_ending_and_across_the_reset(terminates, truncates, last):
    venv = shaped(PotentialShaping(odd), make=partial(Corridor, 2, terminates, truncates))
    assert rewards_of(venv, 4).ravel() == pytest.approx([1.7, last, 1.7, last])
    assert venv.pop_metrics()["shaping/term/discounted_return"] == pytest.approx(1.7 + 0.9 * last)


@pytest.mark.parametrize(("gamma", "reward"), [(0.99, -10), (0.9, -100)])
def test_standing_still_costs_the_interest(gamma, reward):
    venv = shaped(PotentialShaping(lambda obs: np.full(len(obs), 1000)), gamma)
    assert rewards_of(venv, 1).item() == pytest.approx(reward)


def rollout_with_constant_value(kind, venv, value, steps):
    model = kind("MlpPolicy", venv, gamma=venv.gamma, n_steps=steps, batch_size=steps, device="cpu")
    with torch.no_grad():
        model.policy.value_net.weight.zero_()
        model.policy.value_net.bias.fill_(value)
    _, callback = model._setup_learn(steps)
    model.collect_rollouts(model.env, callback, model.rollout_buffer, steps)
    return model.rollout_buffer


@pytest.mark.parametrize("kind", [PPO, agents.PPO])
def test_ppo_adds_its_bootstrap_to_the_kept_potential(kind):
    venv = shaped(PotentialShaping(odd), make=partial(Corridor, 2, False, True))
    assert rollout_with_constant_value(kind, venv, 2.0, 2).rewards.ravel() == pytest.approx([1.7, 3.3])


@pytest.mark.parametrize("kind", [PPO, agents.PPO])
def test_a_bonus_enters_before_gae(kind):
    venv = shaped(lambda step: step.obs[:, 0] == 5, 0.99, partial(Corridor, 8))
    assert rollout_with_constant_value(kind, venv, 0.0, 8).advantages[4, 0] == pytest.approx(0.9405)


@pytest.mark.parametrize("seed", range(5))
def test_sums_telescope_with_endings_staggered_across_copies(seed):
    rng = np.random.default_rng(seed)
    weights, gamma = rng.normal(size=3), rng.uniform(0.5, 1)
    venv = shaped(PotentialShaping(lambda obs: obs @ weights), gamma, Noise, n=5)
    first, sums, lengths, endings = venv.reset() @ weights, np.zeros(5), np.zeros(5), set()
    for _ in range(80):
        obs, rewards, dones, infos = venv.step(np.zeros(5, int))
        sums += gamma**lengths * rewards
        lengths += 1
        for i in np.flatnonzero(dones):
            cut = infos[i]["TimeLimit.truncated"]
            boundary = gamma ** lengths[i] * (infos[i]["terminal_observation"] @ weights) * cut
            assert sums[i] == pytest.approx(boundary - first[i], abs=1e-5)
            endings.add((cut, dones.all()))
            first[i], sums[i], lengths[i] = obs[i] @ weights, 0, 0
    assert {(True, False), (False, False)} <= endings


def test_a_learned_potential_telescopes_while_the_agent_learns():
    term = LearnedPotential()
    venv = shaped(term, make=partial(Corridor, 7))
    model = PPO(
        "MlpPolicy", venv, gamma=0.9, n_steps=4, batch_size=4, learning_rate=0.05, seed=0, device="cpu"
    )
    term.follow(model)
    steps = []

    def note(*_):
        steps.append((venv.last_rewards[1, 0], term.phi[0]))
        return True

    model.learn(28, note)
    paid, phi = np.array(steps).T
    assert len(set(phi[6::7])) > 2  # The potential of the start did change.
    for start in (7, 14, 21):
        assert 0.9 ** np.arange(7) @ paid[start : start + 7] == pytest.approx(-phi[start - 1])


@pytest.mark.parametrize("monitored", [True, False])
def test_stock_tools_report_the_base_return(monitored):
    inner = make_vec_env("MountainCar-v0") if monitored else DummyVecEnv([lambda: gym.make("MountainCar-v0")])
    venv = ShapedVecEnv(inner, {"bonus": lambda step: np.full(1, 100)}, 0.99)
    venv.reset()
    for _ in range(1000):
        venv.step(np.ones(1, int))
    metrics = venv.pop_metrics()
    assert [metrics[f"train/{name}"] for name in ("episodes", "base_return", "shaped_return")] == [
        5,
        -200,
        19800,
    ]
    assert evaluate_policy(PPO("MlpPolicy", venv, seed=0, device="cpu"), venv, 1)[0] == -200


def test_dqn_stores_the_shaped_reward_under_a_normaliser():
    venv = VecNormalize(shaped(PotentialShaping(odd)), norm_reward=False)
    model = DQN("MlpPolicy", venv, gamma=0.9, buffer_size=10, device="cpu").learn(4)
    assert model.replay_buffer.rewards[:2, 0] == pytest.approx([1.7, -3.0])
    with pytest.raises(ShapingError, match="outside"):
        ShapedVecEnv(VecNormalize(DummyVecEnv([Corridor])), {}, 0.9)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_reward_that_is_not_finite_names_the_term_and_step(value):
    venv = shaped(lambda step: np.where(step.terminated, value, 0.0), n=2)
    with pytest.raises(ShapingError, match=r"'term' .* at step 4"):
        rewards_of(venv, 2)


@pytest.mark.parametrize("result", [1.0, np.zeros((2, 1)), np.zeros(3), None])
def test_a_wrong_shape_is_never_broadcast(result):
    with pytest.raises(ShapingError, match=r"shape \(2,\)"):
        rewards_of(shaped(lambda step: result, n=2), 1)


def test_a_function_that_alters_its_input_harms_neither_the_agent_nor_other_terms():
    def careless(obs):
        obs += 50
        return obs[:, 0]

    terms = {
        "a": PotentialShaping(careless),
        "b": lambda step: careless(step.next_obs),
        "c": PotentialShaping(odd),
    }
    venv = ShapedVecEnv(DummyVecEnv([Corridor]), terms, 0.9)
    assert venv.reset().item() == 0
    assert venv.step(np.zeros(1, int))[0].item() == 1
    assert venv.last_rewards[3] == pytest.approx(1.7)


def test_a_term_given_to_a_second_wrapper_starts_afresh_and_leaves_the_first_alone():
    term = with_form(PotentialShaping(odd), "anneal", until=8)
    first = shaped(term, make=partial(Corridor, 9), n=2)
    expected = rewards_of(
        shaped(with_form(PotentialShaping(odd), "anneal", until=8), make=partial(Corridor, 9), n=2), 4
    )
    assert np.array_equal(rewards_of(first, 2), expected[:2])
    assert rewards_of(shaped(term), 1).item() == pytest.approx(1.7)
    assert np.array_equal(rewards_of(first, 2, reset=False), expected[2:])


def test_info_has_a_row_for_each_copy_and_a_missing_key_is_named():
    info = Infos([{"a": 1, "b": {"c": [1, 2]}, "d": 5}, {"a": True, "b": {"c": [3, 4]}}])
    assert (info["a"].tolist(), info["b"]["c"].shape, info["b.c"][1].tolist()) == ([1, 1], (2, 2), [3, 4])
    assert (info.get("d", 0).tolist(), list(info), "d" in info) == ([5, 0], ["a", "b"], False)
    with pytest.raises(ShapingError, match="no key 'd' on this step, where it holds a, b"):
        info["d"]


def test_an_unpaid_term_is_logged_only():
    venv = shaped(lambda step: step.next_obs[:, 0], unpaid=["term"])
    venv.reset()
    assert [venv.step(np.zeros(1, int))[1][0] for _ in range(2)] == [0, 0]
    metrics = venv.pop_metrics()
    assert (metrics["shaping/term/unscaled_return"], metrics["train/shaped_return"]) == (3, 0)


def test_a_monitor_outside_is_refused():
    with pytest.raises(ShapingError, match="shaped return as the base return"):
        VecMonitor(shaped(lambda step: step.action))


def test_hindsight_replay_which_would_drop_the_shaping_is_refused():
    make = partial(BitFlippingEnv, 2, continuous=False)
    options = {"replay_buffer_class": HerReplayBuffer, "learning_starts": 8, "buffer_size": 50}
    with pytest.raises(ShapingError, match="HerReplayBuffer"):
        DQN("MultiInputPolicy", shaped(lambda step: step.action, make=make), **options).learn(20)


def test_the_documented_order_with_a_normaliser_works_with_eval_callback():
    make = partial(Sim, reuses=False)
    training = VecNormalize(shaped(lambda step: 5.0 + step.action, make=make), norm_reward=False)
    evaluation = VecNormalize(ShapedVecEnv(DummyVecEnv([make]), {}, 0.9), training=False, norm_reward=False)
    callback = EvalCallback(evaluation, eval_freq=20, n_eval_episodes=1, verbose=0)
    DQN("MlpPolicy", training, buffer_size=50).learn(20, callback)
    assert 10 <= callback.last_mean_reward <= 20
    assert evaluation.obs_rms.count == training.obs_rms.count


def test_a_learner_with_another_discount_is_refused_at_its_first_step():
    venv = VecNormalize(shaped(PotentialShaping(odd)), norm_reward=False)
    model = PPO("MlpPolicy", venv, gamma=0.5, device="cpu")
    with pytest.raises(ShapingError, match=r"learner has gamma=0\.5 and ShapedVecEnv has 0\.9"):
        model.learn(8)
    assert venv.venv.manager.steps == 0


def test_a_replayed_bonus_that_would_never_fade_is_refused():
    venv = shaped(with_form(lambda step: step.action, "anneal", until=4))
    with pytest.raises(ShapingError, match="ForgetAnnealed"):
        DQN("MlpPolicy", venv, gamma=0.9, buffer_size=8, device="cpu").learn(8)


def test_a_learned_potential_finds_its_learner():
    venv = shaped(LearnedPotential())
    PPO("MlpPolicy", venv, gamma=0.9, n_steps=4, batch_size=4, device="cpu").learn(4)
    assert venv.pop_metrics()["shaping/term/potential"] != 0


@pytest.mark.parametrize("kind", [A2C, DQN])
def test_one_callback_logs_each_terms_figures(kind):
    venv = ShapedVecEnv(
        make_vec_env("MountainCar-v0", 2), {"hundred": lambda step: 0 * step.action + 100}, 0.99
    )
    model = kind("MlpPolicy", venv, device="cpu")
    model.set_logger(Logger(None, []))
    model.learn(420, LogTerms(), log_interval=None)
    logged = model.logger.name_to_value
    assert [logged[name] for name in ("shaping/hundred/return", "train/base_return")] == [20_000, -200]
    with pytest.raises(ShapingError, match="ShapedVecEnv"):
        A2C("MlpPolicy", "MountainCar-v0", device="cpu").learn(5, LogTerms())
