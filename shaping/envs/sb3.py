"""The adapter from an `Env` to Stable-Baselines3."""

from typing import Any

from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from shaping.arrays import is_tensor
from shaping.envs.env import Env
from shaping.envs.outcomes import Outcomes
from shaping.step import Array, Obs, take


class Lockstep(VecEnv):
    """A `VecEnv` that is one whole, with no separate environments inside."""

    render_mode = None

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        raise NotImplementedError("there are no separate environments to call")

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class AsVecEnv(Lockstep):
    """Its `infos` are `Outcomes`. The env has its own seeds, so Stable-Baselines3's have no effect."""

    def __init__(self, env: Env, masked: bool = False) -> None:
        self._env, self._masked = env, masked
        super().__init__(env.num_envs, env.observation_space, env.action_space)

    def reset(self) -> Obs:
        return self._env.reset()

    def step_wait(self) -> Any:
        step, obs = self._env.step(self._actions)
        done = self._env.done
        last = step.next_obs if is_tensor(done) else take(step.next_obs, done) if done.any() else None
        return obs, step.base_reward, done, Outcomes(done, step.truncated, last, self._env.starting, step)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks" or (masks := self._env.masks()) is None:
            return super().env_method(method_name)
        return list(masks)

    def has_attr(self, attr_name: str) -> bool:
        return self._masked if attr_name == "action_masks" else hasattr(self, attr_name)

    def close(self) -> None:
        self._env.close()
