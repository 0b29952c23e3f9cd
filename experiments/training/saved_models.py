"""Open a Stable-Baselines3 .zip with the normaliser that it was trained under, or refuse it."""

import pickle
from collections.abc import Callable
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from scipy.spatial.distance import cdist
from stable_baselines3.common.save_util import load_from_zip_file

from experiments.envs.contract import parts_of
from experiments.errors import BadInput
from experiments.settings.user_code import blamed_on
from shaping.step import Array, Obs

# The algorithm that opens each family of policies, by a word of their module's name.
_ALGORITHMS = {
    "recurrent": "sb3_contrib:RecurrentPPO",
    "maskable": "sb3_contrib:MaskablePPO",
    **{name.lower(): f"sb3_contrib:{name}" for name in ("QRDQN", "TQC", "CrossQ", "ARS")},
    **{name.lower(): f"stable_baselines3:{name}" for name in ("SAC", "TD3")},
    "dqn": "agents:DQN",
}
_NO_REPLAY: dict[str, Any] = {"buffer_size": 1, "replay_buffer_class": None, "replay_buffer_kwargs": {}}
_NONE = "none"
_NEIGHBOURS, _MARGIN, _SLACK = 30, 3, 0.25

Play = Callable[[], tuple[list[Obs], list[Obs], list[Obs]]]
"""Observations of random play, as the policy sees them: before each step, after it, and at starts."""


def run_of(archive: Path) -> Path | None:
    """The folder of the run whose own model this is."""
    is_own = archive.name == "model.zip" and archive.with_name("result.json").is_file()
    return archive.parent if is_own and archive.with_name("config.yaml").is_file() else None


def opened(archive: Path, statistics: str | None, key: str, play: Play) -> tuple[Any, Any]:
    """The model and its normaliser. It only has to act, so any algorithm with its kind of policy opens it."""
    pickled = Path(statistics).expanduser() if statistics and statistics != _NONE else None
    if statistics == ".pkl":
        pickled = archive.with_suffix(".pkl")
    elif not statistics and (run := run_of(archive)) and (run / "normalizer.pkl").is_file():
        pickled = run / "normalizer.pkl"
    for path in filter(None, (archive, pickled)):
        if not path.is_file():
            raise BadInput(f"{key}: there is no file {path}")
    with blamed_on(f"{key}={archive}", "loading it as a Stable-Baselines3 model"):
        data: Any = load_from_zip_file(archive, device="cpu")[0]
        homes = (word for kind in data["policy_class"].__mro__ for word in kind.__module__.split("."))
        algorithm = next(
            (_ALGORITHMS[home] for home in homes if home in _ALGORITHMS), "stable_baselines3:PPO"
        )
        library, name = algorithm.split(":")
        model = getattr(import_module(library), name).load(archive, device="cpu", custom_objects=_NO_REPLAY)
    if pickled is None:
        if not (statistics or run_of(archive)) and _saw_other_numbers(data, play):
            raise BadInput(
                f"{key}: {archive} seems to have been trained under VecNormalize. Name its file too, as "
                f"{archive}+FILE.pkl. If it had none, write {archive}+{_NONE}"
            )
        return model, None
    with blamed_on(f"{key}={pickled}", "loading it as a VecNormalize"):
        normalizer = pickle.loads(pickled.read_bytes())
    if not hasattr(normalizer, "normalize_obs"):
        raise BadInput(f"{key}: {pickled} holds a {type(normalizer).__name__}, and no VecNormalize")
    return model, normalizer


def _saw_other_numbers(data: dict[str, Any], play: Play) -> bool:
    """A model keeps its last observation. Under VecNormalize it keeps the simulator's own beside that.

    With no VecNormalize, an off-policy model keeps the observation of the step before in that place. So
    the two must then look like one step of the simulator.
    """
    space, original, seen = data["observation_space"], data.get("_last_original_obs"), data.get("_last_obs")
    if original is None or seen is None:
        return False
    is_off_policy = "buffer_size" in data
    if [part.dtype for part in _boxes(space, original)] != [part.dtype for part in _boxes(space, seen)]:
        return True
    original, seen = _numbers(space, [original]), _numbers(space, [seen])
    if np.array_equal(original, seen):
        return False
    if not is_off_policy:
        return True
    if _is_in_bounds(space, data["_last_original_obs"]) and not _is_in_bounds(space, data["_last_obs"]):
        return True
    before, after, starts = (_numbers(space, batches) for batches in play())
    if before.shape[1] != seen.shape[1]:  # It does not fit the task at all, which is reported next.
        return False
    unit = np.vstack([before, after]).std(axis=0) + 1e-9
    return not all(
        _is_a_step(old / unit, new / unit, before / unit, after / unit)
        or _is_among(new / unit, starts / unit)
        for old, new in islice(zip(original, seen, strict=True), _NEIGHBOURS)
    )


def _is_in_bounds(space: Any, obs: Obs) -> bool:
    boxes = [part for part in parts_of(space) if isinstance(part, spaces.Box)]
    return all(
        ((box.low <= part) & (part <= box.high)).all()
        for box, part in zip(boxes, _boxes(space, obs), strict=True)
    )


def _boxes(space: Any, obs: Obs) -> list[Array]:
    """The parts that VecNormalize may have changed."""
    parts = [obs[key] for key in space] if isinstance(space, spaces.Dict) else [obs]
    return [part for part, of in zip(parts, parts_of(space), strict=True) if isinstance(of, spaces.Box)]


def _numbers(space: Any, batches: list[Obs]) -> Array:
    """[observations, numbers], of images an even sample."""
    rows = [
        [part.reshape(len(part), -1) for part in _boxes(space, obs)] or [np.zeros((1, 0))] for obs in batches
    ]
    return np.vstack(
        [np.hstack([part[:, :: 1 + part.shape[1] // 1000] for part in parts]) for parts in rows]
    ).astype(float)


def _is_a_step(old: Array, new: Array, before: Array, after: Array) -> bool:
    """Whether it is like the steps of random play from the states nearest to `old`.

    The further those are from `old`, the less they say.
    """
    distances = np.linalg.norm(before - old, axis=1)
    nearest = distances.argsort()[:_NEIGHBOURS]
    steps = (after - before)[nearest]
    allowed = np.ptp(steps, axis=0) + np.linalg.norm(steps, axis=1).max() * (_SLACK + distances[nearest[0]])
    return bool((np.abs(new - old - steps.mean(axis=0)) <= allowed).all())


def _is_among(new: Array, starts: Array) -> bool:
    """Whether it is as near to one of the `starts` as these are to each other, and on their surface.

    Starts often fill only a surface, such as the circle of a cosine and a sine. The nearest ones span it.
    """
    gaps = cdist(starts, starts) + np.diag(np.full(len(starts), np.inf))
    if np.linalg.norm(starts - new, axis=1).min() > gaps.min(axis=1).max():
        return False
    own = [_off_the_surface(starts[at], np.delete(starts, at, axis=0)) for at in range(len(starts))]
    return _off_the_surface(new, starts) <= _MARGIN * max(own) + 1e-6


def _off_the_surface(point: Array, others: Array) -> float:
    """Its distance from the nearest of the `others`, in the direction in which these spread least."""
    near = others[np.linalg.norm(others - point, axis=1).argsort()[: 3 * len(point)]]
    thinnest = np.linalg.svd(near - near.mean(axis=0), full_matrices=False)[2][-1]
    return float(abs((point - near.mean(axis=0)) @ thinnest))
