"""Stable-Baselines3's `infos`, held as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shaping.step import Flags, Obs, Step, stack, take


@dataclass
class Outcomes:
    """What one step did to each env. Only code that loops over it, as stock learners do, makes dicts.

    An env is `done` for the learner if its episode ended, or if it spent this step on a late reset.
    """

    done: Flags
    truncated: Flags
    last: Obs
    """The last observations of the envs that are done, or None. Each wrapper changes them with the rest.

    Tensors have a row for every env, since finding those that are done would read the device.
    """
    starting: Flags
    """The envs whose observation after this step is the first of an episode."""
    step: Step | None = None

    @property
    def is_unpacked(self) -> bool:
        """Whether it was read as dicts, in which alone Stable-Baselines3's wrappers change observations."""
        return "_dicts" in vars(self)

    def cuts(self) -> tuple[Any, Obs] | None:
        """The envs that were truncated, with their last observations."""
        if self.last is None or not self.truncated.any():
            return None
        if self.is_unpacked:
            env_ids = np.flatnonzero(self.truncated)
            return env_ids, stack([self._dicts[index]["terminal_observation"] for index in env_ids])
        return np.flatnonzero(self.truncated), take(self.last, self.truncated[self.done])

    @cached_property
    def _dicts(self) -> list[dict[str, Any]]:
        dicts: list[dict[str, Any]] = [{}] * len(self.done)
        for row, index in enumerate(np.flatnonzero(self.done).tolist()):
            cut = bool(self.truncated[index])
            dicts[index] = {"terminal_observation": take(self.last, row), "TimeLimit.truncated": cut}
        return dicts

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self._dicts[index]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._dicts)

    def __len__(self) -> int:
        return len(self.done)
