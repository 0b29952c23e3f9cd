import csv
import json
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from experiments.commands.compare import text
from experiments.commands.compare.charts import paper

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
    assert all(any(line.startswith(label) for line in lines) for label in LABELS)
    assert any("2 0.750 not reached too few seeds safe" in " ".join(line.split()) for line in lines)
    assert "1 failed" in map(str.strip, lines) and any("[-2.00, -1.00]" in line for line in lines)
    assert "failed: run009: at step 1,000: out of memory" in lines


def test_the_csv_keeps_labels_as_text_and_numbers_as_numbers(sweep):
    sweep.compare()
    with (sweep.out / "summary.csv").open(newline="") as stream:
        scores = {row["label"]: row["iqm"] for row in csv.DictReader(stream)}
    assert scores == {LABELS[0]: "0.75", LABELS[1]: "0.75", "'=1+1": "0.75", "none": "-1.5"}


@pytest.mark.slow
def test_each_chart_is_written_as_png_and_pdf(sweep):
    sweep.compare()
    assert {file.name for file in sweep.out.iterdir()} == {
        "report.html",
        *(f"summary.{kind}" for kind in ("json", "csv", "tex")),
    }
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


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_table_compiles_alone_and_in_a_paper_whatever_the_labels_hold(sweep):
    hostile = [r"\input{x} 100% $_^&#~", "[a]*", "γλ é ñ 日本 🙂 `q'", "--a|b<c>"]
    for number, label in enumerate(hostile):
        for task in "DoorKey", "a_b&c":
            sweep.seeds([number, 9], changes={"label": label, "env.id": task, "agent.learning_rate": number})
    sweep.compare()
    table = (sweep.out / "summary.tex").read_text()
    assert r"{none} & -- & $-$1.50" in table and r"a\_b\&c" in table and r"$\gamma$$\lambda$ \'{e}" in table
    document = r"\documentclass{article}\usepackage{booktabs}"
    document += r"\begin{document}\input{summary}\input{summary}End.\end{document}"
    (sweep.out / "paper.tex").write_text(document)
    for name in "summary", "paper":
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", name]
        done = subprocess.run(command, cwd=sweep.out, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0 and (sweep.out / f"{name}.pdf").is_file(), done.stdout


def test_a_variant_keeps_its_colour_whatever_it_is_compared_with(lab):
    def colours():
        lab.compare()
        page = (lab.out / "report.html").read_text()
        return dict(json.loads(re.search('id="data">(.*?)</script>', page)[1])["colours"])

    typed = {"shaped": True, "chosen": ["shaping", "shaping.potential.scale", "seed"]}
    lab.run(changes={"shaping.potential.scale": 5}, **typed)
    lab.run(changes={"label": "mine", "shaping.count.scale": 1})
    before = colours()
    for scale in range(5):
        lab.run(changes={"shaping.potential.scale": scale}, **typed)
    after = colours()
    assert (before["potential"], before["mine"]) == (after["potential scale=5"], after["mine"])
    assert len(set(after.values())) == 7


@pytest.mark.parametrize("overlay", [True, False])
def test_ten_variants_share_a_panel_and_the_legend_names_each_line_and_band(lab, monkeypatch, overlay):
    specs = {}
    monkeypatch.setattr(paper, "_write", lambda spec, stem: specs.update({stem.name: spec}))
    for task in "AB":
        for rate in range(10):
            lab.seeds([rate, rate + 1], changes={"env.id": task, "agent.learning_rate": rate})
    lab.compare(figures=True, overlay=overlay)
    for name, panels in {
        "a_learning_curves": 1 if overlay else 10,
        "across_tasks_profiles": 1 if overlay else 10,
        "across_tasks_learning_curves": 2,
    }.items():
        grid, legend = specs[name]["hconcat"]
        entries = [row["text"] for row in legend["data"]["values"]]
        assert len(grid["concat"]) == panels and "95% interval" in entries
        assert sum(entry.startswith("none") for entry in entries) == (0 if panels == 10 else 10)
        assert ("Threshold" in entries) == name.endswith("curves")


def test_an_end_of_an_interval_that_is_only_rounding_is_0():
    assert [text.interval(ends) for ends in ((1.05e-18, 0.5), (1e-18, 2e-18))] == [
        "[0, 0.500]",
        "[1.00e-18, 2.00e-18]",
    ]
