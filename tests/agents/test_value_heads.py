"""Value heads and advice, in the library."""

import io
import pickle
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toys import Corridor, Noise, rewards_of, shaped

import agents
from agents.advice import Advice
from agents.contrib import RecurrentPPO
from agents.exploration_floor import _greatest_entropy, cost_of_excess
from agents.head_network import HeadNetwork
from agents.progress import Progress
from shaping import (
    FunctionTerm,
    LearnedPotential,
    PotentialShaping,
    Scheduled,
    ShapedVecEnv,
    ShapedVectorEnv,
    ShapingError,
    audit,
    with_form,
    with_value_head,
)

PPO = partial(agents.PPO, n_steps=16, batch_size=32, n_epochs=2, gamma=0.9, seed=0, device="cpu")
DQN = partial(agents.DQN, learning_starts=16, train_freq=1, buffer_size=999, gamma=0.9, seed=0, device="cpu")


def one(step):
    return np.ones(len(step.action))


def action(step):
    return step.action.reshape(len(step.action), -1)[:, 0]


def advice(term, until=10**6, **options):
    return with_form(term, "advice", until=until, **options)


def weights(model):
    return torch.cat([weight.flatten() for weight in model.policy.parameters()])


class Advantages(BaseCallback):
    def _on_step(self):
        return True

    def _on_rollout_end(self):
        self.latest = self.model.rollout_buffer.advantages.copy()


def first_advantages(venv, **options):
    PPO("MlpPolicy", venv, n_steps=5, batch_size=5, gae_lambda=0.5, **options).learn(5, seen := Advantages())
    return seen.latest[:, 0]


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize(
    ("episodic", "sums"), [(True, [1.56, 1.4, 1, 1.4, 1]), (False, [1.6496, 1.624, 1.56, 1.4, 1])]
)
def test_a_heads_advantage_has_its_own_discount_and_endings(episodic, sums, tuned):
    """Its critic starts at 0, so GAE sums the bonus with the factor 0.8 × 0.5. An episode has three steps."""
    make, options = partial(Corridor, 3), {} if tuned else {"use_sde": False, "target_kl": 9.0}
    with_head = shaped(with_value_head(FunctionTerm(one, 2), 0.8, episodic), make=make)
    added = first_advantages(with_head, **options) - first_advantages(shaped(FunctionTerm(one, 0), make=make))
    assert added == pytest.approx(2 * np.array(sums), abs=1e-5)


@pytest.mark.parametrize(
    ("terminates", "episodic", "value"), [(True, True, 1.5), (False, True, 2.0), (True, False, 2.0)]
)
@pytest.mark.parametrize("agent", [PPO, partial(DQN, gradient_steps=8, n_steps=2)])
def test_a_head_learns_its_true_value(agent, terminates, episodic, value):
    """A reward of 1 at γ = 0.5, for two steps or for ever. The last observation is the first again."""

    def make():
        corridor = Corridor(2, terminates, not terminates)
        return gym.wrappers.TransformObservation(corridor, lambda obs: obs % 2, corridor.observation_space)

    venv = shaped(with_value_head(one, 0.5, episodic), make=make, n=4)
    model = agent("MlpPolicy", venv, learning_rate=3e-3).learn(1200 if agent is not PPO else 8000)
    network = model.value_heads.networks["term"]
    assert network.values(network.inputs(np.zeros((1, 1), np.float32))).max() == pytest.approx(value, abs=0.1)


def test_advice_is_not_in_the_reward_and_a_potential_advises_its_plain_difference():
    terms = {
        "hint": advice(PotentialShaping(lambda obs: obs[:, 0] ** 2, offset=7)),
        "cost": FunctionTerm(one, -1),
    }
    venv = ShapedVecEnv(DummyVecEnv([Corridor]), terms, 0.9, floor=-5)
    venv.reset()
    seen = [(venv.step(np.zeros(1, int))[1][0], venv.value_heads.rewards[0, 0]) for _ in range(3)]
    assert seen == [(-1, 1), (-1, 3), (-1, 1)]


def test_scales_and_schedules_set_the_terms_shares_of_the_one_head():
    terms = {"a": Scheduled(advice(one), {0: 1, 2: 0}), "b": advice(FunctionTerm(one, 10))}
    venv = ShapedVecEnv(DummyVecEnv([Corridor]), terms, 0.9)
    venv.reset()
    assert list(venv.value_heads.heads) == ["advice"]
    assert [venv.step(np.zeros(1, int)) and venv.value_heads.rewards[0, 0] for _ in range(3)] == [
        11,
        10.5,
        10,
    ]


def test_a_potential_in_a_head_takes_its_difference_with_that_heads_discount():
    venv = shaped(with_value_head(PotentialShaping(lambda obs: 2 * obs[:, 0] + 1), 0.5))
    assert rewards_of(venv, 2).ravel().tolist() == [0.5, -3]


@pytest.mark.parametrize(("gamma", "expected"), [(0.99, 0.95), (0.999, 0.995), (1, 0.995), (0.3, 0.3)])
def test_advice_looks_a_fifth_as_far_ahead(gamma, expected):
    assert shaped(advice(one), gamma).value_heads.heads["advice"].gamma == expected


@pytest.mark.parametrize("agent", [PPO, DQN])
def test_the_unit_of_advice_does_not_matter_and_its_direction_does(agent):
    def trained(scale):
        venv = shaped(advice(FunctionTerm(action, scale)), make=Noise, n=4)
        return weights(agent("MlpPolicy", venv).learn(256))

    plain = trained(1)
    assert torch.allclose(trained(0.001), plain, atol=1e-4)
    assert torch.allclose(trained(1000), plain, atol=1e-4)
    assert not torch.allclose(trained(-1), plain, atol=1e-4)


def test_a_constant_advises_nothing():
    venv = shaped(advice(FunctionTerm(one, 0.1)), make=partial(Corridor, 3))
    assert not first_advantages(venv).any()


class Lure(gym.Env):
    """Ten steps to the right reach the goal. Any other action is a step back."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.x = self.t = 0
        return np.float32([-1]), {}

    def step(self, action):
        self.x, self.t = max(self.x + (1 if action == 0 else -1), 0), self.t + 1
        return np.float32([self.x / 5 - 1]), float(self.x == 10), self.x == 10, self.t == 40, {}


@pytest.mark.parametrize(
    "agent",
    [
        partial(agents.PPO, gamma=0.98, n_steps=32, batch_size=128, learning_rate=3e-3),
        partial(
            agents.DQN,
            gamma=0.9,
            layer_norm=True,
            learning_rate=2e-3,
            n_steps=3,
            train_freq=1,
            target_update_interval=200,
        ),
    ],
)
def test_advice_keeps_the_help_of_a_bonus_that_rewards_dwelling(agent):
    def steps_to_goal(term):
        venv = ShapedVecEnv(DummyVecEnv([Lure] * 8), {"near": term}, agent.keywords["gamma"])
        model, env = agent("MlpPolicy", venv, seed=0, device="cpu").learn(16_000), Lure()
        obs, ended, cut = env.reset()[0], False, False
        while not (ended or cut):
            obs, _, ended, cut, _ = env.step(model.predict(obs, deterministic=True)[0])
        return env.t

    def near(step):
        return 1 + step.next_obs[:, 0]

    assert [steps_to_goal(term) for term in (near, advice(near, 12_000))] == [40, 10]


@pytest.mark.parametrize("continuous", [False, True])
def test_exploration_has_a_floor_while_the_objective_is_not_found(continuous):
    def hint(step):
        return -np.abs(action(step))

    def make():
        return gym.wrappers.TransformReward(Noise(continuous=continuous), lambda reward: 0.0)

    def spread(term):
        """The mean of the last ten rollouts, about which the feedback swings."""
        model, spreads = PPO("MlpPolicy", shaped(term, make=make, n=8), learning_rate=0.02).learn(4000), []
        for _ in range(10):
            buffer = model.learn(128, reset_num_timesteps=False).rollout_buffer
            entropy = -buffer.log_probs.mean() / np.log(2)
            spreads.append(model.policy.log_std[0].exp().item() if continuous else entropy)
        return np.mean(spreads)

    assert spread(hint) < 0.4
    assert spread(advice(hint)) == pytest.approx(0.7 if continuous else 0.6, abs=0.15)


def test_the_floors_measures():
    masks = np.array([[[1, 1, 1, 0, 1], [1, 0, 1, 1, 1]]], np.float32)
    assert _greatest_entropy(gym.spaces.MultiDiscrete([2, 3]), None) == pytest.approx(np.log(6))
    assert _greatest_entropy(gym.spaces.MultiDiscrete([2, 3]), masks) == pytest.approx(np.log(4 * 3) / 2)
    space = gym.spaces.Box(np.float32([0, -np.inf]), np.float32([4, np.inf]))
    assert cost_of_excess(np.array([[[6.0, 99], [10, 99], [-4, 0]]]), space)[0] == pytest.approx(
        [0, 0.8, 0.2]
    )


def test_progress_counts_each_env_once():
    """Half of the envs end an episode on every step, with the best return. The others take ten, for none."""
    progress, quick = Progress(16), np.arange(16) < 8
    ends = quick | (np.arange(20)[:, None] % 10 == 9)
    rewards = 5.0 * (quick & (np.arange(20)[:, None] > 0))
    progress.add(rewards, ends, np.zeros_like(ends), np.ones_like(ends))
    assert progress.share == 0.5


@pytest.mark.parametrize(
    ("each_step", "last", "failed"),
    [(0, 0, True), (0, 1, False), (0, -100, False), (-1, -1, False), (1, 1, True)],
)
def test_which_endings_are_silent_failures(each_step, last, failed):
    progress, no = Progress(1), np.zeros((5, 1), bool)
    progress.add(np.full((5, 1), float(each_step)), no, no, ~no)
    assert progress.is_silent_failure(np.array(last), 0.99) == failed


def test_advice_ends_whatever_the_progress_and_keeps_the_hints_moments():
    for progress in (0.0, 0.3, 1.0):
        rule, hints = Advice(), np.random.default_rng(0).normal(3, 2, (101, 500))
        for left, batch in zip(np.linspace(1, 0, 101), hints, strict=True):
            rule.update(batch, 50, left, progress)
            assert (rule.weight > 0) == (left > 0)
        assert (rule.mean, rule.spread) == pytest.approx((3, 2), abs=0.1)
        assert rule.searching == pytest.approx(max(0, 1 - 2 * progress))


@pytest.mark.parametrize("kind", ["box", "discrete", "dict", "bits"])
def test_a_heads_network_learns_in_numpy_as_in_torch(kind):
    model, rng = (
        PPO("MultiInputPolicy" if kind == "dict" else "MlpPolicy", Noise(kind)),
        np.random.default_rng(0),
    )
    obs, results = DummyVecEnv([partial(Noise, kind)] * 8).reset(), []
    columns, targets = rng.integers(3, size=8), rng.normal(size=8).astype(np.float32)
    for in_numpy in (True, False):
        torch.manual_seed(0)
        network = HeadNetwork(model.policy, 3, torch.nn.Tanh, in_numpy)
        network.change_unit(2.0)
        with network.learning(0.01):
            losses = [network.fit(network.inputs(obs), columns, targets) for _ in range(5)]
        before = network.values(network.inputs(obs))
        network.change_unit(50.0)
        assert network.values(network.inputs(obs)) == pytest.approx(before, abs=1e-5)
        assert (network._numpy is not None) == in_numpy
        results.append([*losses, *before.ravel()])
    assert results[0] == pytest.approx(results[1], abs=1e-4)


@pytest.mark.parametrize(
    ("agent", "policy", "env"),
    [
        (PPO, "CnnPolicy", {"kind": "image"}),
        (PPO, "MultiInputPolicy", {"kind": "camera", "continuous": True}),
        (PPO, "MlpPolicy", {"actions": "choices"}),
        (PPO, "MlpPolicy", {"actions": "bits"}),
        (partial(PPO, use_sde=True), "MlpPolicy", {"continuous": True}),
        (partial(RecurrentPPO, **PPO.keywords), "MlpLstmPolicy", {}),
        (DQN, "CnnPolicy", {"kind": "channels_first"}),
        (DQN, "MultiInputPolicy", {"kind": "dict"}),
    ],
)
def test_any_policy_takes_advice_beside_a_head(agent, policy, env):
    terms = {"hint": advice(action), "own": with_value_head(action, 0.5, episodic=False)}
    venv = ShapedVecEnv(DummyVecEnv([partial(Noise, **env)] * 2), terms, 0.9)
    model = agent(policy, VecNormalize(venv, norm_obs=False)).learn(128)
    assert all(network.layers[-1].weight.any() for network in model.value_heads.networks.values())


@pytest.mark.parametrize(("agent", "stock"), [(PPO, sb3.PPO), (DQN, sb3.DQN)])
def test_a_saved_model_needs_none_of_our_classes_and_keeps_its_heads(agent, stock):
    def venv():
        return shaped(advice(action), make=Noise, n=2)

    model, file = agent("MlpPolicy", venv()).learn(128), io.BytesIO()
    model.save(file)
    state = json_to_data(zipfile.ZipFile(file).read("data").decode())["value_heads_state"]
    assert b"agents" not in pickle.dumps(state)
    assert torch.equal(weights(stock.load(io.BytesIO(file.getvalue()), device="cpu")), weights(model))
    loaded = (
        type(model)
        .load(io.BytesIO(file.getvalue()), venv(), device="cpu")
        .learn(0, reset_num_timesteps=False)
    )
    for part in ("networks", "advice", "figures"):
        np.testing.assert_equal(loaded.value_heads.saved()[part], state[part])


@pytest.mark.parametrize("learner", [sb3.PPO, sb3.DQN, sb3.A2C, agents.SAC])
def test_a_learner_without_heads_refuses_advice(learner):
    venv = shaped(advice(action), 0.99, partial(Noise, continuous=learner is agents.SAC))
    with pytest.raises(ShapingError, match=f"{learner.__name__} has no value head for advice"):
        learner("MlpPolicy", venv, device="cpu").learn(1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: with_form(one, "advice"), "needs `until`"),
        (lambda: with_form(one, "anneal", until=5, gamma=0.5), "belong to the form 'advice'"),
        (lambda: advice(LearnedPotential()), "not a LearnedPotential"),
        (lambda: advice(one, strength=0), "strength must be above 0"),
        (lambda: shaped(with_value_head(one, 1.0, episodic=False)), "gamma below 1"),
        (lambda: shaped(with_form(advice(one), "grm")), "must be the last thing"),
        (lambda: with_value_head(advice(one)), "has a value head already"),
        (lambda: shaped(advice(one), objective_scale=0), "objective_scale must be above 0"),
        (
            lambda: ShapedVecEnv(DummyVecEnv([Noise]), {"a": advice(one, 5), "b": advice(one)}, 0.9),
            "one until",
        ),
        (lambda: ShapedVectorEnv(gym.make_vec("CartPole-v1"), {"a": advice(one)}, 0.9), "only agents.PPO"),
        (lambda: rewards_of(shaped(advice(FunctionTerm(one, np.nan))), 1), "'term' gave a reward of nan"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ShapingError, match=message):
        build()


@pytest.mark.parametrize(
    ("term", "verdict", "answer"),
    [
        (advice(FunctionTerm(one, 100)), "fades", "safe"),
        (with_value_head(PotentialShaping(lambda obs: obs * 1.0), 0.5), "guaranteed", "safe"),
        (
            with_value_head(PotentialShaping(lambda obs: obs * 1.0), 0.5, episodic=False),
            "no_guarantee",
            "unknown",
        ),
        (with_value_head(FunctionTerm(one, 1e-9), 0.5), "no_guarantee", "unknown"),
        (with_value_head(with_form(one, "anneal", until=9), 0.5), "fades", "safe"),
    ],
)
def test_the_audit_claims_nothing_of_a_discount_that_it_does_not_know(term, verdict, answer):
    report = audit(term, gym.make("FrozenLake-v1"), 0.9)
    assert (report.verdict, report.answer) == (verdict, answer)


def test_a_schedule_on_the_only_hint_scales_its_weight():
    heads = shaped(Scheduled(advice(one, strength=3), {0: 0.5})).value_heads
    assert heads.factor("advice") == 1.5


def test_advice_that_has_ended_stays_so_and_a_new_wrapper_starts_it_within_bounds():
    def venv():
        return shaped(advice(action, until=40), make=partial(Noise, continuous=True), n=2)

    model, file = PPO("MlpPolicy", first := venv()).learn(64), io.BytesIO()
    model.policy.log_std.data.fill_(-3)
    model.save(file)
    (again := venv()).load_terms(first.dump_terms())
    for env, least, most in ((again, 0, 0.06), (venv(), 0.3, 0.71)):
        loaded = agents.PPO.load(io.BytesIO(file.getvalue()), env, device="cpu").learn(32)
        assert least < loaded.policy.log_std.exp().max() < most
