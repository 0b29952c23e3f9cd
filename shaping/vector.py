"""The wrapper that adds terms to the reward of a `gymnasium.vector.VectorEnv`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from shaping.batch import info_of, keep_fractions, mode_of, restore_last
from shaping.limits import Limit
from shaping.shaper import Shaper
from shaping.step import Obs, Step, copy_obs, without_resets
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
        objective_scale: float = 1.0,
        floor: float | None = None,
        limits: Mapping[str, Limit] | None = None,
    ) -> None:
        require(isinstance(envs, VectorEnv), "ShapedVectorEnv wraps a VectorEnv: see gymnasium.make_vec")
        super().__init__(envs)
        keep_fractions(envs)
        self._mode = mode_of(envs) or AutoresetMode.NEXT_STEP
        spaces = envs.single_observation_space, envs.single_action_space
        context = Context(self.num_envs, gamma, *spaces, horizon, view, device)
        self._set_up(terms, context, seed, unpaid, objective_scale, floor, limits)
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
        replaced = dones & (self._mode == AutoresetMode.SAME_STEP)
        found = restore_last(next_obs, infos, replaced)
        require(
            found, 'the environment resets in the same step, and gives no info["final_obs"] for the terms'
        )
        flags, info = (terminated.copy(), truncated & ~terminated), info_of(infos, replaced)
        step = Step(
            self._obs, action, np.array(base_reward, dtype=float), next_obs, *flags, info, None, self._before
        )
        self._before = action.copy()
        total = (
            step.base_reward if resetting.all() else self._pay(base_reward, without_resets(step, resetting))
        )
        self.last_rewards[1:] *= ~resetting
        self._ledger.close(dones)
        if (starting := replaced | resetting).any():
            self._begin(obs, starting)
        self._obs, self._resetting = copy_obs(obs), dones & (self._mode == AutoresetMode.NEXT_STEP)
        return obs, total, terminated, truncated, infos
