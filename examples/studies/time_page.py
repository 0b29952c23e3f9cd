"""Time the opening of `compare`'s page for 1,000 runs: `python examples/studies/time_page.py FOLDER`.

The finished runs below the folder are copied, under new labels, until there are 1,000.
"""

import contextlib
import io
import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import yaml
from playwright.sync_api import sync_playwright

from experiments.commands.compare import compare
from experiments.settings.stored import read_record
from experiments.storage.run_folder import label_of

RUNS, OPENINGS = 1_000, 5


def multiply(source: Path, target: Path) -> None:
    runs = [file.parent for file in sorted(source.rglob("result.json"))]
    runs = [run for run in runs if read_record(run).get("status") == "finished"]
    for number, run in zip(range(RUNS), itertools.cycle(runs), strict=False):
        copy = shutil.copytree(run, target / str(number), ignore=shutil.ignore_patterns("*.zip", "*.pkl"))
        config = yaml.safe_load((copy / "config.yaml").read_bytes())
        config["label"] = f"{label_of(config)} copy {number // len(runs)}"
        (copy / "config.yaml").write_text(yaml.safe_dump(config))


def open_page(file: Path) -> tuple[float, float, float]:
    """Seconds until the first chart is drawn and until all are, and the page's own CPU time for that."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        started = time.monotonic()
        page.goto(file.as_uri(), wait_until="commit")
        page.wait_for_function("document.querySelector('.plot svg') !== null")
        first = time.monotonic() - started
        page.wait_for_function("'ready' in document.body.dataset", timeout=300_000)
        every = time.monotonic() - started
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
    return first, every, metrics["TaskDuration"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        multiply(Path(sys.argv[1]), folder / "runs")
        before = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            compare([folder / "runs"], folder, figures=False)
        size = (folder / "report.html").stat().st_size / 1e6
        print(f"compare: {time.process_time() - before:.1f} s of CPU, for a page of {size:.1f} MB")
        times = zip(*(open_page(folder / "report.html") for _ in range(OPENINGS)), strict=True)
        for what, seconds in zip(("first chart", "every chart", "the page's CPU"), times, strict=True):
            print(f"{what}: {statistics.median(seconds):.2f} s, the median of {OPENINGS} openings")
