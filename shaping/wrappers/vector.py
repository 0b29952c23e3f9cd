"""The wrapper that adds terms to the reward of a `gymnasium.vector.VectorEnv`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from shaping.envs.batch import info_of, keep_fractions, mode_of, restore_final_obs
from shaping.envs.columns import as_array
from shaping.reward.constraint import Limit
from shaping.reward.spec import RewardSpec
from shaping.step import Floats, Obs, Step, each
from shaping.terms.base import Context, TermLike, View, require
from shaping.wrappers.shaper import Shaper


class ShapedVectorEnv(Shaper, VectorWrapper):
    """`ShapedVecEnv` for Gymnasium's vector environments, in any of their three autoreset modes.

    `gamma` must be the learner's. Put `RecordEpisodeStatistics` inside it, so that it reports the base
    return, and any normalisation outside. A step that an env spends on its reset gets no shaping.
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
        self._set_up(RewardSpec.of(terms, unpaid, objective_scale, floor, limits), context, seed)
        self._resetting = np.zeros(self.num_envs, dtype=bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Obs, dict[str, Any]]:
        starting = as_array((options or {}).get("reset_mask", [True] * self.num_envs))
        obs, infos = self.env.reset(seed=seed, options=options)
        self._obs, self._resetting = each(as_array, obs), self._resetting & ~starting
        self._begin(self._obs, starting)
        return obs, infos

    def step(self, actions: Any) -> tuple[Obs, Any, Any, Any, dict[str, Any]]:
        action = as_array(actions)
        obs, own_reward, *ends, infos = self.env.step(actions)
        base_reward, next_obs = as_array(own_reward, float), each(as_array, obs)
        terminated, truncated = (as_array(end, bool) for end in ends)
        dones, resetting = terminated | truncated, self._resetting
        replaced = dones & (self._mode == AutoresetMode.SAME_STEP)
        found = restore_final_obs(next_obs, infos, replaced)
        require(
            found, 'the environment resets in the same step, and gives no info["final_obs"] for the terms'
        )
        flags, info = (terminated.copy(), truncated & ~terminated), info_of(infos, replaced)
        step = Step(
            self._obs,
            action,
            base_reward,
            next_obs,
            *flags,
            info,
            resetting if resetting.any() else None,
            self._prev_action,
        )
        self._prev_action, total = action.copy(), base_reward
        if resetting.all():
            self.manager.last_rewards[1:] = 0.0
        else:
            total = np.where(resetting, base_reward, self._reward(base_reward, step))
        self._ledger.close(dones)
        self._obs, self._resetting = each(as_array, obs), dones & (self._mode == AutoresetMode.NEXT_STEP)
        if (starting := replaced | resetting).any():
            self._begin(self._obs, starting)
        return obs, _like(own_reward, total), ends[0], ends[1], infos


def _like(own_reward: Any, reward: Floats) -> Any:
    """A simulator of torch tensors gets a tensor on its device."""
    if not hasattr(own_reward, "detach"):
        return reward
    return (own_reward if own_reward.is_floating_point() else own_reward.float()).new_tensor(reward)
