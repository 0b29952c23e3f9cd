import csv
import json
import subprocess
import sys

import pytest
from PIL import Image

LABELS = ["</script><b id=x>'\"\\", "[bold]:smile:", "=1+1"]
CHARTS = ["learning_curves", "scores", "base_vs_shaped", "potentials", "settings", "term_shares"]


@pytest.fixture
def sweep(lab):
    lab.seeds([-2, -1])
    for scale, label in enumerate(LABELS, 1):
        changes = {"label": label, "shaping.potential.scale": scale}
        lab.seeds([0.5, 1], shaped=True, changes=changes, train=[(0, i) for i in range(20)])
    return lab


def test_the_terminal_shows_labels_as_text_in_80_columns(sweep, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    sweep.run(status="failed", seed=2, error="out of memory", verdict="no_guarantee")
    sweep.compare()
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert ["[bold]:smile:", "2", "0.750", "not", "reached", "1.00", "safe"] in map(str.split, lines)
    assert any("1 failed" in line and "[-2.00, -1.00]" in line for line in lines)
    assert "failed: run009: at step 1,000: out of memory" in lines


def test_the_csv_keeps_labels_as_text_and_numbers_as_numbers(sweep):
    sweep.compare()
    with (sweep.out / "summary.csv").open(newline="") as stream:
        scores = {row["label"]: row["iqm"] for row in csv.DictReader(stream)}
    assert scores == {LABELS[0]: "0.75", LABELS[1]: "0.75", "'=1+1": "0.75", "none": "-1.5"}


@pytest.mark.slow
def test_each_chart_is_written_as_png_and_pdf(sweep):
    sweep.compare()
    assert {file.name for file in sweep.out.iterdir()} == {"report.html", "summary.json", "summary.csv"}
    sweep.compare(figures=True)
    for name in CHARTS:
        with Image.open(sweep.out / f"doorkey_{name}.png") as picture:
            assert picture.width > 500 and len(picture.convert("L").getcolors()) > 50
        assert (sweep.out / f"doorkey_{name}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_table_and_the_page_need_no_learner_and_fit_a_login_nodes_memory_limit(sweep):
    script = (
        "import resource, sys, pathlib, shaping.evidence\n"
        "resource.setrlimit(resource.RLIMIT_AS, (8_000_000 * 1024,) * 2)\n"
        "assert 'vl_convert' not in sys.modules\n"
        "from experiments.commands.compare import compare\n"
        "compare([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[2]), figures=False)\n"
        "assert not {'torch', 'stable_baselines3', 'wandb'} & set(sys.modules)\n"
        "compare([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[2]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, sweep.runs, sweep.out], capture_output=True, text=True
    )
    assert done.returncode == 1 and "Pass figures=false" in done.stderr.splitlines()[-1]
    assert "0.750" in done.stdout
    assert (sweep.out / "report.html").stat().st_size > 500_000  # with the chart library


@pytest.mark.parametrize("name", ["summary.json", "summary.csv", "report.html"])
def test_a_write_that_fails_names_its_file(sweep, name):
    (sweep.out / f".{name}.partial").symlink_to("/dev/full")
    with pytest.raises(OSError, match=name):
        sweep.compare()
    assert not (sweep.out / name).exists()


def test_thinning_is_announced_and_moves_no_figure_in_the_table(lab):
    metrics = lab.run() / "metrics.jsonl"
    assert lab.compare() and "thinned" not in (lab.out / "report.html").read_text()
    rows = ({"env_step": step, "eval/base_return": float(step == 2)} for step in range(1, 2001))
    metrics.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert lab.groups()["none"]["steps_to_threshold"] == 2
    assert "2,000 points are thinned to 500" in (lab.out / "report.html").read_text()
