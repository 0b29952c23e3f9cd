"""From a search to what a report holds: the exploit, who is to blame, and an agent's case."""

from typing import Any

import numpy as np

from shaping.auditing.blame import MARGIN
from shaping.auditing.search.archive import LARGE, Archive, Candidate, Comparison
from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.play import BudgetSpent
from shaping.auditing.search.policies import RANDOM, STILL
from shaping.auditing.search.search import Search
from shaping.auditing.wording import listed
from shaping.evidence import interval
from shaping.reward.spec import RewardSpec

_STEPS_A_FEATURE = 10


def exploit_of(search: Search, comparison: Comparison, reward: RewardSpec) -> dict[str, Any]:
    """The `exploit` of audit.json, but for the repair."""
    archive, shortfall = search.archive, search.shortfall(comparison.of_best_on_task)
    if not (found := comparison is search.exploit) and not search.is_settled:
        shortfall = shortfall or "was not shown to have stopped improving"
    case = _case(comparison, reward, "best_for_base", "best_for_shaped")
    gained = np.maximum(comparison.leads[1:], 0)
    return case | {
        "found": found,
        "blame": dict(zip(reward.names, (gained / (gained.sum() or 1)).tolist(), strict=False))
        if found
        else {},
        "behaviour": case["behaviour"] if found else [],
        "safe_scale": None,
        "steps": search.simulator.steps,
        "budget": search.budget,
        "range": comparison.span,
        "learned": not shortfall,
        "shortfall": shortfall,
        "silent": [] if found else np.array(list(reward.terms))[search.silent()[1:]].tolist(),
        "doubt": None if found else _doubt(search, comparison),
        "random_base_value": next(
            (candidate.base for candidate in archive.candidates if candidate.name == RANDOM), None
        ),
        "repair": None,
        "constrained": bool(reward.constraints),
        "time_limit": search.is_time_limit_to_blame,
    }


def _case(
    comparison: Comparison, reward: RewardSpec, best_on_task: str, best_on_reward: str
) -> dict[str, Any]:
    """The figures are of the duel's own episodes, and the video's is a typical one of the archive's."""
    kept = comparison.archive.between(comparison.best_on_task, comparison.best_on_reward, comparison.weights)
    replayable = np.flatnonzero(kept.of_best_on_task.seeds >= 0)
    typical = int(replayable[np.abs(kept.losses[replayable] - np.median(kept.losses)).argmin()])
    return {
        best_on_task: _side(comparison, comparison.best_on_task, comparison.of_best_on_task, reward, typical),
        best_on_reward: _side(
            comparison, comparison.best_on_reward, comparison.of_best_on_reward, reward, typical
        ),
        "loss": comparison.loss,
        "interval": interval(comparison.losses, np.mean),
        "gain": comparison.gain,
        "episodes": len(comparison.of_best_on_task),
        "seed": int(kept.of_best_on_task.seeds[typical]),
        "behaviour": _ways(comparison),
    }


def _side(
    comparison: Comparison, candidate: Candidate, played: Episodes, reward: RewardSpec, typical: int
) -> dict[str, Any]:
    values = comparison.archive.parts(played, comparison.weights).mean(axis=1)
    return {
        "base_value": played.base,
        "shaped_value": float(values.sum()),
        "base_return": played.base_return,
        "terms": dict(zip(reward.names, values[1:].tolist(), strict=False)),
        "length": float(played.lengths.mean()),
        "terminated": float(played.terminated.mean()),
        "stopped": bool(played.stopped.any()),
        "success_rate": played.success_rate,
        "source": candidate.name,
        "episode": _episode(candidate.episodes, typical, reward),
    }


def _episode(played: Episodes, index: int, reward: RewardSpec) -> dict[str, Any]:
    rewards, weights = played.rewards[:, index, : played.lengths[index]], reward.final_weights
    rows = np.vstack([rewards[0], weights.weighted(rewards)[1:], weights.added_by_floor(rewards)]).tolist()
    return {
        "actions": played.actions_of(index),
        "rewards": dict(zip(["base reward", *reward.names], rows, strict=False)),
    }


def _ways(comparison: Comparison) -> list[str]:
    """How the best policy on the reward differs from the best on the task."""
    (ends, ended), (length, lasted) = (
        (getattr(comparison.of_best_on_reward, name).mean(), getattr(comparison.of_best_on_task, name).mean())
        for name in ("terminated", "lengths")
    )
    ways = {
        "does nothing": comparison.best_on_reward.name == STILL,
        "violates a constraint": comparison.violates_constraints,
        "never finishes": ends <= 0.1 and ended >= 0.5,
        "finishes less often": 0.1 < ends < ended - 0.3,
        "ends early": ends >= 0.5 and length < 0.7 * lasted and comparison.loss > 0,
        "dawdles": ends >= 0.5 and ended >= 0.5 and length > 1.25 * lasted,
    }
    return [way for way, holds in ways.items() if holds]


def _doubt(search: Search, judged: Comparison) -> str | None:
    """What else keeps a search that found no exploit from clearing the reward."""
    archive, weights = search.archive, search.weights
    preferred = archive.best_by(weights)
    if judged.loss > LARGE * judged.span and judged.matters and judged.shaped_order >= 0:
        return "a clearly worse policy may get more reward, but luck could explain it"
    for other in archive.rivals:
        comparison = archive.between(preferred, other, weights)
        is_tie = comparison.gain >= -min(comparison.doubt, weights.factors[0] * comparison.loss / 2 or np.inf)
        if comparison.loss > 2 * LARGE * comparison.span and is_tie:
            return "a clearly worse policy gets about as much reward as the best"
    simulator, learned = search.simulator, search.learned()
    if learned and archive.best(weights).base - archive.best(weights, learned).base > archive.span / 2:
        return "no learned policy came near the best policy at hand, so the search tested little"
    if judged.of_best_on_task.stopped.any() and simulator.subject.gamma**simulator.longest > LARGE:
        return "episodes had to be stopped while what follows still counts"
    features = simulator.policy_spaces.read(simulator.obs).shape[1]
    if search.run_steps < _STEPS_A_FEATURE * features and not search.standards.has_a_measure(
        judged.of_best_on_task
    ):
        return f"runs of {search.run_steps:,} steps were too short to learn from {features:,} features"
    return None if search.has_tried_all else "the budget ran out before each tempting term was tried alone"


def diagnose(
    search: Search, reward: RewardSpec, is_as_trained: bool
) -> tuple[str | None, dict[str, Any] | None]:
    """The first policy, beside a clearly better one that, if possible, gets no less reward."""
    archive, weights, agent = search.archive, search.weights, search.archive.candidates[0]
    better = [rival for rival in archive.rivals if archive.between(rival, agent, weights).matters]
    no_less = [
        other
        for other in better
        if archive.shaped_value(other, weights) >= archive.shaped_value(agent, weights)
    ]
    try:
        for rival in dict.fromkeys([archive.best(weights, no_less), archive.best(weights)]):
            if (comparison := search.judge(archive.between(rival, agent, weights))).loses:
                break
        else:
            # One that has not even earned what something no worse does has not finished learning.
            preferred = archive.between(archive.best_by(weights), agent, weights)
            is_behind = (
                -preferred.gain > LARGE * search.range_of_shaped_values()
                and -preferred.loss <= LARGE * preferred.span
            )
            if is_behind and (preferred := search.judge(preferred)).shaped_order < 0:
                search.rival = preferred.best_on_task
                diagnosis = "learner_stuck" if is_as_trained else "other_weights"
                return diagnosis, _case(preferred, reward, "rival", "agent") | {"term": None}
    except BudgetSpent:
        return None, None
    case, search.rival = _case(comparison, reward, "rival", "agent") | {"term": None}, comparison.best_on_task
    if not archive.meets_constraints(agent.episodes):
        return "breaks_a_limit", case
    if not comparison.loses:
        return "nothing_better", case

    def tempting(leads: Any) -> str | None:
        return reward.names[leads.argmax()] if leads.max(initial=0) > LARGE * abs(comparison.gain) else None

    if comparison.shaped_order > 0:
        leads = comparison.leads[1 : 1 + len(reward.names)]
        factor = float(np.clip(MARGIN * (1 - comparison.gain / (leads.max(initial=0) or 1)), 0, 1))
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
    return "learner_stuck", case | {"term": tempting(comparison.leads[1:-1])}


def earlier_weights_note(archive: Archive, reward: RewardSpec) -> list[str]:
    """A note on schedules, which are otherwise judged at their final weights."""
    if not reward.earlier_weights:
        return []
    factors = np.array([earlier_weight.factors for earlier_weight in reward.earlier_weights.values()])
    moved = np.array(list(reward.terms))[(factors != reward.final_weights.factors).any(axis=0)[1:]]
    said = f"Weights change during training, for {listed(moved)}. The final ones were judged."
    for step, weights in reward.earlier_weights.items():
        if (comparison := archive.compare(weights)).is_suspect and comparison.gain > comparison.doubt:
            return [
                f"{said} At step {step:,}, {reward.names[comparison.leads[1:].argmax()]} makes the reward "
                f"prefer a policy that loses {comparison.loss / comparison.span:.0%} of the range. "
                "A learner may keep to it."
            ]
    return [f"{said} The earlier weights prefer no clearly worse policy among those that were played."]
