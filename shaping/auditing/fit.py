"""Fit a potential to a table of rewards by sparse least squares, to tell which assumption it breaks."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from shaping.auditing.optimum import Solved
from shaping.step import Floats

_FLOAT32 = 3e-7
_PART = 2000
_LEAST_DISCOUNT = 0.05  # With a discount of 0, any function of the state is a "difference".


@dataclass(frozen=True)
class Diagnosis:
    """The rewards are `discount` · Φ(s′) − Φ(s), with Φ at termination `zeroed` or not."""

    discount: float
    zeroed: bool


class Fit:
    """E[F] = discount · (P Φ + P_end Ψ) − Φ, with Ψ the terminal potentials: zero, or free."""

    def __init__(self, solved: Solved, zeroed: bool, part: int | None = None) -> None:
        """A `part` is that many choices only. It is judged leniently, so what fails there fails on all."""
        mdp, self._lenient = solved.mdp, part is not None
        live = np.flatnonzero(np.repeat(mdp.live, mdp.n_actions))[:part]
        tables = [(solved.shaping.at(0, solved.rule.horizon), mdp.terminated)]
        if not solved.rule.goes_on:
            tables.append((solved.shaping.last, np.ones_like(mdp.terminated)))
        shape = mdp.n_states * mdp.n_actions, mdp.n_states * (1 if zeroed else 2)
        onward = []
        for _, ends in tables:
            columns = mdp.next_state + (0 if zeroed else mdp.n_states * ends)
            weights = mdp.probability * (~ends if zeroed else 1)
            onward.append(sparse.csr_array((weights, (mdp.choice, columns)), shape=shape)[live])
        here = sparse.csr_array((np.ones(len(live)), (live, live // mdp.n_actions)), shape=shape)[live]
        both = sparse.vstack(onward), sparse.vstack([here] * len(tables))
        met = np.union1d(both[0].indices, both[1].indices)
        self._onward, self._here = (matrix[:, met] for matrix in both)
        targets = [mdp.expected(rewards) for rewards, _ in tables]
        self._target, self._largest = (
            np.concatenate([target[live] for target in targets]),
            np.abs(targets).max(),
        )

    def _solve(self, discount: float) -> tuple[bool, float]:
        """Whether it fits, and the Gauss–Newton step to a better discount."""
        matrix = (discount * self._onward - self._here).tocsr()
        factors = splu(
            (matrix.T @ matrix + 1e-12 * sparse.eye_array(matrix.shape[1])).tocsc(), "MMD_AT_PLUS_A", 0.0
        )

        def fitted(target: Floats) -> Floats:
            phi = factors.solve(matrix.T @ target)
            return np.asarray(phi + factors.solve(matrix.T @ (target - matrix @ phi)))

        phi = fitted(self._target)
        residual, slope = self._target - matrix @ phi, self._onward @ phi
        slope -= matrix @ fitted(slope)
        # Rounding grows with the potential, but a bad fit can have a huge potential too.
        size = np.clip(np.inf if self._lenient else np.abs(phi).max(), self._largest, 1000 * self._largest)
        return bool(np.abs(residual).max() <= _FLOAT32 * size), float(
            slope @ residual / (slope @ slope + 1e-300)
        )

    def holds(self, discount: float) -> bool:
        return self._solve(discount)[0]

    def other_discount(self) -> float | None:
        for discount in (1.0, 0.7):
            for _ in range(10):
                fits, step = self._solve(discount)
                if fits:
                    return round(discount + step * (abs(step) < 1e-4), 6)
                if abs(step) < 1e-8 or not _LEAST_DISCOUNT < discount + step < 1.5:
                    break
                discount += step
        return None


def diagnose(solved: Solved, gamma: float, reads_termination: bool) -> Diagnosis | None:
    """The simplest flawed potential difference that explains the rewards, if any does."""
    # Most bonuses are no such difference, which a few states of a large task show.
    if solved.mdp.n_states * solved.mdp.n_actions > 4 * _PART:
        part = Fit(solved, zeroed=False, part=_PART)
        if not part.holds(gamma) and part.other_discount() is None:
            return None
    zeroed, free = Fit(solved, zeroed=True), Fit(solved, zeroed=False)
    # A small task can fit either way. A term that ignores the flag has most likely forgotten it.
    if not reads_termination and free.holds(gamma):
        return Diagnosis(gamma, zeroed=False)
    if (discount := zeroed.other_discount()) is not None:
        return Diagnosis(discount, zeroed=True)
    if reads_termination and free.holds(gamma):
        return Diagnosis(gamma, zeroed=False)
    discount = free.other_discount()
    return None if discount is None else Diagnosis(discount, zeroed=False)
