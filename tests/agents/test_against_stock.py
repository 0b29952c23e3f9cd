"""From the same weights and batches, the tuned learners give stock's parameters."""

import copy
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from toys import Noise

import agents
from agents.ppo_distributions import _log_softmax
from agents.ppo_torch import TorchPath


def bits():
    return gym.wrappers.TransformObservation(
        Noise(), lambda x: (x > 0).astype(np.int8), gym.spaces.MultiBinary(3)
    )


def counts():
    """It says that it is binary, and is not."""
    return gym.wrappers.TransformObservation(
        Noise(), lambda x: (2 * abs(x)).astype(np.int8), gym.spaces.MultiBinary(3)
    )


def several(continuous=False):
    return gym.wrappers.TransformObservation(
        Noise(continuous=continuous), lambda x: (x > 0) * [1, 2, 3], gym.spaces.MultiDiscrete([2, 3, 4])
    )


class Reach(gym.Env):
    """A goal task, with actions of two dimensions and uneven bounds."""

    def __init__(self):
        point = gym.spaces.Box(-9, 9, (2,), np.float64)
        self.observation_space = gym.spaces.Dict(observation=point, achieved_goal=point, desired_goal=point)
        self.action_space = gym.spaces.Box(np.float32([[-1], [0]]), np.float32([[0.5], [2]]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, (self.at, self.goal) = 0, self.np_random.normal(size=(2, 2))
        return self.observe(), {}

    def observe(self):
        return {"desired_goal": self.goal, "observation": np.sin(self.at), "achieved_goal": self.at}

    def compute_reward(self, achieved, desired, info):
        return -np.linalg.norm(achieved - desired, axis=-1)

    def step(self, action):
        assert action.shape == (2, 1) and abs(action[0, 0] + 0.25) < 0.751 and abs(action[1, 0] - 1) < 1.001
        self.t, self.at = self.t + 1, self.at + action[:, 0] / 4
        return self.observe(), self.compute_reward(self.at, self.goal, {}), False, self.t == 6, {}


class ForGpus(agents.PPO):
    """Takes the path for GPUs on any device."""

    def _new_path(self):
        return TorchPath.of(self.policy)


def weights(model):
    return torch.cat([x.cpu().flatten() for x in model.policy.state_dict().values()]).numpy()


def build(kind, make, policy="MlpPolicy", device="cpu", **options):
    model = kind(policy, DummyVecEnv([make] * 3), seed=1, device=device, **copy.deepcopy(options))
    model.set_logger(Logger(None, []))
    return model


def check_ppo(make, atol, kind=agents.PPO, **options):
    options = {"n_steps": 20, "batch_size": 16, "n_epochs": 3, "learning_rate": 3e-3} | options
    tuned, stock = build(kind, make, **options), build(sb3.PPO, make, **options)
    assert tuned.tuned
    first, (_, callback) = weights(stock), tuned._setup_learn(999)
    for round_number in range(2):  # The second round needs Adam's state to be right too.
        tuned.collect_rollouts(tuned.env, callback, tuned.rollout_buffer, 20)
        stock.rollout_buffer = buffer = copy.deepcopy(tuned.rollout_buffer)
        obs, _ = stock.policy.obs_to_tensor(buffer.observations.reshape(60, *stock.observation_space.shape))
        with torch.no_grad():
            values, log_probs, _ = stock.policy.evaluate_actions(
                obs, torch.tensor(buffer.actions.ravel()).to(obs.device)
            )
        assert buffer.values.ravel() == pytest.approx(values.cpu().numpy().ravel(), abs=10 * atol)
        assert buffer.log_probs.ravel() == pytest.approx(log_probs.cpu().numpy(), abs=10 * atol)
        for model in (tuned, stock):
            np.random.seed(round_number)
            model.train()
        np.testing.assert_allclose(weights(tuned), weights(stock), atol=atol)
        assert dict(tuned.logger.name_to_value) == pytest.approx(
            dict(stock.logger.name_to_value), abs=100 * atol
        )
    assert np.abs(weights(stock) - first).max() > 20 * atol


@pytest.mark.parametrize("make", [Noise, bits])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalize_advantage": False, "ent_coef": 0.1, "vf_coef": 0.2, "max_grad_norm": 100},
        {
            "clip_range": 0.02,
            "policy_kwargs": {"activation_fn": torch.nn.ReLU, "net_arch": {"pi": [8], "vf": [4, 4, 4]}},
        },
        {"policy_kwargs": {"net_arch": []}},
        {"policy_kwargs": {"activation_fn": torch.nn.ELU}},
    ],
)
@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
def test_ppo(make, options):
    check_ppo(make, 2e-5, **options)


def check_whole_run(kind, stock_kind, make, steps, atol, **options):
    """Both draw the same random numbers, so every action, batch and logged figure must agree."""
    policy = "MultiInputPolicy" if isinstance(make().observation_space, gym.spaces.Dict) else "MlpPolicy"
    options = {"policy": policy} | options
    first = weights(build(stock_kind, make, **options))
    tuned, stock = (
        build(each, make, **options).learn(steps, log_interval=None) for each in (kind, stock_kind)
    )
    assert tuned.tuned
    np.testing.assert_allclose(weights(tuned), weights(stock), atol=atol)
    assert dict(tuned.logger.name_to_value) == pytest.approx(
        dict(stock.logger.name_to_value), abs=100 * atol, rel=1e-4
    )
    assert np.abs(weights(stock) - first).max() > 20 * atol
    return tuned, stock


SHORT = {"n_steps": 16, "batch_size": 16, "n_epochs": 2, "ent_coef": 0.01}
NEW_SPACES = [
    partial(Noise, continuous=True),
    partial(Noise, "dict", continuous=True),
    partial(Noise, "dict"),
    partial(Noise, "discrete"),
    several,
    partial(several, continuous=True),
    Reach,
]


@pytest.mark.slow
@pytest.mark.parametrize("make", NEW_SPACES)
@pytest.mark.parametrize(
    "options",
    [{}, {"clip_range": 0.02, "normalize_advantage": False, "policy_kwargs": {"log_std_init": -1.0}}],
)
def test_ppo_through_a_whole_run(make, options):
    tuned, stock = check_whole_run(
        agents.PPO, sb3.PPO, make, 96, 2e-5, learning_rate=3e-3, **SHORT, **options
    )
    for ours, theirs in zip(tuned.policy.parameters(), stock.policy.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(
    ("make", "options"),
    [(make, {}) for make in (Noise, *NEW_SPACES)] + [(partial(Noise, "image"), {"policy": "CnnPolicy"})],
)
def test_the_path_for_gpus(make, options, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    check_whole_run(ForGpus, sb3.PPO, make, 96, 5e-5, device=device, **SHORT, **options)


@pytest.mark.parametrize("continuous", [False, True])
def test_a_batch_on_the_path_for_gpus_reads_nothing_back(continuous):
    """Reading a tensor of torch's `meta` device raises, and so does mixing it with one of the CPU."""
    model = build(ForGpus, partial(Noise, continuous=continuous), device="meta", **SHORT)
    shapes = (48, 3), (48, 1 + continuous), 48, 48, 48, 5
    batch = [torch.zeros(shape, device="meta") for shape in shapes]
    assert model._training_path()._gradients(*batch)[0].shape == (5,)


@pytest.mark.parametrize(("width", "batch", "warned"), [(64, 64, True), (512, 4096, False)])
def test_only_a_small_update_is_told_to_leave_the_gpu(width, batch, warned, recwarn):
    options = {"n_steps": batch, "batch_size": batch, "policy_kwargs": {"net_arch": [width, width]}}
    build(agents.PPO, Noise, device="meta", **options)
    assert any("run on the CPU" in str(warning.message) for warning in recwarn) == warned


@pytest.mark.cuda
@pytest.mark.parametrize("continuous", [False, True])
def test_a_batch_on_the_gpu_never_synchronises(continuous):
    model = build(agents.PPO, partial(Noise, continuous=continuous), device="cuda", **SHORT).learn(48)
    shapes = (48, 3), (48, 1 + continuous), 48, 48, 48, 5
    batch = [torch.zeros(shape, device="cuda") for shape in shapes]
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert model._training_path()._gradients(*batch)[0].shape == (5,)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "options"),
    [
        (partial(gym.make, "Pendulum-v1"), {}),
        (partial(Noise, "dict", continuous=True), {"ent_coef": 0.3, "gradient_steps": 3, "tau": 0.3}),
        (partial(Noise, "discrete", continuous=True), {"n_steps": 3, "ent_coef": "auto_0.1"}),
        (
            Reach,
            {"replay_buffer_class": sb3.HerReplayBuffer, "gradient_steps": 3, "target_update_interval": 2},
        ),
        (Reach, {"policy_kwargs": {"net_arch": [], "n_critics": 1, "share_features_extractor": True}}),
        (
            partial(Noise, continuous=True),
            {
                "policy_kwargs": {
                    "net_arch": {"pi": [8], "qf": [8, 4, 4]},
                    "n_critics": 3,
                    "activation_fn": torch.nn.Tanh,
                }
            },
        ),
    ],
)
def test_sac_through_a_whole_run(make, options):
    usual = {"learning_starts": 24, "buffer_size": 200, "batch_size": 16, "learning_rate": 1e-3}
    usual["policy_kwargs"] = {"net_arch": [16, 16]}
    check_whole_run(agents.SAC, sb3.SAC, make, 60, 2e-5, **usual | options)


def test_sac_passes_no_gradient_through_a_clipped_deviation():
    models = []
    for kind in (agents.SAC, sb3.SAC):
        options = {"learning_starts": 9, "buffer_size": 99, "policy_kwargs": {"net_arch": [8]}}
        models.append(build(kind, partial(Noise, continuous=True), batch_size=8, **options))
        models[-1].actor.log_std.bias.data[0] = 9
        models[-1].learn(30)
    assert models[0].actor.log_std.bias[0] == models[1].actor.log_std.bias[0] == 9
    assert models[0].actor.log_std.bias[1].item() == pytest.approx(
        models[1].actor.log_std.bias[1].item(), 1e-3
    )


def test_an_observation_outside_its_discrete_space_is_refused():
    model = build(agents.PPO, partial(Noise, "discrete"))
    for index in (-1, 5):
        with pytest.raises(RuntimeError, match="outside its space"):
            model.predict(np.array([0, index]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "options"),
    [(make, {}) for make in (Noise, bits, counts, several, partial(Noise, "dict"))]
    + [
        (make, {"n_steps": 3, "tau": 0.5, "max_grad_norm": 0.1, "gradient_steps": 2})
        for make in (Noise, bits)
    ],
)
def test_dqn_through_a_whole_run(make, options):
    options = {
        "learning_starts": 20,
        "target_update_interval": 30,
        "buffer_size": 200,
        "learning_rate": 1e-3,
    } | options
    tuned, stock = check_whole_run(agents.DQN, sb3.DQN, make, 300, 2e-5, **options)
    assert tuned._n_updates == stock._n_updates > 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "options"),
    [
        (Noise, {"target_kl": 0.01}),
        (Noise, {"clip_range_vf": 0.1}),
        (Noise, {"policy_kwargs": {"activation_fn": torch.nn.SiLU}}),
        (Noise, {"policy_kwargs": {"activation_fn": partial(torch.nn.ELU, 0.5)}}),
        (Noise, {"policy_kwargs": {"optimizer_kwargs": {"weight_decay": 0.1}}}),
        (partial(Noise, continuous=True), {"use_sde": True, "sde_sample_freq": 4}),
        (partial(Noise, "small_image"), {}),
    ],
)
def test_other_options_take_the_stock_path(make, options):
    tuned, stock = (
        build(kind, make, n_steps=16, batch_size=16, **options).learn(96) for kind in (agents.PPO, sb3.PPO)
    )
    assert not tuned.tuned
    np.testing.assert_allclose(weights(tuned), weights(stock), atol=1e-6)


def test_rounding_does_not_depend_on_where_arrays_lie():
    for logits in np.random.default_rng(0).normal(size=(50, 7)):
        memory = np.zeros(200, np.float32)
        for start in (8, 100):
            memory[:7] = logits
            _log_softmax(memory[:7], memory[start : start + 7])
        assert np.array_equal(memory[8:15], memory[100:107])


def test_sampling_follows_the_policy():
    model = build(agents.PPO, Noise)
    with torch.no_grad():
        model.policy.action_net.bias.copy_(torch.tensor([0.2, 0.8]).log())
    assert model.predict(np.zeros((20_000, 3), np.float32))[0].mean() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(("name", "options"), [("PPO", {"n_steps": 64}), ("DQN", {"buffer_size": 500})])
def test_a_saved_model_opens_with_stock_and_both_go_on_with_the_optimiser(name, options, tmp_path):
    model = build(getattr(agents, name), Noise, **options).learn(192)
    model.save(tmp_path / "model")
    steps = []
    for library in (sb3, agents):
        loaded = getattr(library, name).load(tmp_path / "model", DummyVecEnv([Noise] * 3), "cpu")
        assert np.array_equal(weights(loaded), weights(model))
        loaded.learn(192, reset_num_timesteps=False)
        steps.append({float(state["step"]) for state in loaded.policy.optimizer.state.values()})
        assert not np.array_equal(weights(loaded), weights(model))
    assert steps[0] == steps[1]
