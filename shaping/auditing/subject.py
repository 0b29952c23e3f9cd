"""The task as the learner is given it, and how much work an audit may spend on it."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from shaping.envs.env import Env
from shaping.exact.mdp import FiniteMDP
from shaping.exact.values import always_ends, horizon_to_solve
from shaping.terms.base import View

TimeLimit: TypeAlias = Literal["bootstrap", "terminate", "truncate"]
"""What happens at a time limit.

- `bootstrap`: terms see `truncated`, and the learner adds its estimate of what would follow.
- `terminate`: terms see `terminated`, and the episode is over.
- `truncate`: terms see `truncated`, yet the learner takes the episode to be over.
"""

_NEARLY_ONE = 1 - 1e-7


@dataclass(frozen=True)
class Budget:
    """Counts, never seconds, so that a verdict does not depend on the machine."""

    max_states: int
    history_calls: int
    starts: int
    probes: int
    probe_length: int
    full: bool


QUICK = Budget(max_states=20_000, history_calls=400, starts=1, probes=3, probe_length=1000, full=False)


def full_budget(max_states: int) -> Budget:
    return Budget(max_states, history_calls=20_000, starts=3, probes=8, probe_length=5000, full=True)


@dataclass(frozen=True)
class Rule:
    """How one table is solved: step by step up to `horizon`, and with no clock where it `goes_on`."""

    gamma: float
    horizon: int | None
    time_limit: TimeLimit
    in_the_limit: bool = False
    """Whether `gamma` stands in for 1, under which an episode that never ends has no value."""

    @property
    def goes_on(self) -> bool:
        return self.horizon is None or self.time_limit == "bootstrap"


@dataclass(frozen=True)
class AuditedTask:
    """A task, as an audit needs it."""

    open: Callable[[], AbstractContextManager[Env]]
    """Gives a single env. It is never open twice at once, nor while `levels` is read."""
    open_many: Callable[[int], AbstractContextManager[Env]]
    """Gives about so many envs, or one where there can be no more."""
    levels: Callable[[int], Iterable[FiniteMDP]]
    """Given a limit on states: the task written out, if that can be done."""
    gamma: float
    time_limit: TimeLimit
    horizon: int | None
    view: View | None = None
    bayes_adaptive: bool = False
    table: FiniteMDP | None = None
    """Where the task is a table and nothing more. Any other may set `truncated` with no `horizon`."""
    limited: bool = False
    """Whether each episode has a time limit, even with no one `horizon`."""
    normalized: bool = False
    """Whether rewards are normalised or clipped after shaping."""
    shared: tuple[object, ...] = ()
    """Live environments that a term may hold, and that its envs must go on holding."""
    live: bool = False
    """Whether the terms hold a part of the simulator, which is then among those `shared`."""
    ending_repair: str = "end the episode at its time limit, with `terminated` set"
    level: Callable[[int, int], Iterable[FiniteMDP]] = lambda seed, max_states: ()
    """As `levels`, the one level that a seed makes. It needs no simulator."""
    is_batched: bool = False
    """Whether one seed starts all envs, so that only the first can be played again by itself."""
    threshold: float | None = None
    """The base return at which the task counts as solved."""

    lacks_final_obs: Callable[[], bool] = lambda: False
    """Whether the simulator may reset without giving an episode's last observation."""

    @property
    def cuts(self) -> bool:
        """Whether a term may see `truncated`."""
        return self.time_limit != "terminate" and (self.table is None or self.table.horizon is not None)

    @cached_property
    def may_never_terminate(self) -> bool:
        """Whether some policy, for all that is known, never shows a term `terminated`."""
        if self.time_limit == "terminate" and (self.horizon or self.limited):
            return False
        return self.table is None or not always_ends(self.table)

    def rule(self, mdp: FiniteMDP) -> Rule:
        """A limit that is bootstrapped over is no part of the task, but a reward may read the clock."""
        if mdp.horizon is None:
            return Rule(self.gamma, horizon_to_solve(mdp, self.gamma, True), self.time_limit)
        if self.time_limit != "bootstrap":
            return Rule(self.gamma, mdp.horizon, self.time_limit)
        in_the_limit = self.gamma == 1 and not always_ends(mdp)
        gamma = _NEARLY_ONE if in_the_limit else self.gamma
        return Rule(gamma, mdp.horizon if mdp.clock_cost else None, "bootstrap", in_the_limit)
