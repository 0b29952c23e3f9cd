"""DQN's options against their definitions, and its faster path against torch."""

import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn
from toys import Corridor, Noise

import agents
from agents import replay

SHORT = {"learning_starts": 20, "target_update_interval": 30, "buffer_size": 200, "learning_rate": 1e-3}
ALL = {"layer_norm": True, "double": True, "dueling": True, "normalize_values": True}


def build(make=Noise, tuned=True, **options):
    policy = "MultiInputPolicy" if isinstance(make().observation_space, gym.spaces.Dict) else "MlpPolicy"
    model = agents.DQN(policy, DummyVecEnv([make] * 3), seed=1, device="cpu", **SHORT | options)
    model.tuned = tuned
    model.set_logger(Logger(None, []))
    return model


def weights(model):
    return torch.cat([x.flatten() for x in model.policy.state_dict().values()]).numpy()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(("box", {name: True}) for name in ALL),
        ("bits", ALL | {"n_steps": 3, "tau": 0.1, "target_update_interval": 3, "max_grad_norm": 0.1}),
        ("dict", ALL | {"policy_kwargs": {"activation_fn": nn.Tanh, "net_arch": [9, 5, 7]}}),
        ("box", ALL | {"policy_kwargs": {"activation_fn": nn.ELU}}),
        ("discrete", ALL | {"policy_kwargs": {"net_arch": []}}),
    ],
)
def test_the_faster_path_gives_torchs_weights(kind, options):
    make = partial(Noise, kind, actions="discrete")
    first = weights(build(make, **options))
    fast, slow = (build(make, tuned, **options).learn(300, log_interval=None) for tuned in (True, False))
    assert (fast.tuned, slow.tuned) == (True, False)
    np.testing.assert_allclose(weights(fast), weights(slow), atol=5e-5)
    assert dict(fast.logger.name_to_value) == pytest.approx(dict(slow.logger.name_to_value), rel=1e-3)
    assert np.abs(weights(slow) - first).max() > 5e-3


def test_layer_norm_comes_between_each_hidden_layer_and_its_activation():
    network = build(layer_norm=True, policy_kwargs={"net_arch": [6, 4]}).q_net
    first, second, last = (layer for layer in network.modules() if isinstance(layer, nn.Linear))
    obs, norm = torch.randn(5, 3), nn.functional.layer_norm
    expected = last(norm(second(norm(first(obs), [6]).relu()), [4]).relu())
    assert torch.allclose(network(obs), expected, atol=1e-5)


def test_dueling_adds_centred_advantages_to_the_value():
    network = build(dueling=True, policy_kwargs={"net_arch": []}).q_net
    network.q_net[0].bias.data = torch.tensor([10.0, 1.0, 4.0])
    assert network(torch.zeros(1, 3)).tolist() == [[8.5, 11.5]]


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize(("double", "target"), [(False, 0.5 * 0.8), (True, 0.5 * 0.2)])
def test_double_takes_the_targets_value_of_the_online_networks_action(tuned, double, target):
    """Q is (0.1, 0) online and (0.2, 0.8) in the target network, and the stored step takes action 0."""
    model = build(Corridor, tuned, double=double, gamma=0.5, policy_kwargs={"net_arch": []})
    model.q_net.q_net[0].bias.data = torch.tensor([0.1, 0.0])
    model.q_net_target.q_net[0].bias.data = torch.tensor([0.2, 0.8])
    zeros = np.zeros((3, 1))
    model.replay_buffer.add(zeros, zeros, zeros, np.zeros(3), np.zeros(3), [{}] * 3)
    model.train(1, 4)
    assert model.logger.name_to_value["train/loss"] == pytest.approx((target - 0.1) ** 2 / 2, abs=1e-7)


@pytest.mark.parametrize("n_steps", [1, 2, 5, 30])
@pytest.mark.parametrize("stored", [1, 7, 10, 23])
def test_a_minibatch_is_that_of_stable_baselines3s_buffer(n_steps, stored):
    rng, space = np.random.default_rng(0), gym.spaces.Box(-9, 9, (2,))
    buffer = NStepReplayBuffer(30, space, gym.spaces.Discrete(4), "cpu", 3, n_steps=n_steps, gamma=0.9)
    for _ in range(stored):
        done = rng.random(3) < 0.2
        infos = [{"TimeLimit.truncated": bool(end and rng.random() < 0.5)} for end in done]
        buffer.add(*rng.normal(size=(2, 3, 2)), rng.integers(4, size=3), rng.normal(size=3), done, infos)
    np.random.seed(0)
    ours = replay.sample(buffer, 200, 0.9, None)
    np.random.seed(0)
    theirs = buffer.sample(200)
    expected = theirs.observations, theirs.actions, theirs.rewards, (1 - theirs.dones) * theirs.discounts
    for got, wanted in zip(ours, (*expected, theirs.next_observations), strict=True):
        np.testing.assert_allclose(got.ravel(), wanted.numpy().ravel(), atol=1e-5)


@pytest.mark.parametrize(("options", "opener"), [({"layer_norm": True, "double": True}, sb3), (ALL, agents)])
def test_a_saved_model_names_no_module_of_ours_and_opens_again(options, opener, tmp_path):
    model = build(**options).learn(60)
    model.save(tmp_path / "model")
    assert b"agents" not in zipfile.ZipFile(tmp_path / "model.zip").read("data")
    loaded, obs = opener.DQN.load(tmp_path / "model", model.env, "cpu"), torch.randn(9, 3)
    assert torch.equal(loaded.q_net(obs), model.q_net(obs))
    loaded.learn(60, reset_num_timesteps=False)
    steps = [float(state["step"]) for state in loaded.policy.optimizer.state.values()]
    assert steps == [loaded._n_updates] * 6


def test_with_normalized_values_the_rewards_unit_changes_nothing():
    def paying(unit):
        return lambda: gym.wrappers.TransformReward(Noise(), lambda reward: unit * reward)

    small, large = (build(paying(unit), normalize_values=True).learn(300) for unit in (2**-10, 2**10))
    np.testing.assert_allclose(weights(small), weights(large), atol=1e-5)
    assert large.value_unit == pytest.approx(2**20 * small.value_unit)


def test_a_new_unit_leaves_q_as_it_was():
    model, obs = build(**ALL).learn(60), torch.randn(4, 3)
    before, unit = model.value_unit * model.q_net(obs), model.value_unit
    model._change_unit(1000.0)
    assert model.value_unit > 10 * unit
    assert torch.allclose(model.value_unit * model.q_net(obs), before, atol=1e-5)
