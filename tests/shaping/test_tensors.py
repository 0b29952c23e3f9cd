"""The reward is the same on torch tensors as on NumPy arrays."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode

from shaping import Bonus, Count, Limit, Native, PotentialShaping, Scheduled, ShapedVectorEnv, with_form
from shaping.arrays import as_numpy
from shaping.auditing.users_env import of_batch
from shaping.envs.batch import Batch
from shaping.reward import manager
from shaping.reward.spec import RewardSpec
from shaping.rollout import rollout
from shaping.terms.base import Context, as_term


class Drift(gym.Env):
    observation_space = gym.spaces.Dict({"x": gym.spaces.Box(-9, 9, (2,))})
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = self.np_random.normal(size=2).astype("f4"), 0
        return {"x": self.x}, {}

    def step(self, action):
        self.x, self.t = self.x + np.float32(action - 1), self.t + 1
        info = {
            "speed": abs(action - 1.0),
            "is_success": self.t > 3,
            "parts": {"heat": float(self.x[0] ** 2)},
        }
        return {"x": self.x}, float(self.x[1]), bool(abs(self.x[0]) > 2), self.t == 6, info


class Tensors(gym.vector.VectorWrapper):
    def __init__(self, envs, device):
        super().__init__(envs)
        self.device = device

    def convert(self, value):
        if isinstance(value, dict):
            return {key: self.convert(part) for key, part in value.items()}
        return value if value.dtype == object else torch.as_tensor(value, device=self.device)

    def reset(self, **options):
        return tuple(map(self.convert, self.env.reset(**options)))

    def step(self, actions):
        return tuple(map(self.convert, self.env.step(actions.cpu().numpy())))


class Jerk(Bonus):
    def signal(self, step):
        return np.abs(step.action - step.prev_action).astype(float)


def play(mode, device, with_numpy_terms):
    terms = {
        "speed": Scheduled("info.speed", {0: 0, 90: -2}),
        "logged": "info.parts.heat",
        "phi": Scheduled(PotentialShaping(Native(lambda obs: obs["x"][:, 0].sin())), {0: 1, 50: 3}),
    }
    if with_numpy_terms:
        terms["height"] = Scheduled(PotentialShaping(lambda obs: np.sin(obs["x"][:, 1])), {0: 1, 50: 3})
        terms |= {"jerk": Jerk(0.1), "count": Scheduled(with_form(Count(), "grm", delay=2), {0: 1, 99: 2})}
    limits = {
        "heat": Limit("info.parts.heat", max=0.1, every=20),
        "travel": Limit("info.speed", max=1, per="episode", every=20),
    }
    envs = gym.vector.SyncVectorEnv([Drift] * 4, autoreset_mode=mode)
    envs = Tensors(envs, device) if device else envs
    shaped = ShapedVectorEnv(envs, terms, 0.9, unpaid=["logged"], objective_scale=2, floor=-1, limits=limits)
    shaped.reset(seed=0)
    rewards = []
    for actions in np.random.default_rng(0).integers(3, size=(40, 4)):
        _, reward, terminated, truncated, _ = shaped.step(
            torch.as_tensor(actions, device=device) if device else actions
        )
        assert not device or reward.device.type == device
        rewards.append(reward.tolist())
        if mode == AutoresetMode.DISABLED and (ended := np.array((terminated | truncated).tolist())).any():
            shaped.reset(options={"reset_mask": ended})
    return np.array(rewards), shaped.pop_metrics()


CUDA = pytest.param(
    "cuda", marks=[pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("with_numpy_terms", [False, True])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_rewards_and_metrics_equal_those_on_numpy(monkeypatch, mode, with_numpy_terms, device):
    expected, metrics = play(mode, None, with_numpy_terms)
    if not with_numpy_terms:
        monkeypatch.delattr(manager, "on_host")  # No step leaves the device.
    rewards, logged = play(mode, device, with_numpy_terms)
    assert rewards == pytest.approx(expected)
    assert logged == pytest.approx(metrics)
    assert metrics["limits/heat/price"] < 0 < metrics["shaping/floor/share"]


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(
    "objective", [None, "info.speed", lambda step: step.next_obs["x"][:, 0] - step.prev_action]
)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_rollout_on_tensors_equals_one_on_numpy(mode, objective, device):
    def episodes(native):
        envs = Tensors(gym.vector.SyncVectorEnv([Drift] * 4, autoreset_mode=mode), device)
        env = of_batch(Batch(envs, native=native), objective and as_term(objective))
        spec = RewardSpec.of({"heat": "info.parts.heat", "jerk": Jerk()}, floor=0.5)
        rewards = manager.RewardManager(spec, Context(4, 0.9, env.observation_space, env.action_space))
        rows = []
        for step, running in rollout(env, lambda obs, masks: 2 * (obs["x"][:, 1] > 0), itertools.count(), 9):
            arrays = step.next_obs["x"][:, 0], step.prev_action, step.terminated, rewards.reward(step)
            assert [torch.is_tensor(array) for array in arrays] == [native] * 4
            rows.append([*map(as_numpy, arrays), running])
        return np.array(rows), env.success[0]

    np.testing.assert_equal(episodes(True), episodes(False))
