"""A user's policy, learner and neural bonus, as the manual writes them."""

import json
import re
from pathlib import Path

import pytest
import torch
from gymnasium import spaces

import agents
import experiments

pytestmark = pytest.mark.slow
GUIDE = (Path(__file__).parents[3] / "docs" / "intrinsic.md").read_text()
MAZE = "env.id=MiniGrid-Empty-5x5-v0 n_envs=8 steps=1024 eval.episodes=2 eval.every=0 audit.enabled=false"
BONUS = f"{MAZE} shaping=[mine] shaping.mine.fn=bonus.py:Disagreement shaping.mine.args.update_every=64"


@pytest.fixture(autouse=True)
def files(run):
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", GUIDE, re.DOTALL):
        Path(name).write_text(code)


def labels(run):
    return [
        (group["label"], group["n"])
        for group in run("compare runs figures=false out=c").json("summary.json")["groups"]
    ]


def test_a_neural_bonus_learns_resumes_and_is_stored_without_our_modules(run, stop_at):
    stop_at(512)
    line = f"{BONUS} shaping.mine.args.key=image shaping.mine.form=grm resume=true"
    run(line, status=1)
    stop_at(-1)
    folder = run(line).folder
    losses = [row["shaping/mine/prediction_loss"] for row in run.metrics(folder)]
    assert losses[-1] < losses[0] / 2 and b"shaping.terms" not in (folder / "terms.pkl").read_bytes()
    Path("bonus.py").write_text(Path("bonus.py").read_text().replace(".mean(dim=1)", ""))
    assert "must give one number for each" in run(BONUS, status=2).err


def test_only_a_change_of_code_makes_another_variant(run):
    first, code = run(BONUS).folder, Path("bonus.py").read_text()
    record = run.json(first / "result.json")
    run(f"{BONUS} seed=1")
    Path("bonus.py").write_text(f'"""Mine."""\n\n\n{code}  # A note.\n')
    assert "already finished" in run(f"{BONUS} resume=true").out
    run(f"{BONUS} seed=2")
    (first / "result.json").write_text(json.dumps(record | {"code": {}}))  # As a release wrote it.
    assert labels(run) == [("mine", 3)]
    Path("bonus.py").write_text(code.replace("models=4", "models=3"))
    run(f"{BONUS} resume=true")
    assert sorted(n for _, n in labels(run)) == [1, 3]


def test_a_learner_takes_its_own_keys_and_is_a_variant(run):
    line = f"{MAZE} agent.learner=parts.py:FadingEntropy"
    done = run(f"{line} agent.decay=0.5 shaping=potential reward.form=advice")
    assert done.json("result.json")["learner"] == "tuned"
    model = experiments.load_agent(done.folder).model
    assert (type(model).__name__, model.decay) == ("FadingEntropy", 0.5)
    assert experiments.load_agent(run(f"{line} agent.decay=0.5").folder).model.ent_coef == 0.01 / 2**4
    run(line), run(MAZE)
    assert len(labels(run)) == 4
    assert "Did you mean decay" in run(f"{line} agent.decy=1", status=2).err
    assert "subclass of stable_baselines3.dqn.dqn.DQN" in run(f"{line} agent=dqn", status=2).err
    stock = f"{MAZE} agent.learner=stable_baselines3:PPO"
    assert run(stock).json("result.json")["learner"] == "stock"
    assert "no value heads" in run(f"{stock} shaping=potential reward.form=advice", status=2).err


@pytest.mark.parametrize(
    ("words", "layer"),
    [
        ("agent.policy=parts.py:Dropout", "Dropout(p=0.1"),
        ("agent.policy=CnnPolicy env.frame_stack=2 shaping=potential reward.form=advice", "Conv2d(32, 32"),
        ("agent.policy=CnnPolicy agent=dqn agent.learning_starts=64 steps=256", "Conv2d(10, 32"),
    ],
)
def test_a_policy_of_ones_own_trains_and_opens_again(run, words, layer):
    done = run(f"{MAZE} {words} eval.deterministic=true")
    assert layer in str(experiments.load_agent(done.folder).model.policy)
    assert (
        run("evaluate", done.folder).json("evaluation.json")["returns"]
        == done.json("result.json")["eval"]["returns"]
    )


def test_the_grid_cnn_puts_each_bit_in_its_cell():
    class Plain(agents.GridCnn):
        def convolutions(self, channels):
            return torch.nn.Identity()

    network = Plain(spaces.MultiBinary(2 * 20 + 3), side=3, channels=2, frame_size=20, frames=2)
    features = network(torch.arange(43.0)[None])[0]
    assert features[:36].view(4, 3, 3)[3, 2, 1] == 20 + (2 * 3 + 1) * 2 + 1  # Frame 1, channel 1, at (2, 1).
    assert features[36:].tolist() == [18, 19, 38, 39, 40, 41, 42]
