from pathlib import Path

import pytest
import torch

NO_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
CASES = [
    ("shaping=potental", "Did you mean potential"),
    ("env=maze", "mountaincar"),
    ("env.id=MiniGrid-Nope-v0", "env.id"),
    ("env.id=NoisyTV-v0", "env=noisy_tv"),
    ("env.id=MiniGrid-Empty-5x5-v0 env.hold_out=true", "no levels to train on"),
    ("env.id=MiniGrid-MultiRoom-N6-v0 shaping=potential gamma=1", "fn=closeness"),
    ("env.id=MountainCar-v0", "env=mountaincar"),
    ("agent.lr=1", "decay_rate"),
    ("shaping=potential shaping.potential.fn=mine.py:raises", "a dict of actions_left, carrying"),
    ("stepz=5", "steps"),
    ("agent.nope=1", "n_epochs"),
    ("agent.gamma=0.9", "Set gamma"),
    ("shaping=potential shaping.potential.discount=0.9", "Set gamma"),
    ("gamma=1.5", "gamma=1.5"),
    ("steps=0", "steps=0"),
    ("steps=1.5", "steps=1.5"),
    ("seed=-1", "seed=-1"),
    ("agent.learning_rate=-1", "agent.learning_rate"),
    ("env.time_limit=never", "'bootstrap' or 'terminate'"),
    ("shaping=rnd shaping.rnd.form=safe", "'bampf'"),
    ("shaping=count shaping.count.bins=0", "bins"),
    ("shaping=potential shaping.potential.scale=nan", "scale"),
    ("shaping.potential.scale=2", "add shaping=potential"),
    ("seed=1,2", "add -m"),
    ("env=gym env.id=Pendulum-v1 agent=dqn", "discrete"),
    pytest.param("device=cuda", "no GPU", marks=NO_GPU),
    ("env=gym shaping=potential", "shaping.potential.fn"),
    ("env=gym shaping=potential shaping.potential.fn=gone.py:f", "gone.py"),
    ("env=gym shaping=potential shaping.potential.fn=mine.py:gone", "whole"),
    ("env=gym shaping=potential shaping.potential.fn=mine.py:whole audit.enabled=false", "shape"),
    ("env=gym shaping=arbitrary shaping.arbitrary.fn=mine:raises", "ZeroDivisionError"),
    ("out=mine.py/runs", "out="),
    ("wandb.mode=online", "wandb login"),
    ("agent=dqn agent.train_freq=[1,episode]", "n_envs=1"),
    ("agent._init_setup_model=false", "unknown"),
    ("audit agent.bogus=1", "agent.bogus"),
    ("audit env.kwargs.max_steps=0", "max_steps"),
    ("audit env=gym env.id=FrozenLake-v1 shaping=arbitrary shaping.arbitrary.fn=mine.py:short", "IndexError"),
    ("-m shaping=none,potential shaping.count.typo=3", "typo"),
    ("agent.policy_kwargs.net_arch=[1000000,1000000]", "16384"),
    ("shaping=rnd shaping.rnd.width=1e9", "16,384"),
    ("agent=dqn agent.buffer_size=1e14", "allocate"),
    ("agent.learning_rate=lin_0.001", "agent.decay_rate=true"),
    ("normalize=true", "env.normalize_obs"),
    ("agent.normalize=true", "env.normalize_obs"),
    ("env=gym env.id=toys:Noise-v0 env.kwargs.kind=image env.normalize_obs=true", "convolutional"),
    ("env=mountaincar env.normalize_obs=course", "true, false or coarse"),
    ("env=gym agent=sac", "continuous"),
    ("env=gym agent=dqn agent.replay_buffer_class=HerReplayBuffer", "computes rewards anew"),
    ("~gamma", "every run"),
    ("trian", "train"),
    ("evaluate nowhere", "config.yaml"),
    ("compare nowhere", "not a folder"),
    ("solve env=minigrid", "caterpillar"),
    ("solve env=bandit env.pulls=1000", "200,000"),
    ("solve env=caterpillar gamma=1", "infinite"),
    ("audit env=mdp", "env.file"),
    ("audit env=mdp env.file=leaky.yaml", "state 0, action 1"),
    ("audit env=gym env.id=CliffWalking-v1 gamma=1 shaping=count", "infinite"),
    ("tune tune.objective=train/shaped_return", "base reward only"),
    ("-m seed=0,1 stepz=5", "steps"),
    ("-m seed=0,1 agent.nope=5", "agent.nope"),
    ("-m seed=0,1 hydra/launcher=nope", "nope"),
    ("-m seed=range(1000000000)", "at most"),
]


@pytest.mark.parametrize(("line", "hint"), CASES)
def test_is_refused_in_a_line_or_two_before_anything_is_written(run, line, hint):
    Path("mine.py").write_text(
        "def whole(obs): return obs\ndef raises(step): return 1 / 0\n"
        "def short(step): return [[0] * 15][0][step.next_obs.max()] * step.action\n"
    )
    Path("leaky.yaml").write_text("transitions: [[[1], [0.9]]]\nrewards: [[0, 1]]\n")
    done = run(line, status=2)
    assert hint in done.err
    assert len(done.err.splitlines()) <= 2
    assert not list(Path().glob("runs/*"))


def test_a_second_shaping_is_said_to_replace_the_first(run):
    assert "only the last shaping=" in run("--cfg job shaping=arbitrary shaping=potential").err
    assert not run("--cfg job shaping=potential").err


def test_the_error_points_to_the_way_out(run, quirks):
    lamp = "env=gym env.id=quirks.py:Lamp steps=128 n_envs=2 eval.episodes=1 audit.enabled=false"
    assert (
        "shaping.mine.args.k"
        in run(f"{lamp} shaping=[mine] shaping.mine.fn=quirks.py:Heat shaping.mine.k=5", status=2).err
    )
    assert "FlattenObservation" in run("env=gym env.id=quirks.py:Pair", status=2).err
    assert "has shaping=[none]" in run(f"resume={run(lamp).folder} shaping=rnd", status=2).err
