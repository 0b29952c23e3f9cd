"""The figures that run along the steps of training."""

from collections.abc import Sequence

from experiments.commands.compare.charts import colours, curves
from experiments.commands.compare.charts.figure import (
    BY_VARIANT,
    DASHES,
    FURTHER,
    THRESHOLD,
    Figure,
    Plot,
    Spec,
    between,
    layer,
    number,
    room,
)
from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.ranking.progress import curve_key
from experiments.commands.compare.reading.runs import TRAIN_BASE, TRAIN_SHAPED
from experiments.commands.compare.text import one_line

POTENTIAL = "Potential"
_MOST = 12
_BASE_REWARD = "base reward"
_STEPS = {
    "field": "x",
    "type": "quantitative",
    "title": "Environment steps",
    "axis": {"format": "~s", "tickCount": 5, "grid": False},
    "scale": {"nice": False, "zero": False},
}
_UNPACK = [{"flatten": ["xs", "ys", "lows", "highs"], "as": ["x", "y", "low", "high"]}]
_ALONE = {"transform": [{"filter": "length(datum.xs) === 1"}]}  # A line through one point shows nothing.
_RANGE = "the IQM over seeds, and a band from the lowest seed to the highest"
WITH_INTERVAL: dict[str, Spec] = {"IQM over seeds": {"role": "line"}, "95% interval": {"role": "band"}}
_WITH_RANGE: dict[str, Spec] = {
    "IQM over seeds": {"role": "line"},
    "Lowest to highest seed": {"role": "band"},
}


def learning_curves(task: Task) -> Figure:
    metric, logged = task.metric, curve_key(task)
    title = metric.title if logged == metric.logged else f"{metric.title} in training"
    spec, key = lines(title, height=300), dict(WITH_INTERVAL)
    where = " in evaluation" if logged.startswith("eval/") else ""
    caption = f"{title}{where}: the IQM over seeds, and a band for its 95% interval."
    if any(group.live for group in task.groups):
        caption += " A variant that is under way has the IQM of the seeds that have come so far, and no band."
    if task.threshold is not None:
        key["Threshold"] = {"role": "line", "dash": THRESHOLD}
        caption += " The dashed grey line is the threshold."
        rule = {"type": "rule", "strokeDash": [4, 4]}
        encoding = {"y": number("y", title), "x": None, "color": {"value": colours.GREY}}
        spec["layer"].insert(
            0, {"data": {"values": [{"y": task.threshold}]}, "mark": rule, "encoding": encoding}
        )
    rows = [row for group in task.groups for row in curves.with_interval(group, logged)]
    caption += curves.thinning(task.groups, logged)
    plots = [Plot(title, spec, rows)]
    return Figure(
        "learning_curves", "Learning curves", caption, plots, "steps", _MOST, comparable=True, key=key
    )


def base_against_shaped(task: Task) -> Figure:
    groups = task.groups if any(group.shaped for group in task.groups) else []
    plots = [
        Plot(title, lines(title), [row for group in groups for row in curves.with_range(group, metric)])
        for title, metric in (("Base return", TRAIN_BASE), ("Shaped return", TRAIN_SHAPED))
    ]
    potentials = [
        row
        for group in groups
        for nth, term in enumerate(_terms_with(group, "potential"))
        for row in curves.with_range(
            group, f"shaping/{term}/potential", part=one_line(term), **{"dash": FURTHER} if nth else {}
        )
    ]
    plots.append(Plot(POTENTIAL, lines(POTENTIAL), potentials))
    has_further = any("dash" in row for row in potentials)
    key = _WITH_RANGE | ({"A further potential": {"role": "line", "dash": FURTHER}} if has_further else {})
    caption = (
        f"Training episodes: {_RANGE}."
        + " A variant's further potentials are dotted." * has_further
        + curves.thinning(groups, TRAIN_BASE)
    )
    return Figure(
        "base_vs_shaped", "Base return, shaped return and potential", caption, plots, "steps", _MOST, key=key
    )


def term_shares(task: Task) -> Figure:
    rows = []
    for group in task.groups:
        if parts := {one_line(term): f"shaping/{term}/return" for term in _terms_with(group, "return")}:
            logged = {key for run in group.runs for key in run.curves if key.endswith("/return")}
            parts |= {
                one_line(key.removesuffix("/return").removeprefix("shaping/")): key for key in sorted(logged)
            }
            rows += curves.shares(group, {_BASE_REWARD: TRAIN_BASE} | parts)
    terms = sorted({row["part"] for row in rows} - {_BASE_REWARD})
    scale = {"domain": [_BASE_REWARD, *terms], "range": colours.of_parts(terms)}
    rows = [row | {"colour": scale["range"][scale["domain"].index(row["part"])]} for row in rows]
    spec = {
        "height": 150,
        "transform": _UNPACK,
        "layer": [
            {"mark": {"type": "area", "interpolate": "step-before", "clip": True}},
            _ALONE | {"mark": {"type": "bar", "size": 24}},
        ],
        "encoding": {
            "x": _STEPS,
            "y": {
                "field": "y",
                "type": "quantitative",
                "title": "Share",
                "scale": {"domain": [-1 if any(min(row["ys"]) < 0 for row in rows) else 0, 1]},
                "axis": {"format": ".0%", "tickCount": 4},
            },
            "color": {"field": "part", "scale": scale, "legend": {"orient": "bottom", "columns": 3}},
        },
    }
    caption = (
        "Each part's return in a training episode, as a mean over seeds, divided by the sum of the parts' "
        "sizes. Penalties lie below zero." + curves.thinning(task.groups, TRAIN_BASE)
    )
    plots = [Plot("Share of the reward", spec, rows)]
    return Figure(
        "term_shares", "Each term's share of the reward", caption, plots, "steps", _MOST, apart=True
    )


def watched_terms(task: Task) -> Figure:
    terms = sorted({term for group in task.groups for term in _terms_with(group, "unscaled_return")})
    plots = [
        Plot(
            one_line(term),
            lines(one_line(term)),
            [
                row
                for group in task.groups
                for row in curves.with_range(group, f"shaping/{term}/unscaled_return")
            ],
        )
        for term in terms
    ]
    caption = f"Each one's return in a training episode, at scale 1: {_RANGE}."
    caption += curves.thinning(task.groups, TRAIN_BASE)
    return Figure("watched_terms", "Terms at scale 0", caption, plots, "steps", _MOST, key=_WITH_RANGE)


def lines(title: str, height: int = 190, x: Spec = _STEPS) -> Spec:
    y, each = number("y", title), {"detail": [{"field": "part"}, {"field": "seed"}]}
    size = {"size": {"condition": {"test": "datum.role === 'iqm'", "value": 70}, "value": 18}}
    return {
        "height": height,
        "transform": _UNPACK,
        "encoding": {"x": x} | BY_VARIANT,
        "layer": [
            room("y", title, "y", "x"),
            layer("iqm", {"type": "area", "opacity": 0.14, "clip": True}, between(title) | each),
            layer(
                "seed", {"type": "line", "strokeWidth": 0.9, "opacity": 0.55, "clip": True}, {"y": y} | each
            ),
            layer("iqm", {"type": "line", "strokeWidth": 2.2, "clip": True}, {"y": y} | each | DASHES),
            _ALONE | {"mark": {"type": "circle", "opacity": 1}, "encoding": {"y": y} | size},
        ],
    }


def _terms_with(group: Group, metric: str) -> Sequence[str]:
    terms = group.settings["shaping"]
    return [term for term in terms if any(f"shaping/{term}/{metric}" in run.so_far for run in group.runs)]
