"""An environment may forbid actions, with the method `action_masks()` of sb3-contrib."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def masks_of(env: gym.Env[Any, Any]) -> Any:
    """A flag for each choice that is allowed now; None if the environment has no masks."""
    if not env.has_wrapper_attr("action_masks"):
        return None
    masks = env.get_wrapper_attr("action_masks")()
    return None if masks is None else np.array(masks, bool).ravel()


def allowed(space: gym.Space[Any], masks: Any, action: Any) -> Any:
    """For a policy that knows nothing of masks: each forbidden choice stands for one that is allowed."""
    if masks is None:
        return action
    sizes = getattr(space, "nvec", [space.n] if isinstance(space, spaces.Discrete) else [2] * np.size(action))
    choices = np.array(action).ravel()
    for index, mask in enumerate(np.split(masks, np.cumsum(sizes)[:-1])):
        if not mask[choices[index]] and mask.any():
            choices[index] = np.flatnonzero(mask)[choices[index] % mask.sum()]
    return choices.reshape(np.shape(action))[()]
