"""The wrappers between an engine and the learner: shaping, the policy's view, stacking, normalisation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
)

from experiments.envs.actions import Actions
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from experiments.training.device import can_train_on_tensors, choose_device, sends_images_once
from experiments.training.frames import Frames
from experiments.training.normalizer import normalizer_for
from experiments.training.terms import names_read, reward_spec
from experiments.training.to_device import ToDevice
from shaping import ShapedVecEnv, ShapingError
from shaping.envs.engine import Engine
from shaping.envs.sb3 import AsVecEnv
from shaping.step import Array, Obs


class PolicyView(VecEnvWrapper):
    """Strips privileged keys, encodes and stacks the rest, and scales rewards. It decodes actions."""

    def __init__(self, venv: VecEnv, task: Task) -> None:
        self._actions = Actions(venv.action_space, task.settings.rescale_actions)
        self.frames = Frames(task, venv.observation_space, venv.action_space)
        super().__init__(venv, self.frames.space, self._actions.space)
        self._reward_scale = task.settings.reward_scale
        self.overrule: Callable[[Array], Array] | None = None
        self._gauges: dict[str, list[float]] = {key: [] for key in task.gauges}

    def reset(self) -> Obs:
        return self.frames.first(self.venv.reset())

    def step_async(self, actions: Array) -> None:
        self.venv.step_async(
            self._actions(self.frames.acted(self.overrule(actions) if self.overrule else actions))
        )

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

    def read_device(self) -> None:
        """Once a rollout. The checks come first, so that no NaN reaches the statistics that are saved."""
        self.engine.check()
        self.shaped.check_rewards()
        if self.normalizer is not None:
            self.normalizer.read_device()


def training_stack(settings: Settings, task: Task) -> Stack:
    spec, seeds = reward_spec(settings, task), task.training_seeds(settings)
    if not (spec.objective_scale or any(spec.scales.values())):
        raise BadInput("reward.objective_scale=0, and every term has the scale 0: select one, or set it to 1")
    task.trains_on_tensors = can_train_on_tensors(settings, task)
    engine = task.engine(settings.n_envs, seeds, names_read(settings, task), training=True)
    device = choose_device(settings, task.view.space if task.view else engine.observation_space, task.device)
    try:
        shaped = ShapedVecEnv(
            AsVecEnv(engine, engine.masked),
            spec.terms,
            settings.gamma,
            seed=settings.seed,
            device=device,
            horizon=task.horizon,
            view=task.view,
            objective_scale=spec.objective_scale,
            floor=spec.floor,
            limits=spec.constraints,
        )
    except (ShapingError, MemoryError, RuntimeError) as error:  # Torch lacks memory with a RuntimeError.
        engine.close()
        raise BadInput(f"shaping={','.join(spec.terms)}: {' '.join(str(error).split())}") from None
    shaped.value_heads.reward_scale = settings.env.reward_scale
    viewed = PolicyView(shaped, task)
    normalizer = normalizer_for(viewed, settings)
    outermost: VecEnv = normalizer or viewed
    if sends_images_once(settings, task, outermost.observation_space, device):
        outermost = ToDevice(outermost, device)
    return Stack(engine, shaped, viewed, normalizer, outermost, device)
