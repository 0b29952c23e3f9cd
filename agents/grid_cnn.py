"""A convolutional network for a small grid that comes as a row of bits, as MiniGrid's view does."""

import torch
from gymnasium import Space, spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn


class GridCnn(BaseFeaturesExtractor):
    """Each of `frames` stacked frames has `frame_size` bits, and begins with a grid [side, side, channels].

    The grids go through `convolutions`. All other bits, such as the direction, join their output as they are.
    """

    _grid: Tensor
    _rest: Tensor

    def __init__(
        self, observation_space: Space[Tensor], side: int, channels: int, frame_size: int, frames: int = 1
    ) -> None:
        is_grid = torch.zeros(spaces.flatdim(observation_space), dtype=torch.bool)
        is_grid[: frames * frame_size].view(frames, -1)[:, : side * side * channels] = True
        super().__init__(observation_space, features_dim=1)
        self._shape = frames, side, side, channels
        self.register_buffer("_grid", is_grid.nonzero().flatten(), persistent=False)
        self.register_buffer("_rest", (~is_grid).nonzero().flatten(), persistent=False)
        self.layers = self.convolutions(frames * channels)
        self._features_dim = self(torch.zeros(1, len(is_grid))).shape[1]

    def convolutions(self, channels: int) -> nn.Module:
        """From [batch, channels, side, side]. A subclass may have others."""
        layers = [nn.Conv2d(size, 32, 3, stride=2, padding=1) for size in (channels, 32)]
        return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU())

    def forward(self, bits: Tensor) -> Tensor:
        grids = bits[:, self._grid].reshape(-1, *self._shape).movedim(-1, 2).flatten(1, 2)
        return torch.cat([self.layers(grids).flatten(1), bits[:, self._rest]], dim=1)
