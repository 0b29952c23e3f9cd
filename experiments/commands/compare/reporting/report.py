"""The self-contained page."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from experiments.commands import pages
from experiments.commands.compare import text
from experiments.commands.compare.charts import ACROSS
from experiments.commands.compare.charts.figure import THEME, Drawn
from experiments.commands.compare.ranking import verdicts
from experiments.commands.compare.ranking.across import Across
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group, Task, steps_to_threshold
from experiments.commands.compare.reading.runs import FoundAudit, Problem, Run
from experiments.commands.compare.reading.settings import flatten
from experiments.commands.compare.reporting import findings, table
from shaping.evidence import MIN_SEEDS

_LOG_END = 4_000  # bytes


def write_report(
    tasks: Sequence[Task], across: Across | None, problems: Sequence[Problem], drawn: Drawn, file: Path
) -> None:
    link = partial(_link, file.parent)
    sheets = {
        slug: vars(sheet)
        | {"figures": [vars(figure) | {"plots": list(map(vars, figure.plots))} for figure in sheet.figures]}
        for slug, sheet in drawn.sheets.items()
    }
    variants = {task.slug: [_variant(group, file.parent) for group in task.groups] for task in tasks}
    groups = [group for task in tasks for group in task.groups]
    pages.write_page(
        file,
        "experiments.commands.compare",
        "report.html",
        charts=True,
        tasks=tasks,
        groups=groups,
        across=across,
        across_slug=ACROSS,
        problems=problems,
        run_paths={run.path for group in groups for run in (*group.runs, *group.left_out)},
        drawn=drawn,
        names=dict.fromkeys(drawn.names.get(group.label, group.label) for group in groups),
        data={
            "theme": THEME,
            "colours": list(drawn.colours.items()),
            "names": list(drawn.names.items()),
            "sheets": sheets,
            "variants": variants,
        },
        findings=findings,
        table=table,
        text=text,
        meanings=verdicts.MEANINGS,
        min_seeds=MIN_SEEDS,
        link=link,
        show=show,
        witness_gif=_witness_gif,
    )


def _variant(group: Group, out: Path) -> dict[str, Any]:
    """Its settings are written once, and for each seed only those that differ."""
    runs = [*group.runs, *group.left_out]
    settings = [{key: show(value) for key, value in flatten(run.config.model_dump()).items()} for run in runs]
    shared = {
        key: value for key, value in settings[0].items() if all(own.get(key) == value for own in settings)
    }
    seeds = [
        _seed(run, group, out) | {"settings": {key: value for key, value in own.items() if key not in shared}}
        for run, own in zip(runs, settings, strict=True)
    ]
    return {"label": group.label, "settings": shared, "seeds": seeds}


def _seed(run: Run, group: Group, out: Path) -> dict[str, Any]:
    final = run.result.eval.model_dump() if run.result.eval and run.finished else {}
    facts = {key: f"{value:.6g}" for key, value in final.items() if isinstance(value, int | float)}
    if (time := steps_to_threshold(run, group.threshold)) is not None:
        facts["steps to threshold"] = "not reached" if time == float("inf") else f"{time:,.0f}"
    marks = {"flagged": run in group.flagged, "cut short": run.cut_episodes, "damaged": run.damage}
    state = [] if run.finished or run.left_out else [f"{run.result.status} at step {run.result.steps or 0:,}"]
    audit = run.audit and run.audit.audit
    return {
        "seed": show(run.config.seed),
        "score": None if run.score is None else text.number(run.score, 4),
        "marks": state + [mark for mark, holds in marks.items() if holds],
        "path": run.path,
        "link": _link(out, run.folder),
        "facts": facts,
        "audit": audit and f"{audit.verdict}: {text.without_folders(audit.summary)}",
        "error": text.without_folders(run.damage or run.result.error or ""),
        "log": _end_of_log(run) if run.result.status == "failed" else "",
    }


def _end_of_log(run: Run) -> str:
    try:
        with (run.folder / "log.txt").open("rb") as log:
            start = log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_END))
            if start:
                log.readline()
            return text.without_folders(log.read().decode(errors="replace"))
    except OSError:
        return ""


def _link(out: Path, target: Path) -> str | None:
    """A relative address. There is none that would spell out a path from the root: pages are passed on."""
    out, target = out.resolve(), target.resolve()
    if not target.exists() or Path(os.path.commonpath([out, target])) in Path.home().parents:
        return None
    return quote(os.fsencode(os.path.relpath(target, out))) + "/" * target.is_dir()


def _witness_gif(found: FoundAudit) -> str | None:
    witness = found.audit.witness
    return pages.gif_address(found.folder / Path(witness.gif).name) if witness and witness.gif else None
