"""The plots of a search's page, as Vega-Lite specifications that take the width of the screen."""

from typing import Any

from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.reward.weights import Weights
from experiments.commands.tune.study import Params, Trial

Spec = dict[str, Any]
ARMS = {"tuned": "Tuned", "written": "As written", "none": "No shaping"}
_BLUE, _GREY, _RED = "#2468b4", "#8a94a2", "#b32d24"
_NAMES = {"field": "name", "type": "nominal", "sort": None, "title": None, "axis": {"ticks": False}}


def _chart(rows: list[Spec], height: Any, encoding: Spec, *layers: Spec) -> Spec:
    axis = {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "gridColor": "#eceff3",
        "labelPadding": 6,
        "tickCount": 6,
    }
    config = {"axis": axis, "legend": {"orient": "top", "title": None, "labelFontSize": 12, "columns": 2}}
    frame = {"width": "container", "height": height, "config": config, "autosize": "fit-x"}
    return frame | {"data": {"values": rows}, "encoding": encoding, "layer": layers}


def _along(field: str, title: str, **scale: Any) -> Spec:
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": {"padding": 12} | (scale or {"zero": False}),
    }


def _dots(size: int, color: str = _BLUE, **more: Any) -> Spec:
    return {"type": "circle", "size": size, "color": color, "opacity": 1} | more


def fresh(arms: dict[str, Any], measure: str) -> Spec:
    rows, title = [], measure.capitalize()
    for key, name in (arm for arm in ARMS.items() if arms[arm[0]]["iqm"] is not None):
        low, high = arms[key]["interval"] or (None, None)
        rows += [{"name": name, "iqm": arms[key]["iqm"], "low": low, "high": high}]
        rows += [{"name": name, "seed": score} for score in arms[key]["scores"]]
    return _chart(
        rows,
        {"step": 40},
        {"y": _NAMES},
        {"mark": _dots(30, _GREY, yOffset=12), "encoding": {"x": _along("seed", title)}},
        {
            "mark": {"type": "rule", "color": _BLUE, "size": 2.5},
            "encoding": {"x": _along("low", title), "x2": {"field": "high"}},
        },
        {"mark": _dots(110), "encoding": {"x": _along("iqm", title)}},
    )


def factors(weights: Weights, tuned: Params) -> Spec:
    """A term that is off has a label and no dot."""
    rows = [
        {"name": name + (" (off)" if not scale else ""), "factor": scale / weights.scales[name] or None}
        for name, scale in weights.scales_of(tuned).items()
        if weights.scales[name]
    ]
    reach = max([10, *(max(it, 1 / it) for row in rows if isinstance(it := row["factor"], float))])
    x = _along("factor", "Tuned scale ÷ written scale", type="log", domain=[1 / reach, reach])
    return _chart(
        rows,
        {"step": 22},
        {
            "y": _NAMES | {"scale": {"domain": [row["name"] for row in rows]}},
            "x": x | {"axis": {"values": [10.0**power for power in range(-6, 7)], "format": "~g"}},
        },
        {"mark": {"type": "rule", "color": _GREY}, "encoding": {"x2": {"datum": 1}}},
        {"mark": _dots(80)},
    )


def trials(search: Search, winner: Trial, measure: str) -> Spec:
    rows = [
        {
            "trial": trial.number,
            "score": outcome.score,
            "fate": "won" if trial is winner else search.fate(trial) or "lost",
        }
        for trial in search.trials
        for outcome in trial.outcomes
        if trial.has_score
    ]
    colors = {"won": _BLUE, "lost": _GREY, "violated a constraint": "#e0a93b", "ruled out by the audit": _RED}
    colors = {fate: color for fate, color in colors.items() if any(row["fate"] == fate for row in rows)}
    encoding = {
        "x": _along("trial", "Trial", nice=False, zero=False) | {"axis": {"tickMinStep": 1, "format": "d"}},
        "y": _along("score", measure.capitalize()),
        "color": {"field": "fate", "scale": {"domain": list(colors), "range": list(colors.values())}},
    }
    return _chart(rows, 200, encoding, {"mark": _dots(70)})
