"""Compare the runs below some folders. It opens no model and no checkpoint.

Runs pass through `reading`, `ranking`, `charts` and `reporting`, and each imports only those before it.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rich.live import Live

from experiments.commands.compare import charts
from experiments.commands.compare.charts.figure import Drawn
from experiments.commands.compare.charts.paper import write_figures
from experiments.commands.compare.ranking.comparison import Comparison
from experiments.commands.compare.reading.folders import Reader
from experiments.commands.compare.reading.metric import metric_named
from experiments.commands.compare.reporting import latex, report, summary, terminal
from experiments.errors import BadInput

_PAUSE = 3.0  # Seconds between refreshes.


class Refresher:
    """Reads again only the files that have changed."""

    def __init__(
        self, folders: Sequence[Path], out: Path, metric: str, threshold: float | None, baseline: str
    ) -> None:
        if threshold is not None and not math.isfinite(threshold):
            raise BadInput(f"threshold must be a finite number, not {threshold}.")
        self._out, self._threshold, self._baseline = out, threshold, baseline
        self._reader = Reader(folders, metric_named(metric))
        self.is_live = False
        """Whether a job or its sweep was at work, at the last refresh."""

    def refresh(self, follows: bool) -> tuple[Comparison, Drawn]:
        """If the page `follows` a live sweep, it reloads itself when there is news."""
        found, out = self._reader.read(), self._out
        comparison = Comparison.of(found, self._reader.metric, self._threshold, self._baseline)
        self.is_live = any(run.is_live for run in found.runs) or found.has_a_live_search
        drawn = charts.draw(comparison.tasks, comparison.across)
        summary.write_json(comparison, out / "summary.json")
        summary.write_csv(comparison.tasks, out / "summary.csv")
        latex.write_latex(comparison.tasks, comparison.across, out / "summary.tex")
        report.write_report(comparison, drawn, out / "report.html", follows and self.is_live)
        return comparison, drawn


def compare(
    folders: Sequence[Path],
    out: Path,
    *,
    threshold: float | None = None,
    figures: bool = True,
    metric: str = "base_return",
    baseline: str = "none",
    overlay: bool = True,
    watch: bool = False,
) -> None:
    """Print the comparison, and write the report, the summaries and the figures into `out`.

    `threshold` is the value of the metric for "steps to threshold". For the base return, it is by default
    each task's `env.threshold`.
    """
    refresher = Refresher(folders, out, metric, threshold, baseline)
    comparison, drawn = refresher.refresh(watch)
    if watch and refresher.is_live:
        print(
            f"Open {out / 'report.html'}. It follows the sweep until that ends, or until Ctrl-C.", flush=True
        )
        with suppress(KeyboardInterrupt):
            _watch(refresher, comparison)
        comparison, drawn = refresher.refresh(follows=False)
    terminal.show(comparison)
    if figures:
        write_figures(drawn, out, overlay)


def _watch(refresher: Refresher, comparison: Comparison) -> None:
    """A terminal shows one table that changes. A log gets it anew when a job starts or ends."""
    console, jobs = terminal.new_console(), None
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while refresher.is_live:
            if console.is_terminal:
                live.update(terminal.summary(comparison, console.width), refresh=True)
            elif comparison.progress.jobs != jobs:
                console.print(terminal.summary(comparison, console.width))
            jobs = comparison.progress.jobs
            time.sleep(_PAUSE)
            comparison, _ = refresher.refresh(follows=True)
