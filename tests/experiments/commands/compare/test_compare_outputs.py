import csv
import shutil

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

LABELS = ["</script><b id=x>'\"\\", "[bold]:smile:", "=1+1"]
CHARTS = ["learning_curves", "scores", "base_vs_shaped", "potentials", "settings"]
FLAGS = (
    "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
)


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
    assert ["[bold]:smile:", "2", "0.750", "not", "reached", "1.00", "guaranteed"] in map(str.split, lines)
    assert any("1 failed" in line and "[-2.00, -1.00]" in line for line in lines)
    assert "failed: run009: out of memory" in lines


def test_the_csv_keeps_labels_as_text_and_numbers_as_numbers(sweep):
    sweep.compare()
    with (sweep.out / "summary.csv").open(newline="") as stream:
        scores = {row["label"]: row["iqm"] for row in csv.DictReader(stream)}
    assert scores == {LABELS[0]: "0.75", LABELS[1]: "0.75", "'=1+1": "0.75", "none": "-1.5"}


def test_each_chart_is_written_as_png_and_pdf(sweep):
    sweep.compare()
    assert {file.name for file in sweep.out.iterdir()} == {"report.html", "summary.json", "summary.csv"}
    sweep.compare(figures=True)
    for name in CHARTS:
        with Image.open(sweep.out / f"doorkey_{name}.png") as picture:
            assert picture.width > 500 and len(picture.convert("L").getcolors()) > 50
        assert (sweep.out / f"doorkey_{name}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_works_offline(sweep):
    audit = sweep.audit("changed", witness={"text": "<i>circles</i>\nforever", "gif": "witness.gif"})
    Image.new("RGB", (40, 20)).save(audit / "witness.gif")
    for scale in range(10):  # a second task, with enough variants for a panel each
        sweep.run(shaped=scale > 0, changes={"gamma": 0.5, "agent.learning_rate": 10**-scale})
    sweep.compare()
    address = (sweep.out / "report.html").as_uri()
    errors = []

    def block(route):
        if route.request.url == address:
            return route.continue_()
        errors.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split())
        page = browser.new_context(offline=True).new_page()
        page.route("**/*", block)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.goto(address)
        page.wait_for_selector("body[data-ready]")

        assert page.locator(".chart svg").count() == 2 * len(CHARTS)
        assert "Too few seeds" in page.inner_text("header")
        assert f"“{LABELS[0]}” changed the objective." in page.inner_text("header")
        assert page.locator("#x").count() == 0

        task = page.locator("#task-doorkey-gamma-0-99")
        curves = task.locator("[data-name=learning_curves]")
        assert set(LABELS) <= set(curves.locator("text").all_text_contents())
        assert curves.locator(".mark-line path").count() == 4
        task.get_by_label("Single seeds").check()
        curves.locator(".mark-line path").nth(4 + 8 - 1).wait_for(state="attached")
        flagged = task.locator("[data-name=base_vs_shaped] path[stroke='#c8372d'][d*=L]")
        assert flagged.count() == 6
        assert task.locator("pre").inner_text() == "<i>circles</i>\nforever"
        assert task.locator(".witness img").evaluate("image => image.naturalWidth") == 40
    assert errors == []
