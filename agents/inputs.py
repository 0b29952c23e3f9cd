"""Observations as the rows that a stock MLP receives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from gymnasium import Space, spaces

from agents import kernels
from agents.kernels import Array, F

Obs: TypeAlias = Any
"""A batch of observations: an array, or a dict of arrays."""


@dataclass(frozen=True, slots=True)
class Bits:
    """Some `rows` of a binary matrix, held as the columns of its ones."""

    columns: Array
    starts: Array
    rows: Array

    def __getitem__(self, index: Array | slice) -> "Bits":
        return Bits(self.columns, self.starts, self.rows[index])


def as_inputs(obs: Obs, space: Space[Any]) -> Array | Bits:
    """Observations as rows. Binary and one-hot ones become sparse, which makes the first layer cheap."""
    if isinstance(space, spaces.Box):
        return as_dense(obs, space)
    if isinstance(space, spaces.MultiBinary):
        rows = np.ascontiguousarray(obs).reshape(-1, math.prod(space.shape))
        if kernels.is_binary(rows):
            return Bits(*kernels.ones_of(rows), np.arange(len(rows)))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        hot = _hot_columns(obs, space)
        starts = np.arange(0, hot.size + 1, hot.shape[1])
        return Bits(hot.astype(np.uint32).ravel(), starts, np.arange(len(hot)))
    return as_dense(obs, space)


def as_dense(obs: Obs, space: Space[Any]) -> Array:
    if isinstance(space, (spaces.Box, spaces.MultiBinary)):
        return np.ascontiguousarray(obs, dtype=F).reshape(-1, math.prod(space.shape))
    if isinstance(space, spaces.Dict):
        return np.concatenate([as_dense(obs[key], part) for key, part in space.spaces.items()], axis=1)
    hot = _hot_columns(obs, space)
    rows = np.zeros((len(hot), spaces.flatdim(space)), dtype=F)
    np.put_along_axis(rows, hot, 1, axis=1)
    return rows


def _hot_columns(obs: Obs, space: Any) -> Array:
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(np.int64)
    indices = np.asarray(obs, dtype=np.int64).reshape(-1, len(sizes))
    if ((indices < 0) | (indices >= sizes)).any():  # The compiled code checks no bounds.
        raise RuntimeError(f"an observation lies outside its space, {space}, or below 0")
    columns: Array = indices + (sizes.cumsum() - sizes)
    return columns


def is_batch(obs: Obs, space: Space[Any]) -> bool:
    if isinstance(space, spaces.Dict):
        if not (isinstance(obs, dict) and obs.keys() == space.spaces.keys()):
            return False
        return all(is_batch(obs[key], part) for key, part in space.spaces.items())
    return isinstance(obs, np.ndarray) and obs.ndim > 0 and obs.shape[1:] == space.shape


def as_tensors(obs: Obs, device: torch.device) -> Obs:
    return each_part(lambda part: torch.as_tensor(part, device=device), obs)


def are_tensors(obs: Obs) -> bool:
    return isinstance(next(iter(obs.values())) if isinstance(obs, dict) else obs, torch.Tensor)


def as_arrays(obs: Obs) -> Obs:
    return each_part(lambda part: part.cpu().numpy(), obs) if are_tensors(obs) else obs


def each_part(function: Callable[[Any], Any], obs: Obs) -> Obs:
    return {key: function(part) for key, part in obs.items()} if isinstance(obs, dict) else function(obs)
