"""The wrapper that adds terms to the reward of a `gymnasium.vector.VectorEnv`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from shaping.arrays import as_floats, as_numpy, copy_of, is_tensor, like, may_hold, namespace
from shaping.envs.batch import info_of, keep_fractions, mode_of, restore_final_obs, with_whole_final_obs
from shaping.reward.constraint import Limit
from shaping.reward.spec import RewardSpec
from shaping.step import Obs, Step, copy_obs, first_part
from shaping.terms.base import Context, TermLike, View, require
from shaping.wrappers.shaper import Shaper


class ShapedVectorEnv(Shaper, VectorWrapper):
    """`ShapedVecEnv` for Gymnasium's vector environments, in any of their three autoreset modes.

    `gamma` must be the learner's. Put `RecordEpisodeStatistics` inside it, so that it reports the base
    return, and any normalisation outside. A step that an env spends on its reset gets no shaping.
    Over torch tensors the reward is computed on their device. Your own functions get NumPy arrays, unless
    they are `Native`. Rewards that are not finite are then found by `pop_metrics`, or within 256 steps.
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
        require(
            not (heads := self.manager.value_heads.heads),
            f"only agents.PPO and agents.DQN have a value head for {', '.join(heads)}: use ShapedVecEnv with "
            "one of them, or another form",
        )
        self._resetting = np.zeros(self.num_envs, dtype=bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Obs, dict[str, Any]]:
        starting = as_numpy((options or {}).get("reset_mask", [True] * self.num_envs))
        obs, infos = self.env.reset(seed=seed, options=options)
        self._obs, self._resetting = copy_obs(obs), self._resetting & ~starting
        self._begin(self._obs, like(first_part(self._obs), starting))
        return obs, infos

    def step(self, actions: Any) -> tuple[Obs, Any, Any, Any, dict[str, Any]]:
        kind = first_part(self._obs)
        action = like(kind, copy_of(actions))
        obs, own_reward, terminated, truncated, infos = self.env.step(actions)
        ends, cuts = (like(kind, flags) != 0 for flags in (terminated, truncated))
        dones, is_at_once = ends | cuts, self._mode == AutoresetMode.SAME_STEP
        resetting, now = self._resetting, copy_obs(obs)
        next_obs = with_whole_final_obs(now, infos, dones) if is_at_once else None
        if next_obs is None:
            dones, next_obs = as_numpy(dones), copy_obs(obs)
            require(
                restore_final_obs(next_obs, infos, dones & is_at_once),
                'the environment resets in the same step, and gives no info["final_obs"] for the terms',
            )
        reward = base_reward = like(kind, as_floats(own_reward))
        if resetting.all():
            self.manager.last_rewards[1:] = 0.0
        else:
            info = info_of(infos, dones & is_at_once, native=is_tensor(kind))
            skipped = like(kind, resetting) if resetting.any() else None
            step = Step(
                self._obs, action, base_reward, next_obs, ends, cuts & ~ends, info, skipped, self._prev_action
            )
            reward = self._reward(base_reward, step)
            reward = reward if skipped is None else namespace(kind).where(skipped, base_reward, reward)
        if may_hold(dones):
            self._ledger.close(dones)
        self._obs, self._prev_action = now, copy_of(action)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._resetting = dones
        if may_hold(starting := dones if is_at_once else resetting):
            self._begin(self._obs, like(kind, starting))
        if is_tensor(own_reward):
            reward = like(own_reward, reward).to(
                own_reward.dtype if own_reward.is_floating_point() else float
            )
        return obs, reward, terminated, truncated, infos
