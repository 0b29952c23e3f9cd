"""A task's charts as Vega-Lite specifications, shared by the page and the figures.

Users' text appears only as data and titles, never in an expression.
"""

from collections.abc import Sequence
from typing import Any

from experiments.commands.compare import curves
from experiments.commands.compare.curves import Rows
from experiments.commands.compare.folders import BASE, TRAIN_BASE, TRAIN_SHAPED
from experiments.commands.compare.labels import show
from experiments.commands.compare.model import Group, Task
from experiments.commands.compare.settings import HASH
from experiments.commands.compare.text import one_line

Spec = dict[str, Any]

MOST_PANELS = 24
_MOST_OVERLAID = 6
_INK, _GREY, _BLUE, _ORANGE, _RED = "#1c2430", "#737c89", "#2468b4", "#d9822b", "#c8372d"
_GREYS = (_GREY, _INK, "#a9b1bc", "#4a5568", "#8f8678", "#c4bcae")
_PALETTE = (_BLUE, _ORANGE, "#1d9474", "#b8508f", "#6b55b8", "#3fa9d1", "#8c613c", "#9a9a1f", _RED)
_STEP = {
    "field": "step",
    "type": "quantitative",
    "title": "Environment steps",
    "axis": {"format": "~s", "tickCount": 5, "grid": False},
    "scale": {"nice": False},
}
_THEME = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#e9ecf0",
        "domainColor": "#b9c0ca",
        "tickColor": "#b9c0ca",
        "labelColor": "#4b5563",
    }
    | {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "titleColor": _INK},
    "legend": {"labelFontSize": 12, "labelLimit": 260, "symbolOpacity": 1, "title": None},
    "header": {"labelFontSize": 12, "labelFontWeight": "bold", "labelLimit": 270, "labelPadding": 4},
    "title": {"anchor": "start", "fontSize": 14, "offset": 14, "color": _INK},
}


def draw(task: Task) -> dict[str, Spec]:
    """The charts that the task has data for, by name."""
    groups = [group for group in task.groups if group.n]
    best = groups[:MOST_PANELS]
    charts = {
        "learning_curves": _learning_curves(best, task.threshold),
        "scores": _scores(groups),
        "base_vs_shaped": _base_against_shaped([group for group in groups if group.shaped]),
        "potentials": _potentials(best),
        "settings": _settings(groups),
    }
    return {name: spec | {"config": _THEME} for name, spec in charts.items() if spec}


def still(spec: Spec, title: str) -> Spec:
    """A chart for paper. What only serves the pointer or a screen reader is slow to render, and goes."""
    spec = spec | {"title": title, "padding": 12, "config": _THEME | {"aria": False}}
    if "params" in spec:
        rows = [row | {"still": True} for row in spec["data"]["values"] if row["kind"] != "seed"]
        spec["data"] = {"values": rows}
    return spec


def _learning_curves(groups: Sequence[Group], threshold: float | None) -> Spec | None:
    """All in one plot or, for many variants, a panel each with its baseline behind it."""
    overlaid = len(groups) <= _MOST_OVERLAID
    rows: Rows = []
    for group in groups:
        own = curves.with_interval(group.runs, BASE, label=group.label, kind="iqm")
        rows += [row | {"alone": True} for row in own] if len(own) == 1 else own
        rows += curves.singles(group.runs, BASE, label=group.label, kind="seed")
        if group.baseline and not overlaid:
            rows += curves.middle(group.baseline.runs, BASE, label=group.label, kind="baseline")
    if not rows:
        return None

    y = _number("value", "Base return")
    colour = (
        _colour("label", groups) if overlaid else _colour("label", groups, by_family=True) | {"legend": None}
    )
    line = {"x": _STEP, "y": y, "color": colour}
    tips = {"tooltip": _tooltip(label="Variant", step="Step", value="IQM", low="From", high="To")}
    layers = [
        _layer("baseline", {"type": "line", "color": _GREY, "strokeWidth": 1.2}, {"x": _STEP, "y": y}),
        _layer("iqm", {"type": "area", "opacity": 0.16}, line | _range("Base return"), when="intervals"),
        _layer(
            "seed",
            {"type": "line", "strokeWidth": 0.9, "opacity": 0.45},
            line | {"detail": {"field": "seed"}, "tooltip": _tooltip(label="Variant", seed="Seed")},
            when="seeds",
        ),
        _layer("iqm", {"type": "line", "strokeWidth": 2.2}, line),
        _layer(
            "iqm",
            {"type": "circle", "size": 70},
            line | tips | {"opacity": {"condition": {"test": "datum.alone", "value": 1}, "value": 0}},
            when="(datum.alone || !datum.still)",
        ),
    ]
    if threshold is not None:
        rule = {"type": "rule", "strokeDash": [4, 4], "color": _GREY}
        once = [
            {"aggregate": [{"op": "count", "as": "n"}]},
            {"calculate": repr(float(threshold)), "as": "value"},
        ]
        layers.insert(0, {"transform": once, "mark": rule, "encoding": {"y": y}})
    switches = {"params": [{"name": "intervals", "value": True}, {"name": "seeds", "value": False}]}
    if overlaid:
        return switches | {"data": {"values": rows}, "width": 680, "height": 320, "layer": layers}
    return switches | _panels(rows, "label", {"layer": layers}, width=270)


def _scores(groups: Sequence[Group]) -> Spec | None:
    rows = [_estimate(group) for group in groups]
    rows += [{"kind": "seed", "label": g.label, "xs": [], "ys": g.scores} for g in groups]
    if not rows:
        return None
    title = "Final base return"
    order = [group.label for group in groups]
    axis = {"labelLimit": 300, "labelFontSize": 12, "ticks": False, "domain": False, "labelPadding": 10}
    shared = {
        "x": _number("value", title),
        "y": {"field": "label", "scale": {"domain": order}, "title": None, "axis": axis},
        "color": _colour("label", groups, by_family=len(groups) > _MOST_OVERLAID) | {"legend": None},
    }
    tips = {"tooltip": _tooltip(label="Variant", value="IQM", low="From", high="To")}
    layers = [
        _layer("iqm", {"type": "bar", "height": 15, "opacity": 0.25}, shared | _range(title, "x")),
        _layer("seed", {"type": "circle", "size": 22, "opacity": 0.6}, shared),
        _layer("iqm", {"type": "tick", "thickness": 3, "size": 19, "opacity": 1}, shared | tips),
    ]
    return {"data": {"values": rows}, "width": 620, "height": {"step": 26}, "layer": layers}


def _base_against_shaped(groups: Sequence[Group]) -> Spec | None:
    """Each return has its own axis, as a bonus can dwarf the base reward. The base axis is common to all."""
    rows: Rows = []
    for group in sorted(groups, key=lambda group: not group.flagged)[:MOST_PANELS]:
        panel = f"{len(group.flagged)} flagged · {group.label}" if group.flagged else group.label
        rows += curves.middle(group.runs, TRAIN_BASE, panel=panel, kind="base")
        rows += curves.middle(group.runs, TRAIN_SHAPED, panel=panel, kind="shaped")
        rows += curves.singles(group.flagged, TRAIN_SHAPED, panel=panel, kind="seed")
    base = [row["value"] for row in rows if row["kind"] == "base"]
    if not base:
        return None

    def side(title: str, colour: str, orient: str) -> Spec:
        axis = {"orient": orient, "titleColor": colour, "labelColor": colour, "grid": False, "tickCount": 4}
        return {"x": _STEP, "y": _number("value", title) | {"axis": axis}}

    left, right = side("Base return", _BLUE, "left"), side("Shaped return", _ORANGE, "right")
    margin = 0.05 * (max(base) - min(base)) or 1
    left["y"]["scale"] = {"domain": [min(base) - margin, max(base) + margin], "nice": False, "zero": False}
    flagged = right | {"detail": {"field": "seed"}, "tooltip": _tooltip(seed="Flagged seed")}
    shaped = [
        _layer(
            "seed", {"type": "line", "color": _RED, "strokeWidth": 0.7, "opacity": 0.4, "clip": True}, flagged
        ),
        _layer("shaped", {"type": "line", "color": _ORANGE}, right),
    ]
    own_y = {"scale": {"y": "independent"}}
    layers = [{"layer": shaped}, _layer("base", {"type": "line", "color": _BLUE}, left)]
    return _panels(rows, "panel", {"layer": layers, "resolve": own_y}, width=205, own_y=True)


def _potentials(groups: Sequence[Group]) -> Spec | None:
    rows: Rows = []
    for group in groups:
        terms = group.settings["shaping"]
        for term in terms:
            panel = f"{one_line(term)} in {group.label}" if len(terms) > 1 else group.label
            rows += curves.with_range(group.runs, f"shaping/{term}/potential", panel=panel, kind="iqm")
    line = {"x": _STEP, "y": _number("value", "Potential")}
    tips = {"tooltip": _tooltip(step="Step", value="IQM")}
    layers = [
        _layer("iqm", {"type": "area", "color": _BLUE, "opacity": 0.16}, line | _range("Potential")),
        _layer("iqm", {"type": "line", "color": _BLUE}, line | tips),
    ]
    return _panels(rows, "panel", {"layer": layers}, width=245, own_y=True) if rows else None


def _settings(groups: Sequence[Group]) -> Spec | None:
    keys = sorted({key for group in groups for key in group.swept if not key.endswith(HASH)})
    swept = [group for group in groups if group.swept]
    panels = [panel for key in keys if (panel := _setting(key, swept, _colour("family", swept, True)))]
    if not panels:
        return None
    return {
        "concat": panels[:MOST_PANELS],
        "columns": 3,
        "spacing": 28,
        "resolve": {"scale": {"y": "shared"}},
    }


def _setting(key: str, groups: Sequence[Group], colour: Spec) -> Spec | None:
    values = {group: group.swept[key] for group in groups if key in group.swept}
    numeric = all(type(value) in (int, float) for value in values.values())
    levels = list(dict.fromkeys(map(show, sorted(values.values(), key=None if numeric else show))))
    if len(levels) < 2:
        return None
    x: Spec = {"field": "setting", "title": one_line(key)}
    if continuous := numeric and len(levels) > 8:
        wide = 0 < 30 * min(values.values()) < max(values.values())
        x |= {"type": "quantitative", "scale": {"type": "log" if wide else "linear", "zero": False}}
        x |= {"axis": {"grid": False, "format": "~g", "tickCount": 4}}
    else:
        angle = 0 if max(map(len, levels)) * len(levels) < 36 else -35
        x |= {"scale": {"domain": levels}, "axis": {"labelAngle": angle, "labelLimit": 120}}
    rows = [
        _estimate(group) | {"family": group.family, "setting": value if continuous else show(value)}
        for group, value in values.items()
    ]
    point = {"x": x, "y": _number("value", "Final base return"), "color": colour}
    if not continuous:  # side by side, where variants share a value
        for level in levels:
            sharing = sorted((row for row in rows if row["setting"] == level), key=lambda row: row["label"])
            for i, row in enumerate(sharing):
                row["slot"] = (i + 1) / (len(sharing) + 1)
        point["xOffset"] = {"field": "slot", "type": "quantitative", "scale": {"domain": [0, 1]}}
    tips = {"tooltip": _tooltip(label="Variant", value="IQM", low="From", high="To")}
    layers = [
        _layer("iqm", {"type": "rule"}, point | _range("Final base return")),
        _layer("iqm", {"type": "circle", "size": 60, "opacity": 1}, point | tips),
    ]
    return {"data": {"values": rows}, "width": 210, "height": 170, "layer": layers}


def _estimate(group: Group) -> Spec:
    low, high = group.interval or (group.iqm, group.iqm)
    return {"kind": "iqm", "label": group.label, "value": group.iqm, "low": low, "high": high}


def _layer(kind: str, mark: Spec, encoding: Spec, when: str = "true") -> Spec:
    """Draws the rows of one kind, while the switch `when` is on."""
    transform: list[Spec] = [{"filter": f"datum.kind === '{kind}' && {when}"}]
    transform += [{"flatten": ["xs", "ys"], "as": ["step", "value"]}] if kind == "seed" else []
    return {"transform": transform, "mark": mark, "encoding": encoding}


def _panels(rows: Rows, field: str, spec: Spec, width: int, own_y: bool = False) -> Spec:
    order = list(dict.fromkeys(row[field] for row in rows))
    return {
        "data": {"values": rows},
        "facet": {"field": field, "title": None, "sort": order},
        "columns": 3,
        "spacing": 22,
        "spec": spec | {"width": width, "height": 140},
        "resolve": {"scale": {"y": "independent" if own_y else "shared"}},
    }


def _number(field: str, title: str) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": False}}


def _range(title: str, channel: str = "y") -> Spec:
    return {channel: _number("low", title), f"{channel}2": {"field": "high"}}


def _tooltip(**titles: str) -> list[Spec]:
    number = {"type": "quantitative", "format": ",.5~r"}
    return [
        {"field": field, "title": title} | ({} if field in ("label", "seed") else number)
        for field, title in titles.items()
    ]


def _colour(field: str, groups: Sequence[Group], by_family: bool = False) -> Spec:
    """Colours go by name and not by rank. Grey is for no shaping."""
    names = {group: group.family if by_family else group.label for group in groups}
    colours = {}
    for shaped, palette in (False, _GREYS), (True, _PALETTE):
        ordered = sorted({name for group, name in names.items() if group.shaped == shaped})
        for group, name in names.items():
            if group.shaped == shaped:
                colours[getattr(group, field)] = palette[ordered.index(name) % len(palette)]
    return {"field": field, "scale": {"domain": list(colours), "range": list(colours.values())}}
