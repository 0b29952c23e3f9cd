"""Show evaluation's episodes to the terms as training left them, without changing those."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from shaping import Bonus, Context, Step, Term
from shaping.step import Flags, Floats, Obs, take, take_step


def bonus_in(term: Term) -> Bonus | None:
    """The bonus inside any form and schedule."""
    part: Any = term
    while part is not None and not isinstance(part, Bonus):
        part = getattr(part, "term", None) or getattr(part, "potential", None)
    return part


class AsTrained(Term):
    """`factor` times clones of a trained `term`, for any number of envs.

    The term's state has a row for each env of training. So each clone takes that many, and the last is
    filled up with rows that are marked as `resetting`, which leave no trace in a term.
    """

    def __init__(self, term: Term, factor: float = 1.0) -> None:
        self._trained, self._factor = term, factor

    def setup(self, context: Context) -> None:
        super().setup(context)
        width = self._trained.context.n_envs
        places = np.arange(-(-context.n_envs // width) * width).reshape(-1, width)
        self._env_ids, self._is_filler = np.minimum(places, context.n_envs - 1), places >= context.n_envs
        self._clones = [copy.deepcopy(self._trained) for _ in places]

    def reset(self, obs: Obs, starting: Flags) -> None:
        for clone, env_ids in zip(self._clones, self._env_ids, strict=True):
            clone.reset(take(obs, env_ids), starting[env_ids])

    def __call__(self, step: Step) -> Floats:
        rewards = [
            clone(replace(take_step(step, env_ids), resetting=is_filler if is_filler.any() else None))
            for clone, env_ids, is_filler in zip(self._clones, self._env_ids, self._is_filler, strict=True)
        ]
        if phis := [clone.phi for clone in self._clones if clone.phi is not None]:
            self.phi = self._factor * np.concatenate(phis)[: self.context.n_envs]
        return self._factor * np.concatenate(rewards)[: self.context.n_envs]
