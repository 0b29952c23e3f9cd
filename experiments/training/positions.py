"""Where each env is on the task's map, and the record of that during training."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.storage.visits import Visits
from shaping.arrays import as_numpy, is_tensor, namespace
from shaping.randomness import private_randomness
from shaping.rollout import random_steps
from shaping.step import Floats, Step

_STAGES = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # Coverage grows fastest at first.
_POINTS_HELD, _LEVELS_COMPARED = 65_536, 4


class Position:
    """An entry is a number in the observation, `KEY.NUMBER` in a dict of them, or `info.KEY`."""

    def __init__(self, entries: tuple[Any, Any], axes: tuple[str, str] | None = None) -> None:
        self.entries = list(map(str, entries))
        self.axes = axes or [f"obs[{entry}]" if entry.isdigit() else entry for entry in self.entries]

    @classmethod
    def of(cls, task: Task) -> "Position | None":
        if task.settings.position:
            return cls(task.settings.position)
        return cls(task.position, task.axes) if task.position else None

    def __call__(self, step: Step) -> list[Any]:
        """The x and the y of each env after the step. Tensors stay on their device."""
        return [self._column(step, entry) for entry in self.entries]

    @staticmethod
    def _column(step: Step, entry: str) -> Any:
        key, _, number = entry.rpartition(".")
        key, index = (key, int(number)) if number.isdigit() else (entry, 0)
        if key.startswith("info."):
            values = step.info.own(key.removeprefix("info."), np.nan)
        else:
            values = (
                step.next_obs[key or "observation"]
                if isinstance(step.next_obs, dict) or key
                else step.next_obs
            )
        return values.reshape(len(values), -1)[:, index]

    def points(self, step: Step) -> Floats:
        return np.column_stack([as_numpy(column, float) for column in self(step)])


def check_position(task: Task) -> None:
    if not task.settings.position:
        return
    position = Position(task.settings.position)
    with private_randomness(0), closing(task.simulator()) as engine:
        step = next(random_steps(engine))
    for entry in position.entries:
        try:
            is_known = not np.isnan(Position((entry, entry)).points(step)).any()
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            is_known = False
        if not is_known:
            raise BadInput(
                f"env.position: a step has no number at {entry}. Write an index of the observation, "
                f"KEY.INDEX for a dict, or info.KEY. The observation is {engine.observation_space}, "
                f"and info has {', '.join(sorted(step.info.names())) or 'nothing'}"
            )


def walls_change(task: Task, seed: int) -> bool:
    """Whether it is a maze whose levels differ, so that their visits share no map."""
    if task.settings.position or (first := task.floor_plan(seed)) is None:
        return False
    others: list[Any] = [task.floor_plan(seed + number) for number in range(1, _LEVELS_COMPARED)]
    return not all(np.array_equal(other, first) for other in others)


class VisitLog:
    """It counts training's steps. Where the walls change, it counts each evaluation's first episode."""

    def __init__(
        self, position: Position, folder: Path, steps: int, level: int | None, resumes: bool
    ) -> None:
        self._position, self._folder, self._steps, self.level = position, folder, steps, level
        fresh = Visits(position=" ".join(position.entries), level=-1 if level is None else level)
        stored = Visits.load(folder) if resumes else fresh
        self._visits = stored if (stored.position, stored.level) == (fresh.position, fresh.level) else fresh
        self._held: list[list[Any]] = []
        self._stage = 0

    def see(self, step: Step, env_step: int) -> None:
        if env_step > self._stage < self._steps or len(self._held) * len(step.action) >= _POINTS_HELD:
            self._count()
            ends = (round(share * self._steps) for share in _STAGES)
            self._stage = next((end for end in ends if end >= env_step), self._steps)
        # A column is a view, which would keep all of a large observation alive.
        self._held.append([x.clone() if is_tensor(x) else x.copy() for x in self._position(step)])

    def _count(self) -> None:
        if self._held:
            columns = (namespace(parts[0]).concat(parts) for parts in zip(*self._held, strict=True))
            self._visits.add(np.column_stack([as_numpy(column, float) for column in columns]), self._stage)
        self._held = []

    def save(self) -> None:
        self._count()
        if len(self._visits.counts):
            self._visits.save(self._folder)
