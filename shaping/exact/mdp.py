"""A finite MDP as a list of transitions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from shaping.step import Array, Flags, Floats, Obs
from shaping.terms.base import ShapingError, require

MAX_STATES = 200_000
PROBABILITY_TOLERANCE = 1e-6


class TooLarge(ShapingError):
    """The task has more states than the limit allows."""


@dataclass(frozen=True)
class FiniteMDP:
    """Transitions sorted by `choice` = state · n_actions + action. Build one with `from_arrays`.

    States that only ever end an episode have no transitions. `observations` has a row per state.
    With a `clock_cost` c, the reward of step t = 1, 2, … is multiplied by 1 − c t / horizon.
    """

    n_actions: int
    start: Floats
    choice: Array
    next_state: Array
    probability: Floats
    reward: Floats
    terminated: Flags
    observations: Obs
    observation_space: Space[Any]
    horizon: int | None = None
    clock_cost: float = 0.0
    name: str = "the table"
    seed: int | None = None  # The seed with which an environment makes this level.
    state_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None

    @classmethod
    def from_arrays(
        cls,
        transitions: ArrayLike,
        rewards: ArrayLike,
        start: int | ArrayLike = 0,
        terminal: ArrayLike = (),
        horizon: int | None = None,
    ) -> Self:
        """`transitions[s, a, s′]` are probabilities, and `rewards` has shape (S, A) or (S, A, S).

        `start` is a state or a distribution. Entering a `terminal` state, given as a list or a
        boolean mask, ends the episode. `horizon` is the time limit. The observation is the state.
        """
        moves, pays = checked_tables(transitions, rewards)
        ends = terminal_mask(terminal, len(moves))
        state, action, after = np.nonzero(np.where(ends[:, None, None], 0.0, moves))
        columns = state, action, moves[state, action, after], after, pays[state, action, after], ends[after]
        first = start_distribution(start, len(moves))
        require(not first[ends].any(), "start: an episode cannot begin in a terminal state")
        return cls.from_rows(np.column_stack(columns), first, moves.shape[1], horizon)

    @classmethod
    def from_rows(cls, rows: Iterable[Any], start: Floats, n_actions: int, horizon: int | None) -> Self:
        """From sorted rows of (state, action, probability, next state, reward, terminated)."""
        require(horizon is None or horizon >= 1, f"horizon must be at least 1, not {horizon}")
        state, action, probability, after, reward, ends = np.array(rows, dtype=float).reshape(-1, 6).T
        choice = (state * n_actions + action).astype(np.int64)
        for wrong, problem in (
            (~(probability >= 0), "a probability is negative or not a number"),
            (~np.isfinite(reward), "a reward is not finite"),
            ((after < 0) | (after >= len(start)), "a next state does not exist"),
        ):
            if wrong.any():
                raise ShapingError(f"state {state[wrong][0]:.0f}, action {action[wrong][0]:.0f}: {problem}")
        states = np.arange(len(start)), spaces.Discrete(len(start))
        mdp = cls(
            n_actions, start, choice, after.astype(np.int64), probability, reward, ends > 0, *states, horizon
        )
        mdp = mdp._only(probability > 0)
        live = np.isfinite(mdp.depth)
        totals = np.bincount(choice, probability, len(start) * n_actions).reshape(-1, n_actions)
        check_sums(np.where(live[:, None], totals, 1.0))
        mdp = mdp._only(live[mdp.state])
        return replace(mdp, probability=mdp.probability / totals.ravel()[mdp.choice])

    def _only(self, keep: Flags) -> Self:
        names = ("choice", "next_state", "probability", "reward", "terminated")
        return replace(self, **{name: getattr(self, name)[keep] for name in names})

    def within(self, max_states: int) -> Self:
        if self.n_states > max_states:
            raise TooLarge(f"{self.name} has {self.n_states:,} states, more than {max_states:,}")
        return self

    @property
    def n_states(self) -> int:
        return len(self.start)

    @cached_property
    def state(self) -> Array:
        return self.choice // self.n_actions

    @cached_property
    def offsets(self) -> Array:
        """The transitions of choice c are `offsets[c]:offsets[c + 1]`."""
        return np.searchsorted(self.choice, np.arange(self.n_states * self.n_actions + 1))

    @cached_property
    def live(self) -> Flags:
        """The states in which the agent acts."""
        return np.bincount(self.state, minlength=self.n_states) > 0

    @cached_property
    def depth(self) -> Floats:
        """The fewest steps from a start to each state, with the episode still running."""
        on = ~self.terminated
        edges = np.ones(on.sum()), (self.state[on], self.next_state[on])
        graph = sparse.csr_matrix(edges, shape=(self.n_states, self.n_states))
        return np.asarray(dijkstra(graph, indices=np.flatnonzero(self.start), unweighted=True, min_only=True))

    @cached_property
    def continuing(self) -> Any:
        """P(s′, the episode goes on | choice), a sparse matrix."""
        entries = self.probability * ~self.terminated, (self.choice, self.next_state)
        return sparse.csr_array(entries, shape=(self.n_states * self.n_actions, self.n_states))

    def expected(self, values: Floats) -> Floats:
        """The mean of one value per transition, for each choice."""
        means = np.bincount(self.choice, self.probability * values, self.n_states * self.n_actions)
        return means.astype(float, copy=False)

    def reward_factor(self, step: int) -> float:
        """What the clock leaves of a reward on step 0, 1, …"""
        return 1 - self.clock_cost * ((step + 1) / self.horizon) if self.horizon else 1.0


def checked_tables(transitions: ArrayLike, rewards: ArrayLike) -> tuple[Floats, Floats]:
    """Both as arrays of shape (S, A, S)."""
    try:
        moves, pays = np.array(transitions, dtype=float), np.array(rewards, dtype=float)
    except (TypeError, ValueError) as error:
        raise ShapingError(
            f"transitions and rewards must be rectangular arrays of numbers: {error}"
        ) from None
    square = moves.ndim == 3 and moves.shape[0] == moves.shape[2] and moves.size > 0
    require(square, f"transitions must have shape (states, actions, states), not {moves.shape}")
    fits = pays.shape in (moves.shape, moves.shape[:2])
    require(fits, f"rewards must have shape {moves.shape[:2]} or {moves.shape}, not {pays.shape}")
    return moves, np.broadcast_to(pays.reshape(*moves.shape[:2], -1), moves.shape)


def check_sums(totals: Floats, where: str = "") -> None:
    for state, action in np.argwhere(~(np.abs(totals - 1) <= PROBABILITY_TOLERANCE)):
        total = totals[state, action]
        raise ShapingError(
            f"{where}state {state}, action {action}: the probabilities sum to {total:.7g}, not 1"
        )


def terminal_mask(terminal: ArrayLike, n_states: int) -> Flags:
    given = np.atleast_1d(terminal)
    if given.dtype == bool and given.shape == (n_states,):
        return given
    known = given.dtype != bool and np.isin(given, np.arange(n_states)).all()
    distinct = len(np.unique(given)) == given.size  # A mask of 0 and 1 would be read as states 0 and 1.
    require(
        bool(known) and distinct, f"terminal must list distinct states below {n_states}, or be a boolean mask"
    )
    return np.isin(np.arange(n_states), given)


def start_distribution(start: int | ArrayLike, n_states: int) -> Floats:
    given = np.asarray(start, dtype=float)
    first = (np.arange(n_states) == given).astype(float) if given.ndim == 0 else given
    valid = (
        first.shape == (n_states,) and (first >= 0).all() and abs(first.sum() - 1) <= PROBABILITY_TOLERANCE
    )
    require(bool(valid), f"start must be a state below {n_states}, or {n_states} probabilities that sum to 1")
    return np.asarray(first / first.sum())
