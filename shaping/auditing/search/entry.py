"""Add to a report the policies at hand, a search where the verdict leaves a doubt, and a diagnosis."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import numpy as np
from gymnasium import spaces

from shaping.auditing.report import Report
from shaping.auditing.search import finding
from shaping.auditing.search.archive import Archive
from shaping.auditing.search.optimum import both_optima, optimal_policy
from shaping.auditing.search.play import BudgetSpent, Simulator
from shaping.auditing.search.policies import RANDOM, STILL
from shaping.auditing.search.repair import harm_of_truncation, repaired
from shaping.auditing.search.search import CONSTANT, OURS, Search
from shaping.auditing.search.table import WINNERS, Table
from shaping.auditing.subject import AuditedTask
from shaping.auditing.verdict import promises, with_live_parts
from shaping.exact.mdp import MAX_STATES
from shaping.policy import Misfit
from shaping.randomness import private_randomness
from shaping.reward.spec import RewardSpec
from shaping.reward.weights import Weights
from shaping.rollout import Policy, random_episode

_MOST_STEPS, _MOST_EPISODES, _FOR_PICTURES, _PICTURE = 1_000_000, 15_000, 100_000, 4096
_FEWEST_ENVS, _MOST_ENVS, _EPISODES_EACH = 4, 32, 125
_SHORTEST_CAP, _LONGEST_CAP, _CAPS_IN_A_BUDGET, _LOOKS_IN_A_BUDGET = 1000, 10_000, 60, 20


@dataclass(frozen=True)
class Effort:
    steps: int | None = None
    """None is the default for the task."""
    seed: int = 0
    policies: Mapping[str, Policy] = field(default_factory=dict)
    on_steps: Callable[[int, int], None] = lambda done, budget: None
    max_states: int = MAX_STATES
    """The largest task whose exact optimum joins the policies."""
    diagnose: bool = True
    """Whether the first of the `policies` can be judged by this reward."""
    is_as_trained: bool = True
    """Whether that one was trained on these very weights."""
    level: int | None = None
    """The seed of the one level that they can play, if they cannot play all."""


def add_search(report: Report, reward: RewardSpec, subject: AuditedTask, effort: Effort) -> None:
    for name in effort.policies.keys() & {STILL, RANDOM, OURS, CONSTANT, *WINNERS}:
        raise Misfit(f"policies.{name}: that is the name of another policy, so choose a new one")
    if reward.constraints and report.verdict in ("kept_here", "changed"):
        report.summary = f"without the constraints, {report.verdict}: {report.summary}"
        report.verdict, report.witness = "no_guarantee", None
    # A floor was solved as it stands, so that solution holds no repair.
    if report.answer == "exploit" and report.factors.keys() <= reward.terms.keys() and reward.floor is None:
        report.scales = _scaled(reward, report.factors)
    is_open = report.has_suspects and report.answer in ("unknown", "exploit") and report.scales is None
    judged = effort.diagnose and next(iter(effort.policies), None)
    optimum = optimal_policy(subject, effort.max_states) if judged and not reward.constraints else None
    steps = effort.steps if is_open or (judged and not optimum) else 0
    if solved := None if effort.policies or steps != 0 else report.solved:
        policies = dict(zip(WINNERS, both_optima(solved), strict=False))
        effort = replace(effort, policies=policies, level=solved.mdp.seed)
        is_open = False
    with searching(reward, subject, effort, steps) as search:
        with suppress(BudgetSpent):
            if optimum:
                search.enter(optimum, "the exact optimum")
        if len(search.archive.candidates) <= len(effort.policies):
            report.notes.append("The budget is too small to play even a few episodes of each policy.")
            return
        search.reserve *= 1.5 if judged else 1
        if steps != 0:
            search.run()
        if judged:
            report.diagnosis, report.agent = finding.diagnose(search, reward, effort.is_as_trained)
        if is_open and (steps != 0 or effort.policies):
            _add_exploit(report, search, reward)
        report.add_table(Table(search.archive, reward, search.exploit, search.rival))
        report.notes += finding.earlier_weights_note(search.archive, reward)
        if any(candidate.episodes.stopped.any() for candidate in search.archive.candidates):
            report.notes.append(
                f"No time limit was met, so episodes were stopped at step {search.simulator.longest:,}."
            )


def _add_exploit(report: Report, search: Search, reward: RewardSpec) -> None:
    comparison, began, weights = search.exploit or search.conclude(), search.simulator.steps, None
    if at_the_cut := None if search.exploit else harm_of_truncation(search):
        comparison = search.exploit = at_the_cut[0]
        weights = reward.final_weights if at_the_cut[1] else None
    elif search.exploit:
        weights = repaired(search, comparison)
        if not search.archive.compare(
            reward.final_weights
        ).matters:  # The repair found a good policy that gets more reward.
            comparison, weights, search.exploit = search.conclude(), None, None
    report.exploit = exploit = finding.exploit_of(search, comparison, reward) | {
        "time_limit": bool(at_the_cut)
    }
    if search.exploit and report.verdict == "not_refuted":
        report.verdict = "no_guarantee"
        report.summary = "a search found a policy that gets more reward for doing the task worse"
    if weights is not None:
        factors, drops_floor = _changes(reward, weights), weights.floor != reward.floor
        exploit["repair"] = {"factors": factors, "no_floor": drops_floor, "steps": exploit["steps"] - began}
        exploit["safe_scale"] = next(iter(factors.values())) if len(factors) == 1 else None
        report.scales = _scaled(reward, factors)


def _changes(reward: RewardSpec, weights: Weights) -> dict[str, float]:
    """The factor on each term that these weights alter."""
    pairs = zip(reward.terms, weights.factors[1:], reward.final_weights.factors[1:], strict=True)
    return {name: float(f"{new / old:.6g}") for name, new, old in pairs if new != old}


def _scaled(reward: RewardSpec, factors: Mapping[str, float]) -> dict[str, float]:
    return {
        name: float(f"{scale * factors.get(name, 1):.10g}") + 0.0 for name, scale in reward.scales.items()
    }


@contextmanager
def searching(
    reward: RewardSpec, subject: AuditedTask, effort: Effort, steps: int | None
) -> Iterator[Search]:
    """With the given policies and the plain ones entered. With 0 `steps`, only their play is possible."""
    at_full_scale = reward.without_schedules(reward.terms)
    with private_randomness(effort.seed):
        subject = with_live_parts(subject, reward)
        promised = ["", *promises(at_full_scale, subject)]
        potentials, debts = (
            np.isin(promised, verdicts) for verdicts in (("guaranteed", "fades"), "no_guarantee")
        )
        longest, usual, spent = _lengths(subject, steps)
        budget = _default_steps(subject, usual) if steps is None else steps
        n = 1 if subject.live else envs_for_search(budget or _MOST_STEPS, usual)
        with subject.open_many(n) as env:
            simulator = Simulator(env, subject, reward, longest, lambda done: effort.on_steps(done, budget))
            simulator.steps, simulator.budget = spent, budget or math.inf
            simulator.level = effort.level
            archive = Archive(reward.constraints.values(), potentials, debts)
            search = Search(simulator, archive, reward.final_weights, budget, effort.seed)
            with suppress(BudgetSpent):
                for name, policy in effort.policies.items():
                    search.enter(policy, name)
                for name, policy in simulator.policy_spaces.plain_policies().items():
                    search.enter(policy, name, is_unskilled=True)
            yield search


def envs_for_search(budget: int, length: int) -> int:
    """Envs share out the fixed cost of a step, but each must get through many episodes."""
    return int(np.clip(budget // (_EPISODES_EACH * length) // 4 * 4, _FEWEST_ENVS, _MOST_ENVS))


def _lengths(subject: AuditedTask, steps: int | None) -> tuple[int, int, int]:
    """The most steps of an episode; how many are to be expected; and those that it took to find out."""
    if subject.horizon:
        return subject.horizon, subject.horizon, 0
    cap = int(np.clip(7 / (1 - subject.gamma + 1e-9), _SHORTEST_CAP, _LONGEST_CAP))
    if subject.table:
        return cap, cap, 0
    most, spent = min(_LONGEST_CAP, 1 + (steps or _MOST_STEPS) // _LOOKS_IN_A_BUDGET), 0
    with subject.open() as env:
        while spent < most:
            cuts = [step.truncated[0] for step in random_episode(env, spent, spent, most - spent)]
            spent += len(cuts)
            if cuts[-1]:
                return _LONGEST_CAP, len(cuts), spent
    cap = min(cap, 1 + (steps or _MOST_STEPS) // _CAPS_IN_A_BUDGET)
    return _LONGEST_CAP if subject.limited else cap, cap, spent


def _default_steps(subject: AuditedTask, length: int) -> int:
    with subject.open() as env:
        seen = subject.view.space if subject.view else env.observation_space
    is_picture = not isinstance(seen, spaces.Discrete) and spaces.flatdim(seen) > _PICTURE
    return min(_FOR_PICTURES if is_picture else _MOST_STEPS, _MOST_EPISODES * length)
