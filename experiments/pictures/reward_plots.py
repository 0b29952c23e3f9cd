"""Rewards along an episode, as strips under each frame of its video."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shaping.step import Array

_HEIGHT, _TITLE, _MARGIN = 50, 17, 6
_FONT = ImageFont.load_default(12)
COLOURS = _BASE, _TERM, _FAINT, _NOW = "#1f2933", "#2166ac", "#c3cad3", "#d6604d"


class RewardPlots:
    """A strip for each name, on its own scale, with a faint line at zero. The first is the base reward."""

    def __init__(self, rewards: Mapping[str, Sequence[float]], width: int) -> None:
        self._rewards = {name: np.nan_to_num(values, posinf=0, neginf=0) for name, values in rewards.items()}
        self._image = Image.new("RGB", (width, _HEIGHT * len(rewards)), "white")
        self._xs = np.linspace(_MARGIN, width - _MARGIN, 1 + max(map(len, rewards.values()), default=0))
        draw = ImageDraw.Draw(self._image)
        for row, values in enumerate(self._rewards.values()):
            span = min(values.min(), 0), max(values.max(), 1e-12)
            *ys, zero = np.interp([*values, 0], span, ((row + 1) * _HEIGHT - 5, row * _HEIGHT + _TITLE))
            draw.line([_MARGIN, zero, width - _MARGIN, zero], _FAINT)
            corners = zip(np.repeat(self._xs, 2)[1:-1], np.repeat(ys, 2), strict=True)
            draw.line(list(corners), _TERM if row else _BASE)

    def at(self, step: int) -> Array:
        """With a mark at `step`, that step's reward, and the sum so far."""
        image = self._image.copy()
        draw = ImageDraw.Draw(image)
        for row, (name, values) in enumerate(self._rewards.items()):
            top, now = row * _HEIGHT, f"now {values[step - 1]:.3g}, " if step else ""
            figures = f"{now}sum {values[:step].sum():.4g}"
            room = image.width - 3 * _MARGIN - draw.textlength(figures, _FONT)
            while len(name) > 2 and draw.textlength(name, _FONT) > room:
                name = f"{name[:-2]}…"
            draw.text((_MARGIN, top), name, _TERM if row else _BASE, _FONT)
            draw.text((image.width - _MARGIN, top), figures, _BASE, _FONT, anchor="ra")
            draw.line([self._xs[step], top + _TITLE, self._xs[step], top + _HEIGHT - 5], _NOW)
        return np.asarray(image)
