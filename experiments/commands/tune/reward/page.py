"""What a search of the reward found, in sentences and as report.html."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from experiments.commands.pages import write_page
from experiments.commands.tune.reward.candidates import Reward
from experiments.commands.tune.reward.halving import Trial
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.runs import Runs
from shaping.evidence import MIN_SEEDS

_MEASURES = {"final": "base return", "auc": "mean base return over training", "success_rate": "success rate"}
_RIVALS = {"written": "the reward as written", "none": "no shaping"}
_COMPARISONS = {"better": "beats", "level": "is no better than", "worse": "is worse than"}


def sentences(outcome: dict[str, Any], written: Reward, tuned: Reward) -> list[str]:
    """The answer, the figures behind it, and the terms to look at. `outcome` is as in tune.json."""
    fresh, against = outcome["fresh"], outcome["against"]
    if "untested" in against.values():
        answer = f"With fewer than {MIN_SEEDS} finished seeds, no reward can be called better than another."
    elif tuned.key() == written.key():
        answer = (
            f"Nothing that was tried is better than the reward as written. It {_clause(against, 'none')}."
        )
    else:
        answer = f"The tuned reward {_clause(against, 'written')}, and {_clause(against, 'none')}."
    figures = ", ".join(f"{name} {number(fresh[name]['iqm'])}" for name in ("tuned", "written", "none"))
    lines = [answer, f"Interquartile means on {len(fresh['seeds'])} fresh seeds: {figures}."]
    terms = outcome["terms"].items()
    lists = {
        "Harmful": [name for name, term in terms if term["finding"] == "harmful"],
        "Exploitable as written": [name for name, term in terms if term["exploitable"]],
        "Useless as written": [name for name, term in terms if term["finding"] == "useless"],
        "Unclear on these seeds": [name for name, term in terms if term["finding"] == "unclear"],
    }
    return lines + [f"{title}: {', '.join(names)}." for title, names in lists.items() if names]


def _clause(against: dict[str, str], rival: str) -> str:
    return f"{_COMPARISONS[against[rival]]} {_RIVALS[rival]}"


def number(value: float | None, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign if value else ''}.4g}".replace("-", "−")


def write(runs: Runs, search: Search, winner: Trial, outcome: dict[str, Any]) -> None:
    def link(folder: Path) -> str:
        """To an audit's page, or else to the folder that holds its log."""
        target = folder / "audit.html" if (folder / "audit.html").exists() else folder
        return quote(target.relative_to(runs.folder).as_posix())

    scores = [score for name in ("tuned", *_RIVALS) for score in outcome["fresh"][name]["scores"]]
    ends = [end for term in outcome["terms"].values() for end in term["interval"] or ()]
    write_page(
        runs.folder / "report.html",
        "experiments.commands.tune.reward",
        "report.html",
        outcome=outcome,
        sentences=sentences(outcome, search.written, winner.reward),
        best=shlex.quote(f"config={runs.folder / 'best.yaml'}"),
        task=runs.config({})["env"]["id"],
        measure=_MEASURES[runs.tuning.objective],
        search=search,
        winner=winner,
        trials=sorted(search.trials, key=Trial.rank, reverse=True),
        finding=search.screening.audit(winner.reward),
        score_axis=_axis([score for score in scores if score is not None]),
        change_axis=_axis([0.0, *ends, *filter(None, outcome["without"].values())]),
        number=number,
        link=link,
    )


def _axis(values: list[float]) -> Callable[[float], str]:
    """From a value to its place in a strip, in percent."""
    low, high = min(values, default=0.0), max(values, default=0.0)
    return lambda value: f"{3 + 94 * (value - low) / (high - low) if high > low else 50:.1f}%"
