"""A verdict from probes: from one start, the discounted shaping sum must not depend on the actions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.polynomial import polyval

from shaping.auditing.blackbox import BlackBox
from shaping.auditing.probes import SHORT, Ending, Probe, replay
from shaping.auditing.remarks import for_lasting
from shaping.auditing.report import Report
from shaping.auditing.subject import TimeLimit
from shaping.auditing.witness import spell
from shaping.step import Floats
from shaping.terms.base import ShapingError

_NEGLIGIBLE = 1e-4
_ROUNDING = 1e-5


@dataclass(frozen=True)
class _Sample:
    """Probes from one start, with the shaping that each got."""

    probes: Sequence[Probe]
    rewards: Sequence[Floats]

    @classmethod
    def of(cls, probes: Sequence[Probe], ending: Ending, length: int | None = None) -> "_Sample":
        return cls(probes, [probe.rewards[ending][:length] for probe in probes])

    def sums(self, gamma: float) -> Floats:
        return np.array([polyval(gamma, rewards) for rewards in self.rewards])

    def size(self) -> float:
        return max(float(np.abs(rewards).max()) for rewards in self.rewards)

    def differs(self, gamma: float, tail: float = 0.0) -> bool:
        rounding = _ROUNDING * max(self.size(), np.abs(self.sums(gamma)).max())
        return bool(np.ptp(self.sums(gamma)) > rounding + tail * self.size())


def verdict_from_probes(box: BlackBox, starts: Iterable[Sequence[Probe]], time_limit: TimeLimit) -> Report:
    """`starts` holds the probes of each start."""
    count = 0
    for probes in starts:
        count += len(probes)
        if (report := _refute(box, probes, time_limit)) is not None:
            return report
    return Report(
        "not_refuted", f"{count} probes found no difference in the shaping sum, which proves nothing"
    )


def _refute(box: BlackBox, probes: Sequence[Probe], time_limit: TimeLimit) -> Report | None:
    gamma = box.context.gamma
    ended = _terminated(box, probes, time_limit)
    if not ended.differs(gamma):
        uncollected = at_a_truncation(box, probes) if time_limit == "truncate" else None
        if report := _drift(box, probes) if time_limit == "bootstrap" else uncollected:
            report.check(None, False, None)
            report.notes.append("It balances only at termination, and a truncation never gets there.")
        return report
    whole = _Sample(ended.probes[: len(probes)], ended.rewards[: len(probes)])
    report = _refuted(whole if whole.differs(gamma) else ended, gamma)
    if reason := for_lasting(np.concatenate([rewards[:-1] for rewards in ended.rewards])):
        report.check(False, None, None)
        report.summary += f"; {reason}"
    elif (discount := _other_discount(ended)) is not None:
        report.check(True, True, False)
        report.implied_discount = discount
    elif _balances_on_a_round_trip(box, probes):
        report.check(True, False, True)
        if not any(probe.terminated for probe in probes):
            report.notes.append("No probe came to an end, so the audit made one up by setting `terminated`.")
    else:
        report.check(False, None, None)
    return report


def _terminated(box: BlackBox, probes: Sequence[Probe], time_limit: TimeLimit) -> _Sample:
    """Whole episodes, and short ones in which the last potential is not yet discounted away."""
    lengths = {len(probe) for probe in probes}
    at_the_limit = time_limit != "bootstrap" and lengths == {box.context.horizon}
    ends = at_the_limit or all(probe.terminated for probe in probes)
    # Under a fixed horizon, terminal potentials need only be equal, and a shorter episode cannot happen.
    fixed = ends and len(lengths) == 1 and box.context.gamma ** max(lengths) > 10 * _NEGLIGIBLE
    short = [] if fixed else [probe.first(box, SHORT) for probe in probes if len(probe) > SHORT]
    return _Sample.of([*probes, *short], "terminated")


def _drift(box: BlackBox, probes: Sequence[Probe]) -> Report | None:
    """Whether unfinished episodes differ by more than γ^T times any potential with steps of that size."""
    gamma, running = box.context.gamma, [probe for probe in probes if not probe.terminated]
    if gamma == 1 or len(running) < 2:
        return None
    length = min(len(probe) for probe in running)
    trial = _Sample.of(running, "open", length)
    tail = 2 * gamma**length * max(length, 1 / (1 - gamma))
    return _refuted(trial, gamma) if trial.differs(gamma, tail) else None


def _balances_on_a_round_trip(box: BlackBox, probes: Sequence[Probe]) -> bool:
    """Whether the sums agree once a made-up step takes each probe back to its start, with no end.

    This only names a flaw that was found already, since no environment takes such a step.
    """
    heads = [probe.head[:SHORT] for probe in probes if len(probe) > SHORT]
    trips = [[*head, replace(head[-1], obs=head[-1].next_obs, next_obs=head[0].obs)] for head in heads]
    try:
        trial = _Sample.of([replay(box, steps, probes[0].seed) for steps in trips], "open")
    except ShapingError:
        return False
    return len(trips) > 1 and trial.size() > 0 and not trial.differs(box.context.gamma)


def at_a_truncation(box: BlackBox, probes: Sequence[Probe]) -> Report | None:
    """The evidence against a debt that a time limit never collects."""
    trial = _Sample.of(probes, "truncated")
    return _refuted(trial, box.context.gamma) if trial.differs(box.context.gamma) else None


def reads_truncation_flag(box: BlackBox, probes: Iterable[Probe]) -> bool:
    """Whether `truncated` changes a reward, as when Φ is zeroed there though the learner bootstraps."""
    for probe in probes:
        cuts = [probe.first(box, 1), probe.first(box, SHORT), probe]
        repeats = np.array_equal(cuts[1].rewards["open"], probe.first(box, SHORT).rewards["open"])
        if repeats and any(
            not np.allclose(cut.rewards["open"], cut.rewards["truncated"], 1e-6, 0) for cut in cuts
        ):
            return True
    return False


def _other_discount(trial: _Sample) -> float | None:
    from scipy.optimize import minimize_scalar  # It is slow to load, and an exact audit does without it.

    def spread(discount: float) -> float:
        return float(trial.sums(discount).var())

    grid = np.linspace(0.5, 1, 101)
    near = min(grid, key=spread)
    found = minimize_scalar(spread, bounds=(near - 0.005, near + 0.005), options={"xatol": 1e-10}).x
    discount = round(float(found), 6)
    informative = len(np.unique(trial.sums(discount / 2))) > 2 and discount > 0.5
    return discount if informative and not trial.differs(discount) else None


def _refuted(trial: _Sample, gamma: float) -> Report:
    sums = trial.sums(gamma)
    trajectories = [
        {
            "actions": trial.probes[index].actions[: len(trial.rewards[index])],
            "base_return": float(trial.probes[index].base_rewards[: len(trial.rewards[index])].sum()),
            "discounted_shaping": float(sums[index]),
        }
        for index in (int(sums.argmax()), int(sums.argmin()))
    ]
    seed = trial.probes[0].seed
    lines = [f"From the start with seed {seed}, and the same state of the term:"]
    for trajectory in trajectories:
        actions = trajectory["actions"]
        names = [str(np.round(action, 2).tolist()) for action in actions]  # type: ignore[attr-defined]
        lines += [
            f"  {len(names)} steps: discounted shaping sum {trajectory['discounted_shaping']:.6g}, "
            f"base return {trajectory['base_return']:.4g}",
            f"    actions: {spell(names)}",
        ]
    summary = f"two trajectories from one start get the shaping sums {sums.max():.4g} and {sums.min():.4g}"
    return Report(
        "no_guarantee",
        summary,
        witness={"text": "\n".join(lines), "seed": seed, "trajectories": trajectories},
    )
