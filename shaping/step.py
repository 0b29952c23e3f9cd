"""What a term sees: one batch of transitions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shaping.arrays import as_numpy, copy_of, is_tensor, namespace
from shaping.envs.info import Infos as Infos

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Obs: TypeAlias = Any
"""A batch of observations: an array, or a dict or tuple of arrays, with one row per env."""


@dataclass(frozen=True, slots=True)
class Step:
    """One transition of each env.

    `next_obs` is the observation that the action led to, before any reset. `truncated` marks a
    time limit, and is never set together with `terminated`. `info["KEY"]` has a row per env.
    `prev_action` is the action before, and zeros on an episode's first step.

    `resetting` is None, except under Gymnasium's next-step autoreset. There it marks the envs that spend
    this step on their reset. Their rows repeat another env's, and a term's reward for them is dropped.
    """

    obs: Obs
    action: Array
    base_reward: Floats
    next_obs: Obs
    terminated: Flags
    truncated: Flags
    info: Infos = field(default_factory=Infos)
    resetting: Flags | None = None
    prev_action: Array = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.prev_action is None:
            object.__setattr__(self, "prev_action", namespace(self.action).zeros_like(self.action))


def real_steps(step: Step) -> int:
    return len(step.action) - (0 if step.resetting is None else int(step.resetting.sum()))


def each(function: Callable[..., Any], obs: Obs, *others: Obs) -> Obs:
    """Apply a function to every array of an observation, with the same parts of the `others`."""
    if isinstance(obs, dict):
        return {key: each(function, part, *[other[key] for other in others]) for key, part in obs.items()}
    if isinstance(obs, tuple):
        return tuple(each(function, *parts) for parts in zip(obs, *others, strict=True))
    return function(obs, *others)


def take(obs: Obs, index: Any) -> Obs:
    """Index a batch of observations along its first axis."""
    return obs[index] if type(obs) is np.ndarray else each(lambda part: part[index], obs)


def put(obs: Obs, index: Any, row: Obs) -> None:
    """Overwrite part of a batch of observations."""
    each(lambda part, new: part.__setitem__(index, new), obs, row)


def stack(observations: list[Obs]) -> Obs:
    """Join single observations into a batch."""
    return each(lambda *parts: np.stack(parts), *observations)


def copy_obs(obs: Obs) -> Obs:
    if type(obs) is dict:  # This runs several times on each step, and is four times as fast as `each`.
        return {key: part.copy() if type(part) is np.ndarray else copy_obs(part) for key, part in obs.items()}
    return obs.copy() if type(obs) is np.ndarray else each(copy_of, obs)


def copy_step(step: Step) -> Step:
    arrays = step.obs, step.action, step.base_reward, step.next_obs, step.terminated, step.truncated
    resetting = None if step.resetting is None else copy_of(step.resetting)
    prev_action = copy_of(step.prev_action) if is_tensor(step.prev_action) else step.prev_action.copy()
    return Step(*map(copy_obs, arrays), step.info, resetting, prev_action)  # type: ignore[call-arg]


def on_host(step: Step) -> Step:
    """A step of tensors, as NumPy arrays."""
    arrays = step.obs, step.action, step.base_reward, step.next_obs, step.terminated, step.truncated
    resetting = None if step.resetting is None else as_numpy(step.resetting)
    return Step(
        *(each(as_numpy, array) for array in arrays), step.info, resetting, as_numpy(step.prev_action)
    )  # type: ignore[call-arg]


def take_step(step: Step, rows: Array) -> Step:
    """The transitions of the envs numbered `rows`."""
    arrays = step.obs, step.action, step.base_reward, step.next_obs, step.terminated, step.truncated
    return Step(*(take(array, rows) for array in arrays), step.info.take(rows), None, step.prev_action[rows])  # type: ignore[call-arg]


def without_resets(step: Step) -> Step:
    """The rows of envs that spend the step on their reset repeat another's, so that no term meets them."""
    if step.resetting is None:
        return step
    fill = filler(step.resetting)
    step = copy_step(step)
    each(fill, (step.obs, step.action, step.base_reward, step.next_obs, step.prev_action))
    each(fill, (step.terminated, step.truncated))
    return replace(step, info=step.info.each(fill))


def filler(resetting: Flags) -> Callable[[Array], Array]:
    dead, real = np.flatnonzero(on_cpu := as_numpy(resetting)), int(on_cpu.argmin())

    def fill(part: Array) -> Array:
        if not isinstance(part, np.ndarray):
            part[dead] = copy_of(part[real : real + 1])
        elif part.flags.writeable:  # Any other is one value for all envs.
            part[dead] = part[real : real + 1]
        return part

    return fill


def first_part(obs: Obs) -> Any:
    while isinstance(obs, dict | tuple):
        obs = next(iter(obs.values() if isinstance(obs, dict) else obs))
    return obs


def batch_size(obs: Obs) -> int:
    return len(first_part(obs))
