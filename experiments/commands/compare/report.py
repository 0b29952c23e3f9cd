"""The self-contained page, and its charts as files for papers."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import vl_convert

from experiments.commands import pages
from experiments.commands.compare import charts, findings, table, text, verdicts
from experiments.commands.compare.folders import FoundAudit, Problem
from experiments.commands.compare.model import Task
from experiments.commands.compare.statistics import MIN_SEEDS

Drawn = Mapping[str, Mapping[str, charts.Spec]]  # by the task's slug, then by the chart's name


def write_page(tasks: Sequence[Task], problems: Sequence[Problem], drawn: Drawn, file: Path) -> None:
    pages.write_page(
        file,
        "experiments.commands.compare",
        "report.html",
        charts=True,
        tasks=tasks,
        problems=problems,
        drawn=drawn,
        findings=findings,
        table=table,
        text=text,
        meanings=verdicts.MEANINGS,
        min_seeds=MIN_SEEDS,
        most_panels=charts.MOST_PANELS,
        witness_gif=_witness_gif,
    )


def write_figures(tasks: Sequence[Task], drawn: Drawn, out: Path) -> None:
    figures = {
        f"{task.slug}_{name}": charts.still(spec, task.name)
        for task in tasks
        for name, spec in drawn[task.slug].items()
    }
    with ThreadPoolExecutor(max_workers=4) as pool:
        list(pool.map(_write_figure, figures.values(), (out / stem for stem in figures)))


def _write_figure(spec: charts.Spec, stem: Path) -> None:
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    stem.with_suffix(".png").write_bytes(vl_convert.svg_to_png(svg, scale=2))
    stem.with_suffix(".pdf").write_bytes(vl_convert.svg_to_pdf(svg))


def _witness_gif(found: FoundAudit) -> str | None:
    """The witness as a data address, if it really is a GIF beside its audit.json."""
    witness = found.audit.witness
    if witness is None or not witness.gif:
        return None
    return pages.gif_address(found.folder / Path(witness.gif).name)
