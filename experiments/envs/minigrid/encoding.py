"""What the agent can see on MiniGrid as bits, with nothing privileged: the policy's input, and `sights`."""

from collections.abc import Collection

import numpy as np

from experiments.envs.minigrid.rules import BOX, DOOR, FLOOR
from shaping.numba_cache import njit
from shaping.step import Array, Obs

# Empty or floor, wall, an open, closed or locked door, key, ball, box, goal, lava. Unseen is no bit.
_CLASSES = 10
_CLASS_OF = np.array([-1, 0, 1, 0, 2, 5, 6, 7, 8, 9])
_COLORS = 6
_FIRST_OBJECT = 2
SIGHTS = (3, _CLASSES - _FIRST_OBJECT)
MISSION = [7, 7, 7, 5, 5]  # Three colours and two objects, or none.


class Encoder:
    """`inputs` holds `view`, and any of `colors`, `direction` and `mission`."""

    def __init__(self, inputs: Collection[str], view_size: int) -> None:
        self._colors = "colors" in inputs
        self._parts: list[tuple[str, Array]] = []
        self.channels = _CLASSES + _COLORS * self._colors
        self.width = view_size**2 * self.channels
        for key, sizes in (("direction", [4]), ("mission", MISSION)):
            if key in inputs:
                self._parts.append((key, self.width + np.cumsum([0, *sizes[:-1]])))
                self.width += sum(sizes)

    def __call__(self, obs: Obs) -> Array:
        images = np.ascontiguousarray(obs["image"])
        bits = _view_bits(images.reshape(len(images), -1, 3), self._colors, self.width)
        for key, offsets in self._parts:
            _set_bits(bits, obs[key].reshape(len(bits), -1) + offsets)
        return bits


@njit(cache=True)
def _view_bits(cells: Array, colors: bool, width: int) -> Array:
    bits = np.zeros((len(cells), width), dtype=np.int8)
    stride = _CLASSES + _COLORS * colors
    for row in range(len(cells)):
        for place in range(cells.shape[1]):
            kind = cells[row, place, 0]
            bits[row, place * stride + max(_CLASS_OF[kind] + cells[row, place, 2], 0)] = kind != 0
            if colors and (DOOR <= kind <= BOX or kind == FLOOR):
                bits[row, place * stride + _CLASSES + cells[row, place, 1]] = 1
    return bits


@njit(cache=True)
def sights(images: Array) -> Array:
    """Which classes of object are in view, straight ahead, and in hand. Colours are left out."""
    n, size = images.shape[:2]
    bits = np.zeros((n, *SIGHTS), dtype=np.int8)
    for row in range(n):
        for x in range(size):
            for y in range(size):
                if images[row, x, y, 0] >= DOOR:
                    thing = _CLASS_OF[images[row, x, y, 0]] + images[row, x, y, 2] - _FIRST_OBJECT
                    bits[row, 2 if (x, y) == (size // 2, size - 1) else 0, thing] = 1
                    if (x, y) == (size // 2, size - 2):
                        bits[row, 1, thing] = 1
    return bits


@njit(cache=True)
def _set_bits(bits: Array, columns: Array) -> None:
    for row in range(len(bits)):
        for column in columns[row]:
            bits[row, column] = 1
