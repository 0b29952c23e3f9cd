"""Potential-based shaping. A potential returns Φ, the value of a state; one class turns Φ into rewards."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from shaping.arrays import like, namespace
from shaping.step import Flags, Floats, Obs, Step, batch_size, copy_obs, first_part
from shaping.terms.base import (
    Component,
    Context,
    Term,
    Verdict,
    has_user_class,
    one_each,
    require,
    takes_tensors,
)

StateFunction: TypeAlias = Callable[[Obs], ArrayLike]


class Potential(Component):
    """A value Φ for each env, which may depend on all that has happened so far."""

    def first(self, obs: Obs, starting: Flags) -> Floats:
        """Φ at the start of an episode. Only the rows marked `starting` are used."""
        raise NotImplementedError

    def after(self, step: Step) -> Floats:
        """Φ once `step` has happened."""
        raise NotImplementedError

    def settles(self) -> bool:
        """Whether this is a bounded, monotone statistic of all training, which must stop changing."""
        return False


class StatePotential(Potential):
    """A function of the observation alone. It gets a copy, which it may alter."""

    def __init__(self, fn: StateFunction) -> None:
        require(callable(fn), f"a potential is a function of a batch of observations, not {fn!r}")
        self.fn = fn

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return takes_tensors(self.fn)

    def of(self, obs: Obs) -> Floats:
        return one_each(self.fn(copy_obs(obs)), batch_size(obs), self.fn, first_part(obs))

    def first(self, obs: Obs, starting: Flags) -> Floats:
        return self.of(obs)

    def after(self, step: Step) -> Floats:
        return self.of(step.next_obs)


class PotentialShaping(Term):
    """F = γ Φ(s′) − Φ(s), with Φ = scale · (fn + offset) (Ng, Harada and Russell 1999).

    Φ is 0 at termination, and keeps the value of the true last state at a time limit, where the
    learner bootstraps. The Φ(s) subtracted is the one issued a step earlier, never computed again,
    so the sum telescopes for potentials that change too (Devlin and Kudenko 2012).
    """

    phi: Floats

    def __init__(self, fn: StateFunction | Potential, scale: float = 1.0, offset: float = 0.0) -> None:
        self.potential = fn if isinstance(fn, Potential) else StatePotential(fn)
        self.scale = scale
        self.offset = offset

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return not has_user_class(self) and self.potential.takes_tensors

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.potential.setup(context)
        self.phi = np.zeros(context.n_envs)

    def reset(self, obs: Obs, starting: Flags) -> None:
        first = self.scale * (like(starting, self.potential.first(obs, starting)) + self.offset)
        self.phi = namespace(starting).where(starting, first, like(starting, self.phi))

    def __call__(self, step: Step) -> Floats:
        next_phi = like(self.phi, self.potential.after(step)) + self.offset
        next_phi = next_phi if self.scale == 1 else self.scale * next_phi
        next_phi = namespace(self.phi).where(step.terminated, self._at_termination(next_phi), next_phi)
        reward: Floats = self.context.gamma * next_phi - self.phi
        self.phi = next_phi
        return reward

    def reweigh(self, issued: Floats, weight: float) -> Floats:
        """(w′ − w) Φ(s), for before a step. With it, w′ F is γ w′ Φ(s′) − w Φ(s), which still telescopes.

        `issued` holds each env's w, and is set to w′.
        """
        shift: Floats = (weight - issued) * like(issued, self.phi)
        issued[:] = weight
        return shift

    def _at_termination(self, next_phi: Floats) -> Floats | float:
        return 0.0

    def promise(self, bootstrap: bool) -> Verdict | None:
        # A subclass that takes the difference its own way has to earn its verdict.
        methods = ("__call__", "reset", "_at_termination")
        untouched = all(getattr(type(self), name) is getattr(PotentialShaping, name) for name in methods)
        return "guaranteed" if untouched else None

    def metrics(self) -> dict[str, float]:
        return self.potential.metrics()


class PotentialGain(Term):
    """Φ(s′) − Φ(s) of a `PotentialShaping`'s potential: not discounted, and not zeroed at termination."""

    phi: Floats

    def __init__(self, shaping: PotentialShaping) -> None:
        self.potential, self.scale = shaping.potential, shaping.scale

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return self.potential.takes_tensors

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.potential.setup(context)
        self.phi = np.zeros(context.n_envs)

    def reset(self, obs: Obs, starting: Flags) -> None:
        first = self.scale * like(starting, self.potential.first(obs, starting))
        self.phi = namespace(starting).where(starting, first, like(starting, self.phi))

    def __call__(self, step: Step) -> Floats:
        before, self.phi = self.phi, self.scale * like(self.phi, self.potential.after(step))
        gain: Floats = self.phi - before
        return gain

    def metrics(self) -> dict[str, float]:
        return self.potential.metrics()
