"""The charts, as Vega-Lite specifications with their data. The page and the figures for papers share them.

Users' text appears only as data and titles, never in an expression.
"""

from collections.abc import Sequence

from experiments.commands.compare.charts import scores, settings, training
from experiments.commands.compare.charts.colours import colours_of, dashes_of
from experiments.commands.compare.charts.figure import Drawn, Figure, Sheet
from experiments.commands.compare.ranking.across import Across
from experiments.commands.compare.ranking.model import Task

ACROSS = "across_tasks"  # No task's slug has an underscore.


def draw(tasks: Sequence[Task], across: Across | None) -> Drawn:
    names = across.names if across else {}
    colours = colours_of([group for task in tasks for group in task.groups], names)
    sheets = {}
    for task in tasks:
        figures = [
            settings.trials(task),
            training.learning_curves(task),
            scores.final_scores(task),
            settings.against_each_key(task),
            settings.heat_maps(task),
            training.base_against_shaped(task),
            training.term_shares(task),
            training.watched_terms(task),
        ]
        baselines = {group.label: group.baseline.label for group in task.groups if group.baseline}
        flagged = {group.label: len(group.flagged) for group in task.groups if group.flagged}
        order = [group.label for group in task.groups]
        sheets[task.slug] = Sheet(task.name, order, baselines, flagged, _with_data(figures))
    if across:
        order = [entry.label for entry in across.entries]
        figures = [scores.normalised_scores(across), scores.profiles(across)]
        sheets[ACROSS] = Sheet(f"Across {len(across.ranges)} tasks", order, {}, {}, figures)
    dashes = dashes_of(colours)
    lined = (figure for sheet in sheets.values() for figure in sheet.figures if figure.kind != "points")
    for plot in (plot for figure in lined for plot in figure.plots):
        plot.rows = [{"dash": dashes[row["label"]]} | row for row in plot.rows]
    return Drawn(colours, dashes, names, sheets)


def _with_data(figures: Sequence[Figure]) -> list[Figure]:
    for figure in figures:
        figure.plots = [plot for plot in figure.plots if plot.rows]
    return [figure for figure in figures if figure.plots]
