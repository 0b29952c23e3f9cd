"""The vectorized wrapper that adds terms to the reward."""

import time
from collections.abc import Mapping
from typing import Any

import cloudpickle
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

from shaping.ledger import Ledger
from shaping.step import Array, Flags, Floats, Obs, Step, copy_obs
from shaping.term import Context, NotFinite, TermLike, View, as_term, one_each, require, set_up

_STATE_FORMAT = 1
_LARGEST_REWARD = float(np.finfo(np.float32).max)


class ShapedVecEnv(VecEnvWrapper):
    """Adds the named terms to the reward of a Stable-Baselines3 `VecEnv`.

    `gamma` must be the learner's. `info["episode"]` always reports the base return, so
    `evaluate_policy` and `ep_rew_mean` do too. Put `VecNormalize` outside this wrapper. A term that
    another wrapper uses is copied, and starts afresh; `terms` holds the ones at work here.

    `seed` seeds the terms' own random streams, and neural terms run on `device`. `horizon` is the
    time limit, which some forms need. `view` hides privileged keys from intrinsic terms.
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
    ) -> None:
        require(isinstance(venv, VecEnv), "ShapedVecEnv wraps a Stable-Baselines3 VecEnv: see make_vec_env")
        require(isinstance(terms, Mapping), 'terms is a dict of names, such as {"height": term}')
        require(0 <= gamma <= 1, f"gamma must be from 0 to 1, not {gamma}")
        require(
            not is_vecenv_wrapped(venv, VecNormalize),
            "put VecNormalize outside ShapedVecEnv: inside it, DQN would store the unshaped reward",
        )
        require(not is_vecenv_wrapped(venv, ShapedVecEnv), "give all terms to one ShapedVecEnv")
        super().__init__(venv)
        self.gamma = gamma
        context = Context(
            self.num_envs, gamma, venv.observation_space, venv.action_space, horizon, view, device
        )
        self.terms = set_up({name: as_term(term) for name, term in terms.items()}, context, seed)

        self._monitored = is_vecenv_wrapped(venv, VecMonitor) or venv.env_is_wrapped(Monitor)[0]
        self._started = time.time()
        self.steps = 0
        # Row 0 is the base reward, then one row a term.
        self.last_rewards = np.zeros((1 + len(terms), self.num_envs))
        self._ledger = Ledger(list(terms), self.num_envs, gamma)

    def reset(self) -> VecEnvObs:
        obs = self.venv.reset()
        self._begin(obs, np.ones(self.num_envs, dtype=bool))
        self._obs = copy_obs(obs)
        return obs

    def step_async(self, actions: Array) -> None:
        self._action = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        obs, base_reward, dones, infos = self.venv.step_wait()
        ended = np.flatnonzero(dones).tolist()
        self.steps += self.num_envs
        self.last_rewards = rewards = np.empty_like(self.last_rewards)
        rewards[0] = base_reward
        if self.terms:
            step = self._transition(obs, rewards[0].copy(), dones, infos, ended)
            for row, (name, term) in enumerate(self.terms.items(), start=1):
                rewards[row] = one_each(term(step), self.num_envs, term)
                if term.phi is not None:
                    self._ledger.add_potential(name, term.phi)
            # Copied, since an environment may reuse its buffers.
            self._obs = copy_obs(obs) if ended else step.next_obs
        total = rewards.sum(axis=0)
        if not np.abs(total).max() <= _LARGEST_REWARD:
            raise self._not_finite(rewards)

        self._ledger.add(rewards)
        if ended:
            if not self._monitored:
                seconds = round(time.time() - self._started, 6)
                for index in ended:
                    infos[index]["episode"] = {**self._ledger.episode(index), "t": seconds}
            self._ledger.close(dones)
            self._begin(obs, dones)
        return obs, total.astype(np.float32), dones, infos

    def _transition(
        self, obs: Obs, base_reward: Floats, dones: Flags, infos: list[dict[str, Any]], ended: list[int]
    ) -> Step:
        next_obs = copy_obs(obs)
        truncated = np.zeros(self.num_envs, dtype=bool)
        for index in ended:
            truncated[index] = infos[index].get("TimeLimit.truncated", False)
            last = infos[index]["terminal_observation"]
            if isinstance(next_obs, dict):
                for key, values in next_obs.items():
                    values[index] = last[key]
            else:
                next_obs[index] = last
        return Step(self._obs, self._action, base_reward, next_obs, dones & ~truncated, truncated)

    def _begin(self, obs: Obs, starting: Flags) -> None:
        self._ledger.begin(starting)
        for term in self.terms.values():
            term.reset(obs, starting)

    def _not_finite(self, rewards: Floats) -> NotFinite:
        size = np.nan_to_num(np.abs(rewards), nan=np.inf)
        row, index = np.unravel_index(size.argmax(), size.shape)
        source = f"shaping term {list(self.terms)[row - 1]!r}" if row else "the environment"
        return NotFinite(
            f"{source} gave a reward of {rewards[row, index]} at step {self.steps} (copy {index})"
        )

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # `evaluate_policy` reads `info["episode"]` only from a monitored environment.
        wrapped = self.venv.env_is_wrapped(wrapper_class, indices)
        return [True] * len(wrapped) if wrapper_class is Monitor else wrapped

    def pop_metrics(self) -> dict[str, float]:
        """Means over the episodes ended, and the potentials seen, since the last call."""
        metrics = self._ledger.pop()
        for name, term in self.terms.items():
            metrics |= {f"shaping/{name}/{key}": value for key, value in term.metrics().items()}
        return metrics

    def dump_terms(self) -> bytes:
        """The terms with their tables, networks, schedules and random streams, to be saved."""
        state = {"format": _STATE_FORMAT, "n_envs": self.num_envs, "steps": self.steps, "terms": self.terms}
        return bytes(cloudpickle.dumps(state))

    def load_terms(self, dumped: bytes) -> None:
        """Replace the terms by dumped ones; then call `reset`. It is a pickle: load only your own."""
        state = cloudpickle.loads(dumped)
        require(state["format"] == _STATE_FORMAT, f"the terms have format {state['format']}: upgrade")
        saved, here = (list(state["terms"]), state["n_envs"]), (list(self.terms), self.num_envs)
        require(saved == here, f"the saved terms and number of copies are {saved}, not {here}")
        self.terms, self.steps = state["terms"], state["steps"]
