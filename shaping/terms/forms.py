"""Policy-invariant forms of any bonus. All but advice and annealing are differences of a potential."""

import warnings
from typing import Literal, get_args

import numpy as np

from shaping.arrays import like, namespace
from shaping.history import Bonus, OfTerm, Saturating
from shaping.step import Flags, Floats, Obs, Step
from shaping.terms.base import Context, Term, TermLike, Verdict, as_term, one_each, require
from shaping.terms.heads import Head, InHead
from shaping.terms.potential import PotentialGain, PotentialShaping
from shaping.terms.schedule import Annealed

Form = Literal["raw", "advice", "anneal", "bampf", "pbim", "grm"]
_LARGE_REPAYMENT = 100.0


def with_form(
    bonus: TermLike,
    form: Form,
    *,
    until: int | None = None,
    last: Literal["zero", "decay"] = "zero",
    bound: float = 1.0,
    delay: int = 10,
    center: bool = True,
    gamma: float | None = None,
    strength: float = 1.0,
) -> Term:
    """Convert a bonus B. Each option belongs to one form.

    - `raw`: B itself.
    - `advice`: B gets a value head with the discount `gamma`, guides the agent with `strength` beside the
      objective, and is gone after `until` environment steps. A potential advises Φ(s′) − Φ(s).
    - `anneal`: B fades linearly, and is gone after `until` environment steps.
    - `bampf`: the difference of the bonus's potential over history, or else of a statistic of B
      that stays below `bound`. An episode's `last` potential is zeroed, or decays by γ^(H−T).
    - `pbim`: B, less its running mean if `center`, all repaid on the episode's last step.
    - `grm`: B, repaid `delay` steps later.
    """
    require(form in get_args(Form), f"form must be one of {', '.join(get_args(Form))}, not {form!r}")
    term = as_term(bonus)
    require(
        form == "advice" or (gamma, strength) == (None, 1),
        "gamma and strength belong to the form 'advice'. `with_value_head` gives another form a discount",
    )
    if form in ("advice", "anneal"):
        require(until is not None and until > 0, f"form {form!r} needs `until`, a number of steps above 0")
    if form == "advice":
        require(
            type(term) is PotentialShaping or not isinstance(term, PotentialShaping),
            f"form 'advice' takes a bonus or a plain potential, and not a {type(term).__name__}",
        )
        hint = PotentialGain(term) if type(term) is PotentialShaping else term
        return InHead(Annealed(hint, until or 0), Head(gamma, False, True, strength))
    if form == "anneal":
        return Annealed(term, until or 0)
    if form == "bampf":
        require(last in ("zero", "decay"), f"last must be zero or decay, not {last!r}")
        require(bound > 0, f"bound must be above 0, not {bound}")
        lifetime = last == "decay"
        natural = term.history(lifetime) if isinstance(term, Bonus) else None
        potential = natural or Saturating(term, bound, lifetime)
        return DecayedEnd(potential) if lifetime else PotentialShaping(potential)
    if form == "pbim":
        return Pbim(Debt(term, center))
    if form == "grm":
        require(delay >= 1, f"delay must be at least 1, not {delay}")
        return Grm(RecentDebt(term, delay))
    return term


class DecayedEnd(PotentialShaping):
    """An episode that terminates at step T of H keeps γ^(H−T) φ, as if it had idled to the horizon."""

    takes_tensors = False

    def setup(self, context: Context) -> None:
        require(context.horizon is not None, "last=decay needs a task with a time limit; use last=zero")
        super().setup(context)
        self._left = np.zeros(context.n_envs)

    def reset(self, obs: Obs, starting: Flags) -> None:
        super().reset(obs, starting)
        self._left[starting] = self.context.horizon

    def _at_termination(self, next_phi: Floats) -> Floats:
        self._left = np.maximum(self._left - 1, 0)
        return self.context.gamma**self._left * next_phi

    def promise(self, bootstrap: bool) -> Verdict | None:
        return "fades" if self.potential.settles() else None


class Debt(OfTerm):
    """φ′ = (φ + B) / γ: the episode's bonuses, with interest. Its difference is B."""

    def __init__(self, term: Term, center: bool) -> None:
        super().__init__(term)
        self.center = center

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._mean = 0.0
        self._steps = 0
        _check_interest(context.gamma, context.horizon, "pbim", "grm with a short delay repays sooner")

    def after(self, step: Step) -> Floats:
        bonus = self.term(step)
        self.total = (self.total + bonus - self._mean) / self.context.gamma
        if self.center:
            self._steps += 1
            self._mean += (float(bonus.mean()) - self._mean) / self._steps
        return self.total


class Pbim(PotentialShaping):
    """Potential-based intrinsic motivation (Forbes et al. 2024). A truncation never collects the debt."""

    def promise(self, bootstrap: bool) -> Verdict | None:
        return "no_guarantee" if bootstrap else "guaranteed"


class RecentDebt(OfTerm):
    """The last D bonuses with interest. Its difference is B_t − γ^(−D) B_(t−D)."""

    def __init__(self, term: Term, delay: int) -> None:
        super().__init__(term)
        self.delay = delay

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return self.term.takes_tensors

    def setup(self, context: Context) -> None:
        super().setup(context)
        delay = min(self.delay, context.horizon or self.delay)
        _check_interest(context.gamma, delay, "grm", "a shorter delay repays sooner")
        self._recent = np.zeros((delay, context.n_envs))
        self._interest = context.gamma ** -np.arange(1.0, delay + 1)

    def first(self, obs: Obs, starting: Flags) -> Floats:
        self.term.reset(obs, starting)
        self._recent = namespace(starting).where(starting, 0.0, like(starting, self._recent))
        return self.total

    def after(self, step: Step) -> Floats:
        # Summed afresh: a recurrence would multiply its rounding error by 1/γ at every step.
        self._recent = namespace(self._recent).concat(
            [one_each(self.term(step), len(step.action), self.term, self._recent)[None], self._recent[:-1]]
        )
        debt: Floats = like(self._recent, self._interest) @ self._recent
        return debt


class Grm(PotentialShaping):
    """Each bonus is repaid after a delay. With a delay as long as the episode, this is `Pbim`."""

    potential: RecentDebt

    def promise(self, bootstrap: bool) -> Verdict | None:
        never_due = self.potential.delay >= (self.context.horizon or np.inf)
        return "no_guarantee" if bootstrap and never_due else "guaranteed"


def _check_interest(gamma: float, steps: int | None, form: str, advice: str) -> None:
    require(gamma > 0, f"form {form!r} needs gamma above 0")
    if gamma < 1 and (steps is None or gamma**steps < 1 / _LARGE_REPAYMENT):
        factor = "without bound" if steps is None else f"by up to 10^{-steps * np.log10(gamma):.1f}"
        warnings.warn(f"{form} repays an early bonus multiplied {factor}; {advice}", stacklevel=2)
