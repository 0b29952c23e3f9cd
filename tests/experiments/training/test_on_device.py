"""A simulator's tensors stay on their device, and training gives what it gives on NumPy."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import robots
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

import agents
from agents import graphs
from agents.ppo_torch import TorchPath
from agents.tensor_rollout import TensorRollout
from experiments.settings.composing import compose
from experiments.training import checkpoint
from experiments.training.experiment import build
from shaping import ICM, RND, Limit, Native, PotentialShaping, Scheduled, ShapedVectorEnv, with_form

pytestmark = pytest.mark.slow
ROBOTS = (
    "env=batched env.make=robots.py:Robots n_envs=8 steps=768 agent.n_steps=24 agent.batch_size=64 "
    "agent.n_epochs=2 agent.learning_rate=3e-4 eval.episodes=8 eval.every=0 audit.enabled=false"
)
REWARD = (
    "env.objective=robots.py:forward reward.terms=info.reward_* reward.floor=-0.05 "
    "shaping.t1.schedule={0:0,500:2} shaping.t2.scale=0 shaping.t3.form=advice shaping.t0.gamma=0.8 "
    "limits.heat.fn=info.heat limits.heat.max=0.01"
)
OWN = "shaping=[phi,jerk] shaping.phi.potential=robots.py:height shaping.jerk.fn=robots.py:Jerk"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(autouse=True)
def simulator(run):
    shutil.copy(robots.__file__, "robots.py")


def numbers(run, folder):
    return [{key: x for key, x in row.items() if key != "time/seconds"} for row in run.metrics(folder)]


@pytest.mark.parametrize(
    "more",
    [
        REWARD,
        f"{OWN} env.kwargs.mode=Disabled env.kwargs.reach=5 env.normalize_obs=true env.time_limit=terminate",
        "shaping=rnd shaping.rnd.update_every=64 env.kwargs.keys=true env.kwargs.discrete=true",
        "shaping=[count,learned] agent.target_kl=1 env.kwargs.keys=true env.observe=body",
    ],
)
def test_tensors_train_as_arrays_do(run, monkeypatch, more):
    monkeypatch.setattr(agents.PPO, "_new_path", lambda self: TorchPath.of(self.policy))
    if "target_kl" in more:  # Stable-Baselines3's own loop draws its noise otherwise.
        monkeypatch.setattr(agents.PPO, "_new_path", lambda self: None)
    arrays, tensors = (run(f"{ROBOTS} {more} device=cpu env.arrays={kind}") for kind in ("numpy", "native"))
    assert ["stays in the simulator's tensors" in done.out for done in (arrays, tensors)] == [False, True]
    assert torch.allclose(run.weights(arrays.folder), run.weights(tensors.folder), atol=1e-4)
    for expected, row in zip(numbers(run, arrays.folder), numbers(run, tensors.folder), strict=True):
        assert row == pytest.approx(expected, rel=1e-2, abs=1e-3)
    saved = [pickle.loads((done.folder / "normalizer.pkl").read_bytes()) for done in (arrays, tensors)]
    obs = saved[0].observation_space.sample()
    np.testing.assert_allclose(*(robots.flat(each.normalize_obs(obs)) for each in saved), atol=1e-3)
    assert PPO.load(tensors.folder / "model.zip", device="cpu")._last_obs is None


def test_a_whole_rollout_and_its_update_read_nothing_from_the_device(monkeypatch):
    """Reading a tensor of the `meta` device raises. The one transfer of a rollout is left out."""
    overrides = (
        f"{ROBOTS} {REWARD} env.arrays=native eval.deterministic=false shaping.phi.potential=robots.py:height"
    )
    Path("mine.yaml").write_text("shaping: {phi: {potential: 'robots.py:height'}, rnd: {update_every: 64}}")
    experiment = build(compose(["config=mine.yaml", *overrides.split()]))
    model, stack, on_cpu = experiment.model, experiment.stack, experiment.model.policy
    stack.engine._group.envs[0].envs.device = model.device = torch.device("meta")
    model.policy = on_cpu.to("meta")
    model.policy.optimizer = torch.optim.Adam(model.policy.parameters())
    rnd = stack.shaped.manager.terms["rnd"].potential.term
    rnd.setup(type(rnd.context)(**vars(rnd.context) | {"device": "meta"}))
    rnd._optimizer = torch.optim.Adam(rnd.networks["predictor"].parameters())
    model.set_logger(Logger(None, []))

    class Transfer(Exception):
        pass

    def finish(self, obs, dones):
        assert len(self._numbers) == 24
        model.rollout_buffer.observations = torch.stack([seen for seen, _ in self._choices])
        raise Transfer

    monkeypatch.setattr(TensorRollout, "finish", finish)
    with pytest.raises(Transfer):
        model.learn(192)
    assert model._acting_path().losses_of_update(model, 0.2).shape == (6, 5)
    with pytest.raises(NotImplementedError, match="meta"):
        stack.read_device()
    experiment.close()


def test_the_wrapper_for_other_trainers_reads_nothing_either():
    terms = {
        "effort": Scheduled("info.reward_t1", {0: 0, 100: 1}),
        "logged": "info.reward_t2",
        "phi": Scheduled(PotentialShaping(Native(robots.height)), {0: 1, 100: 2}),
        "forward": with_form(Native(robots.forward), "grm"),
        "novelty": with_form(RND(update_every=10**6), "anneal", until=999),
        "curiosity": ICM(update_every=10**6),
    }
    limits = {"heat": Limit("info.heat", max=1, per="episode")}
    envs = robots.Robots(4, device="meta")
    shaped = ShapedVectorEnv(envs, terms, 0.9, device="meta", unpaid=["logged"], floor=0, limits=limits)
    shaped.reset()
    for _ in range(30):
        reward = shaped.step(torch.zeros(4, 3, device="meta"))[1]
    assert (reward.device.type, reward.shape) == ("meta", (4,))


@pytest.mark.parametrize(
    ("fault", "message"),
    [("obs", "observation with nan in obs[2]"), ("term", "'t1' gave a reward of inf at step 240")],
)
def test_what_is_not_finite_ends_the_run_before_it_is_learned_or_saved(run, fault, message):
    line = f"{ROBOTS} reward.terms=info.reward_* env.arrays=native env.kwargs.fault={fault}"
    assert message in run(line, status=1).err
    saved = pickle.loads((run.runs()[0] / checkpoint.NAME).read_bytes())
    assert np.isfinite(saved["normalizer"]["obs_rms"].mean).all()
    assert run.weights(run.runs()[0]).isfinite().all()


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_on_tensors_resumes_and_is_evaluated_and_audited(run, stop_at, device):
    line = f"{ROBOTS} {OWN} env.kwargs.device={device} env.arrays=native resume=true"
    line += " env.objective=robots.py:only_tensors limits.heat.fn=robots.py:only_tensors limits.heat.max=0"
    stop_at(400)
    folder = run(line, "audit.enabled=true", status=1).folder
    assert run(line, "audit.enabled=true").folder == folder
    assert "could not be audited" not in json.loads((folder / "audit.json").read_text())["summary"]
    assert run("evaluate", folder).json("evaluation.json")


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
def test_graphs_replay_the_same_mathematics(run, monkeypatch):
    """A replay computes from the static inputs into the static outputs. This one does so on the CPU."""

    def capture(function, device):
        outputs = function()

        def replay():
            for old, new in zip(*map(graphs.tree_leaves, (outputs, function())), strict=True):
                old.copy_(new)

        return replay, outputs

    monkeypatch.setattr(graphs, "_capture", capture)
    weights = []
    for graphed in (False, True):
        monkeypatch.setattr(agents.PPO, "_new_path", lambda self, on=graphed: TorchPath.of(self.policy, on))
        weights.append(run.weights(run(f"{ROBOTS} {REWARD} env.arrays=native agent.batch_size=50").folder))
    assert torch.equal(*weights)


@pytest.mark.cuda
def test_cuda_graphs_train_as_eager_does(run):
    line = f"{ROBOTS} reward.terms=info.reward_* env.kwargs.device=cuda"
    eager, graphed = (run.weights(run(f"{line} agent.cuda_graphs={on}").folder) for on in ("false", "true"))
    assert torch.allclose(eager, graphed, atol=5e-3)  # TF32 has ten bits.


def test_only_pure_layers_are_captured():
    layers = torch.nn.ELU(), torch.nn.Dropout(), torch.nn.BatchNorm1d(1), type("Mine", (torch.nn.ELU,), {})()
    assert [graphs.can_capture(torch.nn.Sequential(layer)) for layer in layers] == [True, False, False, False]


def test_graphs_need_a_gpu(run):
    assert "needs device=cuda" in run(f"{ROBOTS} device=cpu agent.cuda_graphs=true", status=2).err


@pytest.mark.parametrize(("fault", "status"), [("full", 2), ("fills", 1)])
def test_a_full_device_gets_a_line_that_names_n_envs(run, fault, status):
    assert "ran out of memory with n_envs=8" in run(f"{ROBOTS} env.kwargs.fault={fault}", status=status).err


def test_a_nan_that_a_neural_bonus_has_seen_does_not_reach_the_resumed_run(run):
    line = f"{ROBOTS} env.arrays=native shaping=rnd shaping.rnd.update_every=64 resume=true"
    Path("broken").touch()
    source = Path("robots.py").read_text()
    Path("robots.py").write_text(
        source.replace('self.fault == "obs"', '__import__("os").path.exists("broken")')
    )
    run(line, status=1)
    Path("broken").unlink()
    assert "Resuming" in run(line).out


def test_a_small_image_of_bytes_trains_as_tensors(run):
    source = (
        Path("robots.py")
        .read_text()
        .replace("spaces.Box(-np.inf, np.inf, (6,))", "spaces.Box(0, 255, (2, 2, 3), np.uint8)")
    )
    Path("robots.py").write_text(
        source.replace(
            "if self.keys else self.x",
            "if self.keys else (99 * self.x.abs()).byte().repeat(1, 2).view(-1, 2, 2, 3)",
        )
    )
    assert "stays in the simulator's tensors" in run(f"{ROBOTS} env.arrays=native device=cpu").out
