"""What was read from the folders: runs, audits, searches, and what is wrong with them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from experiments.commands.compare.reading.formats import Audit, Config, Result, Tuned
from experiments.commands.compare.reading.metric import Metric
from experiments.commands.compare.reading.settings import Settings, fingerprint, plain, split
from shaping.step import Floats

TRAIN_BASE, TRAIN_SHAPED, TRAIN_EPISODES = "train/base_return", "train/shaped_return", "train/episodes"

Kind = Literal["failed", "unfinished", "damaged", "duplicate"]
State = Literal["finished", "failed", "interrupted", "running", "queued", "dead"]
_LATE = 0.1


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
    state: State = "dead"
    """Where `result` says running, what its folder shows."""
    curves: dict[str, Curve] = field(default_factory=dict)  # empty unless finished, with whole metrics
    partial: dict[str, Curve] = field(default_factory=dict)  # those of a run that did not finish
    damage: str = ""
    left_out: bool = False  # its result cannot be read, and `result` only stands in for it
    stopped_early: tuple[float, float] | None = None  # by a search: the step and the metric's value then
    problem: Problem | None = None
    derived: dict[Any, Any] = field(default_factory=dict)
    """What later stages have worked out from it. A run whose files change is read anew."""

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "queued")

    @property
    def so_far(self) -> dict[str, Curve]:
        """The curves of a run that has finished, or is under way."""
        return self.partial if self.is_live else self.curves

    @property
    def earlier_steps(self) -> int:
        """Those of the runs that it started from. Its curves begin after them."""
        return self.result.init_from.steps if self.result.init_from else 0

    @property
    def step(self) -> int:
        """Its result is written seldom, and not at all by a process that is killed."""
        return int(
            max(
                [
                    self.result.steps or 0,
                    *(curve.steps[-1] - self.earlier_steps for curve in self.partial.values()),
                ]
            )
        )

    def split(self, sources: Settings) -> tuple[Settings, Settings, str]:
        """The settings of its task and of its variant, and one text for both."""
        if (key := ("split", fingerprint(sources))) not in self.derived:
            parts = split(self.config, sources)
            if self.result.init_from and isinstance(self.config.steps, int | float):
                parts[1].update(
                    init_from=self.result.init_from.variant,
                    steps=plain(self.config.steps) + self.earlier_steps,
                )
            self.derived[key] = *parts, fingerprint(parts)
        return self.derived[key]  # type: ignore[no-any-return]

    @property
    def finished(self) -> bool:
        return self.result.status == "finished"

    @cached_property
    def score(self) -> float | None:
        """The final value of the metric, if the run finished and has one. Of training, the late mean."""
        if not self.metric.is_a_score:
            if (curve := self.curves.get(self.metric.logged)) is None:
                return None
            late = 0 if self.metric.logged.startswith("eval/") else _LATE
            return float(
                curve.values[
                    curve.steps >= curve.steps[-1] - late * (curve.steps[-1] - self.earlier_steps)
                ].mean()
            )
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
    has_a_live_search: bool = False
    strays: dict[Path, str] = field(default_factory=dict)  # the paths of runs whose settings cannot be read
