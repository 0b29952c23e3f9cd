"""Put the seeds of a group on common steps, as rows of data for a chart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.commands.compare.charts.figure import Rows
from experiments.commands.compare.ranking import statistics
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group
from experiments.commands.compare.reading.runs import TRAIN_BASE, Curve, Run
from shaping.evidence import iqm
from shaping.step import Floats

MOST_POINTS = 500


def with_interval(group: Group, metric: str) -> Rows:
    """The IQM with its 95% interval, and each seed."""
    steps, values = _aligned(group.runs, metric)
    return (
        _with_seeds(group, metric, steps, values, statistics.band(values))
        if len(steps)
        else _lost(group, metric)
    )


def with_range(group: Group, metric: str, **fields: Any) -> Rows:
    """The IQM with the lowest and the highest seed, and each seed."""
    steps, values = _aligned(group.runs, metric)
    if not len(steps):
        return [row | fields for row in _lost(group, metric)]
    rows = _with_seeds(group, metric, steps, values, (values.min(axis=0), values.max(axis=0)))
    return [row | fields for row in rows]


def shares(group: Group, parts: dict[str, str]) -> Rows:
    """Each part's mean return over the sum of the parts' sizes. `parts` has the base return first."""
    runs = [run for run in group.runs if run.curves.keys() >= set(parts.values())]
    steps, _ = _aligned(runs, TRAIN_BASE)
    if not len(steps):
        return []
    rewards = np.mean(
        [[np.interp(steps, *run.curves[key]) for key in parts.values()] for run in runs], axis=0
    )
    rewards[0] *= group.settings.get("reward.objective_scale", 1)
    total = np.abs(rewards).sum(axis=0)
    rewards /= np.where(total > 0, total, 1)
    return [
        curve(group.label, "share", steps, share) | {"part": name}
        for name, share in zip(parts, rewards, strict=True)
    ]


def curve(label: str, role: str, xs: Floats, ys: Floats, band: Sequence[Floats] = ()) -> dict[str, Any]:
    lows, highs = map(_short, band) if band else ([], [])
    return {"label": label, "role": role, "xs": _short(xs), "ys": _short(ys), "lows": lows, "highs": highs}


def thinning(groups: Sequence[Group], metric: str) -> str:
    """A sentence for the caption, if points are left out."""
    longest = max((len(_common_steps(group.runs, metric)) for group in groups), default=0)
    own = (len(run.curves[metric].steps) for group in groups for run in group.runs if metric in run.curves)
    if (longest := max([longest, *own])) <= MOST_POINTS:
        return ""
    return f" Curves of up to {longest:,} points are thinned to {MOST_POINTS}, here and in the download."


def _with_seeds(group: Group, metric: str, steps: Floats, values: Floats, band: Sequence[Floats]) -> Rows:
    rows = [curve(group.label, "iqm", steps, iqm(values.T), band if len(values) > 1 else ())]
    for run in group.runs:
        if metric in run.curves:
            xs, ys = map(_thinned, run.curves[metric])
            rows.append(curve(group.label, "seed", xs, ys) | {"seed": show(run.config.seed)})
    return rows + _lost(group, metric)


def _lost(group: Group, metric: str) -> Rows:
    """The seeds that did not finish, as far as they came. They count in no IQM."""
    return [
        curve(group.label, "seed", _thinned(run.partial[metric].steps), _thinned(run.partial[metric].values))
        | {"seed": f"{show(run.config.seed)} ({run.result.status})"}
        for run in group.runs
        if metric in run.partial
    ]


def _aligned(runs: Sequence[Run], metric: str) -> tuple[Floats, Floats]:
    """The common steps, and the values there, of shape (seeds, steps)."""
    steps = _thinned(_common_steps(runs, metric))
    return steps, np.array([np.interp(steps, *curve) for curve in _curves(runs, metric)])


def _common_steps(runs: Sequence[Run], metric: str) -> Floats:
    """Those that every seed's curve spans: every point rests on the same seeds, and none is extrapolated."""
    curves = _curves(runs, metric)
    if not curves:
        return np.empty(0)
    first, last = max(curve.steps[0] for curve in curves), min(curve.steps[-1] for curve in curves)
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    return np.asarray(steps[(first <= steps) & (steps <= last)])


def _curves(runs: Sequence[Run], metric: str) -> list[Curve]:
    """A run with a single value is left out when others have a curve."""
    curves = [run.curves[metric] for run in runs if metric in run.curves]
    return [curve for curve in curves if len(curve.steps) > 1] or curves


def _thinned(values: Floats) -> Floats:
    kept = np.linspace(0, len(values) - 1, min(len(values), MOST_POINTS)).round().astype(int)
    return np.asarray(values[kept])


def _short(values: Floats) -> list[float]:
    return [int(value) if value.is_integer() else float(f"{value:.6g}") for value in values.tolist()]
