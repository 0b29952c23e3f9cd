"""What a search is given, and asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from shaping.auditing.learner import Learner, Repair
from shaping.exact.mdp import MAX_STATES
from shaping.rollout import Policy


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
    own_return: float | None = None
    """Its base return, if it is a finished run on this reward. No fresh one is then needed."""
    level: int | None = None
    """The seed of the one level that they can play, if they cannot play all."""
    learner: Learner | None = None
    seeks_repairs: bool = True
    first_repairs: Sequence[Repair] = ()
    """For a flaw that the checks have named."""
