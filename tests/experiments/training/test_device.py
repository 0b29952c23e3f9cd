"""What a run does on a GPU, as far as a CPU can show it."""

import pytest
import torch
from gymnasium import spaces

import agents
from agents import device_replay
from agents.ppo_torch import TorchPath
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.training.device import choose_device

SHORT = (
    "env=gym env.id=toys:Noise-v0 env.kwargs.limit=3 n_envs=2 steps=64 agent.n_steps=16 agent.batch_size=16 "
    "agent.n_epochs=1 agent.learning_rate=3e-4 eval.episodes=1 eval.every=0 audit.enabled=false device=cpu"
)
OBSERVATIONS = [
    "box",
    "discrete",
    "bits",
    "choices",
    "dict",
    "small_image",
    "image",
    "channels_first",
    "camera",
]
ACTIONS = {"discrete": "tuned", "box": "tuned", "choices": "stock", "bits": "stock"}


@pytest.mark.slow
@pytest.mark.parametrize("actions", ACTIONS)
@pytest.mark.parametrize("observations", OBSERVATIONS)
def test_the_path_for_gpus_trains_to_stable_baselines3s_weights(run, monkeypatch, observations, actions):
    """Most episodes are truncated, so the weights depend on the values of their last observations."""
    monkeypatch.setattr(agents.PPO, "_new_path", lambda self: TorchPath.of(self.policy))
    line = f"{SHORT} env.kwargs.kind={observations} env.kwargs.actions={actions}"
    ours, theirs = run(line), run(line, "agent.learner=stock")
    assert ours.json("result.json")["learner"] == ACTIONS[actions]
    assert torch.allclose(run.weights(ours.folder), run.weights(theirs.folder), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("observations", OBSERVATIONS)
def test_dqn_trains_to_stable_baselines3s_weights(run, observations):
    task = f"env=gym env.id=toys:Noise-v0 env.kwargs.limit=3 env.kwargs.kind={observations} n_envs=2 steps=96"
    line = f"{task} agent=dqn agent.normalize_values=false agent.learning_starts=16 agent.buffer_size=40"
    line += " agent.batch_size=8 agent.learning_rate=1e-4 eval.episodes=1 eval.every=0 audit.enabled=false"
    ours, theirs = run(line), run(line, "agent.learner=stock")
    assert torch.allclose(run.weights(ours.folder), run.weights(theirs.folder), atol=2e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:`n_steps=.*` is ignored")
@pytest.mark.parametrize("observations", ["box", "image", "camera"])
def test_a_replay_on_the_device_trains_and_resumes_as_one_on_the_host(
    run, monkeypatch, stop_at, observations
):
    monkeypatch.setattr(agents.DQN, "_new_path", lambda self: None)
    task = f"env=gym env.id=toys:Noise-v0 env.kwargs.limit=3 env.kwargs.kind={observations} n_envs=2 steps=96"
    line = (
        f"{task} agent=dqn agent.learning_starts=16 agent.buffer_size=60 env.normalize_obs=false resume=true"
    )
    line += (
        " agent.batch_size=8 eval.episodes=1 eval.every=0 audit.enabled=false shaping=icm reward.form=advice"
    )
    weights, sample = [], agents.DQN._sample
    for room in (0, 10**9):
        kinds = set()
        monkeypatch.setattr(device_replay, "free_bytes", lambda device, room=room: room)
        monkeypatch.setattr(
            agents.DQN,
            "_sample",
            lambda self, n, kinds=kinds: (
                kinds.add(device_replay.is_on_device(self.replay_buffer)) or sample(self, n)
            ),
        )
        stop_at(40)
        run(f"{line} out={room}", status=1)
        weights.append(run.weights(run(f"{line} out={room}").folder))
        assert kinds == {bool(room)}
    assert torch.allclose(*weights, atol=1e-5)


ROBOT, MAZE = spaces.Box(-9, 9, (48,)), spaces.MultiBinary(490)
LEGGED = "agent.policy_kwargs.net_arch=[512,256,128]"


@pytest.mark.parametrize(
    ("line", "observed", "simulator", "device"),
    [
        ("env=minigrid", MAZE, "cpu", "cpu"),
        ("env=minigrid agent=dqn", MAZE, "cpu", "cpu"),
        ("env.id=MiniGrid-ObstructedMaze-Full-v0", spaces.MultiBinary(812), "cpu", "cpu"),
        ("env=gym env.id=Hopper-v5", spaces.Box(-9, 9, (11,)), "cpu", "cpu"),
        (f"env=batched agent.batch_size=24576 {LEGGED}", ROBOT, "cpu", "cuda"),
        (f"env=batched agent.batch_size=64 {LEGGED}", ROBOT, "cpu", "cpu"),
        ("env=batched agent.batch_size=16384", ROBOT, "cpu", "cuda"),
        ("env=batched agent.policy_kwargs.net_arch={pi:[8],vf:[1024,1024]}", ROBOT, "cpu", "cuda"),
        ("env=batched", ROBOT, "cuda:1", "cuda:1"),
        ("env=batched device=cpu", ROBOT, "cuda:0", "cpu"),
        ("env=gym", spaces.Box(0, 255, (84, 84, 3), "u1"), "cpu", "cuda"),
    ],
)
def test_auto_goes_by_the_work_of_an_update_and_the_simulators_tensors(
    monkeypatch, line, observed, simulator, device
):
    settings = checked(Settings, compose(line.split()))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device(settings, observed, simulator) == device
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device(settings, observed, simulator) == "cpu"
