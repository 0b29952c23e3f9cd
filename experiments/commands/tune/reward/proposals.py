"""The next weights to try: a guess, a random step from it, and a fit to the behaviours seen so far."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from experiments.commands.tune.reward.behaviours import Behaviours
from experiments.commands.tune.reward.weights import Weights
from experiments.commands.tune.study import Point
from shaping.step import Floats

# All in the logarithm of a scale.
_TOWARDS_EVEN, _COSTS_LESS = 0.6, 1.5
_STEP, _BLIND_STEP, _SHARED_STEP = 0.7, 1.2, 0.5
_STIFFNESS = 0.011  # What a weight's squared distance from the guess costs, in cross-entropy.
_LEADERS, _TRIALS_FOR_LEADERS = 2, 4


def propose(
    weights: Weights,
    seen: Behaviours,
    ranked: Sequence[Point],
    temptation: Callable[[Floats], float],
    rng: np.random.Generator | None,
) -> Point:
    """`temptation` is over 0 for scales that pay a known exploit. With no `rng`, there is no random step."""
    free, written = np.isin(weights.names, list(weights.bounds)), weights.lasting(weights.written)
    guess = _TOWARDS_EVEN * _even((seen.terms * written)[:, free])
    if seen.vary and len(ranked) >= _TRIALS_FOR_LEADERS:
        leaders = [[point[name] for name in weights.bounds] for point in ranked[:_LEADERS]]
        guess = (guess + np.mean(leaders, axis=0)) / 2
    if rng:
        guess += rng.normal(0, _STEP if seen.vary else _BLIND_STEP, len(guess)) + rng.normal(0, _SHARED_STEP)
    guess[seen.is_silent[free]] = 0  # No run could tell what such a change does.
    held = weights.lasting(weights.params(weights.scales_at({})))

    def loss(logs: Floats) -> float:
        scales = held.copy()
        scales[free] = written[free] * np.exp(logs)
        misfit = seen.misfit(scales) if seen.vary else 0
        return float(misfit + temptation(scales) + _STIFFNESS * np.square(logs - guess).sum())

    bounds = np.array(list(weights.bounds.values()))
    logs = minimize(loss, np.clip(guess, *bounds.T), bounds=bounds, options={"maxfun": 10**6}).x
    return dict(zip(weights.bounds, logs.tolist(), strict=True))


def _even(paid: Floats) -> Floats:
    """The changes after which all terms tell behaviours apart as much, with the costs a little less."""
    spread, changes = paid.std(axis=0) if len(paid) else np.zeros(paid.shape[1]), np.zeros(paid.shape[1])
    if (varies := spread > 1e-9 * np.abs(paid).max(axis=0, initial=0)).any():
        changes[varies] = -np.log(spread[varies]) - _COSTS_LESS * (paid.mean(axis=0) < 0)[varies]
        changes[varies] -= changes[varies].mean()
    return changes
