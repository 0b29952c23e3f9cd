"""What was read from the folders: runs, audits, searches, and what is wrong with them."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from experiments.commands.compare.reading.formats import Audit, Config, Result, Tuned
from experiments.commands.compare.reading.metric import Metric
from shaping.step import Floats

TRAIN_BASE, TRAIN_SHAPED, TRAIN_EPISODES = "train/base_return", "train/shaped_return", "train/episodes"

Kind = Literal["failed", "unfinished", "damaged", "duplicate"]


class Problem(NamedTuple):
    kind: Kind
    path: str
    reason: str


class Curve(NamedTuple):
    steps: Floats
    values: Floats


class FoundAudit(NamedTuple):
    audit: Audit
    folder: Path


class FoundSearch(NamedTuple):
    """A folder that `tune` wrote."""

    path: str
    folder: Path
    outcome: Tuned | None  # None until the search has ended


@dataclass(eq=False)
class Run:
    path: str  # relative to the compared folder
    folder: Path
    config: Config
    result: Result
    audit: FoundAudit | None
    metric: Metric
    curves: dict[str, Curve] = field(default_factory=dict)  # empty unless finished, with whole metrics
    partial: dict[str, Curve] = field(default_factory=dict)  # those of a run that did not finish
    damage: str = ""
    left_out: bool = False  # its result cannot be read, and `result` only stands in for it
    stopped_early: tuple[float, float] | None = None  # by a search: the step and the metric's value then

    @property
    def finished(self) -> bool:
        return self.result.status == "finished"

    @property
    def score(self) -> float | None:
        """The final value of the metric, if the run finished and has one."""
        value = getattr(self.result.eval, self.metric.key, None) if self.finished else None
        return value if value is not None and math.isfinite(value) else None

    @property
    def lost_success(self) -> bool:
        final = self.result.eval
        return final is not None and (final.success_once or 0) > (final.success_rate or 0)

    @property
    def cut_episodes(self) -> int:
        return (self.result.eval.cut_episodes or 0) if self.result.eval and self.finished else 0


@dataclass
class Found:
    runs: list[Run] = field(default_factory=list)
    audits: list[FoundAudit] = field(default_factory=list)  # the full ones
    searches: list[FoundSearch] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    strays: dict[Path, str] = field(default_factory=dict)  # the paths of runs whose settings cannot be read
