import json
import shutil

import pytest

from experiments.errors import BadInput


def test_missing_and_empty_folders_are_bad_input(lab):
    with pytest.raises(BadInput, match="not a folder"):
        lab.compare(lab.runs / "absent")
    lab.audit("changed")
    with pytest.raises(BadInput, match="No runs"):
        lab.compare()


def test_failed_and_unfinished_runs_are_counted_and_named(lab):
    lab.run(0.5, shaped=True, sources={"shaping.potential.fn": "aaa"})
    for seed in 1, 2:  # refused before their files were hashed
        lab.run(shaped=True, seed=seed, status="failed", error=f"Traceback\nNo file {lab.runs}/phi.py")
    lab.run(shaped=True, seed=3, status="interrupted")
    (lab.run(shaped=True, seed=4) / "result.json").unlink()
    summary = lab.compare()
    [group] = summary["groups"]
    assert (group["n"], group["failed"], group["unfinished"], group["iqm"]) == (1, 2, 2, 0.5)
    assert summary["failed"][0] == {"path": "run002", "reason": "at step 1,000: No file …/phi.py"}
    assert [problem["path"] for problem in summary["unfinished"]] == ["run004", "run005"]
    assert str(lab.runs.parent) not in json.dumps(summary)


def test_an_error_of_several_lines_is_named_by_its_start(lab):
    lab.run(status="failed", error="ValueError: no sensor\nSee the manual")
    assert lab.compare()["failed"][0]["reason"] == "at step 1,000: ValueError: no sensor See the manual"


def test_a_refused_job_may_hold_any_values(lab):
    lab.run()
    lab.run(status="failed", changes={"gamma": float("nan"), "steps": "many", "env.threshold": "high"})
    lab.run(status="failed", seed=[1], shaped=True, changes={"shaping.potential.scale": float("inf")})
    assert [(group["n"], group["failed"]) for group in lab.compare()["groups"]] == [(1, 0), (0, 1), (0, 1)]


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("result.json", '{"status": "fini', "result.json"),
        ("result.json", '{"format": 2, "status": "finished"}', "format 2"),
        ("result.json", '{"status": "finished", "eval": {"base_return": NaN}}', "finite"),
        ("result.json", '{"status": "finished", "eval": null}', "no evaluation"),
        ("config.yaml", "", "env: field required"),
        ("config.yaml", "env: !!python/name:os.getcwd", "could not determine a constructor"),
    ],
)
def test_damaged_runs_are_named_and_left_out(lab, file, content, reason):
    lab.run(0.25)
    (lab.run(seed=1) / file).write_text(content)
    summary = lab.compare()
    assert [(group["n"], group["iqm"]) for group in summary["groups"]] == [(1, 0.25)]
    [problem] = summary["damaged"]
    assert problem["path"] == "run002" and reason in problem["reason"]
    assert str(lab.runs.parent) not in problem["reason"]
    assert any("run002" in note and "ranking" in note for note in summary["tasks"][0]["notes"])


def test_damage_is_flagged_only_at_the_table_that_it_changes(lab, capsys):
    lab.seeds([0.1, 0.1])
    lab.run(0.05, shaped=True)
    (lab.run(1.0, shaped=True, seed=1) / "result.json").write_text("{")
    lab.run(changes={"env.id": "Empty"})
    summary = lab.compare()
    assert [group["damaged"] for group in summary["groups"]] == [0, 1, 0]
    assert ["run004" in str(task["notes"]) for task in summary["tasks"]] == [True, False]
    assert "1 damaged" in capsys.readouterr().out


def test_a_released_config_with_an_emoji_keeps_its_run(lab):
    config = lab.run(changes={"label": "x"}) / "config.yaml"
    config.write_text(config.read_text().replace("label: x", r'label: "go \uD83D\uDE80"'))
    assert lab.groups()["go 🚀"]["n"] == 1


def test_episodes_that_were_cut_are_reported(lab, capsys):
    lab.run(final={"cut_episodes": 3})
    lab.run(seed=1)
    summary = lab.compare()
    assert summary["groups"][0]["cut_episodes"] == 3
    assert any("eval.max_steps cut 3 episodes" in note for note in summary["tasks"][0]["notes"])
    assert "1 cut short" in capsys.readouterr().out


def test_lost_metrics_make_the_steps_unknown_and_not_never(lab):
    lab.run(solved_at=300)
    metrics = lab.run(seed=1) / "metrics.jsonl"
    metrics.write_text(metrics.read_text()[:-9])
    summary = lab.compare()
    [group] = summary["groups"]
    assert (group["n"], group["steps_to_threshold"], group["reached_of"]) == (2, 300, 1)
    assert [seed["reached"] for seed in group["seeds"]] == [True, None]
    assert "1 unreadable line" in summary["damaged"][0]["reason"]


def test_a_seed_counts_once(lab):
    lab.run(status="failed")
    lab.run(0.25)
    lab.run(0.75, changes={"device": "cuda"})
    summary = lab.compare()
    assert [(group["n"], group["failed"], group["iqm"]) for group in summary["groups"]] == [(1, 0, 0.25)]
    assert {problem["path"] for problem in summary["duplicate"]} == {"run001", "run003"}
    assert "returns differ" in summary["duplicate"][0]["reason"]


def test_overlapping_folders_links_and_other_tools_configs_add_nothing(lab):
    run = lab.run()
    (lab.runs / "loop").symlink_to(lab.runs)
    for other in run / ".hydra", run / "wandb" / "offline-run-1" / "files":
        other.mkdir(parents=True)
        shutil.copy(run / "config.yaml", other)
    summary = lab.compare(lab.runs, run, lab.runs)
    assert summary["groups"][0]["n"] == 1
    assert summary["duplicate"] == summary["unfinished"] == summary["damaged"] == []


def test_only_damaged_runs_still_give_a_report(lab):
    (lab.run() / "config.yaml").unlink()
    assert lab.compare()["groups"] == []
    assert "run001" in (lab.out / "report.html").read_text()
