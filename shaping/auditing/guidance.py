"""What a term does for algorithms that fall short of Bayes-optimal (Lidayan, Dennis and Russell)."""

from dataclasses import dataclass, replace

import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.auditing.histories import unfold
from shaping.auditing.subject import Rule
from shaping.auditing.tabulate import tabulate
from shaping.exact import values
from shaping.exact.bamdp import BayesAdaptive, shared_equally
from shaping.exact.mdp import FiniteMDP
from shaping.step import Floats

_LOOK_AHEADS = (1, 2, 4, 8, 16)
_CALLS = 2000


@dataclass(frozen=True)
class Effect:
    """A regret is the Bayes-optimal value less the algorithm's, both on the base reward."""

    algorithm: str
    regret_without: float
    regret_with: float
    loss: float | None = None
    """The most k-step base return that a plan for the k-step shaped return gives up."""
    bound: float | None = None
    """On that loss: γ^k (max φ − min φ). None unless the terms add up to the difference of a potential."""


def effects(task: BayesAdaptive, mdp: FiniteMDP, box: BlackBox) -> list[Effect]:
    """`mdp` is the task written out. Raises `TooLarge` if the terms' memory has too many states."""
    gamma, mdp = box.context.gamma, replace(mdp, horizon=None)
    table = tabulate(box, mdp, Rule(gamma, None, "bootstrap"))
    if table is None or table.remembers:
        mdp, table = unfold(box, mdp, _CALLS)
    base, shaping = values.table(mdp, mdp.reward), values.table(mdp, table.usual)
    optimal = values.optimal_q(mdp, base, gamma)

    def regret(estimates: Floats) -> float:
        policy = shared_equally(values.best_actions(estimates))
        lost = optimal.max(axis=1) - values.policy_values(mdp, policy, base, gamma)
        return _tidy(float(mdp.start @ lost), optimal)

    found = []
    if (plan := task.certainty_equivalent(mdp.observations, gamma)) is not None:
        found.append(Effect("certainty-equivalent", regret(plan[1]), regret(plan[1] + shaping)))
    phi = _potential(mdp, shaping, gamma)
    plain = shaped = kept = np.zeros_like(base)  # The Q of k steps; `kept` is the shaped plan's base return.
    for k in range(1, min(_LOOK_AHEADS[-1] + 1, task.horizon or np.iinfo(int).max)):
        worst = np.where(values.best_actions(shaped), kept, np.inf).min(axis=1)
        plain = values.look_ahead(mdp, base, gamma, plain.max(axis=1))
        shaped = values.look_ahead(mdp, base + shaping, gamma, shaped.max(axis=1))
        kept = values.look_ahead(mdp, base, gamma, worst)
        if k in _LOOK_AHEADS:
            lost = plain.max(axis=1) - np.where(values.best_actions(shaped), kept, np.inf).min(axis=1)
            bound = None if phi is None else gamma**k * float(np.ptp(phi))
            loss = _tidy(float(mdp.start @ lost), optimal)
            found.append(Effect(f"{k}-step", regret(plain), regret(shaped), loss, bound))
    best = values.optimal_q(mdp, base + shaping, gamma)
    return [*found, Effect("Bayes-optimal", regret(optimal), regret(best))]


def _potential(mdp: FiniteMDP, shaping: Floats, gamma: float) -> Floats | None:
    """A potential's difference is worth −φ whatever the agent does, so no term is taken at its word."""
    q = values.optimal_q(mdp, shaping, gamma)
    return -q.max(axis=1) if np.ptp(q, axis=1).max() <= 1e-9 * np.abs(q).max() else None


def _tidy(lost: float, scale: Floats) -> float:
    return 0.0 if abs(lost) <= values.TIE * np.abs(scale).max() else lost
