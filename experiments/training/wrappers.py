"""The wrappers between an engine and the learner: shaping, the policy's view, stacking, normalisation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.vec_env import (
    StackedObservations,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from experiments.envs.actions import Actions
from experiments.envs.engine import Engine
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from experiments.training.agent import choose_device
from experiments.training.terms import logged_terms, names_read, unpaid_names
from shaping import ShapedVecEnv, ShapingError
from shaping.step import Array, Obs, take


class PolicyView(VecEnvWrapper):
    """Strips privileged keys, encodes the rest, and multiplies rewards by a constant. It decodes actions."""

    def __init__(self, venv: VecEnv, task: Task) -> None:
        self._actions = Actions(venv.action_space)
        super().__init__(venv, one_frame(task, venv.observation_space), self._actions.space)
        self._view = task.view
        self._reward_scale = task.settings.reward_scale
        self._gauges: dict[str, list[float]] = {key: [] for key in task.gauges}

    def reset(self) -> Obs:
        obs = self.venv.reset()
        return self._view.of(obs) if self._view else obs

    def step_async(self, actions: Array) -> None:
        self.venv.step_async(self._actions(actions))

    def step_wait(self) -> VecEnvStepReturn:
        obs: Obs
        obs, rewards, dones, infos = self.venv.step_wait()
        for key, values in self._gauges.items():
            values.append(obs[key].sum() / self.num_envs)
        if self._view:
            obs = self._view.of(obs)
            for index in dones.nonzero()[0].tolist():
                last = take(infos[index]["terminal_observation"], np.newaxis)
                infos[index]["terminal_observation"] = take(self._view.of(last), 0)
        return obs, rewards * self._reward_scale, dones, infos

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
    frames = settings.env.frame_stack
    stacked = VecFrameStack(viewed, frames) if frames > 1 else viewed
    normalizer = normalizer_for(stacked, settings)
    return Stack(engine, shaped, viewed, normalizer, normalizer or stacked, device)


def one_frame(task: Task, observed: Space[Any]) -> Space[Any]:
    """What the policy sees of one observation. Only Boxes can be stacked, so bits then become one."""

    def as_box(space: Space[Any]) -> Space[Any]:
        if isinstance(space, spaces.Dict):
            return spaces.Dict({key: as_box(part) for key, part in space.items()})
        if not isinstance(space, spaces.Box | spaces.MultiBinary):
            raise BadInput(f"env.frame_stack needs Box observations, and the agent sees {space}")
        return space if isinstance(space, spaces.Box) else spaces.Box(0, 1, space.shape, np.int8)

    space = task.view.space if task.view else observed
    return as_box(space) if task.settings.frame_stack > 1 else space


def repeated(space: Space[Any], frames: int, obs: Obs) -> Obs:
    """The stack of frames of an agent that has seen only `obs`, over and over."""
    if isinstance(space, spaces.Dict):
        return {key: repeated(part, frames, obs[key]) for key, part in space.items()}
    return np.concatenate([obs] * frames, StackedObservations.compute_stacking(frames, space)[1])  # type: ignore[arg-type]


class _Normalizer(VecNormalize):
    """Keeps no statistics of rewards that it does not scale, which would be a third of its work."""

    def _update_reward(self, reward: Array) -> None:
        if self.norm_reward:
            super()._update_reward(reward)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is saved as the stock class, which opens without this project."""
        return object.__new__, (VecNormalize,), self.__getstate__()


def normalizer_for(venv: VecEnv, settings: Settings) -> VecNormalize | None:
    env, space = settings.env, venv.observation_space
    if not (env.normalize_obs or env.normalize_reward):
        return None
    keys = None
    if isinstance(space, spaces.Dict):
        keys = [key for key, part in space.items() if isinstance(part, spaces.Box)]
    if env.normalize_obs and not (keys or isinstance(space, spaces.Box)):
        raise BadInput(f"env.normalize_obs=true needs Box observations, and the agent sees {space}")
    return _Normalizer(
        venv, True, env.normalize_obs, env.normalize_reward, gamma=settings.gamma, norm_obs_keys=keys
    )
