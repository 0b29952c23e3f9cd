"""The wrapper that adds terms to the reward of a Stable-Baselines3 `VecEnv`."""

import time
from collections.abc import Collection, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    is_vecenv_wrapped,
)
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from shaping.arrays import like, may_hold, namespace
from shaping.envs.outcomes import Outcomes
from shaping.envs.sb3 import AsVecEnv
from shaping.reward.constraint import Limit
from shaping.reward.heads import HeadRewards
from shaping.reward.spec import RewardSpec, TermSpec
from shaping.step import Array, Infos, Step, copy_obs, first_part, put
from shaping.terms.base import Context, TermLike, View, require
from shaping.wrappers.learner import meet_learner, refuse_a_monitor_outside
from shaping.wrappers.shaper import Shaper


class ShapedVecEnv(Shaper, VecEnvWrapper):
    """Adds the named terms to the reward of a Stable-Baselines3 `VecEnv`.

    `gamma` must be the learner's, which is checked at its first step. `info["episode"]` always
    reports the base return, so `evaluate_policy` and `ep_rew_mean` do too.
    Put `VecNormalize` outside this wrapper. A term that
    another wrapper uses is copied, and starts afresh; `terms` holds the ones at work here.

    `seed` seeds the terms' own random streams, and neural terms run on `device`. `horizon` is the
    time limit, which some forms need. `view` hides privileged keys from intrinsic terms. The terms
    named in `unpaid` are logged, and not added to the reward. The base reward is multiplied by
    `objective_scale`, a step's reward is at least `floor`, and the constraints in `limits` then add to it.
    """

    def __init__(
        self,
        venv: VecEnv,
        terms: Mapping[str, TermLike | TermSpec],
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
        require(isinstance(venv, VecEnv), "ShapedVecEnv wraps a Stable-Baselines3 VecEnv: see make_vec_env")
        require(
            not is_vecenv_wrapped(venv, VecNormalize),
            "put VecNormalize outside ShapedVecEnv: inside it, DQN would store the unshaped reward",
        )
        require(not is_vecenv_wrapped(venv, ShapedVecEnv), "give all terms to one ShapedVecEnv")
        super().__init__(venv)
        spaces = venv.observation_space, venv.action_space
        context = Context(self.num_envs, gamma, *spaces, horizon, view, device)
        self._set_up(RewardSpec.of(terms, unpaid, objective_scale, floor, limits), context, seed)
        self._monitored = is_vecenv_wrapped(venv, VecMonitor) or venv.env_is_wrapped(Monitor)[0]
        self._started, self._is_new = time.time(), True

    @property
    def value_heads(self) -> HeadRewards:
        """What is not in the reward that `step` returns. The learner reads it here."""
        return self.manager.value_heads

    def reset(self) -> VecEnvObs:
        obs = self.venv.reset()
        self._begin(obs, like(first_part(obs), np.ones(self.num_envs, dtype=bool)))
        self._obs, self._is_new = copy_obs(obs), True
        return obs

    def step_async(self, actions: Array) -> None:
        if self._is_new and self.manager.reads_steps:
            self._is_new = False
            meet_learner(self, self.manager, self.gamma)
        self._action = actions if isinstance(self.venv, AsVecEnv) else np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        obs, base_reward, dones, infos = outcome = self.venv.step_wait()
        if isinstance(infos, Outcomes) and infos.step is not None:
            step, starting = infos.step, infos.starting
            reward = self._reward(base_reward, step if self.manager.reads_steps else None)
            ended = dones if step.resetting is None else step.terminated | step.truncated
        else:
            reward = self._reward(base_reward, self._step(outcome) if self.manager.reads_steps else None)
            ended = starting = dones
            for index in [] if self._monitored else dones.nonzero()[0].tolist():
                seconds = round(time.time() - self._started, 6)
                infos[index]["episode"] = {**self._ledger.episode(index), "t": seconds}
        if may_hold(dones):
            self._ledger.close(ended)
            self._begin(obs, starting)
        xp = namespace(reward)
        return obs, xp.astype(reward, xp.float32), dones, infos

    def _step(self, outcome: VecEnvStepReturn) -> Step:
        """With the true last observation of each episode. An env may reuse its arrays, so none is kept."""
        obs, reward, dones, infos = outcome
        next_obs, truncated = copy_obs(obs), np.zeros(len(dones), dtype=bool)
        for index in dones.nonzero()[0].tolist():
            truncated[index] = infos[index].get("TimeLimit.truncated", False)
            put(next_obs, index, infos[index]["terminal_observation"])
        action, flags = self._action, (dones & ~truncated, truncated)
        step = Step(
            self._obs,
            action,
            np.array(reward, float),
            next_obs,
            *flags,
            Infos(infos),
            None,
            self._prev_action,
        )
        self._obs, self._prev_action = copy_obs(obs) if dones.any() else next_obs, action.copy()
        return step

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        wrapped = self.venv.env_is_wrapped(wrapper_class, indices)
        if wrapper_class is not Monitor:
            return wrapped
        spec = self.manager.spec
        if spec.names or spec.constraints or spec.objective_scale != 1:
            refuse_a_monitor_outside()
        return [True] * len(wrapped)  # `evaluate_policy` reads `info["episode"]` only from a monitored one.
