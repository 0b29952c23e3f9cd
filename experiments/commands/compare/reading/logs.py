"""Read the curves in a run's metrics.jsonl."""

import json
import math
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.compare.reading.formats import Unreadable
from experiments.commands.compare.reading.metric import BASE_RETURN, Metric
from experiments.commands.compare.reading.runs import TRAIN_BASE, TRAIN_EPISODES, TRAIN_SHAPED, Curve
from experiments.commands.compare.text import count

_OF_TERMS = ("/potential", "/return", "/unscaled_return")
_OF_CONSTRAINTS = ("eval/limits/", "limits/")


def read_curves(file: Path, metric: Metric, whole: bool = True) -> dict[str, Curve]:
    """If they must be `whole`, no line may be lost: it may be the one that crossed the threshold."""
    try:
        lines = file.read_bytes().splitlines()
    except OSError as error:
        raise Unreadable(f"{file.name}: {error.strerror}") from error
    wanted = {BASE_RETURN.logged, metric.logged, TRAIN_BASE, TRAIN_SHAPED, TRAIN_EPISODES}
    points: dict[str, dict[float, float]] = defaultdict(dict)
    lost = 0
    for line in filter(bytes.strip, lines):
        try:
            row = json.loads(line.decode())
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict) or not _is_number(row.get("env_step")):
            lost += 1
            continue
        for key, value in row.items():
            is_wanted = key in wanted or key.endswith(_OF_TERMS) or key.startswith(_OF_CONSTRAINTS)
            if is_wanted and _is_number(value):
                points[key][row["env_step"]] = value
    if whole and lost:
        raise Unreadable(f"{file.name} has {count(lost, 'unreadable line')}")
    if whole and BASE_RETURN.logged not in points:
        raise Unreadable(f"{file.name} has no {BASE_RETURN.logged}")
    return {key: Curve(*np.array(sorted(by_step.items()), dtype=float).T) for key, by_step in points.items()}


def logged_names(file: Path) -> set[str]:
    """For the choices in an error."""
    with suppress(OSError):
        return set(re.findall(r'"([^"]+/[^"]+)":', file.read_text(errors="replace")))
    return set()


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
