"""The comparison in the terminal."""

from collections.abc import Iterator, Sequence
from itertools import compress, zip_longest

from rich.cells import cell_len
from rich.console import Console, Group
from rich.padding import Padding
from rich.text import Text

from experiments.commands.compare.ranking.comparison import Comparison
from experiments.commands.compare.reporting import findings, table
from experiments.commands.compare.reporting.table import Cell, Table

_STYLES = {"good": "green", "mixed": "yellow", "bad": "red"}
_MOST_PROBLEMS, _GAP = 30, 2


def new_console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def show(comparison: Comparison) -> None:
    console = new_console()
    console.print(summary(comparison, console.width))
    for problem in comparison.problems[:_MOST_PROBLEMS]:
        console.print(f"{problem.kind}: {problem.path}: {problem.reason}", soft_wrap=True)
    if (more := len(comparison.problems) - _MOST_PROBLEMS) > 0:
        console.print(f"{more} more are named in report.html and summary.json.")


def summary(comparison: Comparison, width: int) -> Group:
    lines: list[Text | Padding] = [Text(f"{comparison.progress}\n", "bold")] * comparison.progress.is_live
    for task in comparison.tasks:
        lines.append(Text.assemble((task.name, "bold"), (f"  {table.caption(task)}", "dim")))
        final = table.ranking(task)
        for shown in filter(None, [table.so_far(task), final, *table.settings(task)]):
            lines += _lines(shown, width)
        lines.append(Text(findings.answer(task)))
        lines += [*(Text(f"Note: {note}", "yellow") for note in findings.cautions(task)), Text()]
    if across := comparison.across:
        lines += _lines(table.across_tasks(across), width)
        lines += [Text(f"Note: {note}", "yellow") for note in across.notes]
    return Group(*lines)


def _lines(shown: Table, width: int) -> Iterator[Text | Padding]:
    """Empty columns are left out. Where a name is too long to fit, all stand above their figures."""
    name, *headings = shown.headings
    filled = [
        any(row.cells[index].main != table.NOTHING for row in shown.rows) for index in range(len(headings))
    ]
    headings, rows = (
        list(compress(headings, filled)),
        [list(compress(row.cells, filled)) for row in shown.rows],
    )
    columns = zip(headings, *rows, strict=True)
    widths = [_GAP + max(cell_len(part) for cell in cells for part in cell[:2]) for cells in columns]
    longest = max(cell_len(label) for label in (name.main, *(row.label for row in shown.rows)))
    left = longest if longest + sum(widths) <= width else 0

    def of(label: str, cells: Sequence[Cell], style: str = "") -> Iterator[Text]:
        if label and not left:
            yield Text(label, "bold")
        mains = [(cell.main, style or _STYLES.get(cell.tone, "")) for cell in cells]
        belows = [(cell.below, style or "dim") for cell in cells] * any(cell.below for cell in cells)
        for first, parts in zip_longest([label] * bool(left), filter(None, [mains, belows]), fillvalue=""):
            padded = (
                (" " * (size - cell_len(words)) + words, look)
                for (words, look), size in zip(parts, widths, strict=True)
            )
            yield Text.assemble((first + " " * (left - cell_len(first)), style), *padded)

    yield Text(shown.title, "bold")
    yield from of(name.main * bool(left), headings, "bold")
    yield Text("─" * min(width, left + sum(widths)), "dim")
    for row, cells in zip(shown.rows, rows, strict=True):
        yield from of(row.label, cells)
        yield from (
            Padding(Text(line.main, _STYLES.get(line.tone, "dim")), (0, 0, 0, _GAP), expand=False)
            for line in row.remarks
        )
    yield Text()
