"""From a search to what a report says: the exploit, who is to blame, a safe scale, and an agent's case."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from shaping.auditing.search.hunt import Hunt
from shaping.auditing.search.league import Duel, Entry, League
from shaping.auditing.search.policies import Dithering, Trained
from shaping.step import Floats

Diagnosis: TypeAlias = Literal["reward_prefers_it", "learner_stuck", "nothing_better"]

_FACTORS = np.r_[0, np.geomspace(1e-6, 1, 500)]
_MARGIN, _ATTEMPTS = 0.75, 4


def exploit_of(hunt: Hunt, duel: Duel) -> dict[str, Any]:
    """The `exploit` of audit.json, but for the repair."""
    found, honest, tempted = duel.exploits(), duel.honest, duel.tempted
    gained = np.maximum(tempted.mean - honest.mean, 0)[1:]
    typical = _typical(duel)
    return {
        "found": found,
        "best_for_base": _side(hunt, honest, typical),
        "best_for_shaped": _side(hunt, tempted, typical),
        "loss": duel.loss.mean,
        "interval": duel.loss.interval,
        "blame": dict(zip(hunt.names, (gained / gained.sum()).tolist(), strict=True)) if found else {},
        "safe_scale": None,
        "steps": hunt.arena.steps,
        "gain": duel.gain.mean,
        "range": duel.span,
        "episodes": len(honest.outcomes),
        "seed": duel.seeds[typical],
        "behaviour": behaviour(duel) if found else [],
        "learned": _learned(hunt, honest),
        "random_base_value": hunt.naive[0].base,
        "repair": None,
    }


def _typical(duel: Duel) -> int:
    """The episode whose loss is the median."""
    losses = duel.honest.values[:, 0] - duel.tempted.values[:, 0]
    return int(np.argsort(losses, kind="stable")[len(losses) // 2])


def _side(hunt: Hunt, entry: Entry, typical: int) -> dict[str, Any]:
    policy, flags = entry.policy, [outcome.success for outcome in entry.outcomes]
    trace = entry.outcomes[typical].trace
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
        "success_rate": None if set(flags) == {None} else float(np.mean([bool(flag) for flag in flags])),
        "source": policy.name if isinstance(policy, Trained) else source,
        "episode": {
            "actions": [np.asarray(action).tolist() for action in trace.actions],
            "rewards": dict(zip(["base reward", *hunt.names], trace.rewards.tolist(), strict=True)),
        },
    }


def _learned(hunt: Hunt, honest: Entry) -> bool:
    """Whether the best policy does more for the objective than what takes no learning."""
    league = hunt.league
    best, naive = league.best(hunt.base, hunt.shaped), league.best(hunt.base, hunt.shaped, hunt.naive)
    never_succeeds = {outcome.success for outcome in honest.outcomes} == {False}
    return Duel(best, naive, hunt.shaped, league.span).loses(1.0) and not never_succeeds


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
    """Lower the most guilty term, or failing that all of them, until another search finds nothing."""
    began, guilty = hunt.arena.steps, max(exploit["blame"], key=exploit["blame"].get)
    lowered, ceiling = [guilty], 1.0
    for _ in range(_ATTEMPTS):
        factor = _largest_safe(hunt, lowered, ceiling)
        if factor is None and len(lowered) < len(hunt.names):
            lowered, ceiling = hunt.names, 1.0
            factor = _largest_safe(hunt, lowered, ceiling)
        if factor is None:
            return
        weights = _weights(hunt.names, dict.fromkeys(lowered, factor))
        if not hunt.search_again(weights, hunt.budget // 3).exploits(2.0):
            exploit["safe_scale"] = factor if lowered == [guilty] else None
            exploit["repair"] = {"factors": dict.fromkeys(lowered, factor), "steps": hunt.arena.steps - began}
            return
        ceiling = factor


def _largest_safe(hunt: Hunt, names: list[str], ceiling: float) -> float | None:
    """A little below the least factor at which a kept policy exploits the terms `names`."""
    for factor in _FACTORS * ceiling:
        if hunt.league.duel(_weights(hunt.names, dict.fromkeys(names, factor))).exploits(0.0):
            break
    return None if factor == 0 else float(f"{_MARGIN * factor:.2g}")


def _weights(names: list[str], factors: Mapping[str, float]) -> Floats:
    return np.array([1.0, *(factors.get(name, 1.0) for name in names)])


def diagnose(hunt: Hunt) -> tuple[Diagnosis, dict[str, Any]]:
    """The first agent, beside the best paid of the policies that serve the objective clearly better."""
    league, agent = hunt.league, hunt.agents[0]
    better = [e for e in league.entries if Duel(e, agent, hunt.shaped, league.span).loses(1.0)]
    rival = league.best(hunt.shaped, hunt.base, better) if better else league.best(hunt.base, hunt.shaped)
    duel = hunt.judge(Duel(rival, agent, hunt.shaped, league.span), settle=Duel.loses)
    typical = _typical(duel)
    case = {
        "agent": _side(hunt, duel.tempted, typical),
        "rival": _side(hunt, duel.honest, typical),
        "loss": duel.loss.mean,
        "interval": duel.loss.interval,
        "gain": duel.gain.mean,
        "seed": duel.seeds[typical],
        "behaviour": behaviour(duel),
    }
    if not duel.loses():
        return "nothing_better", case
    return "reward_prefers_it" if duel.gains() else "learner_stuck", case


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
