"""Numbers as colours."""

from typing import Any

import numpy as np
from PIL import Image

from shaping.arrays import as_numpy
from shaping.step import Array, Floats

VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
"""Five anchors of van der Walt and Smith's colour map."""


def coloured(shares: Floats, colours: Array = VIRIDIS) -> Array:
    places = np.linspace(0, 1, len(colours))
    return np.stack([np.interp(shares, places, channel) for channel in colours.T], -1).astype(np.uint8)


def as_image(value: Any) -> Array | None:
    """RGB bytes from a PIL image, from [height, width, 3], or from [height, width] as a heat map.

    None for anything else. Colours are bytes, or floats up to 1.
    """
    if isinstance(value, Image.Image):
        return np.asarray(value.convert("RGB"))
    shape = tuple(getattr(value, "shape", ()))
    if not (len(shape) == 2 or shape[2:] == (3,)) or np.prod(shape) < 2:
        return None
    numbers = as_numpy(value, float)
    known = numbers[np.isfinite(numbers)]
    if len(shape) == 3:
        factor = 1 if as_numpy(value).dtype.kind in "iu" else 255
        return np.asarray(np.nan_to_num(factor * numbers).clip(0, 255).astype(np.uint8))
    low, span = (known.min(), np.ptp(known)) if len(known) else (0, 0)
    pixels = coloured(np.nan_to_num((numbers - low) / (span or 1)))
    pixels[~np.isfinite(numbers)] = 255
    return pixels
