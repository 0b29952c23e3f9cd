"""Compare the runs below some folders, on the base reward only. It opens no model and no checkpoint.

Runs pass through `reading`, `ranking`, `charts` and `telling`, and each imports only those before it.
"""

import math
from collections.abc import Sequence
from pathlib import Path

from experiments.commands.compare import charts
from experiments.commands.compare.charts.paper import write_figures
from experiments.commands.compare.ranking.across import across_tasks
from experiments.commands.compare.ranking.groups import group_runs
from experiments.commands.compare.reading.folders import read_folders
from experiments.commands.compare.reading.metric import metric_named
from experiments.commands.compare.reporting import report, summary, terminal
from experiments.errors import BadInput


def compare(
    folders: Sequence[Path],
    out: Path,
    *,
    threshold: float | None = None,
    figures: bool = True,
    metric: str = "base_return",
) -> None:
    """Print the comparison, and write the report, the summaries and the figures into `out`.

    `threshold` is the value of the metric for "steps to threshold". For the base return, it is by default
    each task's `env.threshold`.
    """

    if threshold is not None and not math.isfinite(threshold):
        raise BadInput(f"threshold must be a finite number, not {threshold}.")
    ranked_on = metric_named(metric)
    found = read_folders(folders, ranked_on)
    tasks = group_runs(found, ranked_on, threshold)
    across = across_tasks(tasks)
    drawn = charts.draw(tasks, across)

    summary.write_json(tasks, ranked_on, across, found.problems, out / "summary.json")
    summary.write_csv(tasks, out / "summary.csv")
    report.write_report(tasks, across, found.problems, drawn, out / "report.html")
    terminal.show(tasks, across, found.problems)
    if figures:
        write_figures(drawn, out)
