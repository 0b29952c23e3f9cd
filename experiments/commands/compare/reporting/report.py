"""The self-contained page."""

import json
import os
import zlib
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from experiments.commands import pages
from experiments.commands.compare import text
from experiments.commands.compare.charts import ACROSS, legend
from experiments.commands.compare.charts.figure import THEME, Drawn
from experiments.commands.compare.ranking import verdicts
from experiments.commands.compare.ranking.comparison import Comparison
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group, steps_to_threshold
from experiments.commands.compare.reading.runs import FoundAudit, Run
from experiments.commands.compare.reading.settings import flatten
from experiments.commands.compare.reporting import findings, table
from experiments.storage.run_folder import atomic
from shaping.evidence import MIN_SEEDS

_LOG_END = 4_000  # bytes


def write_report(comparison: Comparison, drawn: Drawn, file: Path, follows: bool) -> None:
    """A page that `follows` a sweep learns from news.js that there is a later edition of it."""
    tasks, link, news = comparison.tasks, partial(_link, file.parent), file.with_name("news.js")
    edition = _edition(comparison) if follows else None
    sheets = {
        slug: vars(sheet)
        | {
            "figures": [
                vars(figure)
                | {
                    "plots": list(map(vars, figure.plots)),
                    "entries": legend.entries(figure, sheet.order, drawn),
                }
                for figure in sheet.figures
            ]
        }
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
        across=comparison.across,
        progress=comparison.progress,
        follows=follows,
        across_slug=ACROSS,
        problems=comparison.problems,
        run_paths={run.path for group in groups for run in (*group.runs, *group.left_out)},
        drawn=drawn,
        names=dict.fromkeys(drawn.names.get(group.label, group.label) for group in groups),
        data={
            "theme": THEME,
            "colours": list(drawn.colours.items()),
            "names": list(drawn.names.items()),
            "sheets": sheets,
            "variants": variants,
            "legend": legend.SPEC,
            "edition": edition,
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
    if follows or news.exists():
        with atomic(news) as stream:
            stream.write(f"onNews({json.dumps(edition)});".encode())


def _edition(comparison: Comparison) -> str:
    runs = (run for task in comparison.tasks for group in task.groups for run in group.runs)
    return f"{zlib.crc32(repr([(run.state, run.step) for run in runs]).encode()):08x}"


def _variant(group: Group, out: Path) -> dict[str, Any]:
    """Its settings are written once, and for each seed only those that differ."""
    runs = [*group.runs, *group.left_out]
    settings = list(map(_settings, runs))
    shared = {
        key: value for key, value in settings[0].items() if all(own.get(key) == value for own in settings)
    }
    seeds = [
        _seed(run, group, out) | {"settings": {key: value for key, value in own.items() if key not in shared}}
        for run, own in zip(runs, settings, strict=True)
    ]
    choices = {
        "shaping": group.settings["shaping"] or ["none"],
        "agent": [shared.get("agent.name")],
        "env": [shared.get("env.name")],
    }
    return {"label": group.label, "settings": shared, "choices": choices, "seeds": seeds}


def _settings(run: Run) -> dict[str, str]:
    if "shown" not in run.derived:
        run.derived["shown"] = {key: show(value) for key, value in flatten(run.config.model_dump()).items()}
    return run.derived["shown"]  # type: ignore[no-any-return]


def _seed(run: Run, group: Group, out: Path) -> dict[str, Any]:
    final = run.result.eval.model_dump() if run.result.eval and run.finished else {}
    facts = {key: f"{value:.6g}" for key, value in final.items() if isinstance(value, int | float)}
    if (time := steps_to_threshold(run, group.threshold)) is not None:
        facts["steps to threshold"] = "not reached" if time == float("inf") else f"{time:,.0f}"
    marks = {"flagged": run in group.flagged, "cut short": run.cut_episodes, "damaged": run.damage}
    state = [] if run.finished or run.left_out else [f"{run.state} at step {run.step:,}"]
    audit = run.audit and run.audit.audit
    if ("link", out) not in run.derived:
        run.derived["link", out] = _link(out, run.folder)
    return {
        "seed": show(run.config.seed),
        "score": None if run.score is None else text.number(run.score, 4),
        "marks": state + [mark for mark, holds in marks.items() if holds],
        "path": run.path,
        "link": run.derived["link", out],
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
