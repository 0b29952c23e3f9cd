"""A term's reward on every transition of a finite MDP, if it is a function of the transition alone."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from shaping.auditing.blackbox import BlackBox, ReadsInfo, Trial
from shaping.auditing.subject import Rule
from shaping.exact.mdp import FiniteMDP
from shaping.step import Array, Flags, Floats, Infos, Step, take

_BATCH = 2048
_WALKERS = 16
_LONGEST_WALK = 1000
_ROUNDING = 1e-6  # A float32 network may round differently in another batch.
_BESIDE_THE_BASE = 1e-4


@dataclass(frozen=True)
class ShapingTable:
    """One reward per transition: as a rule, and on the `last` step before the time limit.

    The transitions `clocked` have a base reward that reads the clock, and a row of `by_step` each step.
    """

    usual: Floats
    last: Floats
    clocked: Array
    by_step: Floats
    silent: tuple[str, ...] = ()
    """The terms that were always 0."""
    remembers: bool = False
    """Whether the terms hold something that builds up, though no call showed it in a reward."""

    def at(self, step: int, horizon: int | None) -> Floats:
        """Valid until the next call. Past the time limit, the clock stands still."""
        rewards = self.last if step + 1 == horizon else self.usual
        if len(self.clocked):
            rewards[self.clocked] = self.by_step[min(step, len(self.by_step) - 1)]
        return rewards

    def __add__(self, other: "ShapingTable") -> "ShapingTable":
        sums = {name: getattr(self, name) + getattr(other, name) for name in ("usual", "last", "by_step")}
        return replace(self, **sums)

    def times(self, factor: float) -> "ShapingTable":
        return replace(
            self, usual=factor * self.usual, last=factor * self.last, by_step=factor * self.by_step
        )


class _NoInfo(Infos):
    """Not even a default may stand in for what the environment would have said."""

    def __init__(self) -> None:
        pass

    @property
    def rows(self) -> Any:  # type: ignore[override]
        raise ReadsInfo


class _NoAction(np.lib.mixins.NDArrayOperatorsMixin):
    """A transition of a table does not say which action came before it."""

    def copy(self) -> "_NoAction":
        return self

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise ReadsInfo

    __array_ufunc__ = __getitem__ = __getattr__ = __len__ = __array__


def transitions(mdp: FiniteMDP, rows: Array, base_reward: Floats, terminated: Flags) -> Step:
    obs, next_obs = (take(mdp.observations, states[rows]) for states in (mdp.state, mdp.next_state))
    action, truncated = mdp.choice[rows] % mdp.n_actions, np.zeros(len(rows), bool)
    return Step(
        obs, action, base_reward, next_obs, terminated, truncated, _NoInfo(), None, cast(Any, _NoAction())
    )


def base_size(mdp: FiniteMDP) -> float:
    """The largest base reward, beside which a rounding error must be small to be forgiven."""
    return float(np.abs(mdp.reward).max()) or 1.0


class _Caller:
    """Calls fresh terms on transitions, each as the first of an episode, in batches of one size."""

    def __init__(self, box: BlackBox, mdp: FiniteMDP) -> None:
        self._mdp, self._size = mdp, min(_BATCH, len(mdp.choice))
        self.terms = box.fresh(self._size)
        self.carries_over = False
        """Whether a watched step left the terms otherwise than a new episode from the same place would."""

    def __call__(
        self, rows: Array, factor: Floats | float = 1.0, ending: str = "open", watched: bool = False
    ) -> Floats:
        mdp, size = self._mdp, self._size
        base_reward, rewards = mdp.reward[rows] * factor, np.empty(len(rows))
        for start in range(0, len(rows), size):
            part = np.arange(start, start + size) % len(rows)
            ended = mdp.terminated[rows[part]] | (ending == "terminated")
            step = transitions(mdp, rows[part], base_reward[part], ended)
            step.truncated[:] = ~ended & (ending == "truncated")
            self.terms.reset(step.obs, np.ones(size, bool))
            rewards[start : start + size] = self.terms(step)[: len(rows) - start]
            if watched and not self.carries_over:
                held = self.terms.memory()
                self.terms.reset(step.next_obs, ~ended)
                self.carries_over = held != self.terms.memory()
        return rewards


def tabulate(box: BlackBox, mdp: FiniteMDP, rule: Rule) -> ShapingTable | None:
    """None if the term's rewards show that it keeps state, draws at random or looks across the batch."""
    call, everything, first = _Caller(box, mdp), np.arange(len(mdp.choice)), mdp.reward_factor(0)
    untouched = call.terms.memory()
    # A sample comes first, so that most terms with state are turned away cheaply.
    sample = np.random.default_rng(0).permutation(len(everything))[:_BATCH]
    once, twice = call(sample, first), call(sample[::-1], first)
    if not _same(once, twice[::-1], mdp):
        return None
    usual = last = call(everything, first, watched=True)
    if rule.horizon:
        last = call(everything, mdp.reward_factor(rule.horizon - 1), _ending(rule))
    clocked = np.flatnonzero(mdp.reward) if mdp.clock_cost else everything[:0]
    steps = rule.horizon or 1
    factors = np.repeat([mdp.reward_factor(step) for step in range(steps)], len(clocked))
    by_step = call(np.tile(clocked, steps), factors).reshape(steps, len(clocked))

    again, held = call(sample, first), call.terms.memory()
    if not (_same(once, usual[sample], mdp) and _same(once, again, mdp)):
        return None
    builds_up = False
    if held is None or held != untouched:  # A cache is full by now, and a tally goes on growing.
        if not _same(usual, call(everything[::-1], first)[::-1], mdp):
            return None
        call(sample, first)
        builds_up = held != call.terms.memory()
    silent = tuple(name for name in box.names if name not in call.terms.nonzero)
    table = ShapingTable(usual, last, clocked, by_step, silent, builds_up or call.carries_over)
    return table if _holds_in_episodes(box.fresh(_WALKERS), mdp, rule, table) else None


def reads_termination(box: BlackBox, mdp: FiniteMDP) -> bool:
    call, rows = _Caller(box, mdp), np.flatnonzero(~mdp.terminated)[:_BATCH]
    return bool(len(rows)) and not _same(call(rows), call(rows, ending="terminated"), mdp)


def reads_truncation(box: BlackBox, mdp: FiniteMDP) -> bool:
    """Whether a truncation changes the reward of any transition."""
    call, rows = _Caller(box, mdp), np.flatnonzero(~mdp.terminated)
    return bool(len(rows)) and not _same(call(rows), call(rows, ending="truncated"), mdp)


def _ending(rule: Rule) -> str:
    return "terminated" if rule.time_limit == "terminate" else "truncated"


def _holds_in_episodes(terms: Trial, mdp: FiniteMDP, rule: Rule, table: ShapingTable) -> bool:
    """Whether whole episodes get what the table says: state may build up within them."""
    rng, size, horizon = np.random.default_rng(0), np.abs(table.usual).max(), rule.horizon
    states, clocks = np.zeros((2, _WALKERS), dtype=np.int64)
    starting = np.ones(_WALKERS, bool)
    for _ in range(min((mdp.horizon or _LONGEST_WALK) + 20, _LONGEST_WALK)):
        if starting.any():
            states[starting], clocks[starting] = rng.choice(mdp.n_states, starting.sum(), p=mdp.start), 0
            terms.reset(take(mdp.observations, states), starting)
        choices = states * mdp.n_actions + rng.integers(mdp.n_actions, size=_WALKERS)
        rows = rng.integers(mdp.offsets[choices], mdp.offsets[choices + 1])
        starting = mdp.terminated[rows] | (clocks + 1 == horizon)
        steps = clocks.tolist()
        base_reward = mdp.reward[rows] * [mdp.reward_factor(step) for step in steps]
        expected = np.array([table.at(step, horizon)[row] for step, row in zip(steps, rows, strict=True)])
        ended = starting.copy() if rule.time_limit == "terminate" else mdp.terminated[rows]
        step = transitions(mdp, rows, base_reward, ended)
        step.truncated[:] = starting & ~ended
        if not _same(terms(step), expected, mdp, size):
            return False
        states, clocks = mdp.next_state[rows], clocks + 1
    return True


def _same(a: Floats, b: Floats, mdp: FiniteMDP, size: float = 0.0) -> bool:
    """One huge reward, such as a sentinel, excuses no difference in the others."""
    shared = _ROUNDING * max(size, np.abs(a).max())
    if (gap := np.abs(a - b)).any():
        shared = min(shared, _BESIDE_THE_BASE * base_size(mdp))
    return bool((gap <= np.maximum(shared, _ROUNDING * np.abs(a))).all())
