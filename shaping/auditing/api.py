"""The audit as one library call."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, get_args

import gymnasium as gym

from shaping.auditing.blackbox import holds_environment
from shaping.auditing.report import Report
from shaping.auditing.search.effort import Effort
from shaping.auditing.search.entry import add_search, envs_for_search
from shaping.auditing.search.policies import ACTION_SPACES
from shaping.auditing.subject import AuditedTask, TimeLimit, full_budget
from shaping.auditing.users_env import of_batch, of_single
from shaping.auditing.verdict import examine
from shaping.envs.batch import Batch
from shaping.envs.env import FirstEnv
from shaping.exact.bamdp import BayesAdaptive
from shaping.exact.mdp import MAX_STATES, FiniteMDP
from shaping.exact.tables import TableEnv, is_plain, table_of, time_limit_of, wrappers_of
from shaping.history import OfTerm
from shaping.policy import policy_of
from shaping.reward.spec import RewardSpec, TermSpec
from shaping.terms.base import ShapingError, Term, TermLike, as_term, has_user_class, require
from shaping.terms.potential import PotentialShaping

_REWARD_WRAPPERS = (gym.wrappers.NormalizeReward, gym.wrappers.ClipReward)
_KINDS = "a Gymnasium environment, a function that makes a VectorEnv, a FiniteMDP, a FinitePrior or a Bandit"
_GUESSED_STEPS, _GUESSED_LENGTH = 1_000_000, 500  # A batch is made before its time limit can be read.


def audit(
    terms: TermLike | Mapping[str, TermLike],
    env: gym.Env[Any, Any] | Callable[[int], Any] | FiniteMDP | BayesAdaptive,
    gamma: float,
    *,
    objective: TermLike | None = None,
    time_limit: TimeLimit = "bootstrap",
    max_states: int = MAX_STATES,
    search_steps: int | Literal["auto"] | None = None,
    policies: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Report:
    """Judge a term, or a sum of named terms, on a task. `print` the report, or show it in a notebook.

    A term may be a key such as "info.alive". So may the `objective`, which then replaces the environment's
    reward. The verdict is exact on a `FiniteMDP`, a Bayes-adaptive task, or an environment with a table `P`
    of at most `max_states` states; elsewhere it comes from rollouts. `env` is reset and stepped.
    It may also be a function from a number of envs to a `gymnasium.vector.VectorEnv`, which is called once.

    At a time limit the learner adds its estimate of what would follow (`bootstrap`), or the episode
    is over: terms then see `terminated` (`terminate`), or still `truncated` (`truncate`, as under
    Stable-Baselines3's `handle_timeout_termination=False`).

    With `search_steps`, a number of environment steps or "auto", a task that was not solved is searched
    for an exploit. `policies` are Stable-Baselines3 models, pairs of a model and its `VecNormalize`, or
    functions from a batch of observations to actions. They join the table, and the first gets a `diagnosis`.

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
    require(isinstance(policies, Mapping | None), 'policies is a dict of names, such as {"mine": model}')
    require(isinstance(seed, int) and 0 <= seed < 2**32, f"seed must be a whole number from 0, not {seed!r}")
    steps = None if search_steps == "auto" else int(search_steps)
    named = {
        name: as_term(term)
        for name, term in (terms if isinstance(terms, Mapping) else {"term": terms}).items()
    }
    reward = RewardSpec({name: _with_own_scale(TermSpec.of(term)) for name, term in named.items()})
    with ExitStack() as made:
        subject = _subject(env, named, gamma, time_limit, objective, max_states, steps, made)
        with subject.open() as simulator:
            spaces = simulator.observation_space, simulator.action_space
        named_policies = {
            name: policy_of(policy, *spaces, f"policies[{name!r}]")
            for name, policy in (policies or {}).items()
        }
        report = examine(reward, subject, full_budget(max_states))
        if steps != 0 or named_policies or isinstance(spaces[1], ACTION_SPACES):
            add_search(report, reward, subject, Effort(steps, seed, named_policies, max_states=max_states))
    for layer in wrappers_of(env) if isinstance(env, gym.Env) else ():
        if isinstance(layer, _REWARD_WRAPPERS):
            report.warnings.append(f"{type(layer).__name__} is on: its output was taken as the base reward.")
    _advise(report)
    return report


def _with_own_scale(spec: TermSpec) -> TermSpec:
    """A repair is given in the scales that the user wrote. Of a user's class, a 0 there may not last."""
    own_scale = getattr(spec.term, "scale", 1.0)
    if not has_user_class(spec.term) and _is_off(spec.term):
        return replace(spec, scale=0.0)
    return replace(spec, own_scale=float(own_scale) if isinstance(own_scale, Real) and own_scale else 1.0)


def _is_off(part: Any) -> bool:
    """Whether it has the scale 0, in whatever form."""
    inner = (
        part.potential
        if isinstance(part, PotentialShaping)
        else part.term
        if isinstance(part, OfTerm)
        else None
    )
    return getattr(part, "scale", None) == 0 or (inner is not None and _is_off(inner))


def _subject(
    env: Any,
    terms: Mapping[str, Term],
    gamma: float,
    time_limit: TimeLimit,
    objective: TermLike | None,
    max_states: int,
    steps: int | None,
    made: ExitStack,
) -> AuditedTask:
    score = None if objective is None else as_term(objective)
    if callable(env) and not isinstance(env, gym.Env):
        n = envs_for_search(_GUESSED_STEPS if steps is None else steps, _GUESSED_LENGTH)
        batch = made.enter_context(closing(Batch(env(n), n)))
        envs = of_batch(batch, score)
        return AuditedTask(
            lambda: nullcontext(FirstEnv(envs)),
            lambda n: nullcontext(envs),
            lambda limit: (),
            gamma,
            time_limit,
            batch.horizon(),
            is_batched=True,
            lacks_final_obs=batch.lacks_final_obs,
        )
    if not isinstance(env, gym.Env | FiniteMDP | BayesAdaptive):
        raise ShapingError(f"env must be {_KINDS}, not {type(env).__name__}")
    task = env.enumerate(max_states) if isinstance(env, BayesAdaptive) else env
    own = TableEnv(task) if isinstance(task, FiniteMDP) else task
    simulator = of_single(own, 1, score)
    shared = (*wrappers_of(own), own.unwrapped)
    is_held = holds_environment(terms, shared)

    def levels(limit: int) -> Iterable[FiniteMDP]:
        table = (
            None if score else task.within(limit) if isinstance(task, FiniteMDP) else table_of(task, limit)
        )
        return [table] if table else []

    return AuditedTask(
        lambda: nullcontext(simulator),
        lambda n: nullcontext(of_single(own, 1 if is_held else n, score)),
        levels,
        gamma,
        time_limit,
        time_limit_of(own),
        bayes_adaptive=isinstance(env, BayesAdaptive),
        table=task if isinstance(task, FiniteMDP) else None,
        shared=shared,
        threshold=own.spec.reward_threshold if own.spec and is_plain(own) and not score else None,
    )


def _advise(report: Report) -> None:
    exploit, repair = report.exploit or {}, report.held[0].repair if report.held else None
    if repair and repair.ends_at_limit:
        report.repair = 'end the episode at its time limit, and audit with time_limit="terminate"'
    elif repair and not (report.repair and report.has_flawed_potential):
        factors = repair.factors.items()
        report.repair = f"multiply {' and '.join(f'{name} by {factor:g}' for name, factor in factors)}"
    elif report.verdict in ("changed", "no_guarantee") and not report.repair:
        report.guarantees = {'with_form(term, "grm"), or PotentialShaping': "each bonus is taken back later"}
    if report.answer == "unknown" or (exploit.get("found") and not repair):
        more = 4 * exploit["budget"] if exploit.get("budget") else '"auto"'
        report.next_step = f"search_steps={more}, or policies= with one that does the task well"
