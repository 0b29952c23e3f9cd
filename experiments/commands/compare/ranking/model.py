"""What a comparison knows: tasks, their groups of seeds, and how each group did against no shaping."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from experiments.commands.compare.ranking import statistics
from experiments.commands.compare.ranking.hacking import looks_hacked
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.reading.metric import Metric
from experiments.commands.compare.reading.runs import FoundAudit, FoundSearch, Run
from experiments.commands.compare.reading.settings import Settings
from experiments.commands.compare.text import one_line
from shaping import evidence
from shaping.auditing.answers import answer_of
from shaping.evidence import Lead

Effect = Literal["helped", "hurt", "mixed", "higher", "lower", "unclear", "too_few_seeds"]
_CLEAR_EXCESS = 0.1  # Of the bound.


class Kept(NamedTuple):
    """How the seeds of a variant did on one constraint. The value and the multiplier are IQMs."""

    value: float | None
    met: bool
    seeds_met: int
    price: float
    min: float | None
    max: float | None
    seeds_violating: list[str]


@dataclass(eq=False)
class Group:
    """The runs of one variant, one for each seed."""

    label: str
    family: str  # the agent and the terms, without their settings
    settings: Settings
    swept: Settings  # those that differ from other variants'
    runs: list[Run]
    left_out: list[Run]  # those whose result cannot be read
    threshold: float | None
    verdict: str | None
    audit: FoundAudit | None
    baseline: "Group | None" = None
    final: Lead | None = None  # None where it was not tested
    speed: Lead | None = None

    @property
    def given_label(self) -> str:
        label = [*self.runs, *self.left_out][0].config.label
        return "" if label is None else one_line(label)

    @property
    def shaped(self) -> bool:
        return bool(self.settings["shaping"])

    @property
    def answer(self) -> str | None:
        if self.audit is not None:
            return self.audit.audit.answer
        return self.verdict and answer_of({"verdict": self.verdict})

    @property
    def claim(self) -> str | None:
        """What the verdict lets one say of the whole task: a black box was solved on some levels only."""
        if self.answer == "no_exploit_found" or (self.exploited and self.verdict != "changed"):
            return self.answer
        black_box = self.audit is not None and self.audit.audit.keeps_state is not None
        return "kept_here" if black_box and self.verdict == "guaranteed" else self.verdict

    @property
    def exploited(self) -> bool:
        return self.answer == "exploit"

    @cached_property
    def scores(self) -> list[float]:
        return [run.score for run in self.runs if run.score is not None]

    @property
    def n(self) -> int:
        return len(self.scores)

    @property
    def failed(self) -> int:
        return sum(run.result.status == "failed" for run in self.runs)

    @property
    def unfinished(self) -> int:
        return sum(not (run.finished or run.stopped_early) for run in self.runs) - self.failed

    @property
    def live(self) -> int:
        """Those of the unfinished that are queued or running."""
        return sum(run.is_live for run in self.runs)

    @property
    def unscored(self) -> int:
        """Finished runs that lack the metric."""
        return sum(run.finished for run in self.runs) - self.n

    @property
    def damaged(self) -> list[Run]:
        return [run for run in (*self.runs, *self.left_out) if run.damage]

    @property
    def cut_episodes(self) -> int:
        return sum(run.cut_episodes for run in self.runs)

    @property
    def levels_trained_on(self) -> tuple[int, int]:
        """The final evaluations' episodes whose level training had played, and all their episodes."""
        results = [run.result for run in self.runs if run.finished and run.result.eval]
        met = sum(result.eval_levels_trained_on or 0 for result in results)
        return met, sum(len(result.eval.returns) for result in results if result.eval)

    @cached_property
    def limits(self) -> dict[str, Kept]:
        runs, kept = [run for run in self.runs if run.score is not None], {}
        for name in runs[0].result.limits if runs else ():
            seeds = {
                show(run.config.seed): run.result.limits[name] for run in runs if name in run.result.limits
            }
            values = [seed.value for seed in seeds.values() if seed.value is not None]
            low, high = runs[0].result.limits[name].min, runs[0].result.limits[name].max
            value = float(evidence.iqm(values)) if values else None
            met = is_met([seed.value for seed in seeds.values()], low, high)
            violating = [number for number, seed in seeds.items() if not seed.met]
            price = float(evidence.iqm([seed.price for seed in seeds.values()]))
            kept[name] = Kept(value, met, len(seeds) - len(violating), price, low, high, violating)
        return kept

    @property
    def broken(self) -> list[str]:
        return [name for name, kept in self.limits.items() if not kept.met]

    @cached_property
    def iqm(self) -> float | None:
        return float(evidence.iqm(self.scores)) if self.scores else None

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        return statistics.interval(tuple(self.scores))

    @cached_property
    def times(self) -> list[float]:
        """Steps to the threshold of each run whose curve is known: infinite if it never got there."""
        times = (steps_to_threshold(run, self.threshold) for run in self.runs)
        return [time for time in times if time is not None]

    @property
    def reached(self) -> int:
        return sum(map(math.isfinite, self.times))

    @property
    def median_time(self) -> float | None:
        """Infinite unless more than half of the runs reached the threshold."""
        return float(np.median(self.times)) if self.times else None

    @cached_property
    def improvement(self) -> float | None:
        if not (self.scores and self.baseline and self.baseline.scores):
            return None
        return statistics.probability_of_improvement(self.scores, self.baseline.scores)

    @cached_property
    def flagged(self) -> list[Run]:
        """A potential's shaped return may rise alone, and that is no hacking."""
        may_be_hacked = self.shaped and self.verdict != "guaranteed"
        return [run for run in self.runs if may_be_hacked and looks_hacked(run)]

    @property
    def effect(self) -> Effect | None:
        if self.baseline is None:
            return None
        if self.final is None:
            return "too_few_seeds"
        if not self.runs[0].metric.is_a_score:
            return {1: "higher", 0: "unclear", -1: "lower"}[self.final.sign()]  # type: ignore[return-value]
        signs = {self.final.sign(), self.speed.sign() if self.speed else 0}
        if self.broken and (1 in signs or not self.baseline.broken):  # A gain that violates is no help.
            signs.add(-1)
        elif self.baseline.broken and not self.broken and -1 in signs:
            signs.add(1)
        if {1, -1} <= signs:
            return "mixed"
        return "helped" if 1 in signs else "hurt" if -1 in signs else "unclear"

    @property
    def differences(self) -> list[str]:
        """From its baseline, as far as the tests show them."""
        final, speed = (test.sign() if test else 0 for test in (self.final, self.speed))
        words = (
            {1: "ends higher", -1: "ends lower"}.get(final),
            {1: "learns sooner", -1: "learns later"}.get(speed),
        )
        return list(filter(None, words))


def is_met(seeds: list[float | None], low: float | None, high: float | None) -> bool:
    """A constraint is met if its IQM is, and no seed is clearly beyond it or could not be measured."""
    is_near = all(_is_within(value, low, high, _CLEAR_EXCESS) for value in seeds)
    return is_near and _is_within(float(evidence.iqm(np.array(seeds))), low, high, 0)


def _is_within(value: float | None, low: float | None, high: float | None, slack: float) -> bool:
    if value is None:
        return False
    return (low is None or value >= low - slack * abs(low)) and (
        high is None or value <= high + slack * abs(high)
    )


@dataclass
class Search:
    """The groups of a task that `tune` ran."""

    found: FoundSearch
    trials: dict[int, Group]  # by number
    fresh: list[Group]
    others: list[Group]  # such as those that measure a reward without one of its terms


@dataclass(eq=False)
class Task:
    name: str
    slug: str
    settings: Settings
    metric: Metric
    threshold: float | None
    groups: list[Group]  # the best first
    notes: list[str] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    baseline: str = "none"

    @property
    def searched(self) -> list[Group]:
        return [
            group
            for search in self.searches
            for group in (*search.trials.values(), *search.fresh, *search.others)
        ]

    def shared(self, key: str) -> Any:
        """The value of a setting, if all groups have the same."""
        first, *others = (group.settings.get(key) for group in self.groups)
        return first if all(other == first for other in others) else None


def steps_to_threshold(run: Run, threshold: float | None) -> float | None:
    """The step of the first evaluation at or above the threshold: infinite if none, None if unknown."""
    if threshold is None or run.metric.logged not in run.curves:
        return None
    steps, returns = run.curves[run.metric.logged]
    return float(steps[returns >= threshold].min(initial=math.inf))
