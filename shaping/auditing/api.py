"""The audit as one library call."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, nullcontext
from numbers import Real
from typing import Any, Literal, get_args

import gymnasium as gym

from shaping.auditing.report import Report
from shaping.auditing.search.entry import add_search
from shaping.auditing.search.hunt import Effort
from shaping.auditing.subject import Subject, TimeLimit, full_budget
from shaping.auditing.verdict import examine
from shaping.batch import Batch, FirstCopy
from shaping.exact.bamdp import BayesAdaptive
from shaping.exact.mdp import MAX_STATES, FiniteMDP
from shaping.exact.tables import TableEnv, is_plain, table_of, time_limit_of, wrappers_of
from shaping.step import Array, Obs
from shaping.term import ShapingError, TermLike, as_term, require

_REWARD_WRAPPERS = (gym.wrappers.NormalizeReward, gym.wrappers.ClipReward)


def audit(
    terms: TermLike | Mapping[str, TermLike],
    env: gym.Env[Any, Any] | Callable[[int], Any] | FiniteMDP | BayesAdaptive,
    gamma: float,
    *,
    time_limit: TimeLimit = "bootstrap",
    max_states: int = MAX_STATES,
    search_steps: int | Literal["auto"] | None = None,
    policies: Mapping[str, Callable[[Obs], Array]] | None = None,
    processes: int = 1,
) -> Report:
    """Judge a term, or a sum of named terms, on a task. `print` the report to read it.

    The verdict is exact on a `FiniteMDP`, a Bayes-adaptive task, or an environment with a table `P`
    of at most `max_states` states; elsewhere it comes from rollouts. `env` is reset and stepped.
    It may also be a function from a number of copies to a `gymnasium.vector.VectorEnv`, which is called once.

    At a time limit the learner adds its estimate of what would follow (`bootstrap`), or the episode
    is over: terms then see `terminated` (`terminate`), or still `truncated` (`truncate`, as under
    Stable-Baselines3's `handle_timeout_termination=False`).

    With `search_steps`, a number of environment steps or "auto", a task that was not solved is searched
    for an exploit. `policies` are trained agents, as functions from a batch of observations to actions:
    they join the candidates, and the first gets a `diagnosis`. More `processes` fork `env`, so it must
    live wholly in this process.

    The terms are judged as they would start, on copies that include the state which they keep in
    closures, classes and your modules.
    """
    require(0 <= gamma <= 1, f"gamma must be from 0 to 1, not {gamma}")
    require(
        time_limit in get_args(TimeLimit),
        f"time_limit must be bootstrap, terminate or truncate, not {time_limit!r}",
    )
    search_steps = 0 if search_steps is None else search_steps
    counted = isinstance(search_steps, Real) and 0 <= search_steps < math.inf
    require(
        counted or search_steps == "auto", f'search_steps must be 0 or more, or "auto", not {search_steps!r}'
    )
    require(
        policies is None or (isinstance(policies, Mapping) and all(map(callable, policies.values()))),
        'policies is a dict of named functions, such as {"mine": lambda obs: model.predict(obs)[0]}',
    )
    require(isinstance(processes, int) and processes >= 1, f"processes must be 1 or more, not {processes!r}")
    if callable(env) and not isinstance(env, gym.Env):
        with closing(FirstCopy(Batch(env(1), 1))) as first:
            options = {"max_states": max_states, "search_steps": search_steps, "policies": policies}
            return audit(terms, first, gamma, time_limit=time_limit, **options)  # type: ignore[arg-type]
    kinds = (
        "a Gymnasium environment, a function that makes a batched one, a FiniteMDP, a FinitePrior or a Bandit"
    )
    if not isinstance(env, gym.Env | FiniteMDP | BayesAdaptive):
        raise ShapingError(f"env must be {kinds}, not {type(env).__name__}")
    named = (
        {name: as_term(term) for name, term in terms.items()}
        if isinstance(terms, Mapping)
        else {"term": as_term(terms)}
    )
    task = env.enumerate(max_states) if isinstance(env, BayesAdaptive) else env
    simulator = TableEnv(task) if isinstance(task, FiniteMDP) else task

    def levels(limit: int) -> Iterable[FiniteMDP]:
        table = task.within(limit) if isinstance(task, FiniteMDP) else table_of(task, limit)
        return [table] if table else []

    subject = Subject(
        lambda: nullcontext(simulator),
        levels,
        gamma,
        time_limit,
        time_limit_of(simulator),
        bayes_adaptive=isinstance(env, BayesAdaptive),
        table=task if isinstance(task, FiniteMDP) else None,
        shared=(*wrappers_of(simulator), simulator.unwrapped),
        threshold=simulator.spec.reward_threshold if simulator.spec and is_plain(simulator) else None,
        loses_last=simulator.batch.loses_last if isinstance(simulator, FirstCopy) else lambda: False,
    )
    report = examine(named, subject, full_budget(max_states))
    players = {name: (lambda seed, act=act: act) for name, act in (policies or {}).items()}
    steps = None if search_steps == "auto" else int(search_steps)
    add_search(report, named, subject, Effort(steps, 0, processes, players, max_states=max_states))
    for layer in wrappers_of(simulator):
        if isinstance(layer, _REWARD_WRAPPERS):
            report.warnings.append(f"{type(layer).__name__} is on: its output was taken as the base reward.")
    if report.verdict in ("changed", "no_guarantee") and not report.repair:
        report.repair = _repair(report)
    return report


def _repair(report: Report) -> str:
    ways = ['use with_form(term, "grm"), or PotentialShaping for a potential']
    if report.safe_scale:
        ways.insert(0, f"multiply it by {report.safe_scale:g}")
    if report.exploit and (repair := report.exploit["repair"]):
        lowered = " and ".join(f"{name} by {factor:g}" for name, factor in repair["factors"].items())
        ways.insert(0, f"multiply {lowered} (searched again: no exploit found)")
    return ", or ".join(ways)
