"""The parts that neural bonuses share: inputs, encoders, and scaling along time."""

import math

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import Tensor, nn

from shaping.step import Array, Floats, Obs
from shaping.terms.base import Context
from shaping.terms.intrinsic.inputs import Key, Selection, flat

_SMALLEST_IMAGE = 16  # Below this side, a grid of numbers goes to a dense network.


class Inputs:
    """Observations as network inputs. Real values are standardised and clipped at 5, as in RND."""

    def __init__(self, context: Context, key: Key) -> None:
        self._select = Selection(context, key)
        self._device = context.device
        self.spaces = parts = self._select.spaces
        shape = parts[0].shape or ()
        self.is_image = len(parts) == 1 and len(shape) == 3 and sorted(shape)[1] >= _SMALLEST_IMAGE
        self._channels_last = self.is_image and shape[2] < shape[0]
        self.shape = (sum(map(spaces.flatdim, parts)),)
        if self.is_image:
            self.shape = (shape[2], *shape[:2]) if self._channels_last else shape  # type: ignore[assignment]
        real = any(isinstance(space, spaces.Box) for space in parts)
        self._moments = RunningMeanStd(shape=self.shape) if real else None

    def rows(self, obs: Obs, learn: bool = False) -> Array:
        """The raw inputs. With `learn`, they also update the running mean and variance."""
        parts = self._select(obs)
        if self.is_image:
            rows = (np.moveaxis(parts[0], 3, 1) if self._channels_last else parts[0]).astype(np.float32)
        else:
            columns = list(map(flat, self._select.spaces, parts))
            rows = columns[0] if len(columns) == 1 else np.hstack(columns)
        if learn and self._moments is not None:
            self._moments.update(rows)
        return rows

    def tensor(self, rows: Array) -> Tensor:
        if self._moments is not None:
            rows = np.clip((rows - self._moments.mean) / np.sqrt(self._moments.var + 1e-8), -5, 5)
        return torch.as_tensor(rows, dtype=torch.float32, device=self._device)

    def encoder(self, width: int, features: int) -> nn.Sequential:
        if not self.is_image:
            return mlp(self.shape[0], width, features)
        layers: list[nn.Module] = []
        for channels in (self.shape[0], 16, 16):
            layers += [nn.Conv2d(channels, 16, kernel_size=3, stride=2, padding=1), nn.ELU()]
        size = nn.Sequential(*layers)(torch.zeros(1, *self.shape)).numel()
        return nn.Sequential(*layers, nn.Flatten(), *mlp(size, width, features))


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class ReturnScaler:
    """Divides bonuses by the spread of their discounted sum, taken along time in each env.

    The sum is scaled by 1 − γ, to the size of one step, so that `scale` means much the same for
    every γ. The root mean square stands for the spread, as it is above 0 from the first sample.
    """

    def __init__(self, n_envs: int, gamma: float) -> None:
        self.gamma = gamma
        self.returns = np.zeros(n_envs)
        self._weight = 0.0
        self._square = 0.0
        self._steps = 0

    def __call__(self, bonus: Floats) -> Floats:
        self.returns = self.gamma * self.returns + bonus
        self._weight = self.gamma * self._weight + 1
        self._steps += 1
        square = float(self.returns @ self.returns) / len(bonus) / self._weight**2
        self._square += (square - self._square) / self._steps
        return bonus / (math.sqrt(self._square) + 1e-12)
