"""Improve a linear policy along its natural gradient (Rajeswaran et al. 2017).

An evolution strategy learns one number from an episode. This learns from every step, which pays where the
start or the goal differs much from one episode to the next.
"""

from dataclasses import dataclass, replace

import numpy as np

from shaping.auditing.search.arena import Arena
from shaping.auditing.search.episodes import Job, Outcome
from shaping.auditing.search.policies import Linear, Policy
from shaping.step import Floats

_EPISODES, _BATCH, _REMEMBERED = 4, 1500, 32
_NOISE, _STRIDE = 1.2, 0.5
_VALUE_LAMBDA, _ADVANTAGE_LAMBDA, _RIDGE = 0.95, 0.9, 1e-3
_PAIRED = 12


@dataclass(frozen=True)
class _Episode:
    """For each step: the policy's inputs and noise, the reward, and the value's inputs before and after."""

    inputs: Floats
    jitter: Floats
    rewards: Floats
    before: Floats
    after: Floats


def ascend(arena: Arena, policy: Linear, weights: Floats, lingering: bool, steps: int) -> list[Policy]:
    """Where about `steps` steps lead from `policy`, and where half of them did.

    With `lingering`, the terms are taken to go on paying after the end.
    """
    gamma, end = min(arena.subject.gamma, 1 - 1 / arena.whole), arena.steps + steps
    path: list[Policy] = []
    recent: list[_Episode] = []
    while arena.steps < end:
        noisy, began = replace(policy, noise=_NOISE), arena.steps
        batch: list[_Episode] = []
        while arena.steps - began < _BATCH:
            jobs = [Job(noisy, seed, arena.length, traced=True) for seed in arena.seeds(_EPISODES)]
            for job, outcome in zip(jobs, arena.play(jobs), strict=True):
                batch.append(_episode(arena, noisy, job.seed, outcome, weights, lingering / (1 - gamma)))
        recent = recent[-_REMEMBERED:] + batch
        policy = replace(policy, weights=policy.weights + _change(batch, _value(recent, gamma), gamma))
        path.append(policy)
    return list(dict.fromkeys(path[len(path) // 2 :][:1] + path[-1:]))


def _episode(
    arena: Arena, policy: Linear, seed: int, outcome: Outcome, weights: Floats, afterlife: float
) -> _Episode:
    """The value is quadratic in the features. An end pays the terms for `afterlife` more steps."""
    body, trace, length = arena.body, outcome.trace, outcome.length
    assert trace is not None
    features, rewards = body.features_of(trace.vectors), weights @ trace.rewards
    left, right = np.triu_indices(min(body.features, _PAIRED))
    states = np.column_stack([features, features[:, left] * features[:, right], np.ones(length + 1)])
    if outcome.terminated:
        states[-1] = 0
        rewards[-1] += afterlife * weights[1:] @ trace.rewards[1:, max(length - 2, 0)]
    inputs = Linear.inputs(body, trace.vectors[:-1])
    return _Episode(inputs, policy.jitter(body, seed, length), rewards, states[:-1], states[1:])


def _value(episodes: list[_Episode], gamma: float) -> Floats:
    """By least-squares temporal differences (Boyan 2002), which need far fewer episodes than returns do."""
    traces = np.vstack([_decayed(each.before, gamma * _VALUE_LAMBDA) for each in episodes]).T
    differences = np.vstack([each.before - gamma * each.after for each in episodes])
    return _solved(traces @ differences, traces @ np.concatenate([each.rewards for each in episodes]))


def _change(episodes: list[_Episode], value: Floats, gamma: float) -> Floats:
    """Towards the noise that did better than expected, by as much as moves the outputs by `_STRIDE`."""
    errors = [each.rewards + (gamma * each.after - each.before) @ value for each in episodes]
    advantages = np.concatenate([_decayed(each[::-1], gamma * _ADVANTAGE_LAMBDA)[::-1] for each in errors])
    inputs = np.vstack([each.inputs for each in episodes])
    better = np.vstack([each.jitter for each in episodes]) * (advantages - advantages.mean())[:, None]
    change = _solved(inputs.T @ inputs, inputs.T @ better)
    size = np.sqrt(np.square(inputs @ change).sum(axis=1).mean())
    return np.asarray(_STRIDE / (size or 1.0) * change.T.ravel())


def _decayed(values: Floats, factor: float) -> Floats:
    """Each value, plus `factor` times the result for the one before."""
    from scipy.signal import lfilter  # It loads scipy.stats, which training should not wait for.

    return np.asarray(lfilter([1], [1, -factor], values, axis=0))


def _solved(matrix: Floats, targets: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrix + _RIDGE * np.diag(np.abs(matrix.diagonal()) + 1), targets))
