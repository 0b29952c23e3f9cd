"""What a search of the reward found, in sentences and as report.html."""

import math
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from experiments.commands.pages import write_page
from experiments.commands.tune.reward import charts
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.reward.weights import Weights
from experiments.commands.tune.study import Params, Trial
from shaping.evidence import MIN_SEEDS

_MEASURES = {"final": "base return", "auc": "mean base return over training", "success_rate": "success rate"}
_RIVALS = {"written": "the reward as written", "none": "no shaping"}
_COMPARISONS = {
    "better": "beats",
    "level": "is no better than",
    "worse": "is worse than",
    "untested": "is not tested against",
}
_MOST_NAMED, _GROWN = 6, 1.25


def to_drop(terms: dict[str, Any], weights: Weights, tuned: Params) -> list[str]:
    """Those that the winner does without, or that were measured to be useless and were not raised.

    A term that changed no run at all may be a guard against what no run did.
    """
    scales = weights.scales_of(tuned)

    def is_idle(name: str) -> bool:
        is_useless = terms[name]["finding"] == "useless" and any(terms[name]["interval"])
        return is_useless and abs(scales[name]) <= abs(weights.scales[name]) and not weights.ranges[name][0]

    return [
        name for name, written in weights.scales.items() if written and (not scales[name] or is_idle(name))
    ]


def sentences(outcome: dict[str, Any], weights: Weights, tuned: Params) -> list[str]:
    """The answer, the figures behind it, what changed, and what to drop. `outcome` is as in tune.json."""
    fresh, terms, scales = outcome["fresh"], outcome["terms"], weights.scales_of(tuned)
    figures = ", ".join(
        f"{arm} {number(fresh[arm]['iqm'])}" for arm in ("tuned", *_RIVALS) if fresh[arm]["scores"]
    )
    lines = [_answer(outcome, tuned == weights.written)]
    lines += [f"Interquartile means on {len(fresh['seeds'])} fresh seeds: {figures}."]
    lines.append(f"Drop: {', '.join(outcome['drop'])}." if outcome["drop"] else "Drop no term.")
    forms = weights.changed_forms(tuned)
    if forms:
        added = " The objective is added, at scale 1." * ("reward.objective_scale" in tuned)
        lines.append(
            f"The winner has form={next(iter(forms.values()))} on {', '.join(forms)}, which fade.{added} "
            "Its scales alone, as weights.json has them, are another reward."
        )
    if not any(scales.values()) and fresh["none"]["scores"]:
        lines.append("With every term off, the objective is the whole reward, with no floor.")
    factors = {name: scales[name] / written for name, written in weights.scales.items() if written}
    moved = sorted(filter(factors.get, factors), key=lambda name: -max(factors[name], 1 / factors[name]))
    changes = ((name, weights.shown(weights.written, name), weights.shown(tuned, name)) for name in moved)
    lists: dict[str, Iterable[str]] = {
        "Changed, the most first": (
            f"{name} {old} → {new}" for name, old, new in changes if factors[name] != 1
        ),
        "Always 0, so left as written": (
            name for name, term in terms.items() if term["always_zero"] and factors.get(name, 1) == 1
        ),
        "Costs that were lowered, as unscaled sums over an episode": _lowered_costs(
            terms,
            weights.scales,
            {name: 0.0 if name in forms else factors[name] for name in factors if weights.is_bonus(name)},
        ),
        "Harmful as written" + ", by an estimate from the trials" * outcome["without_is_estimated"]: (
            name for name, term in terms.items() if term["finding"] == "harmful"
        ),
        "Exploited in a leader that the audit ruled out": (
            name for name, term in terms.items() if term["exploitable"]
        ),
    }
    for title, items in ((title, list(items)) for title, items in lists.items()):
        most = _MOST_NAMED if title.startswith("Changed") else len(items)
        rest = f", and {len(items) - most} more" if len(items) > most else ""
        if items:
            lines.append(f"{title}: {', '.join(items[:most])}{rest}.")
    return lines


def _answer(outcome: dict[str, Any], is_written: bool) -> str:
    fresh = outcome["fresh"]
    rivals = [name for name in _RIVALS if fresh[name]["scores"] and not (is_written and name == "written")]
    tests = {_RIVALS[name]: outcome["against"][name] for name in rivals}
    clauses = ", and ".join(f"{_COMPARISONS[test]} {rival}" for rival, test in tests.items())
    if is_written:
        said = ["No candidate that could win is better than the reward as written.", f"It {clauses}."]
    else:
        said = [f"The tuned reward {clauses}."]
    said = said[: 1 + bool(tests)]
    if "untested" in tests.values():
        said.append(f"A test needs {MIN_SEEDS} finished seeds on each side.")
    if fresh["failed"]:
        said.append(f"But {fresh['failed']} of its {len(fresh['seeds'])} fresh runs failed.")
    for name, limit in fresh["limits"].items():
        if not limit["met"]:
            said.append(f"On fresh seeds it violates the constraint {name}, at {number(limit['value'])}.")
    return " ".join(said)


def _lowered_costs(
    terms: dict[str, Any], scales: dict[str, float], factors: dict[str, float]
) -> Iterator[str]:
    """What became of each cost that was dropped, or that was lowered and then grew."""
    for name, factor in factors.items():
        old, new = terms[name]["sum"]["written"], terms[name]["sum"]["tuned"]
        if not factor and new is None and (old or 0) * scales[name] < 0:
            yield f"{name} was {number(old, 3)}, and is not measured without shaping"
        is_cost = None not in (old, new) and (old + new) * scales[name] < 0
        if is_cost and (not factor or (factor < 1 and abs(new) > _GROWN * abs(old))):
            yield f"{name} went from {number(old, 3)} to {number(new, 3)}"


def number(value: float | None, digits: int = 4, sign: str = "") -> str:
    if value is None:
        return "–"
    return f"{float(f'{value:.{digits}g}') + 0.0:{sign if value else ''},.10g}".replace("-", "−")


def write(search: Search, winner: Trial, outcome: dict[str, Any]) -> list[str]:
    """Returns its first lines."""
    runs, lines = search.runs, sentences(outcome, search.weights, winner.params)
    measure = "score" if runs.tuning.train else _MEASURES[runs.tuning.objective]
    largest = max(abs(trial.score) for trial in search.trials if trial.has_score)
    places = 2 - math.floor(math.log10(largest or 1))  # A change is as fine as the scores.
    write_page(
        runs.folder / "report.html",
        __package__,
        "report.html",
        charts=True,
        outcome=outcome,
        sentences=lines,
        best=shlex.quote(f"config={runs.folder / 'best.yaml'}"),
        task=runs.tuning.train.rpartition("/")[2] if runs.tuning.train else runs.written["env"]["id"],
        measure=measure,
        arms=charts.ARMS,
        search=search,
        winner=winner,
        plots={
            "fresh": charts.fresh(outcome["fresh"], measure),
            "factors": charts.factors(search.weights, winner.params),
            "trials": charts.trials(search, winner, measure),
        },
        number=number,
        change=lambda value: number(None if value is None else round(value, places), 3, "+"),
    )
    return lines
