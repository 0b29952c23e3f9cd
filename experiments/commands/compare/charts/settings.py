"""The figures of sweeps and searches: the score against one setting, against two, and against the trial."""

import itertools
from collections.abc import Sequence
from typing import Any

from experiments.commands.compare import text
from experiments.commands.compare.charts.colours import GREY, INK
from experiments.commands.compare.charts.figure import (
    BY_VARIANT,
    Figure,
    Plot,
    Spec,
    between,
    layer,
    number,
    room,
)
from experiments.commands.compare.charts.scores import estimate, seeds
from experiments.commands.compare.ranking import sweeps
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group, Search, Task
from experiments.commands.compare.reading.settings import fingerprint

_MOST_PLOTS, _MOST_LEVELS, _MOST_CELLS = 24, 8, 20
_IF_BROKEN = {"condition": {"test": "datum._broken", "value": "×"}, "value": ""}
_BROKEN_LABELS = {"labelExpr": "split(datum.label, '\\n')"}


def against_each_key(task: Task) -> Figure:
    groups = sweeps.swept_groups(task)
    plots = [_against(key, groups, f"Final {task.metric.noun}") for key in _keys(groups)]
    caption = (
        "Each variant's IQM and 95% interval. A line joins those that differ in this setting alone. "
        "The setting that explains the most comes first."
    ) + _marks(task)
    return Figure(
        "settings", "Scores against settings", caption + _limit(plots), plots[:_MOST_PLOTS], "points"
    )


def heat_maps(task: Task) -> Figure:
    plots = [
        _heat_map(family, groups, keys, f"Final {task.metric.noun}")
        for family, groups in sweeps.families(sweeps.swept_groups(task)).items()
        for keys in itertools.combinations(_keys(groups), 2)
        if _is_grid(groups, keys)
    ]
    caption = f"The IQM of the final {task.metric.noun}. Where variants share a cell, it shows the best."
    caption += _marks(task)
    return Figure("heat_map", "Two settings at once", caption + _limit(plots), plots[:_MOST_PLOTS], "points")


def trials(task: Task) -> Figure:
    plots = [_trials(search, f"Final {task.metric.noun}") for search in task.searches]
    caption = (
        "Each trial's seeds and their IQM, and on the right the runs on fresh seeds. The winner was "
        "picked on its own seeds, which flatters it."
    )
    if any(row["role"] == "stopped" for plot in plots for row in plot.rows):
        caption += " A ring is a run that the search stopped early, at its last evaluation."
    return Figure("trials", "The search, trial by trial", caption, plots, "points", legend=False)


def _marks(task: Task) -> str:
    return " × marks a variant that violates a constraint." * any(group.broken for group in task.groups)


def _against(key: str, groups: Sequence[Group], title: str) -> Plot:
    groups = [group for group in groups if key in group.swept]
    values, levels = [group.swept[key] for group in groups], _levels(key, groups)
    others = {group: fingerprint([group.family, group.swept | {key: None}]) for group in groups}
    lines = sorted(set(others.values()))
    drawn_at_random = max(map(len, levels)) > 6
    continuous = _numeric(values) and (len(levels) > _MOST_LEVELS or drawn_at_random)
    rows = [
        estimate(group)
        | {"setting": group.swept[key], "_x": group.swept[key] if continuous else _level(group, key)}
        | {"_line": lines.index(others[group]), "_family": group.family}
        for group in groups
    ]
    for row in rows:
        row["tip"] = f"{text.one_line(key)}={show(row['setting'])}\n{row['tip']}"
        row["setting"] = show(row["setting"])
    place: Spec = {"x": {"field": "_x", "title": text.one_line(key)}}
    if continuous:
        scale = {"type": "log" if 0 < 30 * min(values) < max(values) else "linear", "zero": False}
        place["x"] |= {
            "type": "quantitative",
            "scale": scale,
            "axis": {"grid": False, "format": "~g", "tickCount": 4},
        }
    else:
        place["x"] |= _categories(levels)
        spread = {"domain": [-len(lines), 2 * len(lines) - 1]}  # side by side, in the middle third
        place["xOffset"] = {"field": "_line", "type": "quantitative", "scale": spread}
    y = {"y": number("value", title)}
    several = len({group.family for group in groups}) > 1
    shape = {"shape": {"field": "_family", "legend": {"orient": "bottom", "columns": 2}}} if several else {}
    joined = y | {"detail": {"field": "_line"}, "color": {"value": GREY}}
    layers = [
        room("value", title, "y", *place),
        layer("iqm", {"type": "line", "strokeWidth": 1, "opacity": 0.5}, joined),
        layer("iqm", {"type": "rule"}, between(title)),
        layer("iqm", {"type": "point", "filled": True, "size": 70, "opacity": 1}, y | shape),
        layer(
            "iqm",
            {"type": "text", "dy": -13, "fontSize": 14},
            y | {"text": _IF_BROKEN, "color": {"value": INK}},
        ),
    ]
    return Plot(text.one_line(key), {"height": 200, "encoding": place | BY_VARIANT, "layer": layers}, rows)


def _is_grid(groups: Sequence[Group], keys: Sequence[str]) -> bool:
    """Not so where two settings were changed together, or drawn at random."""
    groups = [group for group in groups if group.swept.keys() >= set(keys)]
    sizes = [len(_levels(key, groups)) for key in keys]
    cells = {tuple(_level(group, key) for key in keys) for group in groups}
    return min(sizes) > 1 and max(sizes) <= _MOST_CELLS and 2 * len(cells) > sizes[0] * sizes[1]


def _heat_map(family: str, groups: Sequence[Group], keys: Sequence[str], title: str) -> Plot:
    groups = [group for group in groups if group.swept.keys() >= set(keys)]
    across, down = sorted(keys, key=lambda key: len(_levels(key, groups)))  # A phone has more room downwards.
    rows = [
        estimate(group)
        | {text.one_line(key): show(group.swept[key]) for key in (across, down)}
        | {
            "_x": _level(group, across),
            "_y": _level(group, down),
            "_text": text.number(group.iqm or 0) + (" ×" if group.broken else ""),
        }
        for group in groups
    ]
    for row, group in zip(rows, groups, strict=True):
        cell = ", ".join(f"{text.one_line(key)}={show(group.swept[key])}" for key in (across, down))
        row["tip"] = f"{cell}\n{row['tip']}"
    lowest, highest = min(group.iqm or 0 for group in groups), max(group.iqm or 0 for group in groups)
    dark = {"field": "value", "gt": (lowest + highest) / 2}
    ink = {"condition": {"test": dark, "value": "white"}, "value": INK}
    scale = {"range": ["#eef4fb", "#174a84"], "domain": [lowest, highest if highest > lowest else lowest + 1]}
    y = _categories(_levels(down, groups)[::-1])
    y["axis"]["labelAngle"] = 0
    spec = {
        "height": {"step": 30},
        "transform": [  # The rows come with the best first.
            {"window": [{"op": "row_number", "as": "_nth"}], "groupby": ["_x", "_y"]},
            {"filter": "datum._nth === 1"},
        ],
        "encoding": {
            "x": {"field": "_x", "title": text.one_line(across)} | _categories(_levels(across, groups)),
            "y": {"field": "_y", "title": text.one_line(down)} | y,
        },
        "layer": [
            layer(
                "iqm",
                {"type": "rect", "stroke": "white"},
                {"fill": number("value", title) | {"scale": scale, "legend": None}},
            ),
            layer("iqm", {"type": "text", "fontSize": 11}, {"text": {"field": "_text"}, "fill": ink}),
        ],
    }
    return Plot(text.one_line(f"{family}: {down} against {across}"), spec, rows)


def _trials(search: Search, title: str) -> Plot:
    numbers = sorted(search.trials)
    gap = max(1, len(numbers) // 8)
    places = {search.trials[number]: number for number in numbers}
    places |= {group: max(numbers, default=0) + gap * (2 + i) for i, group in enumerate(search.fresh)}
    picked = search.found.outcome and search.found.outcome.trial
    rows = [
        row
        | {
            "_x": place,
            "_note": group.label if group in search.fresh else "picked" if place == picked else "",
        }
        for group, place in places.items()
        if group.n
        for row in (estimate(group), *seeds(group))
    ]
    rows += [
        {"label": group.label, "role": "stopped", "seed": show(run.config.seed), "_x": place}
        | {"value": stop[1], "tip": f"stopped at step {stop[0]:,.0f}, with {text.number(stop[1])}"}
        for group, place in places.items()
        for run in group.runs
        if (stop := run.stopped_early)
    ]
    axis = {"grid": False, "format": "d", "values": numbers[::gap]}
    x = number("_x", "Trial") | {"axis": axis, "scale": {"zero": False, "nice": False, "padding": 24}}
    note = {"type": "text", "angle": 270, "align": "right", "dy": -12, "fontSize": 11}
    y = {"y": number("value", title)}
    layers = [
        room("value", title, "y", "x"),
        layer("iqm", note, {"text": {"field": "_note"}, "y": {"value": 0}, "color": {"value": INK}}),
        layer("stopped", {"type": "point", "size": 30, "strokeWidth": 1.2}, y),
        layer("seed", {"type": "circle", "size": 24, "opacity": 0.55}, y),
        layer("iqm", {"type": "tick", "orient": "horizontal", "size": 12, "thickness": 3, "opacity": 1}, y),
    ]
    return Plot(search.found.path, {"height": 240, "encoding": {"x": x} | BY_VARIANT, "layer": layers}, rows)


def _keys(groups: Sequence[Group]) -> list[str]:
    return [
        key
        for key in sweeps.importances(list(groups))
        if any(key in group.swept for group in groups) and len(_levels(key, groups)) > 1
    ]


def _levels(key: str, groups: Sequence[Group]) -> list[str]:
    having = [group for group in groups if key in group.swept]
    numeric = _numeric([group.swept[key] for group in having])
    having.sort(key=lambda group: group.swept[key] if numeric else show(group.swept[key]))
    return list(dict.fromkeys(_level(group, key) for group in having))


def _level(group: Group, key: str) -> str:
    return text.wrapped(show(group.swept[key]), 18)


def _numeric(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _categories(levels: Sequence[str]) -> Spec:
    angle = 0 if max(map(len, levels)) * len(levels) < 40 else -40
    return {"type": "nominal", "scale": {"domain": levels}, "axis": {"labelAngle": angle} | _BROKEN_LABELS}


def _limit(plots: Sequence[Plot]) -> str:
    return f" These are the first {_MOST_PLOTS} of {len(plots)}." if len(plots) > _MOST_PLOTS else ""
