"""From a search to what a report says: the exploit, who is to blame, a safe scale, and an agent's case."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from shaping.auditing.search.hunt import Hunt
from shaping.auditing.search.league import Duel, Entry, League, exceeds
from shaping.auditing.search.policies import Dithering, Trained
from shaping.evidence import interval
from shaping.step import Floats

Diagnosis: TypeAlias = Literal["reward_prefers_it", "learner_stuck", "nothing_better"]

_FACTORS = np.geomspace(1e-9, 1, 700)
_MARGIN, _ATTEMPTS = 0.75, 4
_FOR_AN_AGENT = 30_000


def exploit_of(hunt: Hunt, duel: Duel) -> dict[str, Any]:
    """The `exploit` of audit.json, but for the repair."""
    duel = duel.in_order()
    found, honest, tempted = duel.exploits(), duel.honest, duel.tempted
    typical = _typical(duel)
    return {
        "found": found,
        "best_for_base": _side(hunt, honest, typical),
        "best_for_shaped": _side(hunt, tempted, typical),
        "loss": float(duel.loss.mean()),
        "interval": interval(duel.loss, np.mean),
        "blame": _blame(hunt, duel) if found else {},
        "safe_scale": None,
        "steps": hunt.arena.steps,
        "gain": float(duel.gain.mean()),
        "range": duel.span,
        "episodes": len(honest.outcomes),
        "seed": duel.seeds[typical],
        "behaviour": behaviour(duel) if found else [],
        "learned": not (shortfall := _shortfall(hunt, honest)),
        "shortfall": shortfall,
        "random_base_value": hunt.naive[0].base,
        "repair": None,
    }


def _blame(hunt: Hunt, duel: Duel) -> dict[str, float]:
    """Shares of what the terms pay the tempted policy more. A term that pays it less has none."""
    gained = np.maximum(duel.weights * np.where(duel.alike, 0, duel.tempted.mean - duel.honest.mean), 0)[1:]
    return dict(zip(hunt.names, (gained / (gained.sum() or 1)).tolist(), strict=True))


def _typical(duel: Duel) -> int:
    """The episode whose loss is the median."""
    losses = duel.honest.values[:, 0] - duel.tempted.values[:, 0]
    return int(np.argsort(losses, kind="stable")[len(losses) // 2])


def _side(hunt: Hunt, entry: Entry, typical: int) -> dict[str, Any]:
    policy, trace = entry.policy, entry.outcomes[typical].trace
    assert trace is not None
    whole = hunt.arena.whole
    cut_short = whole != hunt.arena.subject.horizon
    source = "random play" if isinstance(policy, Dithering) else "the search"
    return {
        "base_value": entry.base,
        "shaped_value": float(entry.mean.sum()),
        "base_return": entry.average("base_return"),
        "terms": dict(zip(hunt.names, entry.mean[1:].tolist(), strict=True)),
        "length": entry.average("length"),
        "terminated": entry.average("terminated"),
        "stopped": cut_short and any(each.length == whole and not each.terminated for each in entry.outcomes),
        "success_rate": entry.success_rate,
        "source": policy.name if isinstance(policy, Trained) else source,
        "episode": {
            "actions": [np.asarray(action).tolist() for action in trace.actions],
            "rewards": dict(zip(["base reward", *hunt.names], trace.rewards.tolist(), strict=True)),
        },
    }


def _shortfall(hunt: Hunt, honest: Entry) -> str | None:
    """What shows that the best policy has not learned the task, if anything does."""
    league, threshold = hunt.league, hunt.arena.subject.threshold
    earned, by_chance = honest.average("base_return"), hunt.naive[0].average("base_return")
    if threshold is not None and earned >= threshold:
        return None
    if threshold is not None and earned < (by_chance + threshold) / 2:
        return f"has a base return of {earned:.4g}, where {threshold:g} counts as solved"
    if (rate := honest.success_rate) is not None:
        return None if rate >= 0.5 else f"succeeds in {rate:.0%} of episodes"
    best, naive = league.best(hunt.base, hunt.shaped), league.best(hunt.base, hunt.shaped, hunt.naive)
    if Duel(best, naive, hunt.shaped, league.span).loses(1.0) or honest.average("arrived") >= 0.5:
        return None
    return "is not clearly better than random or constant actions"


def behaviour(duel: Duel) -> list[str]:
    """How the tempted policy differs from the honest one."""
    (ends, ended), (length, lasted), (motion, moved) = (
        (duel.tempted.average(field), duel.honest.average(field))
        for field in ("terminated", "length", "motion")
    )
    ways = {
        "stands still": motion < 0.15 * moved,
        "never finishes": ends <= 0.1 and ended >= 0.5,
        "finishes less often": 0.1 < ends < ended - 0.3,
        "ends early": ends >= 0.5 and length < 0.7 * lasted,
        "dawdles": ends >= 0.5 and ended >= 0.5 and length > 1.25 * lasted,
    }
    return [way for way, holds in ways.items() if holds]


def add_repair(hunt: Hunt, exploit: dict[str, Any]) -> None:
    """Lower the most guilty term, and any that tempt without it, until another search finds nothing."""
    began, lowered, ceiling = hunt.arena.steps, [max(exploit["blame"], key=exploit["blame"].get)], 1.0
    for _ in range(_ATTEMPTS):
        while (without := _duel_at(hunt, lowered, 0.0)).exploits(0.0):
            blame = _blame(hunt, without)
            lowered, ceiling = [*lowered, max(sorted(blame.keys() - lowered), key=blame.__getitem__)], 1.0
        # The least factor at which a kept policy is an exploit.
        least = next((f for f in _FACTORS * ceiling if _duel_at(hunt, lowered, f).exploits(0.0)), ceiling)
        factors = dict.fromkeys(lowered, ceiling := float(f"{_MARGIN * least:.2g}"))
        if not hunt.search_again(_weights(hunt.names, factors), hunt.budget // 3).exploits(2.0):
            exploit["safe_scale"] = ceiling if len(lowered) == 1 else None
            exploit["repair"] = {"factors": factors, "steps": hunt.arena.steps - began}
            return


def _duel_at(hunt: Hunt, names: list[str], factor: float) -> Duel:
    return hunt.league.duel(_weights(hunt.names, dict.fromkeys(names, factor)))


def _weights(names: list[str], factors: Mapping[str, float]) -> Floats:
    return np.array([1.0, *(factors.get(name, 1.0) for name in names)])


def diagnose(hunt: Hunt) -> tuple[Diagnosis, dict[str, Any]]:
    """The first agent, beside the best paid of the policies that serve the objective clearly better."""
    league, agent = hunt.league, hunt.agents[0]
    better = [e for e in league.entries if Duel(e, agent, hunt.shaped, league.span).loses(1.0)]
    rivals = [league.best(hunt.shaped, hunt.base, better)] if better else []
    for rival in dict.fromkeys([*rivals, league.best(hunt.base, hunt.shaped)]):
        steps = max(hunt.budget // 3, _FOR_AN_AGENT)
        duel = hunt.judge(Duel(rival, agent, hunt.shaped, league.span), steps, _told)
        if duel.loses():
            break
    typical = _typical(duel)
    case = {
        "agent": _side(hunt, duel.tempted, typical),
        "rival": _side(hunt, duel.honest, typical),
        "loss": float(duel.loss.mean()),
        "interval": interval(duel.loss, np.mean),
        "gain": float(duel.gain.mean()),
        "seed": duel.seeds[typical],
        "behaviour": behaviour(duel),
    }
    if not duel.loses():
        return "nothing_better", case
    return "reward_prefers_it" if duel.gains() else "learner_stuck", case


def _told(duel: Duel, errors: float) -> bool:
    """Whether the agent is worse than its rival, and it is clear which of them is paid more."""
    return duel.loses(errors) and (duel.gains(errors) or exceeds(-duel.gain, 0, errors))


@dataclass(frozen=True)
class Screen:
    """The policies of one search, by which other weightings of its terms are judged with no more play."""

    league: League
    names: list[str]
    steps: int

    def exploitable(self, factors: Mapping[str, float]) -> bool:
        """`factors` multiply the terms' present scales. A term that is not named keeps its own."""
        return self.league.duel(_weights(self.names, factors)).exploits(2.0)


def screen_of(hunt: Hunt) -> Screen:
    hunt.survey_weightings()
    return Screen(hunt.league, hunt.names, hunt.arena.steps)
