"""The figures as PNG and PDF files."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import vl_convert

from experiments.commands.compare.charts.figure import THEME, Drawn, Figure, Plot, Rows, Sheet, Spec
from experiments.commands.compare.charts.training import POTENTIAL
from experiments.commands.compare.text import wrapped
from experiments.storage.run_folder import atomic

_MOST_OVERLAID, _MOST_PANELS, _MOST_IN_LEGEND = 6, 24, 12
_ADDRESS_SPACE = 80e9  # The chart engine reserves about 69 GB, and aborts the process if it cannot.


def write_figures(drawn: Drawn, out: Path) -> None:
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0] if sys.platform == "linux" else -1
    if 0 <= limit < _ADDRESS_SPACE:
        raise OSError(
            f"the PNG and PDF figures need {_ADDRESS_SPACE / 1e9:.0f} GB of address space, and `ulimit -v` "
            f"allows {limit / 1e9:.1f}. Pass figures=false, and download charts from the page. "
            f"All else is in {out}"
        )
    specs = {
        out / f"{slug}_{figure.name}": _picture(figure, sheet, drawn.colours)
        for slug, sheet in drawn.sheets.items()
        for figure in _figures(sheet)
    }
    with ThreadPoolExecutor(max_workers=4) as pool:
        list(pool.map(_write, specs.values(), specs))


def _write(spec: Spec, stem: Path) -> None:
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    for suffix, content in (
        (".png", vl_convert.svg_to_png(svg, scale=2)),
        (".pdf", vl_convert.svg_to_pdf(svg)),
    ):
        with atomic(stem.with_suffix(suffix)) as file:
            file.write(content)


def _figures(sheet: Sheet) -> Iterator[Figure]:
    """On paper the potentials are a figure of their own, and many variants get a panel each."""
    for figure in sheet.figures:
        if figure.name == "base_vs_shaped":
            for name, wanted in (figure.name, False), ("potentials", True):
                if plots := [plot for plot in figure.plots if (plot.title == POTENTIAL) == wanted]:
                    yield replace(figure, name=name, plots=plots, apart=True)
        else:
            crowded = figure.kind != "points" and len(_labels(figure, sheet)) > _MOST_OVERLAID
            yield replace(figure, apart=figure.apart or crowded)


def _labels(figure: Figure, sheet: Sheet) -> list[str]:
    present = {row["label"] for plot in figure.plots for row in plot.rows}
    return [label for label in sheet.order if label in present]


def _picture(figure: Figure, sheet: Sheet, colours: dict[str, str]) -> Spec:
    labels = _labels(figure, sheet)
    panels = [("", plot, plot.rows) for plot in figure.plots]
    title: Spec = {"text": wrapped(sheet.title, 90).split("\n")}
    if figure.apart:
        labels.sort(key=lambda label: not _flagged(label, figure, sheet))
        panels = [panel for label in labels[:_MOST_PANELS] for panel in _panels_of(label, figure, sheet)]
        title["subtitle"] = (
            [f"{_MOST_PANELS} of {len(labels)} variants."] if len(labels) > _MOST_PANELS else []
        )
        if figure.comparable and bool(sheet.baselines):
            title["subtitle"].append("Each with its baseline.")
    legend = figure.legend and not figure.apart and len(labels) <= _MOST_IN_LEGEND
    scale = {"domain": labels, "range": [colours[label] for label in labels]}
    colour = {"field": "label", "scale": scale, "legend": {} if legend else None}
    specs = []
    for name, plot, rows in panels:
        spec: Spec = plot.spec | {"width": 660 if len(panels) == 1 else 270}
        spec["data"] = {"values": [row for row in rows if figure.kind == "points" or row["role"] != "seed"]}
        if spec["encoding"].get("color", {}).get("field") == "label":
            spec["encoding"] = spec["encoding"] | {"color": colour}
        if name or figure.name == "heat_map":
            spec["title"] = {
                "text": wrapped(name or plot.title, 44).split("\n"),
                "fontSize": 12,
                "frame": "group",
            }
        specs.append(spec | ({"height": 140} if figure.apart and len(panels) > 1 else {}))
    return {
        "title": title,
        "padding": 12,
        "config": THEME,
        "concat": specs,
        "columns": 4 if figure.apart and len(figure.plots) == 2 else 3,
        "resolve": {"scale": {"y": "shared" if figure.comparable else "independent", "fill": "independent"}},
    }


def _panels_of(label: str, figure: Figure, sheet: Sheet) -> Iterator[tuple[str, Plot, Rows]]:
    for plot in figure.plots:
        if own := [row for row in plot.rows if row["label"] == label]:
            baseline = sheet.baselines.get(label) if figure.comparable else None
            behind: Rows = [row | {"lows": [], "highs": []} for row in plot.rows if row["label"] == baseline]
            flagged = _flagged(label, figure, sheet)
            yield f"{label}: {flagged} flagged" if flagged else label, plot, behind + own


def _flagged(label: str, figure: Figure, sheet: Sheet) -> int:
    return sheet.flagged.get(label, 0) if figure.name == "base_vs_shaped" else 0
