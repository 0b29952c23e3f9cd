"""What the policy sees of a task's observations: its view of each, the latest few, and its own actions."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.vec_env import StackedObservations

from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.training.past_actions import PastActions
from shaping.step import Array, Flags, Obs, each, put, take


class Frames:
    """They are stacked as Stable-Baselines3's VecFrameStack does it, with zeros before an episode's start."""

    def __init__(self, task: Task, observed: Space[Any], actions: Space[Any]) -> None:
        self._view, self._count = task.view, task.settings.frame_stack
        self.space = task.view.space if task.view else observed
        if self._count > 1:
            one = _as_box(self.space)
            stock: Any = StackedObservations(1, self._count, one)
            self.space, self._dtypes = (
                stock.stacked_observation_space,
                _of_parts(one, lambda part: part.dtype),
            )
            self._axes = _of_parts(one, lambda part: stock.compute_stacking(self._count, part)[1])
        self._stack: Obs = None
        count = task.settings.past_actions
        self._past = PastActions(self.space, actions, count) if count else None
        self.space = self._past.space if self._past else self.space

    def first(self, obs: Obs) -> Obs:
        self._stack = None
        if self._past:
            self._past.forget()
        return self.next(obs)

    def acted(self, actions: Array) -> Array:
        """Take note of the learner's `actions`, and hand them on."""
        if self._past:
            self._past.actions = actions
        return actions

    def next(self, obs: Obs) -> Obs:
        obs = self._view.of(obs) if self._view else obs
        if self._count > 1:
            older = each(np.zeros_like, self._repeated(obs)) if self._stack is None else self._stack
            obs = each(_pushed, older, obs, self._axes)
            self._stack = each(np.copy, obs)
        return self._past.next(obs) if self._past else obs

    def last(self, obs: Obs, done: Flags) -> Obs:
        """The same for the last observations of the envs that are `done`, whose frames are then cleared."""
        obs = self._view.of(obs) if self._view else obs
        if self._count > 1:
            obs = each(_pushed, take(self._stack, done), obs, self._axes)
            put(self._stack, done, each(np.zeros_like, obs))
        return self._past.last(obs, done) if self._past else obs

    def repeated(self, seen: Obs) -> Obs:
        """What an agent is shown that has `seen` one frame, over and over, and remembers no action."""
        seen = self._repeated(seen) if self._count > 1 else seen
        return self._past.with_none(seen) if self._past else seen

    def _repeated(self, seen: Obs) -> Obs:
        def stacked(part: Array, axis: int, dtype: Any) -> Array:
            return np.concatenate([part] * self._count, axis).astype(dtype)

        return each(stacked, seen, self._axes, self._dtypes)


def _pushed(stack: Array, frame: Array, axis: int) -> Array:
    kept = np.split(stack, [frame.shape[axis]], axis)[1]
    return np.concatenate([kept, frame.astype(stack.dtype)], axis)


def _of_parts(space: Any, function: Any) -> Any:
    return (
        {key: function(part) for key, part in space.items()}
        if isinstance(space, spaces.Dict)
        else function(space)
    )


def _as_box(space: Space[Any]) -> Any:
    """Only Boxes can be stacked, so bits become one."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _as_box(part) for key, part in space.items()})
    if not isinstance(space, spaces.Box | spaces.MultiBinary):
        raise BadInput(f"env.frame_stack needs Box observations, and the agent sees {space}")
    return space if isinstance(space, spaces.Box) else spaces.Box(0, 1, space.shape, np.int8)
