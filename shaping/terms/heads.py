"""Terms that leave the summed reward, for a value head of the learner's."""

import math
from dataclasses import dataclass

from shaping.terms.base import Context, Term, TermLike, as_term, require


@dataclass(frozen=True)
class Head:
    """How the learner values a reward that it is given apart from the sum."""

    gamma: float | None = None
    """None follows from the learner's own."""
    episodic: bool = True
    is_advice: bool = False
    strength: float = 1.0

    def __post_init__(self) -> None:
        gamma = self.gamma
        require(gamma is None or 0 <= gamma <= 1, f"gamma must be from 0 to 1, not {gamma}")
        require(0 < self.strength < math.inf, f"strength must be above 0, not {self.strength}")


class InHead(Term):
    """Marks a term for a head. A wrapper takes the mark off, so it is never called."""

    def __init__(self, term: Term, head: Head) -> None:
        self.term, self.head = term, head

    def setup(self, context: Context) -> None:
        require(False, "advice, or a value head, must be the last thing that is applied to a term")


def with_value_head(term: TermLike, gamma: float | None = None, episodic: bool = True) -> Term:
    """The term gets a critic of its own, whose advantage is added to the objective's (Burda et al. 2019).

    Unless it is `episodic`, its return runs on past the end of an episode. `gamma` defaults to the learner's.
    """
    inner = as_term(term)
    require(not isinstance(inner, InHead), "advice has a value head already: give its gamma to with_form")
    return InHead(inner, Head(gamma, episodic))
