"""The wrappers between an engine and the learner: shaping, the policy's view, stacking, normalisation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
)

from experiments.envs.actions import Actions
from experiments.envs.engine import Engine
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from experiments.training.agent import choose_device
from experiments.training.frames import Frames
from experiments.training.terms import logged_terms, names_read, unpaid_names
from shaping import ShapedVecEnv, ShapingError
from shaping.step import Array, Obs


class PolicyView(VecEnvWrapper):
    """Strips privileged keys, encodes and stacks the rest, and scales rewards. It decodes actions."""

    def __init__(self, venv: VecEnv, task: Task) -> None:
        self._actions, self.frames = Actions(venv.action_space), Frames(task, venv.observation_space)
        super().__init__(venv, self.frames.space, self._actions.space)
        self._reward_scale = task.settings.reward_scale
        self._gauges: dict[str, list[float]] = {key: [] for key in task.gauges}

    def reset(self) -> Obs:
        return self.frames.first(self.venv.reset())

    def step_async(self, actions: Array) -> None:
        self.venv.step_async(self._actions(actions))

    def step_wait(self) -> Any:
        outcome: Any = self.venv.step_wait()
        obs, rewards, dones, moved = outcome
        for key, values in self._gauges.items():
            values.append(obs[key].sum() / self.num_envs)
        if moved.last is not None:
            moved.last = self.frames.last(moved.last, dones)
        return self.frames.next(obs), rewards * self._reward_scale, dones, moved

    def pop_metrics(self) -> dict[str, float]:
        means = {f"train/{key}": float(np.mean(values)) for key, values in self._gauges.items() if values}
        self._gauges = {key: [] for key in self._gauges}
        return means


@dataclass(frozen=True)
class Stack:
    engine: Engine
    shaped: ShapedVecEnv
    viewed: PolicyView
    normalizer: VecNormalize | None
    outermost: VecEnv
    device: str


def training_stack(settings: Settings, task: Task) -> Stack:
    terms, seeds = logged_terms(settings, task), task.training_seeds(settings)
    engine = task.engine(settings.n_envs, seeds, names_read(settings, task), training=True)
    device = choose_device(settings, task.view.space if task.view else engine.observation_space)
    options: dict[str, Any] = {"horizon": task.horizon, "view": task.view, "unpaid": unpaid_names(settings)}
    try:
        shaped = ShapedVecEnv(engine, terms, settings.gamma, seed=settings.seed, device=device, **options)
    except (ShapingError, MemoryError, RuntimeError) as error:  # Torch lacks memory with a RuntimeError.
        engine.close()
        raise BadInput(f"shaping={','.join(terms)}: {' '.join(str(error).split())}") from None
    viewed = PolicyView(shaped, task)
    normalizer = normalizer_for(viewed, settings)
    return Stack(engine, shaped, viewed, normalizer, normalizer or viewed, device)


class _Normalizer(VecNormalize):
    """Stock's arithmetic, with no loop over copies, and no statistics of rewards that it does not scale."""

    def step_wait(self) -> Any:
        outcome: Any = self.venv.step_wait()
        obs, rewards, dones, moved = outcome
        self.old_obs, self.old_reward = obs, rewards
        if self.training and self.norm_obs:
            parts = self.obs_rms.items() if isinstance(self.obs_rms, dict) else [(None, self.obs_rms)]
            for key, statistics in parts:
                statistics.update(obs if key is None else obs[key])
        if self.training and self.norm_reward:
            self._update_reward(rewards)
            self.returns[dones] = 0
        if moved.last is not None:
            moved.last = self.normalize_obs(moved.last)
        return self.normalize_obs(obs), self.normalize_reward(rewards), dones, moved

    def __reduce__(self) -> tuple[Any, ...]:
        """It is saved as the stock class, which opens without this project."""
        return object.__new__, (VecNormalize,), self.__getstate__()


def normalizer_for(
    venv: VecEnv, settings: Settings, kind: type[VecNormalize] = _Normalizer
) -> VecNormalize | None:
    env, space = settings.env, venv.observation_space
    if not (env.normalize_obs or env.normalize_reward):
        return None
    keys = None
    if isinstance(space, spaces.Dict):
        keys = [key for key, part in space.items() if isinstance(part, spaces.Box)]
    if env.normalize_obs and not (keys or isinstance(space, spaces.Box)):
        raise BadInput(f"env.normalize_obs=true needs Box observations, and the agent sees {space}")
    return kind(venv, True, env.normalize_obs, env.normalize_reward, gamma=settings.gamma, norm_obs_keys=keys)
