"""The parts that neural bonuses share: inputs, encoders, and scaling along time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import Tensor, nn

from shaping.arrays import add_moments, is_tensor, like, namespace
from shaping.step import Array, Floats, Obs
from shaping.terms.base import Context
from shaping.terms.intrinsic.inputs import Key, Selection, flat

_SMALLEST_IMAGE = 16  # Below this side it is a grid, which by default goes to a dense network.
_SMALLEST_LARGE_IMAGE = 36
OF_MINIGRID: list[tuple[int, ...]] = [(32, 3, 2, 1), (32, 3, 2, 1), (128, 3, 2, 1)]
"""RIDE's convolutions, which NovelD took over."""


class Inputs:
    """Observations as network inputs. Real values are standardised and clipped at 5, as in RND.

    An image goes to the device as it is, often in bytes, and all work on it is done there.
    """

    _latest_frame = False

    def __init__(
        self, context: Context, key: Key, as_published: bool = False, latest_frame: bool = False
    ) -> None:
        """`as_published`, a grid counts as an image. `latest_frame` keeps one of a stack of large ones."""
        self._select = Selection(context, key)
        self._device = context.device
        self.spaces = parts = self._select.spaces
        shape = parts[0].shape or ()
        side = sorted(shape)[1] if len(parts) == 1 and len(shape) == 3 else 0
        self.is_grid = as_published and 0 < side < _SMALLEST_IMAGE
        self.is_large = as_published and side >= _SMALLEST_LARGE_IMAGE
        self.is_image = self.is_grid or side >= _SMALLEST_IMAGE
        self._channels_last = self.is_image and shape[2] < shape[0]
        self.shape = (sum(map(spaces.flatdim, parts)),)
        if self.is_image:
            channels, *sides = (shape[2], *shape[:2]) if self._channels_last else shape
            self._latest_frame = latest_frame and self.is_large and channels % 3 != 0
            self.shape = (1 if self._latest_frame else channels, *sides)  # type: ignore[assignment]
        real = any(isinstance(space, spaces.Box) for space in parts)
        self._moments = RunningMeanStd(shape=self.shape) if real else None

    def rows(self, obs: Obs) -> Array:
        """The raw inputs, of the kind that `obs` is. Images keep their type, with channels first."""
        parts = self._select(obs)
        xp = namespace(parts[0])
        if self.is_image:
            image = xp.moveaxis(parts[0], 3, 1) if self._channels_last else parts[0]
            return image[:, -1:] if self._latest_frame else image
        columns = list(map(flat, self._select.spaces, parts))
        return columns[0] if len(columns) == 1 else xp.concat(columns, axis=1)

    def sent(self, obs: Obs, learn: bool = False) -> Any:
        """New `rows` on the device, which on a CPU may be NumPy's. With `learn`, they enter the moments."""
        rows: Any = self.rows(obs)
        if self.is_image or is_tensor(rows) or self._device != "cpu":
            rows = torch.asarray(rows, device=self._device, copy=True)
        if learn and self._moments is not None:
            if is_tensor(rows):
                add_moments(self._moments, rows.float())
            else:
                self._moments.mean, self._moments.var = (
                    like(rows, self._moments.mean),
                    like(rows, self._moments.var),
                )
                self._moments.update(rows)
        return rows

    def tensor(self, rows: Any) -> Tensor:
        """From what was `sent`."""
        if self._moments is None:
            return torch.as_tensor(rows, dtype=torch.float32, device=self._device)
        mean, spread = like(rows, self._moments.mean), like(rows, self._moments.var + 1e-8) ** 0.5
        if is_tensor(rows):
            return (rows.float() - mean.float()).div_(spread.float()).clamp_(-5, 5)  # type: ignore[no-any-return]
        return torch.as_tensor(
            np.clip((rows - mean) / spread, -5, 5), dtype=torch.float32, device=self._device
        )

    def encoder(self, width: int, features: int) -> nn.Sequential:
        """A new network from observations to `features` numbers: an MLP, after convolutions on images."""
        if not self.is_image:
            return mlp(self.shape[0], width, features)
        layers, size = self.convolutions(OF_MINIGRID if self.is_grid else [(16, 3, 2, 1)] * 3, nn.ELU)
        return nn.Sequential(*layers, *mlp(size, width, features))

    def convolutions(
        self, shapes: list[tuple[int, ...]], activation: Callable[[], nn.Module]
    ) -> tuple[list[nn.Module], int]:
        """The layers, and the size of their flat output. A shape is channels, kernel, stride and padding."""
        layers, before = list[nn.Module](), self.shape[0]
        for channels, kernel, stride, padding in shapes:
            layers += [nn.Conv2d(before, channels, kernel, stride, padding), activation()]
            before = channels
        return [*layers, nn.Flatten()], nn.Sequential(*layers)(torch.zeros(1, *self.shape)).numel()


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
        self._square: Any = 0.0
        self._steps = 0

    def __call__(self, bonus: Floats) -> Floats:
        self.returns = self.gamma * like(bonus, self.returns) + bonus
        self._weight = self.gamma * self._weight + 1
        self._steps += 1
        square = self.returns @ self.returns / len(bonus) / self._weight**2
        before = like(bonus, self._square)
        self._square = before + (square - before) / self._steps
        scaled: Floats = bonus / (self._square**0.5 + 1e-12)
        return scaled
