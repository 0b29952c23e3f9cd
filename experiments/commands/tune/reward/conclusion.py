"""Run the winner, the written reward and `none` on fresh seeds, and write down what they show."""

from collections.abc import Sequence
from typing import Any

from experiments.commands.tune.reward import page
from experiments.commands.tune.reward.candidates import UNSHAPED, Reward, Weight
from experiments.commands.tune.reward.halving import Trial
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.reward.worth import Arm, Worth, worth_of_terms
from experiments.commands.tune.runs import Request, Runs, tally
from experiments.display import say


def conclude(runs: Runs, search: Search, winner: Trial) -> int:
    """The exit status."""
    best, written = runs.write_best(winner.reward.params()), search.written
    say(
        f"Trial {winner.number} won, with {winner.reward}. Confirming on {len(runs.fresh_seeds)} fresh seeds."
    )
    fresh = _FreshRuns(runs, written, winner)
    rewards = {"tuned": winner.reward, "written": written, "none": written.without(*written.paying)}
    arms = dict(zip(rewards, fresh.measure(list(rewards.values())), strict=True))
    culprits = search.screening.culprits(written)
    worths = worth_of_terms(written, culprits or _suspects(search), culprits, fresh.measure)
    levels = [arm.iqm for arm in fresh.arms.values() if arm.iqm is not None] or [0.0]
    finding = search.screening.audit(winner.reward)
    outcome = {
        "fresh": {
            "seeds": runs.fresh_seeds,
            **tally(arms["tuned"].scores),
            **{name: arm.summary() for name, arm in arms.items()},
        },
        "against": {name: arms["tuned"].against(arms[name]) for name in ("written", "none")},
        "steps": search.steps,
        "audit_steps": search.screening.audit_steps,
        "verdict": finding.report.get("verdict"),
        "without": {name: worth.change for name, worth in worths.items()},
        "terms": {
            name: _described(worth, levels, name in culprits, name in written.paying)
            for name, worth in worths.items()
        },
    }
    runs.write_outcome(winner.number, winner.reward.params(), winner.score, **outcome)
    page.write(runs, search, winner, outcome)
    say(
        "\n".join(
            [*page.sentences(outcome, written, winner.reward), str(runs.folder / "report.html"), str(best)]
        )
    )
    return int(any(len(arm.finished) < len(arm.scores) for arm in fresh.arms.values()))


def _described(worth: Worth, levels: list[float], blamed: bool, paid: bool) -> dict[str, Any]:
    return {
        "finding": worth.finding(min(levels), max(levels)) if paid else "off",
        "exploitable": blamed,
        "interval": worth.interval(),
        "removed": worth.removed,
        "with": worth.present.summary(),
        "without": worth.absent.summary(),
    }


def _suspects(search: Search) -> tuple[str, ...]:
    """The term whose loss helped the written reward most in the search, if any did."""
    drops = {search.written.without(name).key(): name for name in search.written.paying}
    for trial in sorted(search.trials, key=Trial.rank, reverse=True):
        if (key := trial.reward.key()) in drops or key == search.written.key():
            return (drops[key],) if key in drops else ()
    return ()


class _FreshRuns:
    """A reward is run once, under however many names it is asked for."""

    def __init__(self, runs: Runs, written: Reward, winner: Trial) -> None:
        self._runs, self._written, self._winner = runs, written, winner
        self.arms: dict[tuple[Weight, ...], Arm] = {}

    def measure(self, rewards: Sequence[Reward]) -> list[Arm]:
        new = {reward.key(): reward for reward in rewards if reward.key() not in self.arms}
        seeds = self._runs.fresh_seeds
        requests = [self._request(reward, seed) for reward in new.values() for seed in seeds]
        scores = map(self._runs.score, self._runs.train(requests))
        self.arms |= {key: Arm(tuple(next(scores) for _ in seeds)) for key in new}
        return [self.arms[reward.key()] for reward in rewards]

    def _request(self, reward: Reward, seed: int) -> Request:
        if not reward.paying:
            return Request({"shaping": "none", "reward.terms": None} | UNSHAPED, seed, "none", "fresh")
        if reward.key() == self._winner.reward.key():
            return Request(self._winner.reward.params(), seed, f"best (trial {self._winner.number})", "fresh")
        if reward.key() == self._written.key():
            return Request({}, seed, "written", "fresh")
        dropped = ", ".join(name for name in self._written.paying if name not in reward.paying)
        return Request(reward.params() | {"audit.enabled": False}, seed, f"without {dropped}", "without")
