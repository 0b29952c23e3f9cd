"""visits.npz: how often training was in each cell of the map, in each of a few stages."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from experiments.storage.run_folder import atomic
from shaping.step import Array, Floats

NAME = "visits.npz"
_MOST_CELLS, _LEAST_WIDTH = 63, 2.0**-20


def cell_widths(points: Floats) -> Floats:
    """Powers of two, so that a finer grid merges into it. Whole numbers get a cell each, if they are few."""
    span = np.ptp(points, axis=0)
    least = np.where(
        (points % 1 == 0).all(axis=0) & (span > 0), 1.0, _LEAST_WIDTH * abs(points).max(axis=0).clip(1)
    )
    return np.asarray(2 ** np.ceil(np.log2(np.maximum(span / _MOST_CELLS, least))))


@dataclass
class Visits:
    """A row for each cell that was visited in a stage."""

    steps: Array = field(default_factory=lambda: np.zeros(0, int))
    """The step at which the row's stage ended."""
    corners: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    """The cell's least x and y."""
    counts: Array = field(default_factory=lambda: np.zeros(0, int))
    widths: Floats = field(default_factory=lambda: np.zeros(2))
    position: str = ""
    """What x and y are."""
    level: int = -1
    """In a maze whose walls change, the seed of the one level on which they were counted."""

    def add(self, points: Floats, stage: int) -> None:
        if not len(points := points[np.isfinite(points).all(axis=1)]):
            return
        corners = np.vstack([self.corners, points])
        self.widths = np.maximum(self.widths, cell_widths(corners))
        cells = np.floor(corners / self.widths).astype(int)
        ends, stages = np.unique(np.r_[self.steps, stage], return_inverse=True)
        stages = np.r_[stages[:-1], np.full(len(points), stages[-1])]
        least, shape = cells.min(axis=0), (len(ends), *np.ptp(cells, axis=0) + 1)
        places = np.ravel_multi_index((stages, *(cells - least).T), shape)
        counts = np.bincount(places, np.r_[self.counts, np.ones(len(points))])
        stages, *cells_left = np.unravel_index(np.flatnonzero(counts), shape)
        self.steps, self.counts = ends[stages], counts[counts > 0].astype(int)
        self.corners = (np.column_stack(cells_left) + least) * self.widths

    def save(self, folder: Path) -> None:
        with atomic(folder / NAME) as file:
            np.savez_compressed(file, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / NAME).exists():
            return cls()
        with np.load(folder / NAME) as stored:
            return cls(**{name: array if array.ndim else array.item() for name, array in stored.items()})
