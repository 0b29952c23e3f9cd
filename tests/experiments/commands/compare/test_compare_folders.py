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
    assert summary["failed"][0] == {"path": "run002", "reason": "No file phi.py"}
    assert [problem["path"] for problem in summary["unfinished"]] == ["run004", "run005"]
    assert str(lab.runs.parent) not in json.dumps(summary)


def test_a_refused_job_may_hold_any_values(lab):
    lab.run()
    lab.run(status="failed", changes={"gamma": float("nan"), "steps": "many", "env.threshold": "high"})
    lab.run(status="failed", seed=[1], shaped=True, changes={"shaping.potential.scale": float("inf")})
    assert [(group["n"], group["failed"]) for group in lab.compare()["groups"]] == [(1, 0), (0, 1), (0, 1)]


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("result.json", '{"status": "fini', "not valid JSON"),
        ("result.json", '{"format": 2, "status": "finished"}', "format 2"),
        ("result.json", '{"status": "finished", "eval": {"base_return": NaN}}', "finite"),
        ("result.json", '{"status": "finished", "eval": null}', "no evaluation"),
        ("config.yaml", "", "no keys"),
        ("config.yaml", "env: !!python/name:os.getcwd", "not plain YAML"),
    ],
)
def test_damaged_runs_are_named_and_left_out(lab, file, content, reason):
    lab.run(0.25)
    (lab.run(seed=1) / file).write_text(content)
    summary = lab.compare()
    assert [(group["n"], group["iqm"]) for group in summary["groups"]] == [(1, 0.25)]
    [problem] = summary["damaged"]
    assert problem["path"] == "run002" and reason in problem["reason"]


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
