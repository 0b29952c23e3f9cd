"""Draw numbers over a task's map, as panels of one picture."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shaping.images import VIRIDIS, coloured
from shaping.step import Array, Floats

_SIDE, _LEFT, _RIGHT, _ABOVE, _BELOW, _HEADING, _ACROSS = 256, 46, 14, 40, 72, 34, 4
_SMALL, _FONT, _LARGE = (ImageFont.load_default(size) for size in (12, 14, 17))
_INK, _UNSEEN, _WALL = "#1c2430", (241, 243, 246), (112, 118, 128)
# Anchors of ColorBrewer's RdBu.
_SIGNED = np.array([(178, 24, 43), (239, 138, 98), (255, 250, 235), (103, 169, 207), (33, 102, 172)])
_WALL_CELL, _LETTERS = 2, {4: "D", 5: "K", 6: "B", 7: "X", 8: "G", 9: "L"}
LEGEND = "D door, K key, B ball, X box, G goal, L lava."


@dataclass(frozen=True)
class Grid:
    """Cells of `widths`, from the corner `least`."""

    least: Floats
    widths: Floats
    shape: tuple[int, int]
    axes: Sequence[str]

    def sums(self, points: Floats, values: Any = None) -> Floats:
        """[x, y]. With no `values`, the points are counted."""
        cells = np.floor((points - self.least) / self.widths).astype(int)
        places = np.ravel_multi_index(tuple(cells.T), self.shape)
        return np.bincount(places, values, np.prod(self.shape)).reshape(self.shape).astype(float)


@dataclass(frozen=True)
class Panel:
    title: str
    values: Floats
    """[x, y], with NaN where nothing is known."""
    floor_plan: Array | None = None
    most_visits: float | None = None
    """For counts, which are on a logarithmic scale up to this."""


def sheet(sections: dict[str, list[Panel]], grid: Grid) -> Image.Image:
    """Each section has a heading, and then rows of its panels."""
    width, height = _LEFT + _SIDE + _RIGHT, _ABOVE + _SIDE + _BELOW
    rows = [-(-len(panels) // _ACROSS) for panels in sections.values()]
    image = Image.new("RGB", (_ACROSS * width, sum(rows) * height + len(rows) * _HEADING + 6), "white")
    draw, top = ImageDraw.Draw(image), 6
    for (heading, panels), count in zip(sections.items(), rows, strict=True):
        draw.text((_LEFT, top + 8), heading, _INK, _LARGE)
        for number, panel in enumerate(panels):
            corner = number % _ACROSS * width + _LEFT, top + _HEADING + number // _ACROSS * height + _ABOVE
            _draw(image, panel, grid, *corner)
        top += _HEADING + count * height
    return image


def _scale(panel: Panel) -> tuple[Floats, Array, list[str]]:
    """Each cell's place on the colour bar, the colours, and the bar's labels."""
    values, known = panel.values, panel.values[np.isfinite(panel.values)]
    if panel.most_visits:
        labels = ["1", "log scale", f"{panel.most_visits:,.0f}"]
        return np.log(values) / np.log(max(panel.most_visits, 2)), VIRIDIS, labels
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    if is_signed := low < 0 < high:
        low, high = -max(-low, high), max(-low, high)
    labels = [f"{low:.3g}", "0" * bool(is_signed), f"{high:.3g}"]
    return (values - low) / (high - low or 1), _SIGNED if is_signed else VIRIDIS, labels


def _draw(image: Image.Image, panel: Panel, grid: Grid, left: int, top: int) -> None:
    draw, plan, (shares, colours, labels) = ImageDraw.Draw(image), panel.floor_plan, _scale(panel)
    pixels = np.where(np.isfinite(shares)[..., None], coloured(np.nan_to_num(shares), colours), _UNSEEN)
    if plan is None:
        size, pixels = (_SIDE, _SIDE), pixels[:, ::-1]  # Here y points up, and in a maze down.
    else:
        pixels[plan == _WALL_CELL], cell = _WALL, max(1, _SIDE // max(grid.shape))
        size = cell * grid.shape[0], cell * grid.shape[1]
    cells = Image.fromarray(pixels.swapaxes(0, 1).astype(np.uint8))
    image.paste(cells.resize(size, Image.Resampling.NEAREST), (left, top))
    title = "\n".join(textwrap.wrap(panel.title, 38, max_lines=2, placeholder="…"))
    draw.multiline_text((left, top - 6), title, _INK, _FONT, "ld", spacing=2)
    bottom = top + size[1]
    if plan is None:
        _draw_axes(image, grid, left, top)
        bottom += 22
    for (x, y), kind in np.ndenumerate(plan) if plan is not None else ():
        if kind in _LETTERS:
            centre = left + (x + 0.5) * cell, top + (y + 0.5) * cell
            draw.text(centre, _LETTERS[kind], "white", _SMALL, "mm", stroke_width=1.5, stroke_fill=_INK)
    bar = coloured(np.linspace(0, 1, size[0]), colours)
    image.paste(Image.fromarray(np.repeat(bar[None], 9, axis=0)), (left, bottom + 8))
    for place, (label, anchor) in enumerate(zip(labels, ("la", "ma", "ra"), strict=True)):
        draw.text((left + place * size[0] / 2, bottom + 20), label, _INK, _SMALL, anchor)


def _draw_axes(image: Image.Image, grid: Grid, left: int, top: int) -> None:
    draw, (x0, y0), (x1, y1) = ImageDraw.Draw(image), grid.least, grid.least + grid.widths * grid.shape
    draw.rectangle((left - 1, top - 1, left + _SIDE, top + _SIDE), outline=_WALL)
    for share, label, anchor in ((0, f"{x0:.3g}", "la"), (0.5, grid.axes[0], "ma"), (1, f"{x1:.3g}", "ra")):
        draw.text((left + share * _SIDE, top + _SIDE + 4), label, _INK, _SMALL, anchor)
    strip = Image.new("RGB", (_SIDE, 16), "white")
    for share, label, anchor in ((0, f"{y0:.3g}", "la"), (0.5, grid.axes[1], "ma"), (1, f"{y1:.3g}", "ra")):
        ImageDraw.Draw(strip).text((share * _SIDE, 0), label, _INK, _SMALL, anchor)
    image.paste(strip.rotate(90, expand=True), (left - 20, top))
