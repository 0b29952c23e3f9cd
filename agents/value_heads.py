"""What PPO and DQN share in learning from rewards that their env keeps apart from the sum."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.type_aliases import MaybeCallback

from agents.advice import Advice
from agents.head_network import HeadNetwork
from agents.inputs import are_tensors, as_arrays
from agents.kernels import Array
from agents.progress import Progress


class Head(Protocol):
    gamma: float
    episodic: bool
    is_advice: bool


class HeadRewards(Protocol):
    """An env's `value_heads`, as `shaping.ShapedVecEnv` has them."""

    heads: Mapping[str, Head]
    rewards: Array
    """Of the last step, [heads, num_envs]."""

    advice_left: float

    def factor(self, name: str) -> float: ...

    def has_ended(self, name: str) -> bool: ...


class Steps(NamedTuple):
    """Those of one rollout, each [steps, envs]."""

    head_rewards: Array
    """[steps, heads, envs]."""
    rewards: Array
    """The summed reward, before any normalisation."""
    terminated: Array
    truncated: Array
    real: Array
    """False where an env spent the step on a late reset."""


class ValueHeads(BaseCallback):
    """It sees each step before the user's callbacks do. A head whose weight is 0 for good costs nothing."""

    model: Any

    def __init__(self, model: BaseAlgorithm, source: HeadRewards, saved: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.source = model, source
        self.networks = {name: self._new_network() for name in source.heads}
        self.advice, self.progress = Advice(), Progress(model.n_envs)
        self.advice_name = next((name for name, head in source.heads.items() if head.is_advice), None)
        self.figures: dict[str, float] = {}
        """The running statistics of a subclass."""
        self.live: list[str] = []
        if saved.get("networks", {}).keys() == self.networks.keys():
            for name, network in self.networks.items():
                network.restore(saved["networks"][name])
            vars(self.advice).update(saved["advice"])
            vars(self.progress).update(saved["progress"])
            self.progress.start_episodes(model.n_envs)
            self.figures.update(saved["figures"])

    def _new_network(self) -> HeadNetwork:
        raise NotImplementedError

    def saved(self) -> dict[str, Any]:
        """Only numbers and arrays, so that a saved model opens without this package."""
        networks = {name: network.saved() for name, network in self.networks.items()}
        rest = {"advice": vars(self.advice), "progress": vars(self.progress), "figures": self.figures}
        return {"networks": networks, **copy.deepcopy(rest)}

    @property
    def is_advising(self) -> bool:
        return self.advice_name in self.live

    def weight(self, name: str) -> float:
        return self.source.factor(name) * (self.advice.weight if name == self.advice_name else 1.0)

    def _on_training_start(self) -> None:
        if self.locals["reset_num_timesteps"]:  # The envs were reset too.
            self.progress.start_episodes(self.model.n_envs)

    def _on_rollout_start(self) -> None:
        self._steps: list[tuple[Any, ...]] = []
        self._drop_ended()

    def _drop_ended(self) -> None:
        before, self.live = self.live, [name for name in self.networks if not self.source.has_ended(name)]
        for name in (name for name in before if name not in self.live):
            self.log(name, weight=0.0, advantage_share=0.0)
            for key in ("value_loss", "searching"):
                self.logger.name_to_value.pop(f"heads/{name}/{key}", None)

    def _on_step(self) -> bool:
        if self.live:
            normalizer = self.model.get_vec_normalize_env()
            rewards = self.locals["rewards"] if normalizer is None else normalizer.old_reward
            if not are_tensors(rewards):  # PPO may add to an array in place.
                rewards = rewards.astype(float)
            self._steps.append(
                (self.source.rewards, rewards, *_flags(self.locals["dones"], self.locals["infos"]))
            )
        return True

    def _rollout(self) -> Steps:
        """Advice is updated with it. A head that has ended meanwhile is no longer `live`."""
        head_rewards, rewards, dones, truncated, real = (
            as_arrays(torch.stack(column)) if are_tensors(column[0]) else np.array(column)
            for column in zip(*self._steps, strict=True)
        )
        head_rewards, truncated = np.where(real[:, None], head_rewards, 0.0), truncated & real
        steps = Steps(head_rewards, rewards.astype(float), dones & real & ~truncated, truncated, real)
        self._drop_ended()
        if self.advice_name in self.live and steps.real.any():
            self.progress.add(*steps[1:])
            hints = steps.head_rewards[:, list(self.networks).index(self.advice_name)][steps.real]
            self.advice.update(hints, len(steps.real), self.source.advice_left, self.progress.share)
            self.log(self.advice_name, searching=self.advice.searching)
        return steps

    @property
    def reward_unit(self) -> float:
        """What `VecNormalize` divides the summed reward by."""
        normalizer = self.model.get_vec_normalize_env()
        if normalizer is None or not normalizer.norm_reward:
            return 1.0
        return float(np.sqrt(normalizer.ret_rms.var + normalizer.epsilon))

    def log(self, name: str, **figures: float) -> None:
        for key, value in figures.items():
            self.logger.record(f"heads/{name}/{key}", float(value))

    def log_shares(self, sizes: Mapping[str, float], of_objective: float) -> None:
        """`sizes` are the spreads of the heads' weighted advantages."""
        total = of_objective + sum(sizes.values())
        for name, size in sizes.items():
            self.log(name, weight=self.weight(name), advantage_share=size / total if total else 0.0)


def _flags(dones: Array, infos: Any) -> tuple[Array, Array, Array]:
    """Done, truncated and real."""
    real = np.ones(len(dones), bool)
    if hasattr(infos, "cuts"):
        resetting = getattr(infos.step, "resetting", None)
        return dones, infos.truncated, real if resetting is None else ~resetting
    truncated = np.zeros(len(dones), bool)
    truncated[dones] = [infos[index].get("TimeLimit.truncated", False) for index in np.flatnonzero(dones)]
    return dones.copy(), truncated, real


class WithValueHeads(BaseAlgorithm):
    """Gives a head to each reward that the env names in `value_heads`. The heads are saved with the model."""

    value_heads: Any = None
    _heads_class: type[ValueHeads]

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        users, source = super()._init_callback(callback, progress_bar), getattr(self.env, "value_heads", None)
        if source is None or not source.heads:
            self._store_heads()
            self.value_heads = None
            return users
        if self.value_heads is None or self.value_heads.source is not source:
            self._store_heads()
            self.value_heads = self._heads_class(self, source, vars(self).get("value_heads_state", {}))
        both = CallbackList([self.value_heads])
        both.init_callback(self)
        both.callbacks.append(users)
        return both

    def _store_heads(self) -> None:
        if self.value_heads is not None:
            self.value_heads_state = self.value_heads.saved()

    def save(self, *args: Any, **kwargs: Any) -> None:
        self._store_heads()
        super().save(*args, **kwargs)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "value_heads"]

    def __getstate__(self) -> dict[str, Any]:
        self._store_heads()
        state: Any = super().__getstate__()
        return {**state, "value_heads": None}
