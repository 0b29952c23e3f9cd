"""Keep PPO's policy from settling on a hint before it has found the objective."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from agents.advice import Advice
from agents.kernels import Array

_INTEGRAL, _PROPORTIONAL, _MOST_INTEGRAL = 0.2, 0.5, 1.0  # For standardised advantages.
# In half-widths of an action's range. A cost from the range's end on would keep actions from saturating.
_FREE_REACH, _COST_OF_EXCESS = 2.0, 0.2


class ExplorationFloor:
    """A Gaussian's standard deviation is clamped. Otherwise feedback raises the entropy coefficient."""

    def __init__(self, integral: float) -> None:
        self.integral = integral

    @contextmanager
    def held(self, model: Any, advice: Advice) -> Iterator[None]:
        """Around an update."""
        if isinstance(model.action_space, spaces.Box):
            yield
            if advice.std_floor:
                with torch.no_grad():
                    model.policy.log_std.clamp_(min=model.policy.log_std_init + np.log(advice.std_floor))
            return
        buffer, own = model.rollout_buffer, model.ent_coef
        greatest = _greatest_entropy(model.action_space, getattr(buffer, "action_masks", None))
        shortfall = advice.entropy_floor + float(buffer.log_probs.mean()) / greatest if greatest else 0.0
        self.integral = min(max(self.integral + _INTEGRAL * shortfall, 0.0), _MOST_INTEGRAL)
        model.ent_coef = own + max(self.integral + _PROPORTIONAL * shortfall, 0.0)
        try:
            yield
        finally:
            model.ent_coef = own


def cost_of_excess(actions: Array, space: spaces.Space[Any]) -> Array | float:
    """Of [steps, envs, actions]. With a mean far beyond the range, all noise would be clipped away."""
    if not isinstance(space, spaces.Box):
        return 0.0
    low, high = space.low.ravel(), space.high.ravel()
    bounded = np.isfinite(low) & np.isfinite(high) & (low < high)
    low, high = low[bounded], high[bounded]
    excess = np.maximum(np.abs(2 * actions[..., bounded] - low - high) / (high - low) - _FREE_REACH, 0)
    cost: Array = _COST_OF_EXCESS * np.square(excess).sum(axis=-1)
    return cost


def _greatest_entropy(space: Any, masks: Array | None) -> float:
    if isinstance(space, spaces.MultiBinary):
        sizes = np.full(spaces.flatdim(space), 2)
    else:
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    legal = sizes if masks is None else np.add.reduceat(masks, sizes.cumsum() - sizes, axis=-1)
    return float(np.log(np.maximum(legal, 1)).sum(axis=-1).mean())
