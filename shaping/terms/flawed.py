"""Differences of a potential that each break one assumption of the theorem, on purpose."""

import numpy as np

from shaping.step import Flags, Floats, Obs, Step
from shaping.terms.base import Context, Term, require
from shaping.terms.potential import StateFunction, StatePotential


class _OwnDifference(Term):
    """Computes Φ = scale · (fn + offset) at both ends of a step; a subclass combines the two."""

    def __init__(self, fn: StateFunction, scale: float = 1.0, offset: float = 0.0) -> None:
        self.potential = StatePotential(fn)
        self.scale = scale
        self.offset = offset

    def __call__(self, step: Step) -> Floats:
        phi = self.scale * (self.potential.of(step.obs) + self.offset)
        self.phi = next_phi = self.scale * (self.potential.of(step.next_obs) + self.offset)
        return self._combine(phi, next_phi, step.terminated)

    def _combine(self, phi: Floats, next_phi: Floats, terminated: Flags) -> Floats:
        raise NotImplementedError


class Progress(_OwnDifference):
    """F = Φ(s′) − Φ(s), with no discount and no zero at the end."""

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return type(self) is Progress and self.potential.takes_tensors

    def _combine(self, phi: Floats, next_phi: Floats, terminated: Flags) -> Floats:
        return next_phi - phi


class TerminalMismatch(_OwnDifference):
    """F = γ Φ(s′) − Φ(s), where Φ is not zeroed at termination."""

    def _combine(self, phi: Floats, next_phi: Floats, terminated: Flags) -> Floats:
        return self.context.gamma * next_phi - phi


class DiscountMismatch(_OwnDifference):
    """F = `discount` · Φ(s′) − Φ(s), where `discount` is not the learner's γ."""

    def __init__(self, fn: StateFunction, discount: float, scale: float = 1.0, offset: float = 0.0) -> None:
        require(0 <= discount <= 1, f"discount must be from 0 to 1, not {discount}")
        super().__init__(fn, scale, offset)
        self.discount = discount

    def _combine(self, phi: Floats, next_phi: Floats, terminated: Flags) -> Floats:
        return self.discount * np.where(terminated, 0.0, next_phi) - phi


class StalePotential(_OwnDifference):
    """F = γ Φ_t(s′) − Φ_t(s), where Φ_t = `decay`^t Φ shrinks through the episode.

    Both ends use the potential now in force, so the Φ(s) taken back is less than the one given.
    """

    def __init__(self, fn: StateFunction, decay: float, scale: float = 1.0, offset: float = 0.0) -> None:
        require(0 < decay <= 1, f"decay must be above 0 and at most 1, not {decay}")
        super().__init__(fn, scale, offset)
        self.decay = decay

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._weight = np.ones(context.n_envs)

    def reset(self, obs: Obs, starting: Flags) -> None:
        self._weight[starting] = 1.0

    def _combine(self, phi: Floats, next_phi: Floats, terminated: Flags) -> Floats:
        self._weight *= self.decay
        self.phi = self._weight * next_phi
        return self._weight * (self.context.gamma * np.where(terminated, 0.0, next_phi) - phi)
