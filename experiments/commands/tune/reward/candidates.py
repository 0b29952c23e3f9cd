"""A candidate reward, and the ways to make another from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

SAFE_FORMS = ("anneal", "grm")
UNSHAPED = {"reward.objective_scale": 1.0, "reward.floor": None}
"""With no term, the objective is what is paid."""
STRIDE = 4.0
"""The factor by which a scale is raised, and the most by which a random change moves it."""


@dataclass(frozen=True)
class Weight:
    """How one term enters the reward. A potential has no form."""

    name: str
    scale: float
    form: str | None

    @property
    def is_safe(self) -> bool:
        """Whether it cannot change the objective for good, whatever it pays."""
        return not self.scale or self.form is None or self.form in SAFE_FORMS

    def __str__(self) -> str:
        return f"{self.scale:g}" + f" {self.form}" * (self.form not in (None, "raw")) if self.scale else "off"


@dataclass(frozen=True)
class Reward:
    weights: tuple[Weight, ...]

    @classmethod
    def written(cls, shaping: Mapping[str, Mapping[str, Any]]) -> "Reward":
        return cls(
            tuple(Weight(name, float(term["scale"]), term.get("form")) for name, term in shaping.items())
        )

    def __getitem__(self, name: str) -> Weight:
        return next(weight for weight in self.weights if weight.name == name)

    def __str__(self) -> str:
        return ", ".join(f"{weight.name} {weight}" for weight in self.weights)

    @property
    def paying(self) -> list[str]:
        return [weight.name for weight in self.weights if weight.scale]

    @property
    def unsafe(self) -> list[str]:
        return [weight.name for weight in self.weights if not weight.is_safe]

    def params(self) -> dict[str, Any]:
        scales: dict[str, Any] = {f"shaping.{each.name}.scale": each.scale for each in self.weights}
        scales |= {} if self.paying else UNSHAPED
        return scales | {f"shaping.{each.name}.form": each.form for each in self.weights if each.form}

    def with_weights(self, weights: Iterable[Weight]) -> "Reward":
        new = {weight.name: weight for weight in weights}
        return Reward(tuple(new.get(weight.name, weight) for weight in self.weights))

    def times(self, factor: float, *names: str) -> "Reward":
        """A new scale has three digits, for people to read."""
        return self.with_weights(
            replace(self[name], scale=float(f"{self[name].scale * factor:.3g}") or 0.0) for name in names
        )

    def without(self, *names: str) -> "Reward":
        return self.times(0, *names)

    def in_form(self, form: str, names: Iterable[str]) -> "Reward":
        return self.with_weights(replace(self[name], form=form) for name in names if self[name].form)

    def key(self) -> tuple[Weight, ...]:
        """Equal for two that pay the same."""
        return tuple(weight for weight in self.weights if weight.scale)


def combined(centre: Reward, better: Sequence[Reward]) -> list[Reward]:
    """All the changes of those that beat `centre` at once, and then half as far again.

    Where two disagree on a term, the one that changed fewer is the better witness, and then the earlier.
    """
    changes = [[each for each in reward.weights if each != centre[each.name]] for reward in better]
    both = further = centre.with_weights(chain(*sorted(changes, key=len)[::-1]))
    for name in set(centre.paying) & set(both.paying):
        further = further.times(abs(both[name].scale / centre[name].scale) ** 0.5, name)
    return [both, further]


def mutants(parents: Sequence[Reward], written: Reward, rng: np.random.Generator) -> Iterator[Reward]:
    """Random changes to about two terms at a time. The earlier a parent, the more often it is taken."""
    odds = 0.5 ** np.arange(len(parents))
    for _ in range(1000):
        child = parents[rng.choice(len(parents), p=odds / odds.sum())]
        for weight in child.weights:
            if rng.random() > 2 / max(len(child.weights), 3):
                continue
            choice, factor = rng.random(), STRIDE ** (rng.choice([-1, 1]) * rng.uniform(0.4, 1))
            first = written[weight.name]
            if not weight.scale:
                if choice < 0.3:
                    child = child.with_weights([replace(weight, scale=first.scale or 1.0)])
                    child = child.times(factor, weight.name)
            elif choice < 0.2:
                child = child.without(weight.name)
            elif choice < 0.35 and first.form:
                child = child.in_form(str(rng.choice([first.form, *SAFE_FORMS])), [weight.name])
            else:
                child = child.times(factor, weight.name)
        yield child
