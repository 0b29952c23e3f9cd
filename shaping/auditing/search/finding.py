"""From a search to what a report holds: the exploit, who is to blame, and an agent's case."""

from typing import Any

import numpy as np

from shaping.auditing.blame import MARGIN
from shaping.auditing.search.archive import MATTERS, Archive, Behaviour, Duel
from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.play import Spent
from shaping.auditing.search.policies import RANDOM, STILL
from shaping.auditing.search.search import Search
from shaping.auditing.wording import listed
from shaping.evidence import interval
from shaping.reward.spec import RewardSpec


def exploit_of(search: Search, duel: Duel, reward: RewardSpec) -> dict[str, Any]:
    """The `exploit` of audit.json, but for the repair."""
    archive, shortfall = search.archive, search.shortfall(duel.of_honest)
    if not (found := duel is search.exploit) and not search.is_settled:
        shortfall = shortfall or "was not shown to have stopped improving"
    case = _case(duel, reward, "best_for_base", "best_for_shaped")
    gained = np.maximum(duel.leads[1:], 0)
    return case | {
        "found": found,
        "blame": dict(zip(reward.names, (gained / (gained.sum() or 1)).tolist(), strict=False))
        if found
        else {},
        "behaviour": case["behaviour"] if found else [],
        "safe_scale": None,
        "steps": search.simulator.steps,
        "budget": search.budget,
        "range": duel.span,
        "learned": not shortfall,
        "shortfall": shortfall,
        "silent": [] if found else np.array(list(reward.terms))[search.silent()[1:]].tolist(),
        "doubt": None if found else _doubt(search, duel),
        "random_base_value": next((it.base for it in archive.behaviours if it.name == RANDOM), None),
        "repair": None,
    }


def _case(duel: Duel, reward: RewardSpec, honest: str, tempted: str) -> dict[str, Any]:
    """The figures are of the duel's own episodes, and the film's is a typical one of the archive's."""
    kept = duel.archive.between(duel.honest, duel.tempted, duel.weights)
    filmable = np.flatnonzero(kept.of_honest.seeds >= 0)
    typical = int(filmable[np.abs(kept.losses[filmable] - np.median(kept.losses)).argmin()])
    return {
        honest: _side(duel, duel.honest, duel.of_honest, reward, typical),
        tempted: _side(duel, duel.tempted, duel.of_tempted, reward, typical),
        "loss": duel.loss,
        "interval": interval(duel.losses, np.mean),
        "gain": duel.gain,
        "episodes": len(duel.of_honest),
        "seed": int(kept.of_honest.seeds[typical]),
        "behaviour": _ways(duel),
    }


def _side(
    duel: Duel, behaviour: Behaviour, played: Episodes, reward: RewardSpec, typical: int
) -> dict[str, Any]:
    values = duel.archive.parts(played, duel.weights).mean(axis=1)
    return {
        "base_value": played.base,
        "shaped_value": float(values.sum()),
        "base_return": float(played.paid[0].sum(axis=1).mean()),
        "terms": dict(zip(reward.names, values[1:].tolist(), strict=False)),
        "length": float(played.lengths.mean()),
        "terminated": float(played.terminated.mean()),
        "stopped": bool(played.stopped.any()),
        "success_rate": played.success_rate,
        "source": behaviour.name,
        "episode": _episode(behaviour.episodes, typical, reward),
    }


def _episode(played: Episodes, index: int, reward: RewardSpec) -> dict[str, Any]:
    paid, weights = played.paid[:, index, : played.lengths[index]], reward.final_weights
    rows = np.vstack([paid[0], weights.weighted(paid)[1:], weights.added_by_floor(paid)]).tolist()
    return {
        "actions": played.actions_of(index),
        "rewards": dict(zip(["base reward", *reward.names], rows, strict=False)),
    }


def _ways(duel: Duel) -> list[str]:
    """How the tempted behaviour differs from the honest one."""
    (ends, ended), (length, lasted) = (
        (getattr(duel.of_tempted, name).mean(), getattr(duel.of_honest, name).mean())
        for name in ("terminated", "lengths")
    )
    ways = {
        "does nothing": duel.tempted.name == STILL,
        "violates a constraint": duel.breaks_limits,
        "never finishes": ends <= 0.1 and ended >= 0.5,
        "finishes less often": 0.1 < ends < ended - 0.3,
        "ends early": ends >= 0.5 and length < 0.7 * lasted and duel.loss > 0,
        "dawdles": ends >= 0.5 and ended >= 0.5 and length > 1.25 * lasted,
    }
    return [way for way, holds in ways.items() if holds]


def _doubt(search: Search, judged: Duel) -> str | None:
    """What else keeps a search that found no exploit from clearing the reward."""
    archive, weights = search.archive, search.weights
    paid = archive.best_paid(weights)
    if judged.matters and judged.pay_order >= 0:
        return "a clearly worse policy may get more reward, but luck could explain it"
    for each in archive.rivals:
        duel = archive.between(paid, each, weights)
        is_tie = duel.gain >= -min(duel.doubt, weights.factors[0] * duel.loss / 2 or np.inf)
        if duel.loss > 2 * MATTERS * duel.span and is_tie:
            return "a clearly worse policy gets about as much reward as the best"
    simulator, learned = search.simulator, search.learned()
    if learned and archive.best(weights).base - archive.best(weights, learned).base > archive.span / 2:
        return "no learned policy came near the best policy at hand, so the search tested little"
    if judged.of_honest.stopped.any() and simulator.subject.gamma**simulator.longest > MATTERS:
        return "episodes had to be stopped while what follows still counts"
    return None if search.has_tried_all else "the budget ran out before each tempting term was tried alone"


def diagnose(
    search: Search, reward: RewardSpec, is_as_trained: bool
) -> tuple[str | None, dict[str, Any] | None]:
    """The first behaviour, beside a clearly better one that, if possible, is paid no less."""
    archive, weights, agent = search.archive, search.weights, search.archive.behaviours[0]
    better = [each for each in archive.rivals if archive.between(each, agent, weights).matters]
    no_less = [each for each in better if archive.pay(each, weights) >= archive.pay(agent, weights)]
    try:
        for rival in dict.fromkeys([archive.best(weights, no_less), archive.best(weights)]):
            if (duel := search.judge(archive.between(rival, agent, weights))).loses:
                break
        else:
            # One that has not even earned what something no worse does has not finished learning.
            paid = archive.between(archive.best_paid(weights), agent, weights)
            is_behind = -paid.gain > MATTERS * search.range_of_pay() and -paid.loss <= MATTERS * paid.span
            if is_behind and (paid := search.judge(paid)).pay_order < 0:
                search.rival = paid.honest
                diagnosis = "learner_stuck" if is_as_trained else "other_weights"
                return diagnosis, _case(paid, reward, "rival", "agent") | {"term": None}
    except Spent:
        return None, None
    case, search.rival = _case(duel, reward, "rival", "agent") | {"term": None}, duel.honest
    if not archive.keeps_limits(agent.episodes):
        return "breaks_a_limit", case
    if not duel.loses:
        return "nothing_better", case

    def tempting(leads: Any) -> str | None:
        return reward.names[leads.argmax()] if leads.max(initial=0) > MATTERS * abs(duel.gain) else None

    if duel.pay_order > 0:
        leads = duel.leads[1 : 1 + len(reward.names)]
        factor = float(np.clip(MARGIN * (1 - duel.gain / (leads.max(initial=0) or 1)), 0, 1))
        return "reward_prefers_it", case | {"term": tempting(leads), "factor": factor}
    if not is_as_trained:
        return "other_weights", case
    for earlier in reward.earlier_weights.values():
        leads = (
            archive.between(rival, agent, earlier).leads[1:-1]
            * (abs(earlier.factors) > abs(weights.factors))[1:]
        )
        if name := tempting(leads):
            return "paid_early", case | {"term": name}
    return "learner_stuck", case | {"term": tempting(duel.leads[1:-1])}


def earlier_pay(archive: Archive, reward: RewardSpec) -> list[str]:
    """A word on schedules, which are otherwise judged at their final weights."""
    if not reward.earlier_weights:
        return []
    factors = np.array([each.factors for each in reward.earlier_weights.values()])
    moved = np.array(list(reward.terms))[(factors != reward.final_weights.factors).any(axis=0)[1:]]
    said = f"Weights change during training, for {listed(moved)}. The final ones were judged."
    for step, weights in reward.earlier_weights.items():
        if (duel := archive.duel(weights)).is_suspect and duel.gain > duel.doubt:
            return [
                f"{said} At step {step:,}, {reward.names[duel.leads[1:].argmax()]} makes the reward prefer a "
                f"policy that loses {duel.loss / duel.span:.0%} of the range. A learner may keep to it."
            ]
    return [f"{said} The earlier weights prefer no clearly worse policy among those that were played."]
