"""The Beta-Bernoulli bandit."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import betaln, digamma

from shaping.exact.bamdp import BayesAdaptive, Node, Outcome, shared_equally
from shaping.exact.mdp import FiniteMDP, TooLarge
from shaping.step import Floats, Obs
from shaping.terms.base import require


class Bandit(BayesAdaptive):
    """Bernoulli arms, each with a Beta(a, b) prior. A belief is (a, b) of each arm in turn."""

    name = "the bandit"
    horizon: int

    def __init__(self, priors: Sequence[tuple[float, float]], pulls: int) -> None:
        valid = all(len(pair) == 2 and 0 < min(pair) <= max(pair) < math.inf for pair in priors)
        require(bool(priors) and valid, f"priors must be pairs (a, b) of numbers above 0, not {priors}")
        require(pulls >= 1, f"pulls must be at least 1, not {pulls}")
        self.prior = tuple(float(count) for pair in priors for count in pair)
        self.n_actions = len(priors)
        self.horizon = pulls
        self.start = np.ones(1)
        self.action_names = [f"arm {arm}" for arm in range(len(priors))]

    def enumerate(self, max_states: int, start: Floats | None = None) -> FiniteMDP:
        if math.comb(self.horizon + len(self.prior), len(self.prior)) > max_states:
            raise TooLarge(f"{self.name} has more than {max_states:,} belief states")
        return super().enumerate(max_states, start)

    def outcomes(self, node: Node, action: int) -> Iterator[Outcome]:
        counts = node.belief
        total = counts[2 * action] + counts[2 * action + 1]
        for index, reward in ((2 * action, 1.0), (2 * action + 1, 0.0)):
            yield (
                counts[index] / total,
                0,
                (*counts[:index], counts[index] + 1, *counts[index + 1 :]),
                reward,
                False,
            )

    def _describe(self, node: Node) -> str:
        return " ".join(
            f"Beta({a:g}, {b:g})" for a, b in zip(node.belief[::2], node.belief[1::2], strict=True)
        )

    def certainty(self, obs: Obs) -> Floats:
        a, b = obs["belief"][:, ::2], obs["belief"][:, 1::2]
        entropy = betaln(a, b) - (a - 1) * digamma(a) - (b - 1) * digamma(b) + (a + b - 2) * digamma(a + b)
        return np.asarray(-entropy.sum(axis=1))

    def certainty_equivalent(self, obs: Obs, gamma: float) -> tuple[Floats, Floats]:
        wins, losses = obs["belief"][:, ::2], obs["belief"][:, 1::2]
        means = wins / (wins + losses)
        later = np.append(0.0, np.cumsum(gamma ** np.arange(1.0, self.horizon)))
        left = np.maximum(self.horizon - 1 - obs["step"], 0)
        best = means.max(axis=1, keepdims=True)
        return shared_equally(means >= best - 1e-12), means + later[left, None] * best
