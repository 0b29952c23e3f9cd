"""A policy of the user's as a `Policy`: a Stable-Baselines3 model, or a function."""

import warnings
from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecTransposeImage

from shaping.arrays import as_numpy
from shaping.envs.masks import allowed
from shaping.rollout import Act, Policy
from shaping.step import Array, Obs, batch_size, copy_obs
from shaping.terms.base import ShapingError, require


class Misfit(ShapingError):
    """A policy does not fit the simulator."""


def policy_of(
    policy: Any, observed: Space[Any], actions: Space[Any], name: str, greedy: bool = True
) -> Policy:
    """`policy` is a model, a pair of a model and its `VecNormalize`, or a function of a batch."""
    model, normalizer = policy if isinstance(policy, tuple) and len(policy) == 2 else (policy, None)
    if not hasattr(model, "predict"):
        require(callable(policy), f"{name} must be a model or a function, not {type(policy).__name__}")
        return lambda seeds: (
            lambda obs, masks: _checked(policy(copy_obs(obs)), batch_size(obs), masks, actions, name)
        )
    normalizer = normalizer or getattr(model, "_vec_normalize_env", None)
    own = model.action_space
    if not (_fits(model.observation_space, observed) and _fits(own, actions) and _same_bounds(own, actions)):
        raise Misfit(
            f"{name} observes {model.observation_space} and acts in {model.action_space}, but the simulator "
            f"shows {observed} and takes {actions}"
        )
    if normalizer is not None and not _fits(normalizer.observation_space, observed):
        raise Misfit(f"{name} has statistics of {normalizer.observation_space}, not of {observed}")
    knows_masks = "action_masks" in signature(model.predict).parameters

    def begin(seeds: Sequence[int]) -> Act:
        memory = None

        def act(obs: Obs, masks: Array | None) -> Array:
            nonlocal memory
            seen = normalizer.normalize_obs(obs) if normalizer else obs
            told = {"action_masks": masks} if knows_masks else {}
            chosen, memory = model.predict(seen, memory, deterministic=greedy, **told)
            return _checked(chosen, len(seeds), masks, actions, name)

        return act

    return begin


def _fits(trained: Space[Any], given: Space[Any]) -> bool:
    if isinstance(trained, spaces.Dict) and isinstance(given, spaces.Dict):
        return trained.keys() == given.keys() and all(_fits(trained[key], given[key]) for key in given)
    if isinstance(trained, spaces.Box) and isinstance(given, spaces.Box):
        turned = VecTransposeImage.transpose_space(given, "any") if is_image_space(given) else given
        return trained.shape in (given.shape, turned.shape)
    sizes = (np.ravel(getattr(space, "nvec", getattr(space, "n", 0))).tolist() for space in (trained, given))
    return type(trained) is type(given) and next(sizes) == next(sizes)


def _same_bounds(trained: Any, given: Any) -> bool:
    """A learner needs bounds of its own where the simulator has none."""
    if not (isinstance(given, spaces.Box) and given.is_bounded()):
        return True
    return np.allclose(trained.low, given.low) and np.allclose(trained.high, given.high)


def _checked(chosen: Any, n: int, masks: Array | None, space: Any, name: str) -> Array:
    """Within the action space, as a learner's actions are clipped to it."""
    chosen = as_numpy(chosen)
    shape = (n, *space.shape)
    if chosen.dtype.kind not in "biuf" or np.squeeze(chosen).shape != np.squeeze(np.empty(shape)).shape:
        raise Misfit(
            f"{name} must return an action in {space} for each of {n} observations, so the shape {shape}, "
            f"and gave {chosen.shape}"
        )
    chosen = chosen.reshape(shape)
    if not np.isfinite(chosen).all():
        raise Misfit(f"{name} gave an action that is not finite")
    if isinstance(space, spaces.Box):
        chosen = chosen.clip(space.low, space.high)
        return np.asarray(chosen if space.dtype.kind == "f" else np.rint(chosen), space.dtype)
    whole = chosen.astype(space.dtype)
    if not ((whole == chosen).all() and all(map(space.contains, whole))):
        raise Misfit(f"{name} gave the actions {chosen.tolist()!s:.60}, and the simulator takes {space}")
    rows = whole if masks is None else [allowed(space, *pair) for pair in zip(masks, whole, strict=True)]
    obeyed = np.array(rows)
    if (obeyed != whole).any():
        warnings.warn(
            f"{name} chose forbidden actions, and allowed ones were played in their place", stacklevel=1
        )
    return obeyed
