"""Compare the runs below some folders, on the base reward only. Reads nothing but JSON, YAML and GIFs."""

import math
from collections.abc import Sequence
from pathlib import Path

from experiments.errors import BadInput


def compare(
    folders: Sequence[Path], out: Path, *, threshold: float | None = None, figures: bool = True
) -> None:
    """Print the comparison, and write the report, the summaries and the figures into `out`.

    `threshold` is the base return for "steps to threshold"; by default, each task's `env.threshold`.
    """
    # Imported here so that `experiments.commands.compare.statistics` can be used without the reporting stack.
    from experiments.commands.compare import charts, report, summary, terminal
    from experiments.commands.compare.folders import read_folders
    from experiments.commands.compare.groups import group_runs

    if threshold is not None and not math.isfinite(threshold):
        raise BadInput(f"threshold must be a finite base return, not {threshold}.")
    runs, audits, problems = read_folders(folders)
    tasks, duplicates = group_runs(runs, audits, threshold)
    problems += duplicates
    drawn = {task.slug: charts.draw(task) for task in tasks}

    summary.write_json(tasks, problems, out / "summary.json")
    summary.write_csv(tasks, out / "summary.csv")
    report.write_page(tasks, problems, drawn, out / "report.html")
    terminal.show(tasks, problems)
    if figures:
        report.write_figures(tasks, drawn, out)
