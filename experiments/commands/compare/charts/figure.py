"""What a chart is made of, and the pieces that its specifications share."""

from dataclasses import dataclass, field
from typing import Any, Literal

from experiments.commands.compare.charts.colours import INK

Spec = dict[str, Any]
Rows = list[dict[str, Any]]


@dataclass
class Plot:
    """Each row belongs to the variant in its `label`. Whoever draws the plot picks the rows, gives the
    specification its data and width, and fills in the scale of `BY_VARIANT`."""

    title: str
    spec: Spec
    rows: Rows


@dataclass
class Figure:
    name: str
    title: str
    caption: str
    plots: list[Plot]
    kind: Literal["steps", "profile", "points"]
    """A row of the first two is a whole curve, in `xs`, `ys`, `lows` and `highs`. A row of points has a
    `tip`, and its fields that begin with an underscore stay out of downloads."""
    most: int | None = None  # of the variants that are shown, the page draws so many
    apart: bool = False  # always a panel for each variant
    comparable: bool = False  # such panels share their y axis, and have the baseline behind them
    legend: bool = True  # whether the picture needs one, away from the page
    key: dict[str, Spec] = field(
        default_factory=dict
    )  # the legend's entries beside the variants, with their looks


@dataclass
class Sheet:
    """The figures of a task, or those across tasks."""

    title: str
    order: list[str]  # of the variants, the best first
    baselines: dict[str, str]
    flagged: dict[str, int]  # how many of a variant's runs look hacked
    figures: list[Figure]


@dataclass
class Drawn:
    colours: dict[str, str]
    dashes: dict[str, int]  # above 0 where a colour is close to another
    names: dict[str, str]  # the one name of a variant whose label differs from task to task
    sheets: dict[str, Sheet]  # by slug


BY_VARIANT = {"color": {"field": "label", "legend": None}}
THRESHOLD, FURTHER = 3, 4
_PATTERNS = {1: [9, 3], 2: [9, 3, 2, 3], THRESHOLD: [4, 4], FURTHER: [1.5, 2.5]}
DASHES = {
    "strokeDash": {
        "condition": [{"test": f"datum.dash === {dash}", "value": gaps} for dash, gaps in _PATTERNS.items()],
        "value": [1, 0],
    }
}
THEME = {
    "font": "Helvetica, Arial, sans-serif",
    "aria": False,  # Slow to render. The page reads values out by itself.
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#e9ecf0",
        "domainColor": "#b9c0ca",
        "tickColor": "#b9c0ca",
        "labelColor": "#4b5563",
        "labelFontSize": 11,
        "labelLimit": 0,
        "labelSeparation": 8,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": INK,
    },
    "legend": {"labelFontSize": 12, "labelLimit": 0, "symbolLimit": 0, "symbolOpacity": 1, "title": None},
    "title": {"anchor": "start", "fontSize": 14, "offset": 10, "color": INK},
}


def number(field: str, title: str | None) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": False}}


def between(title: str | None, channel: str = "y") -> Spec:
    return {channel: number("low", title), f"{channel}2": {"field": "high"}}


def layer(role: str, mark: Spec, encoding: Spec) -> Spec:
    """Draws the rows of one role."""
    return {"transform": [{"filter": {"field": "role", "equal": role}}], "mark": mark, "encoding": encoding}


def room(field: str, title: str | None, channel: str, *inherited: str) -> Spec:
    """Unseen points that keep an axis a hundredth of its values wide, so that a tie gets true ticks."""
    size = "max(abs(datum.least), abs(datum.most)) || 1"
    ends = [{"op": op, "field": field, "as": name} for op, name in (("min", "least"), ("max", "most"))]
    return {
        "transform": [
            {"aggregate": ends},
            {"calculate": f"max(0, ({size}) / 100 - datum.most + datum.least) / 2", "as": "lacking"},
            {"calculate": "[datum.least - datum.lacking, datum.most + datum.lacking]", "as": "ends"},
            {"flatten": ["ends"]},
        ],
        "mark": {"type": "circle", "opacity": 0},
        "encoding": {channel: number("ends", title), "color": {"value": "white"}} | dict.fromkeys(inherited),
    }
