"""Run the winner, the written reward and `none` on fresh seeds, and write down what they show."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from experiments.commands.tune.reward import page, worth
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.reward.veto import MOST_AUDITS
from experiments.commands.tune.reward.weights import UNSHAPED
from experiments.commands.tune.runs import Outcome, Request, finished, mean_of
from experiments.commands.tune.study import Params, Trial
from experiments.display import say
from experiments.storage.run_folder import write_json
from shaping import evidence

Arm = Sequence[Outcome]
"""A reward's runs on the fresh seeds."""


def announce(search: Search) -> None:
    tuning, weighted = search.runs.tuning, sum(map(bool, search.weights.scales.values()))
    rewards, steps = 2 if tuning.train else 3, search.runs.written["audit"]["search_steps"]
    adds = f"{rewards * tuning.fresh_seeds} runs on fresh seeds"
    if tuning.drop_each:
        adds += f", up to {(weighted + 1) * tuning.fresh_seeds} more for tune.drop_each"
    if not tuning.train:
        size = "the default size" if steps is None else f"{steps:,} steps"
        adds += f", and 1 to {MOST_AUDITS} audits of {size} (audit.search_steps)"
    most = max(tuning.trials, search.spent)  # Trials that an earlier release had paused are all finished.
    say(f"The search takes at most {most} full runs. Confirming its winner adds {adds}.")


def conclude(search: Search, winner: Trial) -> int:
    """The exit status."""
    runs, weights, audits = search.runs, search.weights, search.veto.audits
    changed = {key: param for key, param in winner.params.items() if param != weights.written.get(key)}
    best = runs.write_best(changed)
    write_json(runs.folder / "weights.json", weights.scales_of(winner.params))
    say(f"Trial {winner.number} won. Confirming on {len(runs.fresh_seeds)} fresh seeds.")
    fresh = _Fresh(search, winner)
    rewards = {"tuned": winner.params, "written": weights.written}
    rewards |= {} if runs.tuning.train else {"none": fresh.without(*weights.names)}
    arms: dict[str, Arm] = {"none": []} | dict(zip(rewards, fresh.measure(*rewards.values()), strict=True))
    blamed = {name for audit in audits.values() for name in audit.blamed}
    terms = _terms(search, fresh, blamed)
    for name, term in terms.items():
        term["sum"] = {arm: mean_of(arms[arm], f"terms/{name}") for arm in ("written", "tuned")}
    audit = audits.get(winner)
    outcome = {
        "fresh": {"seeds": runs.fresh_seeds, **runs.tally(arms["tuned"])}
        | {name: fresh.summary(arm) for name, arm in arms.items()},
        "against": {name: worth.against(arms["tuned"], arms[name]) for name in ("written", "none")},
        "steps": sum(outcome.steps for trial in search.trials for outcome in trial.outcomes),
        "audit_steps": sum(of_leader.exploit.get("steps", 0) for of_leader in audits.values()),
        "verdict": audit and audit.report.get("verdict"),
        "answer": audit and audit.report.get("answer"),
        "without": {name: term.pop("change") for name, term in terms.items()},
        "without_is_estimated": not runs.tuning.drop_each,
        "terms": terms,
    }
    outcome["drop"] = page.to_drop(terms, weights, winner.params)
    runs.write_outcome(winner.number, winner.params, winner.score, **outcome)
    lines = page.write(search, winner, outcome)
    say("\n".join([*lines, str(runs.folder / "report.html"), str(best)]))
    return int(any(len(finished(arm)) < len(arm) for arm in fresh.arms.values()))


def _terms(search: Search, fresh: "_Fresh", blamed: set[str]) -> dict[str, dict[str, Any]]:
    worths, scales = worth.estimated(search), search.weights.scales
    more: dict[str, dict[str, Any]] = {
        name: {"removed": [], "with": None, "without": None} for name in scales
    }
    if search.runs.tuning.drop_each:
        # A harmful term hides the others' effects, so each is measured without those that are suspect.
        suspects = [name for name in scales if name in blamed or worths[name].finding == "harmful"]
        others = {
            name: [suspect for suspect in suspects if suspect != name] for name in scales if scales[name]
        }
        pairs = [fresh.without(*removed, *own) for name, removed in others.items() for own in ((), [name])]
        arms = iter(fresh.measure(*pairs))
        levels = [evidence.iqm(scores) for scores in map(finished, fresh.arms.values()) if scores] or [0]
        for name, present, absent in zip(others, arms, arms, strict=True):
            worths[name] = worth.measured(present, absent, min(levels), max(levels))
            more[name] = {
                "removed": others[name],
                "with": fresh.summary(present),
                "without": fresh.summary(absent),
            }
    for name in scales:
        if not scales[name]:
            worths[name] = worth.Worth("off", 0.0)
        elif name in blamed and worths[name].finding in ("useless", "hidden"):
            worths[name] = replace(worths[name], finding="unclear")
    silent = dict(zip(scales, search.behaviours().is_silent.tolist(), strict=True))
    return {
        name: vars(effect) | {"exploitable": name in blamed, "always_zero": silent[name]} | more[name]
        for name, effect in worths.items()
    }


class _Fresh:
    """A reward is run once, under however many names it is asked for."""

    def __init__(self, search: Search, winner: Trial) -> None:
        self._runs, self._weights, self._winner = search.runs, search.weights, winner
        self.arms: dict[str, Arm] = {}

    def without(self, *names: str) -> Params:
        return self._weights.params(self._weights.scales | dict.fromkeys(names, 0.0))

    def measure(self, *rewards: Params) -> list[Arm]:
        keys, seeds = [json.dumps(reward, sort_keys=True) for reward in rewards], self._runs.fresh_seeds
        new = {key: reward for key, reward in zip(keys, rewards, strict=True) if key not in self.arms}
        outcomes = iter(
            self._runs.train([self._request(size, seed) for size in new.values() for seed in seeds])
        )
        self.arms |= {key: [next(outcomes) for _ in seeds] for key in new}
        return [self.arms[key] for key in keys]

    def summary(self, arm: Arm) -> Mapping[str, Any]:
        scores = finished(arm)
        iqm = float(evidence.iqm(scores)) if scores else None
        return {"iqm": iqm, "interval": evidence.interval(scores), **self._runs.tally(arm)}

    def _request(self, reward: Params, seed: int) -> Request:
        scales, written = self._weights.scales_of(reward), self._weights.scales
        if not any(scales.values()) and not self._runs.tuning.train:
            return Request({"shaping": "none", "reward.terms": None} | UNSHAPED, seed, "none", "fresh")
        if reward == self._winner.params:
            return Request(reward, seed, f"best (trial {self._winner.number})", "fresh")
        if reward == self._weights.written:
            return Request({}, seed, "written", "fresh")
        dropped = ", ".join(name for name in scales if written[name] and not scales[name])
        return Request({**reward, "audit.enabled": False}, seed, f"without {dropped}", "without")
