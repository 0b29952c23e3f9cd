"""Find which numbers of a simulator's `info` add up to its reward."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shaping.step import Floats

_ROUNDING = 2e-6  # Many simulators give their reward in float32.
_MOST_TERMS = 40


@dataclass(frozen=True)
class Formula:
    """reward = max(floor, Σ factor · info[key])."""

    factors: dict[str, float]
    floor: float | None

    def explains(self, columns: Mapping[str, Floats], reward: Floats) -> bool:
        parts = np.array([factor * columns[key] for key, factor in self.factors.items()])
        total = parts.sum(axis=0) if self.floor is None else np.maximum(parts.sum(axis=0), self.floor)
        return bool((np.abs(total - reward) <= _ROUNDING * np.abs(parts).sum(axis=0)).all())


def formula_of(columns: Mapping[str, Floats], reward: Floats) -> Formula | None:
    """One that holds on every step. A key that merely repeats the reward is the last resort."""
    if not reward.any():
        return None
    repeats = [key for key, column in columns.items() if np.allclose(column, reward, _ROUNDING, 0)]
    others = {key: column for key, column in columns.items() if key not in repeats}
    return _fitted(others, reward) or (Formula({repeats[0]: 1.0}, None) if repeats else None)


def _fitted(columns: Mapping[str, Floats], reward: Floats) -> Formula | None:
    floors = [None, *[float(f"{reward.min():.6g}")] * int(np.count_nonzero(reward == reward.min()) > 1)]
    for guesses in _families, _regression:
        for floor in floors:
            free = slice(None) if floor is None else reward > reward.min()
            above = {key: column[free] for key, column in columns.items()}
            for factors in guesses(above, reward[free]) if len(reward[free]) else ():
                for digits in 5, 7:  # The shortest that is exact.
                    rounded = {key: float(f"{factor:.{digits}g}") for key, factor in factors.items()}
                    if (formula := Formula(rounded, floor)).explains(columns, reward):
                        return formula
    return None


def _families(columns: Mapping[str, Floats], reward: Floats) -> Iterator[dict[str, float]]:
    """Keys that begin or end alike, at one factor, the most first. That takes in those that were always 0."""
    families: dict[str, list[str]] = {}
    for key in columns:
        for cut in re.finditer("[._/]", key):
            for pattern in f"{key[: cut.end()]}*", f"*{key[cut.start() :]}":
                families.setdefault(pattern, []).append(key)
    for keys in sorted(families.values(), key=len, reverse=True):
        total = np.sum([columns[key] for key in keys], axis=0)
        if total.any():
            yield dict.fromkeys(keys, float(total @ reward / (total @ total)))


def _regression(columns: Mapping[str, Floats], reward: Floats) -> Iterator[dict[str, float]]:
    """Least squares on ever more keys, each the one that explains most of what is left."""
    keys = [key for key, column in columns.items() if column.any()]
    sizes = np.array([np.linalg.norm(columns[key]) for key in keys])
    table = np.array([columns[key] for key in keys]).T / sizes
    chosen: list[int] = []
    left = reward
    for _ in range(min(len(keys), _MOST_TERMS, len(reward) // 2)):
        chosen.append(int(np.abs(left @ table).argmax()))
        weights = np.linalg.lstsq(table[:, chosen], reward)[0]
        left = reward - table[:, chosen] @ weights
        needed = np.abs(weights) > _ROUNDING * np.linalg.norm(reward)
        if needed.any():
            yield {
                keys[at]: float(weight / sizes[at])
                for at, weight, keep in zip(chosen, weights, needed, strict=True)
                if keep
            }
