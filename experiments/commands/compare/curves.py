"""Put the seeds of a group on common steps, as rows of data for a chart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.commands.compare import statistics
from experiments.commands.compare.folders import Curve, Run
from experiments.commands.compare.labels import show
from experiments.commands.compare.statistics import Floats

Rows = list[dict[str, Any]]

_MOST_POINTS = 41


def _aligned(runs: Sequence[Run], metric: str) -> tuple[Floats, Floats]:
    """Steps that every seed's curve spans, and the values there, of shape (seeds, steps).

    Every point rests on the same seeds, and nothing is extrapolated. So a run with a single value is left
    out when others have a curve.
    """
    curves = [run.curves[metric] for run in runs if metric in run.curves]
    curves = [curve for curve in curves if len(curve.steps) > 1] or curves
    if not curves:
        return np.empty(0), np.empty((0, 0))
    first, last = max(curve.steps[0] for curve in curves), min(curve.steps[-1] for curve in curves)
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    steps = _thinned(steps[(first <= steps) & (steps <= last)])
    return steps, np.array([np.interp(steps, *curve) for curve in curves])


def middle(runs: Sequence[Run], metric: str, **fields: Any) -> Rows:
    """The IQM over seeds."""
    steps, values = _aligned(runs, metric)
    return _rows(fields, step=steps, value=statistics.pointwise_iqm(values)) if len(steps) else []


def with_interval(runs: Sequence[Run], metric: str, **fields: Any) -> Rows:
    steps, values = _aligned(runs, metric)
    if not len(steps):
        return []
    low, high = statistics.band(values)
    return _rows(fields, step=steps, value=statistics.pointwise_iqm(values), low=low, high=high)


def with_range(runs: Sequence[Run], metric: str, **fields: Any) -> Rows:
    """The IQM, with the lowest and the highest seed."""
    steps, values = _aligned(runs, metric)
    if not len(steps):
        return []
    low, high = values.min(axis=0), values.max(axis=0)
    return _rows(fields, step=steps, value=statistics.pointwise_iqm(values), low=low, high=high)


def singles(runs: Sequence[Run], metric: str, **fields: Any) -> Rows:
    """One row for each seed, holding its whole curve: much smaller than a row for each point."""
    curves = [(run, Curve(*map(_thinned, run.curves[metric]))) for run in runs if metric in run.curves]
    return [
        fields | {"seed": show(run.config.seed), "xs": _short(curve.steps), "ys": _short(curve.values)}
        for run, curve in curves
    ]


def _thinned(values: Floats) -> Floats:
    kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(int)
    return np.asarray(values[kept])


def _short(values: Floats) -> list[float]:
    return [int(value) if value.is_integer() else float(f"{value:.5g}") for value in values.tolist()]


def _rows(fields: dict[str, Any], **columns: Floats) -> Rows:
    points = zip(*map(_short, columns.values()), strict=True)
    return [fields | dict(zip(columns, point, strict=True)) for point in points]
