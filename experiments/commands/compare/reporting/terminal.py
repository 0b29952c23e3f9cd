"""The comparison in the terminal. Two lines to a row, so that it fits in 80 columns."""

import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from experiments.commands.compare import text
from experiments.commands.compare.ranking.across import Across
from experiments.commands.compare.ranking.model import Task
from experiments.commands.compare.reading.runs import Problem
from experiments.commands.compare.reporting import findings, table

_STYLES = {"safe": "green", "unknown": "yellow", "exploit": "red"}
_MOST_PROBLEMS = 30


def show(tasks: Sequence[Task], across: Across | None, problems: Sequence[Problem]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    for task in tasks:
        console.print(Text.assemble((task.name, "bold"), (f"  {table.caption(task)}", "dim")))
        console.print(_table(task))
        console.print(f"{findings.help_answer(task)} {findings.objective_answer(task)}".strip())
        for answer in findings.settings_answers(task):
            console.print(answer)
        for note in findings.cautions(task):
            console.print(f"Note: {note}", style="yellow")
        console.print()
    if across:
        console.print(Text(f"Across {len(across.ranges)} tasks", "bold"), _across(across))
        for note in across.notes:
            console.print(f"Note: {note}", style="yellow")
    for problem in problems[:_MOST_PROBLEMS]:
        console.print(f"{problem.kind}: {problem.path}: {problem.reason}", soft_wrap=True)
    if len(problems) > _MOST_PROBLEMS:
        console.print(f"{len(problems) - _MOST_PROBLEMS} more are named in report.html and summary.json.")


def _table(task: Task) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    grid.add_column("Variant", overflow="fold")
    speed = "Steps to\n" + ("threshold" if task.threshold is None else f"{task.threshold:g}")
    for heading in "Seeds", f"{textwrap.fill(task.metric.title, 12)}\nIQM [95%]", speed, "P(beats\nnone)":
        grid.add_column(heading, justify="right", no_wrap=True)
    grid.add_column("Audit\n(verdict)", no_wrap=True)
    for row in table.rows(task):
        grid.add_row(
            Text.assemble(
                _cell(row.group.label, row.context),
                *((f"\n{line}", "dim" if met else "red") for line, met in row.limits),
            ),
            _cell(str(row.group.n), "\n".join(row.warnings), "red"),
            _cell(row.iqm, row.interval),
            _cell(row.time, row.reached),
            row.improvement,
            Text.assemble(
                (row.answer, _STYLES.get(row.answer, "")),
                (f"\n{row.verdict}" if row.group.verdict else "", "dim"),
            ),
        )
    return grid


def _across(across: Across) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    grid.add_column("Variant", overflow="fold")
    grid.add_column("Normalised IQM [95%]", justify="right", no_wrap=True)
    for entry in across.entries:
        grid.add_row(entry.label, f"{text.number(entry.iqm)} {text.interval(entry.interval)}")
    return grid


def _cell(main: str, below: str, style: str = "dim") -> Text:
    return Text.assemble(main, (f"\n{below}" if below else "", style))
