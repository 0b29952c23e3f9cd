"""What a term sees: one batch of transitions."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shaping.info import Infos as Infos

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Obs: TypeAlias = Any
"""A batch of observations: an array, or a dict of arrays, with one row per copy."""


@dataclass(frozen=True, slots=True)
class Step:
    """One transition of each copy of the environment.

    `next_obs` is the observation that the action led to, before any reset. `truncated` marks a cut
    by a time limit, and is never set together with `terminated`. `info["KEY"]` has a row per copy.

    `resetting` is None, except under Gymnasium's next-step autoreset. There it marks the copies that spend
    this step on their reset. Their rows repeat another copy's, and what a term pays for them is dropped.
    """

    obs: Obs
    action: Array
    base_reward: Floats
    next_obs: Obs
    terminated: Flags
    truncated: Flags
    info: Infos = field(default_factory=Infos)
    resetting: Flags | None = None


def take(obs: Obs, index: Any) -> Obs:
    """Index a batch of observations along its first axis."""
    if isinstance(obs, dict):
        return {key: value[index] for key, value in obs.items()}
    return obs[index]


def put(obs: Obs, index: Any, row: Obs) -> None:
    """Overwrite part of a batch of observations."""
    if isinstance(obs, dict):
        for key, values in obs.items():
            values[index] = row[key]
    else:
        obs[index] = row


def stack(observations: list[Obs]) -> Obs:
    """Join single observations into a batch."""
    if isinstance(observations[0], dict):
        return {key: np.stack([obs[key] for obs in observations]) for key in observations[0]}
    return np.stack(observations)


def copy_obs(obs: Obs) -> Obs:
    if isinstance(obs, dict):
        return {key: value.copy() for key, value in obs.items()}
    return obs.copy()


def copy_step(step: Step) -> Step:
    arrays = step.obs, step.action, step.base_reward, step.next_obs, step.terminated, step.truncated
    return Step(*map(copy_obs, arrays), info=step.info, resetting=step.resetting)  # type: ignore[misc]


def take_step(step: Step, rows: Array) -> Step:
    """The transitions of the copies numbered `rows`."""
    arrays = step.obs, step.action, step.base_reward, step.next_obs, step.terminated, step.truncated
    info = Infos([step.info.rows[row] for row in rows] if step.info.rows else ())
    return Step(*(take(array, rows) for array in arrays), info=info)  # type: ignore[misc]


def batch_size(obs: Obs) -> int:
    return len(next(iter(obs.values())) if isinstance(obs, dict) else obs)
