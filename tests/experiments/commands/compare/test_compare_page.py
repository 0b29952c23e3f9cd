"""The page in a real browser, which may load nothing but the page."""

import csv
import json
import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pytest
from PIL import Image
from scipy.stats import trim_mean

from experiments import cli
from experiments.commands.compare import compare

pytestmark = pytest.mark.slow

VARIANTS = ["none", "potential", "arbitrary"]
DESKTOP, PHONE = 1280, 375


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A folder with five trained seeds of each variant, and their page."""
    folder = tmp_path_factory.mktemp("real")
    words = "env.id=MiniGrid-Empty-5x5-v0 steps=4096 n_envs=16 eval.every=1024 eval.episodes=8"
    words += " wandb.mode=disabled"
    for name in VARIANTS:
        for seed in range(5):
            more = [f"shaping={name}", f"seed={seed}", f"audit.enabled={seed == 0}", f"out={folder / 'runs'}"]
            assert cli.run(words.split() + more) == 0
    compare([folder / "runs"], folder, figures=False)
    return folder


def logged(real, name, metric="eval/base_return"):
    """For each step, the seeds' values, straight from the run folders."""
    by_step = {}
    for file in sorted(real.glob(f"runs/*-{name}-seed*/metrics.jsonl")):
        for row in map(json.loads, file.read_text().splitlines()):
            if metric in row:
                by_step.setdefault(row["env_step"], []).append(row[metric])
    return by_step


class Page:
    def __init__(self, page):
        self.page, self.touch = page, page.viewport_size["width"] == PHONE

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
        self.page.wait_for_selector("body[data-ready]")

    def press(self, locator):
        locator.tap() if self.touch else locator.click()
        self.settle()

    def option(self, label):
        if self.touch and not self.page.get_by_label(label).is_visible():
            self.page.get_by_role("button", name="Options").tap()
        return self.page.get_by_label(label)

    def plots(self, name):
        return self.page.locator(f"[data-name={name}] .plot")

    def strokes(self, name):
        paths = self.plots(name).first.locator(".mark-line path")
        return paths.evaluate_all("paths => paths.map(path => path.getAttribute('stroke'))")

    def point_at(self, plot, across, down=0.5):
        plot.scroll_into_view_if_needed()
        box = plot.bounding_box()
        (plot.tap if self.touch else plot.hover)(
            position={"x": across * box["width"], "y": down * box["height"]}
        )

    def readout(self):
        """The step, and each line's value."""
        lines = [row.locator("td").all_inner_texts() for row in self.page.locator("#tip tr").all()]
        step = re.search(r"step ([\d,]+)", self.page.inner_text("#tip b"))[1]
        return int(step.replace(",", "")), {name: float(value.rstrip("%")) for name, value, _ in lines}

    def download(self, name, format):
        with self.page.expect_download() as started:
            self.press(self.page.locator(f"[data-name={name}] [data-format={format}]").first)
        return Path(started.value.path())

    def table(self, name):
        with self.download(name, "csv").open(newline="") as stream:
            return list(csv.DictReader(stream))


@pytest.fixture
def visit(open_page):
    return lambda folder, width=DESKTOP: Page(open_page(folder / "report.html", width))


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_pointing_filtering_and_downloading(real, visit, width):
    page = visit(real, width)
    curves = page.plots("learning_curves")
    for across, down, step in (0.4, 0.1, 2048), (0.97, 0.8, 4096):
        page.point_at(curves, across, down)
        truth = {name: trim_mean(logged(real, name)[step], 0.25) for name in VARIANTS}
        assert page.readout() == (step, pytest.approx(truth, rel=1e-3))
        box = page.locator("#tip").bounding_box()
        assert 0 <= box["x"] <= width - box["width"]

    ranking = [group["label"] for group in json.loads((real / "summary.json").read_text())["groups"]]
    for row, name in enumerate(ranking):
        page.point_at(page.plots("scores"), 0.5, 0.12 + row / 4)
        assert page.inner_text("#tip b") == name

    page.point_at(page.plots("term_shares").first, 0.97)
    step, shares = page.readout()
    (term,) = shares.keys() - {"base reward"}
    base, paid = (
        np.mean(logged(real, term, key)[step]) for key in ("train/base_return", f"shaping/{term}/return")
    )
    assert shares[term] == pytest.approx(100 * paid / (abs(base) + abs(paid)), abs=0.06)

    colours = set(page.strokes("learning_curves"))
    page.press(page.get_by_role("checkbox", name="arbitrary"))
    assert len(page.strokes("learning_curves")) == 2 and page.plots("term_shares").count() == 1
    assert set(page.strokes("base_vs_shaped")) == set(page.strokes("learning_curves")) < colours
    rows = page.table("learning_curves")
    assert {row["variant"] for row in rows} == {"none", "potential"}
    seeds = [
        float(row["value"])
        for row in rows
        if (row["variant"], row["env_step"]) == ("none", "2048") and row["seed"]
    ]
    assert seeds == pytest.approx(logged(real, "none")[2048], rel=1e-5)

    page.press(page.get_by_role("button", name="Only arbitrary"))
    (own,) = page.strokes("learning_curves")
    with Image.open(page.download("base_vs_shaped", "png")) as picture:
        drawn = {f"#{r:02x}{g:02x}{b:02x}" for _, (r, g, b) in picture.convert("RGB").getcolors(10**6)}
    assert drawn & colours == {own}
    assert ">arbitrary<" in page.download("learning_curves", "svg").read_text()

    page.press(page.get_by_role("button", name="Show all"))
    page.press(page.option("Overlay"))
    assert page.plots("learning_curves").count() == 3
    page.get_by_label("Filter variants").fill("POT")
    page.settle()
    assert page.locator("[data-name=learning_curves] h4").all_inner_texts() == ["potential"]
    assert page.locator(".ranking tbody tr:visible").count() == 1


def test_zooming_and_smoothing(real, visit):
    page = visit(real)
    curves = page.plots("learning_curves")
    page.point_at(curves, 0.25)
    page.mouse.down()
    page.point_at(curves, 0.8)
    page.mouse.up()
    page.settle()
    assert 1024 < int(page.get_by_label("From step").input_value()) < 2048
    for name in "learning_curves", "base_vs_shaped":
        page.point_at(page.plots(name).first, 0.99)
        assert 3072 <= page.readout()[0] < 4096
    curves.dblclick()
    page.get_by_label("Smoothing").fill("0.5")
    page.press(page.get_by_role("button", name="Only none"))
    page.point_at(curves, 0.35)
    first, second = (trim_mean(logged(real, "none")[step], 0.25) for step in (1024, 2048))
    assert page.readout() == (2048, {"none": pytest.approx(second, rel=1e-3)})
    smoothed = float(page.inner_text("#tip").split("smoothed ")[1])
    assert smoothed == pytest.approx((first + 2 * second) / 3, rel=1e-3)
    assert page.inner_text("[data-name=learning_curves] .view") == "Smoothed with weight 0.5."


def test_the_keyboard_reaches_everything(real, visit):
    page = visit(real)

    def use(selector, *keys):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                for key in keys:
                    page.keyboard.press(key)
                return page.settle()
        pytest.fail(f"Tab never came to {selector}")

    use("[aria-label='Only potential']", "Enter")
    use("[name=seeds]", "Space")
    use("[name=to]", *"3500", "Enter")
    use("[data-name=learning_curves] .plot", "End", "ArrowLeft")
    step, values = page.readout()
    assert step == 2048
    seeds = [values[f"seed {seed}"] for seed in range(5)]
    assert seeds == pytest.approx(logged(real, "potential")[2048], rel=1e-3)
    with page.expect_download():
        use("[data-name=scores] [data-format=csv]", "Enter")
    use("[data-name=scores] .plot", "End", "Enter")
    seed = page.locator("dialog details[open]")
    assert seed.locator("summary b").inner_text() == "Seed 4"
    folder = Path(unquote(urlparse(seed.locator("a").first.evaluate("link => link.href")).path))
    assert folder == next(real.glob("runs/*-potential-seed4*"))
    assert re.search(r"shaping.potential.scale\s+1", seed.inner_text())
    page.keyboard.press("Escape")
    use("tr[data-label=potential] a.verdict", "Enter")
    assert page.locator("details:target[open] summary b").inner_text() == "potential"


def test_users_text_stays_whole_and_stays_text(lab, visit):
    labels = ["</script><b id=x>'\"\\", "=1+1", "__proto__", *(f"{'long ' * 30}{end}" for end in "ab")]
    error = "Traceback\n" + "<i>deep</i>\n" * 100 + "ValueError: " + "why " * 200 + "the end"
    for scale, label in enumerate(labels, 1):
        lab.seeds([0, 0], shaped=True, changes={"label": label, "shaping.potential.scale": scale})
    lab.run(shaped=True, seed=7, changes={"label": labels[0]}, status="failed", error=error)
    audit = lab.audit("changed", witness={"text": "<i>circles</i>\nforever", "gif": "witness.gif"})
    Image.new("RGB", (40, 20)).save(audit / "witness.gif")
    lab.compare()
    page = visit(lab.out, PHONE)
    assert f"“{labels[0]}” changed the objective." in page.inner_text("header")
    names = page.plots("scores").locator(".mark-text.role-mark text").all_text_contents()
    assert {name.replace(" ", "") for name in names} == {label.replace(" ", "") for label in labels}
    assert {row["variant"] for row in page.table("scores")} == {*labels, "'=1+1"} - {"=1+1"}
    assert page.locator(".witness pre").inner_text() == "<i>circles</i>\nforever"
    assert page.locator(".witness img").evaluate("image => image.naturalWidth") == 40
    page.press(page.locator("#problems button"))
    assert page.locator("dialog details[open] pre").inner_text() == error
    assert page.locator("#x").count() == 0


def test_sweeps_and_tasks(lab, visit):
    for name, rates in ("A", range(1, 8)), ("B", [1, 2]):
        for rate in rates:
            for gamma in 0.5, 0.9:
                changes = {"env.id": name, "agent.learning_rate": rate, "gamma": gamma}
                lab.seeds([rate + gamma] * 2, changes=changes)
    lab.run(0, shaped=True, changes={"env.id": "B", "steps": 5})  # So each label in B names its steps.
    lab.compare()
    page = visit(lab.out)
    page.point_at(page.plots("heat_map").first, 0.9, 0.05)
    assert page.inner_text("#tip").splitlines()[1:] == [
        "gamma=0.9, agent.learning_rate=7",
        "IQM 7.90 [7.90, 7.90], 2 seeds",
    ]
    assert "Only 12 of 14 variants are drawn" in page.inner_text("#task-a [data-name=learning_curves] .view")
    shares = [row for row in page.table("profiles") if row["variant"] == "none learning_rate=2 gamma=0.9"]
    assert [shares[i]["value"] for i in (36, 37, 100)] == ["1", "0.5", "0.5"]  # 2.9 is 37% of A's best

    page.press(page.get_by_role("button", name="Only none learning_rate=2 gamma=0.5"))
    lines = page.locator("[data-name=learning_curves] .mark-line path, [data-name=profiles] .mark-line path")
    strokes = lines.evaluate_all("paths => paths.map(path => path.getAttribute('stroke'))")
    assert len(strokes) == 3 and len(set(strokes)) == 1


def grid(lab, tasks=("A",)):
    """The rate decides the score, and the entropy hardly counts."""
    for task in tasks:
        for number, rate in enumerate([1e-4, 3e-4, 1e-3, 3e-3]):
            for entropy in 0, 0.01, 0.1:
                changes = {"env.id": task, "agent.learning_rate": rate, "agent.ent_coef": entropy}
                lab.seeds([number + entropy + seed / 100 for seed in range(3)], changes=changes)
    lab.compare()


def test_after_a_link_and_back_the_charts_agree_with_the_toolbar(real, visit):
    page = visit(real)
    page.press(page.get_by_role("button", name="Only none"))
    page.press(page.option("Single seeds"))
    before = page.strokes("learning_curves")
    page.goto("about:blank")
    page.go_back()
    page.settle()
    assert [page.get_by_role("checkbox", name=name).is_checked() for name in VARIANTS] == [True, False, False]
    assert page.option("Single seeds").is_checked() and page.strokes("learning_curves") == before


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize("scores", [[0.865], [0.865] * 3, [0.865, 0.865 + 1e-15], [0.865, 0.8650001], [0, 1]])
def test_the_axis_of_tied_scores_can_be_read(lab, visit, scores, width):
    lab.seeds(scores)
    lab.compare()
    labels = visit(lab.out, width).plots("scores").locator(".role-axis-label text:not([opacity='0'])").all()
    ticks = sorted(
        (each.bounding_box()["x"], each.bounding_box()["width"], each.text_content()) for each in labels
    )
    values = [float(text.replace("−", "-")) for *_, text in ticks]
    assert len(set(values)) == len(values) > 1 and values[0] <= 0.865 <= values[-1]
    assert max(len(text) for *_, text in ticks) <= 7
    assert all(x + wide < next_x for (x, wide, _), (next_x, *_) in pairwise(ticks))


def test_the_filter_takes_the_agent_and_settings_however_they_are_typed(lab, visit):
    grid(lab, "AB")
    page = visit(lab.out)
    words = {"ppo": 12, "dqn": 0, "ent_coef=0.0": 4, "learning_rate=1e-3 ent_coef=0": 1}
    for typed, count in (words | {"learning_rate=1e-3": 3, "agent.learning_rate=0.001": 3}).items():
        page.get_by_label("Filter variants").fill(typed)
        page.settle()
        assert page.locator("#task-a .ranking tbody tr:visible").count() == count, typed
        assert page.locator(".chip:visible").count() == count, typed


def test_the_filter_matches_what_was_typed_to_train_and_leaves_room_on_a_phone(lab, visit):
    for task in "AB":
        for agent in "ppo", "dqn":
            for shaped in False, True:
                lab.run(
                    shaped=shaped,
                    changes={"env.id": task, "agent.name": agent, "label": f"{agent}{shaped:d}" * 5},
                )
    lab.compare()
    page = visit(lab.out, PHONE)
    assert page.locator("#toolbar").bounding_box()["height"] < 100
    words = {
        "shaping=potential": [2, 2],
        "shaping=none agent=dqn": [1, 1],
        "env.id=B": [0, 4],
        "env=gym": [0, 0],
    }
    for typed, counts in (words | {"env=minigrid shaping=none,potential": [4, 4]}).items():
        page.get_by_label("Filter variants").fill(typed)
        page.settle()
        assert [page.locator(f"#task-{slug} .ranking tbody tr:visible").count() for slug in "ab"] == counts, (
            typed
        )


def test_a_sweeps_page_names_its_settings_and_how_much_each_matters(lab, visit):
    grid(lab)
    page = visit(lab.out)
    rows = [row.inner_text().split() for row in page.locator("table.settings tbody tr").all()]
    assert rows == [["agent.learning_rate", "100%", "3.00"], ["agent.ent_coef", "0%", "0.100"]]
    assert {"agent.learning_rate", "agent.ent_coef"} <= set(page.table("heat_map")[0])
    assert all(
        key in page.plots("heat_map").first.inner_text() + page.plots("heat_map").first.text_content()
        for key in ("learning_rate", "ent_coef")
    )
    page.press(page.get_by_role("button", name="List all 12 variants"))
    assert page.locator(".variants").evaluate("bar => bar.scrollHeight <= bar.clientHeight + 2")


def test_a_later_zoom_range_can_be_typed_from_its_start(real, visit):
    page = visit(real)
    for label, step in ("From step", 1000), ("to step", 2000), ("From step", 3000), ("to step", 4000):
        page.get_by_label(label).fill(str(step))
        page.keyboard.press("Enter")
        page.settle()
    assert [page.get_by_label(label).input_value() for label in ("From step", "to step")] == ["3000", "4000"]


def test_a_failed_seed_shows_its_step_and_its_curve(lab, visit):
    lab.seeds([1, 1])
    failed = lab.run(seed=2, status="failed", steps=300, error="No file /home/me/phi.py")
    rows = [{"env_step": step, "eval/base_return": 0.25} for step in (100, 200)]
    (failed / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    lab.compare()
    page = visit(lab.out)
    drawn = [row for row in page.table("learning_curves") if row["seed"].startswith("2")]
    assert [(row["env_step"], row["value"]) for row in drawn] == [("100", "0.25"), ("200", "0.25")]
    page.press(page.locator("#problems button"))
    assert all(words in page.inner_text("dialog details[open]") for words in ("300", "“…/” stands for"))
