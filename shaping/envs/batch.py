"""A vectorized simulator, stepped in one way whatever its autoreset mode and its kind of arrays."""

import copy
import warnings
from collections.abc import Mapping
from types import MethodType
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from shaping.arrays import as_numpy, is_tensor, like, namespace, where_rows
from shaping.envs.columns import Columns
from shaping.envs.masks import allowed
from shaping.errors import ShapingError
from shaping.step import Array, Flags, Floats, Obs, copy_obs, each, first_part, put, stack, take
from shaping.terms.base import require

_FINAL_OBS = ("final_obs", "final_observation")
_NUMBERS = (int, float, np.number, np.ndarray)
_LONGEST_EPISODE = 10_000
_SEEDS = 2**31 - 2**15  # Env i may add i to the seed, and native code takes 31 bits.


def mode_of(envs: VectorEnv[Any, Any, Any]) -> AutoresetMode | None:
    """The attribute comes first, since several vector environments may share one dict of metadata."""
    mode = getattr(envs.unwrapped, "autoreset_mode", None) or envs.metadata.get("autoreset_mode")
    return mode and AutoresetMode(mode)


def keep_fractions(envs: VectorEnv[Any, Any, Any]) -> None:
    """Gymnasium gives a key of `info` the type of the first env's value, which cuts the others' 0.8 to 0."""
    inner: Any = envs.unwrapped
    if isinstance(inner, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
        inner._add_info = MethodType(_add_info, inner)  # type: ignore[method-assign]


def _add_info(envs: Any, gathered: dict[str, Any], info: dict[str, Any], index: int) -> Any:
    for key, value in info.items():
        column = gathered.get(key)
        if isinstance(column, np.ndarray) and column.dtype.kind in "biu" and isinstance(value, _NUMBERS):
            gathered[key] = column.astype(np.result_type(column, np.asarray(value)), copy=False)
    return type(envs)._add_info(envs, gathered, info, index)


def _final_obs_key(infos: Mapping[str, Any]) -> str | None:
    return next((key for key in _FINAL_OBS if infos.get(key) is not None), None)


def restore_final_obs(obs: Obs, infos: Mapping[str, Any], replaced: Flags) -> bool:
    """Put back the observations that a reset in the same step `replaced`. False if `infos` lacks them."""
    if not replaced.any():
        return True
    key = _final_obs_key(infos)
    if key is None or (f"_{key}" in infos and not as_numpy(infos[f"_{key}"], bool)[replaced].all()):
        return False
    final = infos[key]
    if isinstance(final, list) or str(getattr(final, "dtype", "")) == "object":  # One for each env.
        rows = stack([each(as_numpy, final[index]) for index in np.flatnonzero(replaced)])
    else:  # A whole batch, or only the rows that ended.
        rows = each(
            lambda _, rows: rows[replaced] if len(rows) == len(replaced) else rows, obs, each(as_numpy, final)
        )
    put(obs, replaced, each(lambda part, new: like(part, new.reshape(-1, *part.shape[1:])), obs, rows))
    return True


def with_whole_final_obs(obs: Obs, infos: Mapping[str, Any], ended: Any) -> Obs | None:
    """The observations that a step of tensors led to, if `infos` gives them with no need to read a flag."""
    key = _final_obs_key(infos)
    if key is None or "final_info" in infos or f"_{key}" in infos or not is_tensor(ended):
        return None
    final = infos[key]
    part = first_part(dict(final) if hasattr(final, "keys") else final)
    if not is_tensor(part) or len(part) != len(ended):
        return None
    return each(lambda now, last: where_rows(ended, last.reshape(now.shape).to(now.dtype), now), obs, final)


def info_of(infos: Mapping[str, Any], replaced: Flags, native: bool = False) -> Columns:
    """That of the step itself. For envs that were reset at once, Gymnasium moves it to `final_info`."""
    own = {
        key: info for key, info in infos.items() if str(key).lstrip("_") not in (*_FINAL_OBS, "final_info")
    }
    info, final = Columns.of(own, len(replaced), native=native), infos.get("final_info")
    if final is None or not replaced.any():
        return info
    require(isinstance(final, Mapping), 'info["final_info"] must be a dict with an array for each key')
    # What an outer wrapper adds, with no mask, is of the step too.
    added = {key for key in own if key not in final and f"_{key}" not in own}
    return info.with_rows_of(Columns.of(final, len(replaced), native=native), replaced, added)


class BatchStep(NamedTuple):
    obs: Obs
    """To act on next."""
    reward: Floats
    next_obs: Obs
    terminated: Flags
    truncated: Flags
    info: Columns
    done: Flags
    starting: Flags
    resetting: Flags | None
    lacks_final_obs: bool


class Batch:
    """Hands out new arrays, of the shapes that the spaces declare, with every ended env reset.

    They are NumPy's, unless it is `native`: all that a simulator of tensors gives then stays on its device.
    The host reads the flags, unless that resets in the same step and gives a whole batch as `final_obs`.
    Only a simulator that resets by itself, a step late, leaves an env `resetting` for one step.
    """

    def __init__(self, envs: Any, n: int | None = None, native: bool = False) -> None:
        kind = type(envs).__name__
        require(
            isinstance(envs, VectorEnv), f"it must return a gymnasium.vector.VectorEnv, and gave a {kind}"
        )
        require(n in (None, envs.num_envs), f"it was asked for {n} envs, and made {envs.num_envs}")
        keep_fractions(envs)
        self.envs, self.n, self._mode = envs, envs.num_envs, mode_of(envs)
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        self.render_mode = envs.render_mode
        self._lacks_final_obs, self._native = False, native
        self._device: Any = None

    def horizon(self) -> int | None:
        limit = getattr(getattr(self.envs, "spec", None), "max_episode_steps", None)
        return limit or getattr(self.envs.unwrapped, "max_episode_steps", None)

    def device(self) -> str:
        """That of the observations of the last reset."""
        return str(self._device or "cpu")

    def has_tensors(self) -> bool:
        return self._device is not None

    def resets_late(self) -> bool:
        return self._mode in (None, AutoresetMode.NEXT_STEP)

    def lacks_final_obs(self) -> bool:
        """Unless random play shows that an episode's last observation is given."""
        if self._mode not in (None, AutoresetMode.SAME_STEP):
            return False
        space = copy.deepcopy(self.action_space)
        space.seed(0)
        self.reset(0)
        for _ in range(_LONGEST_EPISODE):
            action, masks = space.sample(), self.action_masks()
            action = action if masks is None else allowed(space, masks[0], action)
            if self.step(np.array([action] * self.n)).done.any():
                return self._lacks_final_obs
        return True

    def reset(self, seed: int | None = None) -> tuple[Obs, dict[str, Any]]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*seeds are fixed")
                first = self.envs.reset(seed=seed and seed % _SEEDS)
        except (TypeError, ValueError, NotImplementedError, RuntimeError, AssertionError):
            first = self.envs.reset()  # It may take no seed but the one that it was made with.
        require(
            isinstance(first, tuple) and len(first) == 2, f"reset must give obs and info, not {first!r:.60}"
        )
        part = next(iter(first[0].values())) if isinstance(first[0], Mapping) else first[0]
        self._device = part.device if is_tensor(part) else None
        self._obs, self._waiting = self._read(first[0], self.observation_space), np.zeros(self.n, bool)
        return copy_obs(self._obs), {}

    def step(self, actions: Array) -> BatchStep:
        obs, rewards, terminated, truncated, infos = self._step(actions)
        if not is_tensor(rewards):
            return self._on_host(
                obs, rewards, like(rewards, terminated), like(rewards, truncated), infos, actions
            )
        ended = like(rewards, terminated | truncated)
        is_at_once = self._mode == AutoresetMode.SAME_STEP
        if is_at_once and (next_obs := with_whole_final_obs(obs, infos, ended)) is not None:
            terminated, self._obs, info = like(rewards, terminated), obs, info_of(infos, ended, native=True)
            flags = terminated, ended ^ terminated
            return BatchStep(obs, rewards, next_obs, *flags, info, ended, ended, None, self._lacks_final_obs)
        moved = self._on_host(obs, rewards, as_numpy(terminated), as_numpy(truncated), infos, actions)
        names = "terminated", "truncated", "done", "starting"
        return moved._replace(**{name: like(rewards, getattr(moved, name)) for name in names})

    def _on_host(
        self, obs: Obs, rewards: Floats, terminated: Flags, truncated: Flags, infos: Any, actions: Array
    ) -> BatchStep:
        resetting = self._waiting if self._waiting.any() else None
        if resetting is not None:
            self._check_dead_step(rewards, resetting)
            rewards[resetting], terminated[resetting], truncated[resetting] = 0, False, False
        ended, next_obs = terminated | truncated, obs
        if self._mode is None and ended.any() and any(key in infos for key in _FINAL_OBS):
            self._mode = AutoresetMode.SAME_STEP
        info = info_of(infos, ended & (self._mode == AutoresetMode.SAME_STEP), self._native)
        if ended.any():
            obs, next_obs = self._after_an_end(obs, infos, ended, actions)
        else:
            self._waiting = ended
        done = ended if resetting is None else ended | resetting
        self._obs = obs
        flags = terminated, truncated & ~terminated
        starting = done & ~self._waiting
        return BatchStep(
            obs, rewards, next_obs, *flags, info, done, starting, resetting, self._lacks_final_obs
        )

    def _after_an_end(self, obs: Obs, infos: Any, ended: Flags, actions: Array) -> tuple[Obs, Obs]:
        """The observations to go on with, and those that the step led to."""
        other, self._waiting = obs, np.zeros(self.n, bool)
        if self._mode == AutoresetMode.SAME_STEP:
            other = copy_obs(obs)
            if not restore_final_obs(
                other, infos, ended
            ):  # The one before is nearer to it than the next start is.
                put(other, ended, take(self._obs, ended))
                self._lacks_final_obs = True
            return obs, other
        if self._mode == AutoresetMode.DISABLED:
            other = self._read(
                self.envs.reset(options={"reset_mask": ended.copy()})[0], self.observation_space
            )
            kept = each(lambda old, new: _same(old, new, ended), obs, other)
            require(
                all(kept.values()) if isinstance(kept, dict) else kept,
                'reset(options={"reset_mask": …}) changed the observations of envs outside the mask',
            )
        elif ended.all():  # No env is disturbed if the late reset is taken now.
            other, rewards, *_ = self._step(actions)
            self._check_dead_step(rewards, ended)
        else:
            self._waiting = ended
        return other, obs

    def _check_dead_step(self, rewards: Floats, resetting: Flags) -> None:
        require(
            self._mode is not None or not rewards[resetting].any(),
            "it gave a reward on the step after an end, where by default an env resets: "
            'declare its metadata["autoreset_mode"]',
        )

    def _step(self, actions: Array) -> tuple[Obs, Floats, Flags, Flags, Any]:
        sent: Any = self._converted(actions, self.action_space.dtype)
        if self._device is not None:
            import torch

            sent = torch.as_tensor(sent, device=self._device)
        result = self.envs.step(sent)
        if len(result) != 5 or not isinstance(result[4], Mapping):
            raise ShapingError("step must give obs, reward, terminated, truncated and a dict of info")
        obs = self._read(result[0], self.observation_space)
        return (
            obs,
            like(first_part(obs), self._rows(result[1], (), float, "reward")),
            self._rows(result[2], (), bool, "terminated"),
            self._rows(result[3], (), bool, "truncated"),
            result[4],
        )

    def _read(self, obs: Any, space: gym.Space[Any], name: str = "obs") -> Obs:
        if not isinstance(space, spaces.Dict):
            return self._rows(obs, space.shape or (), space.dtype, name)
        if not all(hasattr(obs, "keys") and key in obs.keys() for key in space):  # noqa: SIM118
            raise ShapingError(f"{name} must be a dict of {', '.join(space)}, and is {obs!r:.60}")
        return {key: self._read(obs[key], part, f"{name}[{key!r}]") for key, part in space.items()}

    def _rows(self, value: Any, shape: tuple[int, ...], dtype: Any, name: str) -> Array:
        array, shape = self._converted(value, dtype), (self.n, *shape)
        if array.shape == shape:
            return array
        if array.shape[:1] != (self.n,) or _without_ones(array.shape) != _without_ones(shape):
            raise ShapingError(f"{name} must have the shape {shape}, and has {tuple(array.shape)}")
        return array.reshape(shape)

    def _converted(self, value: Any, dtype: Any) -> Array:
        if not (self._native and is_tensor(value)):
            return as_numpy(value, dtype)
        xp = namespace(value)
        tensor: Array = xp.astype(value.detach(), getattr(xp, np.dtype(dtype).name))
        return tensor

    def action_masks(self) -> Array | None:
        """A row for each env: its own, or those of the single environments that it gathers."""
        layer: Any = self.envs
        while not hasattr(layer, "action_masks") and isinstance(getattr(layer, "env", None), VectorEnv):
            layer = layer.env
        if hasattr(layer, "action_masks"):
            return as_numpy(layer.action_masks(), bool)
        is_gathered = isinstance(layer, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv)
        if is_gathered and layer.call("has_wrapper_attr", "action_masks")[0]:
            return np.array(layer.call("action_masks"), bool)
        return None

    def render(self) -> Any:
        frames = self.envs.render()
        return None if frames is None else as_numpy(frames if np.ndim(frames) == 3 else frames[0])

    def close(self) -> None:
        self.envs.close()


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _same(one: Array, other: Array, but_for: Flags) -> bool:
    differs = one != other
    differs[but_for] = False
    return not differs.any() or bool(namespace(one).isnan(one[differs]).all())
