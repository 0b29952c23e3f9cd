"""A legend for pictures that leave the page. It names every line and band, and not only the variants."""

from collections.abc import Sequence

from experiments.commands.compare.charts.colours import GREY, INK
from experiments.commands.compare.charts.figure import DASHES, Drawn, Figure, Rows, Spec, layer
from experiments.commands.compare.text import wrapped

_LETTERS, _LINE = 36, 14

SPEC: Spec = {
    "width": 24,
    "encoding": {"y": {"field": "place", "type": "quantitative", "scale": None}},
    "layer": [
        layer(
            role,
            {"type": "rule", "x": 0, "x2": 24, "strokeWidth": width, "opacity": opacity},
            {"stroke": {"field": "colour", "scale": None}} | DASHES,
        )
        for role, width, opacity in (("line", 2.2, 1), ("band", 11, 0.25))
    ]
    + [
        {
            "mark": {
                "type": "text",
                "x": 30,
                "align": "left",
                "fontSize": 12,
                "lineBreak": "\n",
                "color": INK,
            },
            "encoding": {"text": {"field": "text"}},
        }
    ],
}
"""Each row of its data has its `place` from the top, which `placed` sets."""


def entries(figure: Figure, labels: Sequence[str], drawn: Drawn) -> Rows:
    """Those of variants have a `label`."""
    variants = [
        {
            "label": label,
            "text": label,
            "role": "line",
            "colour": drawn.colours[label],
            "dash": drawn.dashes[label],
        }
        for label in labels
    ]
    # A solid grey line is the variant `none`.
    others = [
        {"text": text, "colour": GREY if look.get("dash") else INK} | look
        for text, look in figure.key.items()
    ]
    rows: Rows = [row | {"text": wrapped(str(row["text"]), _LETTERS)} for row in variants + others]
    return [row | {"height": 5 + _LINE * (1 + row["text"].count("\n"))} for row in rows]


def placed(rows: Rows) -> Spec:
    top, values = 0, []
    for row in rows:
        values.append(row | {"place": top + _LINE / 2})
        top += row["height"]
    return SPEC | {"data": {"values": values}, "height": top}
