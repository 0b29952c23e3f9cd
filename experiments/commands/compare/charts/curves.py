"""Put the seeds of a group on common steps, as rows of data for a chart."""

from collections.abc import Callable, Sequence
from functools import lru_cache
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
    return _rows(group.label, tuple(group.runs), metric, statistics.band)


def with_range(group: Group, metric: str, **fields: Any) -> Rows:
    """The IQM with the lowest and the highest seed, and each seed."""
    return [row | fields for row in _rows(group.label, tuple(group.runs), metric, _range)]


def _range(values: Floats) -> tuple[Floats, Floats]:
    return values.min(axis=0), values.max(axis=0)


@lru_cache(1024)  # A running sweep changes few variants from one refresh to the next.
def _rows(label: str, runs: tuple[Run, ...], metric: str, band: Callable[[Floats], Sequence[Floats]]) -> Rows:
    """A seed that failed is drawn as far as it came, and counts in no IQM."""
    rows = [row for run in runs if (row := _seed(run, metric))]
    if any(run.is_live and metric in run.partial for run in runs):
        centre = [_so_far(label, [run.so_far[metric] for run in runs if metric in run.so_far])]
    else:
        steps, values = _aligned(runs, metric)
        centre = (
            [curve(label, "iqm", steps, iqm(values.T), band(values) if len(values) > 1 else ())]
            if len(steps)
            else []
        )
    return centre + [row | {"label": label} for row in rows]


def _seed(run: Run, metric: str) -> dict[str, Any] | None:
    if ("curve", metric) not in run.derived:
        own, seed = (run.curves or run.partial).get(metric), show(run.config.seed)
        name = {"seed": seed if run.finished else f"{seed} ({run.state})"}
        run.derived["curve", metric] = (
            own and curve("", "seed", _thinned(own.steps), _thinned(own.values)) | name
        )
    return run.derived["curve", metric]  # type: ignore[no-any-return]


def _so_far(label: str, curves: Sequence[Curve]) -> dict[str, Any]:
    """At each step, the IQM of the seeds that have come so far. Their number varies, so it has no band."""
    steps = _thinned(np.unique(np.concatenate([own.steps for own in curves])))
    values = np.sort([np.interp(steps, *own, left=np.nan, right=np.nan) for own in curves], axis=0)
    counts, centre = np.isfinite(values).sum(axis=0), np.zeros(len(steps))
    for count in np.unique(counts):
        centre[counts == count] = iqm(values[:count, counts == count].T)
    return curve(label, "iqm", steps, centre)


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
