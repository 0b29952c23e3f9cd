"""PPO's two distributions of actions: drawing from them, and the gradient of the loss through them."""

from typing import Any

import numpy as np
import torch

from agents.kernels import HALF_LOG_TAU, NOT_A_NUMBER, Array, F, kernel


class Categorical:
    """The actor's outputs are logits.

    With `stock_noise` it draws from torch's generator, just as stock does. Otherwise it draws one number a
    row from NumPy's, which is quicker.
    """

    def __init__(self, stock_noise: bool) -> None:
        self._stock_noise = stock_noise

    def sample(self, logits: Array) -> tuple[Array, Array]:
        """Actions, and their log-probabilities."""
        if not self._stock_noise:
            return _sample(logits, np.random.random(len(logits)))
        waits = np.empty_like(logits)
        torch.from_numpy(waits).exponential_()
        return _race(logits, waits)

    def stored(self, actions: Array) -> Array:
        return actions.ravel().astype(np.int64)

    def gradient(self, logits: Array, *batch: Any) -> None:
        _categorical_gradient(logits, *batch)


class Gaussian:
    """The actor's outputs are means. The noise is drawn from torch's generator, just as stock does."""

    def __init__(self, log_std: Array, log_std_grad: Array) -> None:
        self._log_std, self._log_std_grad = log_std, log_std_grad
        self._noise = np.empty(0, dtype=F)

    def sample(self, means: Array) -> tuple[Array, Array]:
        if self._noise.shape != means.shape:
            self._noise = np.empty_like(means)
            self._draw = torch.from_numpy(self._noise).normal_
        self._draw()
        log_probs = np.zeros(len(means), dtype=F)
        _add_noise(means, self._log_std, self._noise, log_probs)
        return means, log_probs

    def stored(self, actions: Array) -> Array:
        return np.ascontiguousarray(actions, dtype=F).reshape(-1, len(self._log_std))

    def gradient(self, means: Array, *batch: Any) -> None:
        _gaussian_gradient(means, self._log_std, self._log_std_grad, *batch)


@kernel
def _log_softmax(row: Array, probs: Array) -> None:
    """Turn logits into log-probabilities in place, and fill in `probs`."""
    top, total = row[0], F(0)
    for action in range(len(row)):
        top = max(top, row[action])
    for action in range(len(row)):
        # The floor keeps products of tiny probabilities clear of denormal numbers.
        probs[action] = np.exp(max(row[action] - top, F(-40)))
        total += probs[action]
    shift = top + np.log(total)
    for action in range(len(row)):
        row[action] -= shift
        probs[action] /= total


@kernel
def _sample(logits: Array, uniform: Array) -> tuple[Array, Array]:
    actions = np.zeros(len(logits), dtype=np.int64)
    log_probs = np.empty(len(logits), dtype=F)
    probs = np.empty(logits.shape[1], dtype=F)
    for row in range(len(logits)):
        _log_softmax(logits[row], probs)
        action, left = 0, uniform[row] - probs[0]
        while left >= 0 and action < len(probs) - 1:
            action += 1
            left -= probs[action]
        actions[row], log_probs[row] = action, logits[row, action]
    return actions, log_probs


@kernel
def _race(logits: Array, waits: Array) -> tuple[Array, Array]:
    """As `torch.multinomial`: the action whose exponential wait, divided by its probability, is least."""
    actions = np.zeros(len(logits), dtype=np.int64)
    log_probs = np.empty(len(logits), dtype=F)
    probs = np.empty(logits.shape[1], dtype=F)
    for row in range(len(logits)):
        _log_softmax(logits[row], probs)
        actions[row] = np.argmax(probs / waits[row])
        log_probs[row] = logits[row, actions[row]]
    return actions, log_probs


@kernel
def _add_noise(means: Array, log_std: Array, noise: Array, log_probs: Array) -> None:
    """Turn means into actions in place, and add their log-probabilities to `log_probs`."""
    for row in range(len(means)):
        for part in range(len(log_std)):
            if np.isnan(means[row, part]):
                raise FloatingPointError(NOT_A_NUMBER)
            std, mean = np.exp(log_std[part]), means[row, part]
            means[row, part] += std * noise[row, part]
            log_probs[row] -= ((means[row, part] - mean) / std) ** 2 / 2 + log_std[part] + HALF_LOG_TAU


@kernel
def _surrogate(log_ratio: Any, advantage: float, clip_range: float, n: int, losses: Array) -> float:
    """Add one of `n` samples to `losses`. Returns −∂loss/∂ln π: A r / n, or 0 where the clip is active."""
    ratio = np.exp(log_ratio)
    plain = advantage * ratio
    clipped = advantage * min(max(ratio, 1 - clip_range), 1 + clip_range)
    losses[0] -= min(plain, clipped)
    losses[3] += ratio - 1 - log_ratio
    losses[4] += abs(ratio - 1) > clip_range
    return 0.0 if plain > clipped else plain / n


@kernel
def _categorical_gradient(
    logits: Array,
    rows: Array,
    actions: Array,
    old_log_probs: Array,
    advantage: Array,
    clip_range: float,
    ent_coef: float,
    losses: Array,
) -> None:
    """Replace the logits z by the gradient: ∂ln π/∂z = onehot − p, and ∂(−H)/∂z = p (ln p + H)."""
    n = len(rows)
    probs = np.empty(logits.shape[1], dtype=F)
    for index in range(n):
        row, log_probs = rows[index], logits[index]
        _log_softmax(log_probs, probs)
        entropy = F(0)
        for action in range(len(probs)):
            entropy -= probs[action] * log_probs[action]
        pull = _surrogate(
            log_probs[actions[row]] - old_log_probs[row], advantage[index], clip_range, n, losses
        )
        for action in range(len(probs)):
            log_probs[action] = probs[action] * (pull + ent_coef / n * (log_probs[action] + entropy))
        log_probs[actions[row]] -= pull
        losses[2] -= entropy


@kernel
def _gaussian_gradient(
    means: Array,
    log_std: Array,
    log_std_grad: Array,
    rows: Array,
    actions: Array,
    old_log_probs: Array,
    advantage: Array,
    clip_range: float,
    ent_coef: float,
    losses: Array,
) -> None:
    """Replace the means by the gradient. With z = (a − μ) / σ: ∂ln π/∂μ = z / σ, ∂ln π/∂ln σ = z² − 1."""
    n, std = len(rows), np.exp(log_std)
    peak = -log_std.sum() - HALF_LOG_TAU * len(std)
    log_std_grad[:] = -ent_coef
    for index in range(n):
        row, z = rows[index], means[index]
        log_prob = peak
        for part in range(len(std)):
            z[part] = (actions[row, part] - z[part]) / std[part]
            log_prob -= z[part] * z[part] / 2
        pull = _surrogate(F(log_prob) - old_log_probs[row], advantage[index], clip_range, n, losses)
        for part in range(len(std)):
            log_std_grad[part] -= pull * (z[part] * z[part] - 1)
            z[part] *= -pull / std[part]
    losses[2] -= n * (len(std) / 2 - peak)
