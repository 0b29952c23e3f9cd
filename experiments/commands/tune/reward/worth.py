"""Scores on fresh seeds: what a reward reaches, and what each of its terms is worth."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.commands.tune.reward.candidates import Reward
from experiments.commands.tune.runs import tally
from shaping import evidence
from shaping.step import Floats

_NEGLIGIBLE = 0.1  # Of the distance between the best and the worst reward measured.


@dataclass(frozen=True)
class Arm:
    """A reward's score on each fresh seed, NaN where the run failed."""

    scores: tuple[float, ...]

    @property
    def finished(self) -> list[float]:
        return [score for score in self.scores if not math.isnan(score)]

    @property
    def iqm(self) -> float | None:
        return float(evidence.iqm(self.finished)) if self.finished else None

    def summary(self) -> dict[str, Any]:
        return {"iqm": self.iqm, "interval": evidence.interval(self.finished), **tally(self.scores)}

    def against(self, other: "Arm") -> str:
        """`better`, `worse`, `level`, or `untested` where the seeds are too few to tell."""
        if min(len(self.finished), len(other.finished)) < evidence.MIN_SEEDS:
            return "untested"
        return {1: "better", 0: "level", -1: "worse"}[evidence.lead(self.finished, other.finished).sign()]


@dataclass(frozen=True)
class Worth:
    """One term's, in the written reward less the terms in `removed`."""

    present: Arm
    absent: Arm
    removed: tuple[str, ...]

    @property
    def change(self) -> float | None:
        """The IQM without the term, minus that with it."""
        absent, present = self.absent.iqm, self.present.iqm
        return None if absent is None or present is None else absent - present

    @property
    def hides_others(self) -> bool:
        """Where the seeds are too few for a test, every run without the term must beat every run with it."""
        if (test := self.absent.against(self.present)) != "untested":
            return test == "better"
        return self.change is not None and min(self.absent.finished) > max(self.present.finished)

    def interval(self) -> tuple[float, float] | None:
        """A 95% bootstrap interval. Seeds are drawn as pairs, so a term that changes no run has [0, 0]."""
        pairs = np.array([self.absent.scores, self.present.scores])
        pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
        if pairs.shape[1] < 2:
            return None

        def change(absent: Floats, present: Floats, axis: int) -> Any:
            return evidence.iqm(absent) - evidence.iqm(present)

        low, high = evidence.bootstrap(list(pairs), change, paired=True).confidence_interval
        return float(low), float(high)

    def finding(self, worst: float, best: float) -> str:
        """`harmful`, `helpful`, `useless`, `hidden` or `unclear`, given the range of all the IQMs."""
        test, interval = self.absent.against(self.present), self.interval()
        margin = _NEGLIGIBLE * (best - worst)
        if interval is None or (test == "untested" and any(interval)):
            return "unclear"
        if max(map(abs, interval)) <= margin:
            learns = best == worst or max(self.absent.iqm or 0, self.present.iqm or 0) > worst + margin
            return "useless" if learns else "hidden"
        return {"better": "harmful", "worse": "helpful", "level": "unclear"}[test]


def worth_of_terms(
    written: Reward,
    suspects: Sequence[str],
    exploitable: Sequence[str],
    measure: Callable[[Sequence[Reward]], list[Arm]],
) -> dict[str, Worth]:
    """A harmful term hides the others' worth, so it is taken out, and they are measured without it.

    The `suspects` go first, which spares most of the runs. One that is `exploitable` is taken out unless
    dropping it does harm, since a second harmful term may be hiding it in turn.
    """
    worths: dict[str, Worth] = {}
    removed: tuple[str, ...] = ()

    def measured(names: list[str]) -> dict[str, Worth]:
        rest = written.without(*removed)
        present, *absent = measure([rest, *(rest.without(name) for name in names)])
        return {name: Worth(present, arm, removed) for name, arm in zip(names, absent, strict=True)}

    for suspect in suspects:
        worth = measured([suspect])[suspect]
        if worth.hides_others or (suspect in exploitable and worth.absent.against(worth.present) != "worse"):
            worths[suspect], removed = worth, (*removed, suspect)
    while names := [weight.name for weight in written.weights if weight.name not in removed]:
        worths |= measured(names)
        harmful = [name for name in names if worths[name].hides_others]
        if not harmful:
            break
        removed += (max(harmful, key=lambda name: worths[name].change or 0),)
    return {weight.name: worths[weight.name] for weight in written.weights}
