"""A finite prior over MDPs."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from shaping.exact.bamdp import BayesAdaptive, Node, Outcome, shared_equally
from shaping.exact.mdp import (
    PROBABILITY_TOLERANCE,
    check_sums,
    checked_tables,
    start_distribution,
    terminal_mask,
)
from shaping.step import Array, Floats, Obs
from shaping.terms.base import require

MAX_POLICIES = 65_536
_MAX_POLICY_VALUES = 50_000_000


class FinitePrior(BayesAdaptive):
    """MDP k has probability `prior[k]`, and tables `transitions[k]` and `rewards[k]` as in `FiniteMDP`.

    The agent sees states and rewards. A `horizon` ends the task. A belief is the posterior over k.
    """

    def __init__(
        self,
        prior: ArrayLike,
        transitions: Sequence[ArrayLike],
        rewards: Sequence[ArrayLike],
        start: int | ArrayLike = 0,
        terminal: ArrayLike = (),
        horizon: int | None = None,
    ) -> None:
        weights = np.array(prior, dtype=float)
        valid = weights.ndim == 1 and (weights >= 0).all() and abs(weights.sum() - 1) <= PROBABILITY_TOLERANCE
        require(bool(valid), f"prior must be probabilities that sum to 1, not {weights.tolist()}")
        same = len(transitions) == len(rewards) == len(weights)
        require(same, f"transitions and rewards must hold a table for each of the {len(weights)} MDPs")
        require(horizon is None or horizon >= 1, f"horizon must be at least 1, not {horizon}")
        moves, pays = zip(*map(checked_tables, transitions, rewards), strict=True)
        require(len({table.shape for table in moves}) == 1, "all MDPs must have the same states and actions")
        self._moves, self._pays = np.array(moves), np.array(pays)
        self._ends = terminal_mask(terminal, len(moves[0]))
        require(
            bool((self._moves >= 0).all()), "transitions holds a negative probability, or one that is NaN"
        )
        require(bool(np.isfinite(self._pays).all()), "rewards holds a number that is not finite")
        for number, table in enumerate(moves):
            check_sums(np.where(self._ends[:, None], 1.0, table.sum(axis=2)), f"MDP {number}, ")
        self.name = "the prior"
        self.prior = tuple((weights / weights.sum()).tolist())
        self.start = start_distribution(start, len(moves[0]))
        require(not self.start[self._ends].any(), "start: an episode cannot begin in a terminal state")
        self.n_actions = moves[0].shape[1]
        self.horizon = horizon

    @cached_property
    def _likelihoods(self) -> dict[tuple[int, int], dict[tuple[int, float], list[float]]]:
        """For each state and action, and each next state and reward: its probability in each MDP."""
        tables: Any = defaultdict(lambda: defaultdict(lambda: [0.0] * len(self.prior)))
        for k, state, action, after in np.argwhere(self._moves).tolist():
            seen = after, float(self._pays[k, state, action, after])
            tables[state, action][seen][k] = float(self._moves[k, state, action, after])
        return {choice: dict(seen) for choice, seen in tables.items()}

    def outcomes(self, node: Node, action: int) -> Iterator[Outcome]:
        for (state, reward), likelihoods in self._likelihoods[node.state, action].items():
            joint = [weight * likelihood for weight, likelihood in zip(node.belief, likelihoods, strict=True)]
            if (total := sum(joint)) > 0:
                yield total, state, tuple(weight / total for weight in joint), reward, bool(self._ends[state])

    def _key(self, node: Node) -> Hashable:
        # Two orders of the same evidence give the same posterior, but for rounding.
        return node.state, node.step, *(f"{weight:.10e}" for weight in node.belief)

    def certainty(self, obs: Obs) -> Floats:
        return np.asarray(-entr(obs["belief"]).sum(axis=1))

    def certainty_equivalent(self, obs: Obs, gamma: float) -> tuple[Floats, Floats] | None:
        count = self.n_actions ** int((~self._ends).sum())
        if count > MAX_POLICIES or count * self._moves[:, :, 0].size > _MAX_POLICY_VALUES:
            return None
        policies = np.array(
            list(itertools.product(*(range(1 if end else self.n_actions) for end in self._ends)))
        )
        chosen, estimates = np.zeros((2, len(obs["state"]), self.n_actions))
        for step, q in self._memoryless_q(policies, gamma):
            for row in np.flatnonzero((obs["step"] == step) & ~self._ends[obs["state"]]):
                believed = np.tensordot(obs["belief"][row], q[:, :, obs["state"][row]], 1)
                first = policies[:, obs["state"][row]]
                values = believed[np.arange(count), first]
                chosen[row, first[values >= values.max() - 1e-10 * np.abs(values).max()]] = 1
                estimates[row] = believed.max(axis=0)
        return shared_equally(chosen + ~chosen.any(axis=1, keepdims=True)), estimates

    def _memoryless_q(self, policies: Array, gamma: float) -> Iterator[tuple[int, Floats]]:
        """Q[MDP, policy, state, action] at each step."""
        states = np.arange(len(self.start))
        rewards = (self._moves * self._pays).sum(axis=3)
        onward = gamma * self._moves * ~self._ends * ~self._ends[:, None, None]
        values = np.zeros((len(self.prior), len(policies), len(states)))
        if self.horizon is None:
            flow = np.eye(len(states)) - onward[:, states, policies]
            values = np.linalg.solve(flow, rewards[:, states, policies][..., None])[..., 0]
        for step in reversed(range(self.horizon or 1)):
            q = rewards[:, None] + np.einsum("ksat,kpt->kpsa", onward, values)
            yield step, q
            values = np.take_along_axis(q, policies[None, :, :, None], axis=3)[..., 0]
