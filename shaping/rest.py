"""For the files that `init` writes, which name this module."""

from collections.abc import Mapping

import numpy as np

from shaping.step import Floats, Step
from shaping.terms.base import Term


def beyond(step: Step, factors: Mapping[str, float], floor: float | None) -> Floats:
    """The simulator's own reward, less the sum of these keys of `info` at these factors. 0 on its `floor`."""
    own = step.base_reward + step.info.numbers("builtin_reward", 0.0)
    parts = np.array([factor * step.info.numbers(key, 0.0) for key, factor in factors.items()])
    rest = own - parts.sum(axis=0)
    is_explained = np.abs(rest) <= 1e-5 * np.abs(parts).sum(axis=0)
    return np.where(is_explained if floor is None else is_explained | np.isclose(own, floor), 0.0, rest)


def is_the_rest(term: Term) -> bool:
    """Whether the term is `beyond`, which is 0 wherever the other terms are the whole reward."""
    function = getattr(term, "fn", None)
    code = getattr(getattr(function, "func", function), "__code__", None)
    return code is not None and code == beyond.__code__
