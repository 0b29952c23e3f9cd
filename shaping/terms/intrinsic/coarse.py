"""Cells for wide observations, where bins would make every step new."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd

from shaping.step import Array, Flags
from shaping.terms.base import Context
from shaping.terms.intrinsic.inputs import flat, joined

_PLANES = 62
_FIRST_PLANES = 8.0
_WARM_UP = 2000  # After so many steps, every sixteenth is enough to keep the mean and variance.


class CoarseCells:
    """A cell says on which side of each of some random planes the standardised observation lies.

    Planes are added or dropped between episodes until about `share` of the steps reach a cell that is new
    to their episode.
    """

    def __init__(self, parts: Sequence[Space[Any]], share: float, context: Context) -> None:
        width = sum(map(spaces.flatdim, parts))
        self._parts, self._share = parts, share
        self._moments = RunningMeanStd(shape=(width,))
        self._normals = (context.rng.normal(size=(width, _PLANES)) / np.sqrt(width)).astype(np.float32)
        self._offsets = context.rng.normal(size=_PLANES)
        self._planes, self._rate = _FIRST_PLANES, min(0.01, 1 / (context.horizon or 1000))
        self._in_use = np.zeros((context.n_envs, _PLANES), dtype=bool)
        self._steps = 0

    def reset(self, starting: Flags) -> None:
        self._in_use[starting] = np.arange(_PLANES) < round(self._planes)

    def __call__(self, parts: Sequence[Array]) -> Array:
        rows = np.hstack(list(map(flat, self._parts, parts)))
        if self._steps < _WARM_UP or self._steps % 16 == 0:
            self._moments.update(rows)
        standard = (rows - self._moments.mean) / np.sqrt(self._moments.var + 1e-8)
        sides = (standard.astype(np.float32) @ self._normals > self._offsets) & self._in_use
        return joined(np.zeros(len(rows), np.uint64), sides @ (1 << np.arange(_PLANES)))

    def adapt(self, new: Flags) -> None:
        share, self._steps = float(new.mean()), self._steps + 1
        self._planes = min(max(self._planes * (1 + self._rate * (self._share - share)), 1), _PLANES)
