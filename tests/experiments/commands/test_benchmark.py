import pytest

from experiments.commands.benchmark.timing import side_by_side

pytestmark = pytest.mark.slow


def test_a_ratio_is_taken_within_each_round():
    rounds = {"baseline": [10, 40, 20], "ours": [30, 80, 100]}
    figures = side_by_side({name: iter(rates).__next__ for name, rates in rounds.items()})
    assert [(figure.value, figure.ratio) for figure in figures] == [(20, 1), (80, 3)]


def test_each_part_begins_with_its_baseline(run):
    parts = run("benchmark only=[engine,ppo,dqn] size=0.01").json("benchmark.json")["parts"]
    for name in ("ppo", "dqn"):
        baseline, *others = parts[name]
        assert (baseline["name"], len(others)) == ("stock learner, upstream environment", 3)
    assert [figure["name"] for figure in parts["engine"][:2]] == ["upstream MiniGrid", "compiled engine"]


def test_the_other_checkout_is_the_one_that_is_timed(run, tmp_path):
    assert "not a checkout" in run("benchmark only=audit against=other", status=2).err
    (tmp_path / "other/experiments").mkdir(parents=True)
    (tmp_path / "other/experiments/__init__.py").touch()
    (tmp_path / "other/experiments/cli.py").write_text("def main():\n    raise SystemExit('the other one')\n")
    assert "the other one" in run("benchmark only=audit against=other", status=1).err


def test_the_parts_for_a_gpu_run_without_one(run):
    parts = run("benchmark only=[robots,atari] size=0.01").json("benchmark.json")["parts"]
    assert [figure["name"] for figure in parts["atari"]][::3] == ["the emulator alone", "rnd, to none"]
    assert sum(figure["name"].startswith("ours") for figure in parts["robots"]) == 2
