"""The wrapper that adds terms to the reward of a `gymnasium.vector.VectorEnv`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from shaping.shaper import Shaper
from shaping.step import Infos, Obs, Step, copy_obs, put, take_step
from shaping.term import Context, TermLike, View, require


class ShapedVectorEnv(Shaper, VectorWrapper):
    """`ShapedVecEnv` for Gymnasium's vector environments, in any of their three autoreset modes.

    `gamma` must be the learner's. Put `RecordEpisodeStatistics` inside it, so that it reports the base
    return, and any normalisation outside. A step that a copy spends on its reset is paid nothing.
    """

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        terms: Mapping[str, TermLike],
        gamma: float,
        *,
        seed: int = 0,
        device: str = "cpu",
        horizon: int | None = None,
        view: View | None = None,
        unpaid: Collection[str] = (),
    ) -> None:
        require(isinstance(envs, VectorEnv), "ShapedVectorEnv wraps a VectorEnv: see gymnasium.make_vec")
        super().__init__(envs)
        # The attribute comes first, since several vector environments may share one dict of metadata.
        mode = getattr(envs.unwrapped, "autoreset_mode", envs.metadata.get("autoreset_mode"))
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        spaces = envs.single_observation_space, envs.single_action_space
        self._set_up(terms, Context(self.num_envs, gamma, *spaces, horizon, view, device), seed, unpaid)
        self._resetting = np.zeros(self.num_envs, dtype=bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Obs, dict[str, Any]]:
        starting = np.array((options or {}).get("reset_mask", [True] * self.num_envs))
        obs, infos = self.env.reset(seed=seed, options=options)
        self._begin(obs, starting)
        self._obs, self._resetting = copy_obs(obs), self._resetting & ~starting
        return obs, infos

    def step(self, actions: Any) -> tuple[Obs, Any, Any, Any, dict[str, Any]]:
        action = np.array(actions)
        obs, base_reward, terminated, truncated, infos = self.env.step(actions)
        dones, next_obs, resetting = terminated | truncated, copy_obs(obs), self._resetting
        same_step = self._mode == AutoresetMode.SAME_STEP
        for index in np.flatnonzero(dones & same_step).tolist():
            put(next_obs, index, infos["final_obs"][index])
        info = Infos(_Rows(infos, dones & same_step))
        flags = terminated.copy(), truncated & ~terminated
        step = Step(self._obs, action, np.array(base_reward, dtype=float), next_obs, *flags, info)
        if resetting.any():
            rows = np.where(resetting, resetting.argmin(), np.arange(self.num_envs))
            step = replace(take_step(step, rows), resetting=resetting)
        total = self._pay(base_reward, None if resetting.all() else step)
        self._ledger.close(dones)
        if (starting := dones if same_step else resetting).any():
            self._begin(obs, starting)
        self._obs, self._resetting = copy_obs(obs), dones & (self._mode == AutoresetMode.NEXT_STEP)
        return obs, total, terminated, truncated, infos


class _Rows(Sequence[Any]):
    """Each copy's own `info`, taken out of Gymnasium's dict of arrays only if a term asks for it."""

    def __init__(self, infos: dict[str, Any], final: Any) -> None:
        self._infos, self._final = infos, final

    def __len__(self) -> int:
        return len(self._final)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        return _row(self._infos.get("final_info", {}) if self._final[index] else self._infos, index)


def _row(infos: dict[str, Any], index: int) -> dict[str, Any]:
    """`_KEY` marks the copies that have KEY. With no such mask, all have it."""
    return {
        key: _row(values, index) if isinstance(values, dict) else values[index] if np.ndim(values) else values
        for key, values in infos.items()
        if not (str(key).startswith("_") and key[1:] in infos)
        and (f"_{key}" not in infos or infos[f"_{key}"][index])
    }
