"""The figures of final scores: within a task, and across tasks."""

from typing import Any

import numpy as np

from experiments.commands.compare import text
from experiments.commands.compare.charts import curves
from experiments.commands.compare.charts.colours import INK
from experiments.commands.compare.charts.figure import (
    BY_VARIANT,
    Figure,
    Plot,
    Rows,
    between,
    layer,
    number,
    room,
)
from experiments.commands.compare.charts.training import WITH_INTERVAL, lines
from experiments.commands.compare.ranking import statistics
from experiments.commands.compare.ranking.across import Across
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group, Task

_MOST = 30
_KEY = {"95% interval; the tick is the IQM": {"role": "band"}}
_LINE, _LETTERS = 14, 50  # a name's line: its height, and what fits on a phone


def final_scores(task: Task) -> Figure:
    groups = [group for group in task.groups if group.n]
    rows = [row for group in groups for row in (estimate(group), *seeds(group))]
    caption = "A dot for each seed, a tick at the IQM, and a bar for its 95% interval."
    plot = _ranking(f"Final {task.metric.noun}", rows)
    return Figure("scores", "Final scores", caption, [plot], "points", _MOST, legend=False, key=_KEY)


def normalised_scores(across: Across) -> Figure:
    rows = [_estimate(entry.label, entry.iqm, entry.interval) for entry in across.entries]
    caption = "The IQM of all runs, and a bar for its 95% interval. Each task counts alike."
    plot = _ranking("Normalised score", rows)
    return Figure("scores", "Normalised IQM", caption, [plot], "points", _MOST, legend=False, key=_KEY)


def profiles(across: Across) -> Figure:
    levels, title, rows = np.linspace(0, 1, 101), "Share of runs", []
    for entry in across.entries:
        shares, *band = statistics.profile(entry.scores, levels)
        rows.append(curves.curve(entry.label, "iqm", levels, shares, band if entry.interval else ()))
    x = number("x", "Normalised score") | {"axis": {"grid": False, "tickCount": 5}}
    caption = "The share of runs that reach each normalised score, and its 95% interval. Higher is better."
    key = {"95% interval": WITH_INTERVAL["95% interval"]}
    plots = [Plot(title, lines(title, 260, x), rows)]
    return Figure("profiles", "Performance profiles", caption, plots, "profile", 12, comparable=True, key=key)


def estimate(group: Group) -> dict[str, Any]:
    assert group.iqm is not None
    row = _estimate(group.label, group.iqm, group.interval)
    broken = "".join(f"\nIt violates the constraint {text.one_line(name)}" for name in group.broken)
    return row | {"tip": f"{row['tip']}, {text.count(group.n, 'seed')}{broken}", "_broken": bool(broken)}


def seeds(group: Group) -> Rows:
    scores = [(show(run.config.seed), run.score) for run in group.runs if run.score is not None]
    return [
        {
            "label": group.label,
            "role": "seed",
            "seed": seed,
            "value": score,
            "tip": f"seed {seed}: {text.number(score, 4)}",
        }
        for seed, score in scores
    ]


def _estimate(label: str, iqm: float, interval: tuple[float, float] | None) -> dict[str, Any]:
    low, high = interval or (None, None)
    tip = f"IQM {text.number(iqm)} {text.interval(interval)}".strip()
    return {"label": label, "role": "iqm", "value": iqm, "low": low, "high": high, "tip": tip}


def _ranking(title: str, rows: Rows) -> Plot:
    """Each name stands above its row, where it has the whole width."""
    names = {row["label"]: text.wrapped(row["label"], _LETTERS) for row in rows}
    tallest = max((name.count("\n") + 1 for name in names.values()), default=1)
    rows = [row | {"_name": names[row["label"]]} if row["role"] == "iqm" else row for row in rows]
    x, down = (
        {"x": number("value", title) | {"axis": {"grid": False, "labelOverlap": "greedy"}}},
        {"yOffset": _LINE * tallest / 2},
    )
    name = {"type": "text", "align": "left", "baseline": "middle", "fontSize": 12, "lineBreak": "\n"}
    name |= {
        "lineHeight": _LINE,
        "dy": {"expr": f"{_LINE * tallest / 2 - 1} - {_LINE} * length(split(datum._name, '\\n'))"},
    }
    rules = {
        "title": None,
        "labels": False,
        "ticks": False,
        "domain": False,
        "grid": True,
        "tickBand": "extent",
    }
    spec = {
        "height": {"step": 26 + _LINE * tallest},
        "encoding": {"y": {"field": "label", "sort": None, "axis": rules, "scale": {"padding": 0}}}
        | BY_VARIANT,
        "layer": [
            room("value", title, "x", "y"),
            layer("iqm", name, {"text": {"field": "_name"}, "x": {"value": 0}, "color": {"value": INK}}),
            layer("iqm", {"type": "bar", "height": 14, "opacity": 0.25} | down, between(title, "x")),
            layer("seed", {"type": "circle", "size": 30, "opacity": 0.65} | down, x),
            layer("iqm", {"type": "tick", "thickness": 3, "size": 18, "opacity": 1} | down, x),
        ],
    }
    return Plot(title, spec, rows)
