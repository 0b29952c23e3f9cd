"""The wrappers between an engine and the learner: shaping, then the policy's view, then normalisation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from experiments.envs.engine import Engine
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from experiments.training.agent import choose_device
from experiments.training.terms import names_read
from shaping import ShapedVecEnv, ShapingError, Term
from shaping.step import Obs, take


class PolicyView(VecEnvWrapper):
    """Strips privileged keys, encodes the rest, and multiplies rewards by a constant."""

    def __init__(self, venv: VecEnv, task: Task) -> None:
        super().__init__(venv, task.view.space if task.view else None)
        self._view = task.view
        self._reward_scale = task.settings.reward_scale
        self._gauges: dict[str, list[float]] = {key: [] for key in task.gauges}

    def reset(self) -> Obs:
        obs = self.venv.reset()
        return self._view.of(obs) if self._view else obs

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
    device: str

    @property
    def outermost(self) -> VecEnv:
        return self.normalizer or self.viewed


def training_stack(settings: Settings, task: Task, terms: Mapping[str, Term]) -> Stack:
    seeds = task.training_seeds(settings)
    engine = task.engine(settings.n_envs, seeds, names_read(settings, task), training=True)
    device = choose_device(settings, task.view.space if task.view else engine.observation_space)
    task_facts: dict[str, Any] = {"horizon": task.horizon, "view": task.view}
    try:
        shaped = ShapedVecEnv(engine, terms, settings.gamma, seed=settings.seed, device=device, **task_facts)
    except ShapingError as error:
        raise BadInput(f"shaping={','.join(terms)}: {error}") from None
    viewed = PolicyView(shaped, task)
    return Stack(engine, shaped, viewed, normalizer_for(viewed, settings), device)


def normalizer_for(venv: VecEnv, settings: Settings) -> VecNormalize | None:
    env, space = settings.env, venv.observation_space
    if not (env.normalize_obs or env.normalize_reward):
        return None
    keys = None
    if isinstance(space, spaces.Dict):
        keys = [key for key, part in space.items() if isinstance(part, spaces.Box)]
    if env.normalize_obs and not (keys or isinstance(space, spaces.Box)):
        raise BadInput(f"env.normalize_obs=true needs Box observations, and the agent sees {space}")
    return VecNormalize(
        venv, True, env.normalize_obs, env.normalize_reward, gamma=settings.gamma, norm_obs_keys=keys
    )
