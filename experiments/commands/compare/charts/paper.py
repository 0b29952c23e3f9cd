"""The figures as PNG and PDF files."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import vl_convert

from experiments.commands.compare.charts import ACROSS, legend
from experiments.commands.compare.charts.figure import THEME, Drawn, Figure, Plot, Rows, Sheet, Spec
from experiments.commands.compare.charts.training import POTENTIAL
from experiments.commands.compare.text import wrapped
from experiments.storage.run_folder import atomic

_MOST_VARIANTS = 24
_ADDRESS_SPACE = 80e9  # The chart engine reserves about 69 GB, and aborts the process if it cannot.


def write_figures(drawn: Drawn, out: Path, overlay: bool) -> None:
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0] if sys.platform == "linux" else -1
    if 0 <= limit < _ADDRESS_SPACE:
        raise OSError(
            f"the PNG and PDF figures need {_ADDRESS_SPACE / 1e9:.0f} GB of address space, and `ulimit -v` "
            f"allows {limit / 1e9:.1f}. Pass figures=false, and download charts from the page. "
            f"All else is in {out}"
        )
    specs = {
        out / f"{slug}_{figure.name}": _picture(figure, sheet, drawn)
        for slug, sheet in drawn.sheets.items()
        for figure in _figures(sheet, overlay)
    }
    if by_task := _by_task(drawn):
        specs[out / f"{ACROSS}_learning_curves"] = _picture(by_task.figures[0], by_task, drawn)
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


def _by_task(drawn: Drawn) -> Sheet | None:
    """The learning curves, with a panel for each task."""
    curves = {
        sheet.title: figure
        for sheet in drawn.sheets.values()
        for figure in sheet.figures
        if figure.name == "learning_curves"
    }
    if len(curves) < 2:
        return None
    plots = [
        Plot(
            task,
            plot.spec | {"height": 190},
            [row | {"label": drawn.names.get(row["label"], row["label"])} for row in plot.rows],
        )
        for task, figure in curves.items()
        for plot in figure.plots
    ]
    key = {text: look for figure in curves.values() for text, look in figure.key.items()}
    order = list(dict.fromkeys(row["label"] for plot in plots for row in plot.rows))
    return Sheet("", order, {}, {}, [Figure("by_task", "", "", plots, "steps", key=key)])


def _figures(sheet: Sheet, overlay: bool) -> Iterator[Figure]:
    """On paper the potentials are a figure of their own."""
    for figure in sheet.figures:
        if figure.name == "base_vs_shaped":
            for name, wanted in (figure.name, False), ("potentials", True):
                if plots := [plot for plot in figure.plots if (plot.title == POTENTIAL) == wanted]:
                    yield replace(figure, name=name, plots=plots, apart=True)
        else:
            yield replace(figure, apart=figure.apart or (figure.kind != "points" and not overlay))


def _labels(figure: Figure, sheet: Sheet) -> list[str]:
    present = {row["label"] for plot in figure.plots for row in plot.rows}
    return [label for label in sheet.order if label in present]


def _picture(figure: Figure, sheet: Sheet, drawn: Drawn) -> Spec:
    labels = _labels(figure, sheet)
    title: Spec = {"text": wrapped(sheet.title, 90).split("\n")}
    if figure.apart:
        labels.sort(key=lambda label: not _flagged(label, figure, sheet))
    if figure.kind != "points" and len(labels) > _MOST_VARIANTS:
        title["subtitle"], labels = f"{_MOST_VARIANTS} of {len(labels)} variants.", labels[:_MOST_VARIANTS]
    panels = [("", plot, [row for row in plot.rows if row["label"] in labels]) for plot in figure.plots]
    named = labels if figure.legend and len(labels) <= _MOST_VARIANTS else []
    if figure.apart:
        panels = [panel for label in labels for panel in _panels_of(label, figure, sheet)]
        named = sorted(
            {sheet.baselines[label] for label in labels if figure.comparable and label in sheet.baselines}
        )
    domain = list(dict.fromkeys([*labels, *named]))
    scale = {"domain": domain, "range": [drawn.colours[label] for label in domain]}
    colour = {"field": "label", "scale": scale, "legend": None}
    specs = []
    for name, plot, rows in panels:
        spec: Spec = plot.spec | {"width": 660 if len(panels) == 1 else 270}
        spec["data"] = {"values": [row for row in rows if figure.kind == "points" or row["role"] != "seed"]}
        if spec["encoding"].get("color", {}).get("field") == "label":
            spec["encoding"] = spec["encoding"] | {"color": colour}
        if name or figure.name in ("heat_map", "by_task"):
            spec["title"] = {
                "text": wrapped(name or plot.title, 44).split("\n"),
                "fontSize": 12,
                "frame": "group",
            }
        specs.append(spec | ({"height": 140} if figure.apart and len(panels) > 1 else {}))
    grid = {
        "concat": specs,
        "columns": 4 if figure.apart and len(figure.plots) == 2 else 3,
        "resolve": {"scale": {"y": "shared" if figure.comparable else "independent", "fill": "independent"}},
    }
    entries = legend.entries(figure, named, drawn)
    parts = [grid, legend.placed(entries)] if entries else [grid]
    return {"padding": 12, "config": THEME, "hconcat": parts} | ({"title": title} if sheet.title else {})


def _panels_of(label: str, figure: Figure, sheet: Sheet) -> Iterator[tuple[str, Plot, Rows]]:
    for plot in figure.plots:
        if own := [row for row in plot.rows if row["label"] == label]:
            baseline = sheet.baselines.get(label) if figure.comparable else None
            behind: Rows = [row | {"lows": [], "highs": []} for row in plot.rows if row["label"] == baseline]
            flagged = _flagged(label, figure, sheet)
            yield f"{label}: {flagged} flagged" if flagged else label, plot, behind + own


def _flagged(label: str, figure: Figure, sheet: Sheet) -> int:
    return sheet.flagged.get(label, 0) if figure.name == "base_vs_shaped" else 0
