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

from shaping.learner import meet_learner, refuse_a_monitor_outside
from shaping.limits import Limit
from shaping.outcomes import Outcomes
from shaping.shaper import Shaper
from shaping.step import Array, Infos, Obs, Step, copy_obs, put, without_resets
from shaping.term import Context, TermLike, View, require


def transition(obs: Obs, action: Array, outcome: VecEnvStepReturn, before: Any = None) -> Step:
    """What a `VecEnv` returned, with the true last observation of each episode that ended."""
    after, reward, dones, infos = outcome
    if isinstance(infos, Outcomes):
        flags = infos.terminated, infos.truncated
        step = Step(
            obs, action, np.array(reward, float), copy_obs(infos.next_obs), *flags, infos.info, None, before
        )
        return without_resets(step, infos.resetting)
    next_obs, truncated = copy_obs(after), np.zeros(len(dones), dtype=bool)
    for index in dones.nonzero()[0].tolist():
        truncated[index] = infos[index].get("TimeLimit.truncated", False)
        put(next_obs, index, infos[index]["terminal_observation"])
    return Step(
        obs,
        action,
        np.array(reward, dtype=float),
        next_obs,
        dones & ~truncated,
        truncated,
        Infos(infos),
        None,
        before,
    )


class ShapedVecEnv(Shaper, VecEnvWrapper):
    """Adds the named terms to the reward of a Stable-Baselines3 `VecEnv`.

    `gamma` must be the learner's, which is checked at its first step. `info["episode"]` always
    reports the base return, so `evaluate_policy` and `ep_rew_mean` do too.
    Put `VecNormalize` outside this wrapper. A term that
    another wrapper uses is copied, and starts afresh; `terms` holds the ones at work here.

    `seed` seeds the terms' own random streams, and neural terms run on `device`. `horizon` is the
    time limit, which some forms need. `view` hides privileged keys from intrinsic terms. The terms
    named in `unpaid` are logged, and not added to the reward. The base reward is paid times
    `objective_scale`, a step pays at least `floor` in all, and `limits` then add their charges.
    """

    def __init__(
        self,
        venv: VecEnv,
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
        require(isinstance(venv, VecEnv), "ShapedVecEnv wraps a Stable-Baselines3 VecEnv: see make_vec_env")
        require(
            not is_vecenv_wrapped(venv, VecNormalize),
            "put VecNormalize outside ShapedVecEnv: inside it, DQN would store the unshaped reward",
        )
        require(not is_vecenv_wrapped(venv, ShapedVecEnv), "give all terms to one ShapedVecEnv")
        super().__init__(venv)
        spaces = venv.observation_space, venv.action_space
        context = Context(self.num_envs, gamma, *spaces, horizon, view, device)
        self._set_up(terms, context, seed, unpaid, objective_scale, floor, limits)
        self._monitored = is_vecenv_wrapped(venv, VecMonitor) or venv.env_is_wrapped(Monitor)[0]
        self._started, self._is_new = time.time(), True

    def reset(self) -> VecEnvObs:
        obs = self.venv.reset()
        self._begin(obs, np.ones(self.num_envs, dtype=bool))
        self._obs, self._is_new = copy_obs(obs), True
        return obs

    def step_async(self, actions: Array) -> None:
        if self._is_new and self._reads_steps:
            self._is_new = False
            meet_learner(self, self.terms, self.limits, self.gamma)
        self._action = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        obs, base_reward, dones, infos = outcome = self.venv.step_wait()
        any_done = dones.any()
        step = transition(self._obs, self._action, outcome, self._before) if self._reads_steps else None
        total = self._pay(base_reward, step)
        if step is not None:  # A copy, since an environment may reuse its buffers.
            self._obs = copy_obs(obs) if any_done else step.next_obs
            self._before = self._action.copy()
        if any_done and isinstance(infos, Outcomes):
            self._ledger.close(infos.terminated | infos.truncated)
            self._begin(obs, infos.starting)
        elif any_done:
            if not self._monitored:
                seconds = round(time.time() - self._started, 6)
                for index in dones.nonzero()[0].tolist():
                    infos[index]["episode"] = {**self._ledger.episode(index), "t": seconds}
            self._ledger.close(dones)
            self._begin(obs, dones)
        return obs, total.astype(np.float32), dones, infos

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        wrapped = self.venv.env_is_wrapped(wrapper_class, indices)
        if wrapper_class is not Monitor:
            return wrapped
        if self._reads_steps or self.objective_scale != 1:
            refuse_a_monitor_outside()
        return [True] * len(wrapped)  # `evaluate_policy` reads `info["episode"]` only from a monitored one.
