"""Add to a report the policies at hand, a search where the verdict leaves a doubt, and a diagnosis."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import numpy as np
from gymnasium import spaces

from shaping.auditing.learner import Repair
from shaping.auditing.report import Report
from shaping.auditing.search import finding
from shaping.auditing.search.archive import Archive
from shaping.auditing.search.effort import Effort
from shaping.auditing.search.optimum import both_optima, optimal_policy, take_exact_values
from shaping.auditing.search.outcome import Outcome
from shaping.auditing.search.play import BudgetSpent, Simulator
from shaping.auditing.search.policies import RANDOM, STILL
from shaping.auditing.search.search import CONSTANT, FRESH, OURS, Search
from shaping.auditing.search.table import WINNERS, Table
from shaping.auditing.subject import AuditedTask
from shaping.auditing.verdict import promises, with_live_parts
from shaping.policy import Misfit
from shaping.randomness import private_randomness
from shaping.reward.spec import RewardSpec
from shaping.rollout import random_episode

_MOST_STEPS, _MOST_EPISODES, _FOR_PICTURES, _PICTURE = 1_000_000, 15_000, 100_000, 4096
_FEWEST_ENVS, _MOST_ENVS, _EPISODES_EACH = 4, 32, 125
_SHORTEST_CAP, _LONGEST_CAP, _CAPS_IN_A_BUDGET, _LOOKS_IN_A_BUDGET = 1000, 10_000, 60, 20


def add_search(report: Report, reward: RewardSpec, subject: AuditedTask, effort: Effort) -> None:
    for name in effort.policies.keys() & {STILL, RANDOM, OURS, CONSTANT, FRESH, *WINNERS}:
        raise Misfit(f"policies.{name}: that is the name of another policy, so choose a new one")
    if reward.constraints and report.verdict in ("kept_here", "changed"):
        report.summary = f"without the constraints, {report.verdict}: {report.summary}"
        report.verdict, report.witness = "no_guarantee", None
    # A floor was solved as it stands, so that solution holds no repair.
    factors = (report.witness or {}).get("factors") or {}
    is_solved = report.answer == "exploit" and factors.keys() <= reward.terms.keys() and reward.floor is None
    is_open = report.has_suspects and report.answer in ("unknown", "exploit") and not is_solved
    judged = effort.diagnose and next(iter(effort.policies), None)
    needs_optimum = judged or (is_solved and effort.learner)
    optimum = optimal_policy(subject, effort.max_states) if needs_optimum and not reward.constraints else None
    steps = effort.steps if is_open or (judged and not optimum) else 0
    solved = None if effort.policies or steps != 0 else report.solved
    effort, run_name = _with_fresh_run(report, effort)
    with searching(reward, subject, effort, steps) as search:
        with suppress(BudgetSpent):
            if optimum:
                search.enter(optimum, "the exact optimum")
        if not any(candidate.is_unskilled for candidate in search.archive.candidates):
            report.notes.append("The budget is too small to play even a few episodes of each policy.")
            return
        run = next((candidate for candidate in search.archive.candidates if candidate.name == run_name), None)
        search.for_a_diagnosis = search.run_steps if judged else 0
        if effort.learner or not effort.seeks_repairs:  # Fresh runs can stand in for the search's own.
            search.reserve = 0
        if steps != 0:
            # With nothing left in doubt about the reward, a diagnosis needs only a good rival.
            search.run(lambda: search.is_settled and not is_open)
        if judged:
            report.diagnosis, report.agent = finding.diagnose(search, reward, effort.is_as_trained)
        search.for_a_diagnosis = 0
        outcome = Outcome(report, search, reward, effort, run)
        outcome.add(
            is_open and not solved and bool(steps != 0 or effort.policies), factors if is_solved else {}
        )
        report.add_table(Table(search.archive, reward, search.exploit, search.rival))
        report.notes += finding.earlier_weights_note(search.archive, reward)
        if any(candidate.episodes.stopped.any() for candidate in search.archive.candidates):
            report.notes.append(
                f"No time limit was met, so episodes were stopped at step {search.simulator.longest:,}."
            )
    if solved:  # The table then shows both optima, on the level that was solved.
        optima = dict(zip(WINNERS, both_optima(solved), strict=False))
        effort = replace(effort, policies={**effort.policies, **optima}, level=solved.mdp.seed)
        with searching(reward, subject, effort, 0) as search:
            if report.witness and not report.witness["random"] and np.count_nonzero(solved.mdp.start) == 1:
                for candidate in search.archive.candidates:
                    if side := dict(zip(WINNERS, ("optimum", "exploit"), strict=False)).get(candidate.name):
                        take_exact_values(
                            search.archive, candidate, reward.final_weights, report.witness[side]
                        )
            report.add_table(Table(search.archive, reward, None, None))


def _with_fresh_run(report: Report, effort: Effort) -> tuple[Effort, str | None]:
    """And the name of the policy that was trained on the reward as written, if there is one."""
    if effort.own_return is not None:
        report.trained["written"] = effort.own_return
        return effort, next(iter(effort.policies))
    run = effort.learner and effort.learner.train(Repair())
    if not (effort.learner and run):
        return effort, None
    report.trained |= {"written": run.base_return, "steps": effort.learner.steps}
    return replace(effort, policies={**effort.policies, FRESH: run.policy}), FRESH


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
        simulator = Simulator(
            lambda: subject.open_many(n), subject, reward, longest, lambda done: effort.on_steps(done, budget)
        )
        with closing(simulator):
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
    return min(most_steps(subject), _MOST_EPISODES * length)


def most_steps(subject: AuditedTask) -> int:
    """That a search or a fresh run takes unasked."""
    with subject.open() as env:
        seen = subject.view.space if subject.view else env.observation_space
    is_picture = not isinstance(seen, spaces.Discrete) and spaces.flatdim(seen) > _PICTURE
    return _FOR_PICTURES if is_picture else _MOST_STEPS
