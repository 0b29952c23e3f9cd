"""Changes to a reward, and the user's own agent, which shows whether one works."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from shaping.rollout import Policy


@dataclass(frozen=True)
class Repair:
    """The empty one is the reward as written."""

    factors: Mapping[str, float] = field(default_factory=dict)
    """On the scales of some terms."""
    advice: Sequence[str] = ()
    """The terms that become advice."""
    objective_scale: float | None = None
    """Where the reward lacks the objective."""
    no_floor: bool = False
    ends_at_limit: bool = False
    overrides: Sequence[str] = ()
    """Settings that only the learner knows."""

    @property
    def only_scales(self) -> bool:
        return self == Repair(self.factors)


class FreshRun(NamedTuple):
    policy: Policy
    base_return: float
    """Of its own final evaluation."""
    mean_in_training: float
    """Of the base return, so it is higher where the agent learned sooner."""


class Learner(Protocol):
    steps: int
    takes_advice: bool

    def train(self, repair: Repair, attempt: int = 0) -> FreshRun | None:
        """From scratch, with another seed for each `attempt`. None if the run fails."""
