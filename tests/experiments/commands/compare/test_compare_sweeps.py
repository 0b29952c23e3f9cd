import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments.commands.compare import compare
from experiments.commands.compare.ranking import sweeps
from experiments.commands.compare.ranking.groups import group_runs
from experiments.commands.compare.reading.folders import Reader
from experiments.commands.compare.reading.metric import BASE_RETURN
from experiments.errors import BadInput

STORED = Path(__file__).parents[3] / "data" / "released" / "stored"


def test_discounts_are_one_comparison_unless_the_metric_is_discounted(lab):
    for gamma in 0.9, 0.99:
        lab.run(changes={"gamma": gamma})
        lab.run(shaped=True, changes={"gamma": gamma})
    summary = lab.compare()
    assert [task["gamma"] for task in summary["tasks"]] == [None]
    assert {group["label"]: group["baseline"] for group in summary["groups"] if group["shaping"]} == {
        "potential gamma=0.9": "none gamma=0.9",
        "potential gamma=0.99": "none gamma=0.99",
    }
    with (lab.out / "summary.csv").open() as stream:
        assert [row["gamma"] for row in csv.DictReader(stream)] == ["0.9", "0.99"] * 2
    discounted = lab.compare(metric="discounted_base_return")
    assert [task["gamma"] for task in discounted["tasks"]] == [0.9, 0.99]
    assert {group["iqm"] for group in discounted["groups"]} == {0.5}


def test_agents_with_their_own_discounts_share_a_table(lab, capsys):
    lab.run()
    lab.run(changes={"agent.name": "dqn", "gamma": 0.9})
    assert list(lab.groups()) == ["dqn none", "ppo none"]
    assert "gamma 0.9" in capsys.readouterr().out


def test_another_metric_ranks_tests_and_times_on_it(lab):
    lab.seeds([0.95] * 5, final={"success_rate": 0.5})
    lab.seeds([0.1] * 5, solved_at=[300] * 5, shaped=True, final={"success_rate": 1.0})
    lab.run(seed=5, shaped=True)
    summary = lab.compare(metric="success_rate")
    first = summary["groups"][0]
    assert (first["label"], first["iqm"], first["effect"], first["threshold"]) == (
        "potential",
        1,
        "helped",
        None,
    )
    assert (first["n"], first["unfinished"], summary["metric"]) == (5, 0, "success_rate")
    assert "There is no success rate for 1 finished run of “potential”." in summary["tasks"][0]["notes"]
    assert lab.groups(metric="success_rate", threshold=0.8)["potential"]["steps_to_threshold"] == 300


@pytest.mark.parametrize(
    ("metric", "cause"), [("shaped_return", "Choices"), ("success_rate", "no run below")]
)
def test_a_metric_that_cannot_rank_is_refused(lab, run, metric, cause):
    lab.run()
    assert cause in run("compare", lab.runs, f"metric={metric}", f"out={lab.out}", status=2).err
    assert list(lab.out.iterdir()) == []
    with pytest.raises(BadInput, match=cause):
        lab.compare(metric=metric)


@pytest.mark.parametrize(
    ("scores", "chance", "clear"),
    [([6, 7, 8, 9, 10], 1, True), ([1, 2, 3, 4, 5.01], 0.5, False), ([9] * 4, None, False)],
)
def test_the_best_setting_comes_with_how_sure_that_is(lab, scores, chance, clear):
    lab.seeds([1, 2, 3, 4, 5])
    lab.seeds([score + 1e-3 for score in scores], changes={"agent.learning_rate": 0.1})
    (best,) = lab.compare()["tasks"][0]["best_settings"]
    assert (best["label"], best["clear"]) == ("none learning_rate=0.1", clear)
    assert best["chance"] == pytest.approx(chance, abs=0.1)


@pytest.mark.slow
def test_equal_settings_seldom_have_a_clear_best(lab):
    lab.seeds([0] * 5)
    lab.seeds([0] * 5, changes={"agent.learning_rate": 0.1})
    (task,) = group_runs(Reader([lab.runs], BASE_RETURN).read(), BASE_RETURN, None)
    rng, clear = np.random.default_rng(0), 0
    for _ in range(200):
        for group in task.groups:
            group.scores = list(rng.normal(size=5))
        task.groups.sort(key=lambda group: -np.mean(sorted(group.scores)[1:-1]))
        clear += sweeps.best_settings(task)[0].rival is None
    assert 0 < clear <= 14  # The test's size is 8 in 252.


def test_a_released_search_gets_its_own_view(tmp_path, capsys):
    compare([STORED / "tune"], tmp_path, figures=False)
    page = (tmp_path / "report.html").read_text()
    assert "Of 2 trials, trial 1 was picked on a score of 39.0. On 1 fresh seed its mean is 10.0" in page
    assert 'data-name="trials"' in page and "agent.learning_rate=0.00269388" in page
    assert json.loads((tmp_path / "summary.json").read_text())["tasks"][0]["best_settings"] == []

    shutil.copytree(STORED / "tune", tmp_path / "going", ignore=shutil.ignore_patterns("tune.json", "fresh"))
    compare([tmp_path / "going"], tmp_path, figures=False)
    assert "The search is unfinished: it has begun 2 trials" in capsys.readouterr().out


def test_a_trial_that_a_search_stopped_early_is_no_problem(tmp_path):
    shutil.copytree(STORED / "tune", tmp_path / "runs")
    result = next(tmp_path.glob("runs/*/trials/*trial_0*/result.json"))
    result.write_text(json.dumps({"status": "interrupted", "steps": 128}))
    compare([tmp_path / "runs"], tmp_path, figures=False)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["unfinished"] == [] and "did not finish" not in str(summary["tasks"][0]["notes"])
    assert "stopped at step 128, with 36.0" in (tmp_path / "report.html").read_text()


def test_across_tasks_scores_are_normalised_and_only_common_variants_count(lab):
    for name, plain, shaped in ("A", [10, 30], [80, 100]), ("B", [0.5, 0.5], [1, 1]):
        lab.seeds(plain, changes={"env.id": name})
        lab.seeds(shaped, shaped=True, changes={"env.id": name})
    lab.run(50, changes={"env.id": "A", "shaping.count.scale": 1, "steps": 5})  # It changes the labels in A.
    lab.run(changes={"env.id": "C"})
    across = lab.compare()["across"]
    assert across["ranges"] == {"A": [0, 100], "B": [0, 1]}
    assert {each["label"]: each["iqm"] for each in across["variants"]} == pytest.approx(
        {"potential": 1, "none": 0.4}
    )
    assert "“C”" in across["notes"][0] and "“count”" in across["notes"][1]
    assert lab.compare(*sorted(lab.runs.iterdir())[:4])["across"] is None


def test_an_unfinished_reward_search_is_no_sweep(tmp_path, capsys):
    compare([STORED.parent / "1aadaed/stored/reward"], tmp_path, figures=False)
    assert "The search is unfinished" in capsys.readouterr().out
    assert json.loads((tmp_path / "summary.json").read_text())["tasks"][0]["best_settings"] == []


def test_training_on_evaluation_levels_is_said(lab):
    lab.run(eval_levels_trained_on=3, final={"returns": [1.0] * 4})
    assert any("level" in note and "hold_out" in note for note in lab.compare()["tasks"][0]["notes"])


def test_settings_that_were_swept_one_after_another_are_marked_as_confounded(lab, capsys):
    for rate, entropy in (1, 0), (2, 0), (3, 0), (3, 0.1), (3, 0.5):
        lab.seeds(
            [rate + entropy] * 5,
            changes={"agent.learning_rate": rate} | ({"agent.ent_coef": entropy} if entropy else {}),
        )
    assert lab.compare()["tasks"][0]["importance"] == {
        "none": {"agent.learning_rate": None, "agent.ent_coef": None}
    }
    lines = list(map(str.split, capsys.readouterr().out.splitlines()))
    assert ["agent.learning_rate", "confounded", "2.00"] in lines and [
        "agent.ent_coef",
        "confounded",
        "0.500",
    ] in lines
