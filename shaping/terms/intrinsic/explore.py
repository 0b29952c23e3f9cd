"""A bonus for being far, in steps, from everywhere that the episode has been."""

import math

import numpy as np
import torch
from gymnasium import spaces
from scipy.sparse import csr_array
from torch.nn.functional import adaptive_avg_pool2d

from shaping.history import Bonus
from shaping.numba_cache import njit
from shaping.step import Array, Flags, Floats, Obs, Step
from shaping.terms.base import Context, require
from shaping.terms.intrinsic.inputs import Key
from shaping.terms.intrinsic.metric import SlowMetric
from shaping.terms.intrinsic.networks import Inputs

_WIDEST, _MOST_REMEMBERED = 1024, 4096
_FIRST_FIT, _MOST_BETWEEN_FITS, _AVERAGED = 4, 32_768, 8192  # steps
_STRETCH_EVERY = 3
_SAME = 1e-3  # A state as near as this to a remembered one is that state.


class Explore(Bonus):
    """B is the distance from s′ to the nearest state of its episode, less its mean and over its spread.

    That rule is ETD's (Jiang et al. 2025). The distance is a `SlowMetric` of `features` directions, which
    takes no network. Each env remembers `memory` states, and then replaces them at random.
    """

    def __init__(self, scale: float = 1.0, key: Key = None, features: int = 32, memory: int = 256) -> None:
        for name, size, most in ("features", features, _WIDEST), ("memory", memory, _MOST_REMEMBERED):
            require(1 <= size <= most, f"{name} must be between 1 and {most:,}, not {size:,}")
        super().__init__(scale)
        self.key = key
        self.features = features
        self.memory = memory

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._read = _Rows(context, self.key)
        self._metric = SlowMetric(self._read.width, self.features)
        self._last = np.zeros((context.n_envs, self._read.width), self._read.dtype)
        self._rows = np.zeros((context.n_envs, self.memory, self._read.width), self._read.dtype)
        self._points = np.zeros((context.n_envs, self.memory, self._metric.directions.shape[1]), np.float32)
        self._stored = np.zeros(context.n_envs, np.int64)
        self._calls, self._steps, self._next_fit = 0, 0, _FIRST_FIT
        self._mean = self._square = 0.0

    def reset(self, obs: Obs, starting: Flags) -> None:
        self._last[starting] = self._rows[starting, 0] = rows = self._read(obs)[starting]
        self._points[starting, 0] = rows @ self._metric.directions
        self._stored[starting] = 1

    def signal(self, step: Step) -> Floats:
        rows, real = self._read(step.next_obs), slice(None) if step.resetting is None else ~step.resetting
        if rows.dtype == np.float32 and not np.isfinite(rows).all():
            return np.full(len(rows), np.nan)  # The wrapper names the step.
        self._learn(rows, real)
        points, draws = rows @ self._metric.directions, self.context.rng.random(len(rows))
        distances = _visit(self._rows, self._points, self._stored, rows, points, draws)
        counted = distances[real]
        rate = min(1.0, len(counted) / min(self._steps, _AVERAGED))
        self._mean += rate * (float(counted.mean()) - self._mean)
        self._square += rate * (float(counted @ counted) / len(counted) - self._square)
        return (distances - self._mean) / (math.sqrt(max(self._square - self._mean**2, 0)) + _SAME)

    def _learn(self, rows: Array, real: slice | Flags) -> None:
        self._metric.add_steps(self._last[real], rows[real])
        if self._calls % _STRETCH_EVERY == 0:
            slots = self.context.rng.integers(np.maximum(self._stored, 1))
            self._metric.add_stretches(self._rows[np.arange(len(rows)), slots][real], rows[real])
        self._last, self._calls, self._steps = rows, self._calls + 1, self._steps + len(rows[real])
        if self._steps >= self._next_fit:
            self._next_fit = self._steps + min(self._steps, _MOST_BETWEEN_FITS)
            self._metric.fit()
            for copy, count in enumerate(self._stored):
                self._points[copy, :count] = self._rows[copy, :count] @ self._metric.directions

    def metrics(self) -> dict[str, float]:
        return {"mean_distance": self._mean}


class _Rows:
    """Observations as rows of at most 1,024 numbers. An image is shrunk, and other entries are pooled."""

    def __init__(self, context: Context, key: Key) -> None:
        self._inputs, self._pooling = Inputs(context, key), None
        shape = self._inputs.shape
        self._side = max(1, min(16, math.isqrt(_WIDEST // shape[0])))
        self.width = shape[0] * self._side**2 if self._inputs.is_image else shape[0]
        bits = not any(isinstance(space, spaces.Box) for space in self._inputs.spaces)
        self.dtype = np.int8 if bits and self.width <= _WIDEST else np.float32
        if self.width > _WIDEST:
            signs, pools = (
                context.rng.choice([-1, 1], self.width),
                context.rng.integers(_WIDEST, size=self.width),
            )
            self._pooling = csr_array((signs, (np.arange(self.width), pools)), (self.width, _WIDEST))
            self.width = _WIDEST

    def __call__(self, obs: Obs) -> Array:
        rows = self._inputs.rows(obs).astype(np.float32, copy=False)
        if self._inputs.is_image:
            rows = adaptive_avg_pool2d(torch.from_numpy(rows), self._side).flatten(1).numpy()
        return np.ascontiguousarray(rows if self._pooling is None else rows @ self._pooling, self.dtype)


@njit(cache=True, fastmath=True)
def _visit(known: Array, places: Array, stored: Array, rows: Array, points: Array, draws: Array) -> Floats:
    """The distance from each of `points` to the nearest of its env's `places`, which it then joins."""
    distances = np.empty(len(rows))
    for copy in range(len(rows)):
        least = np.float32(1e30)
        for slot in range(stored[copy]):
            square = np.float32(0)
            for axis in range(places.shape[2]):
                square += (places[copy, slot, axis] - points[copy, axis]) ** 2
            least = min(least, square)
        distances[copy] = np.sqrt(least)
        if distances[copy] > _SAME:
            slot = stored[copy] if stored[copy] < places.shape[1] else int(draws[copy] * places.shape[1])
            known[copy, slot], places[copy, slot] = rows[copy], points[copy]
            stored[copy] = max(stored[copy], slot + 1)
    return distances
