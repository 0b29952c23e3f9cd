"""A potential that changes during training: the agent's own value estimate."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from shaping.step import Flags, Floats, Obs, Step, batch_size
from shaping.terms.potential import Potential, PotentialShaping


class _ValueEstimate(Potential):
    model: Any = None
    reward_scale = 1.0
    stacked: Callable[[Obs], Obs] | None = None

    def first(self, obs: Obs, starting: Flags) -> Floats:
        return self._value(obs)

    def after(self, step: Step) -> Floats:
        return self._value(step.next_obs)

    def _value(self, obs: Obs) -> Floats:
        if self.model is None:
            return np.zeros(batch_size(obs))
        if self.context.view is not None:
            obs = self.context.view.of(obs)
        policy, normalizer = self.model.policy, self.model.get_vec_normalize_env()
        obs = self.stacked(obs) if self.stacked else obs
        with torch.no_grad():
            tensor, _ = policy.obs_to_tensor(normalizer.normalize_obs(obs) if normalizer else obs)
            values = _values(policy, tensor, batch_size(obs))
        unit: float = getattr(self.model, "value_unit", 1.0)
        return unit * np.asarray(values.cpu().numpy(), dtype=np.float64) / self.reward_scale

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "model": None, "stacked": None}  # The agent is saved on its own.

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = copy.copy(self)
        clone.model = self.model  # It is only read.
        return clone


def _values(policy: Any, obs: Any, n: int) -> torch.Tensor:
    """The agent's estimate of each state's value. A recurrent one is asked with an empty memory."""
    if hasattr(policy, "q_net"):
        values = policy.q_net(obs).amax(dim=1)
    elif hasattr(policy, "critic_target"):
        values = torch.cat(policy.critic(obs, policy.actor(obs, deterministic=True)), dim=1).amin(dim=1)
    elif hasattr(policy, "lstm_actor"):
        layers, _, width = policy.lstm_hidden_state_shape
        memory = torch.zeros(layers, n, width, device=policy.device)
        values = policy.predict_values(obs, (memory, memory), torch.ones(n, device=policy.device))
    else:
        values = policy.predict_values(obs)
    return torch.flatten(values)


class LearnedPotential(PotentialShaping):
    """Φ = scale · V(s), where V is PPO's critic, DQN's max Q or SAC's Q(s, π(s)).

    The critic learns the shaped value, V* − Φ, so it settles at V* / (1 + scale). At a scale of 1
    or more that feedback can oscillate.
    """

    def __init__(self, scale: float = 0.5) -> None:
        self._estimate = _ValueEstimate()
        super().__init__(self._estimate, scale)

    @property
    def follows(self) -> bool:
        return self._estimate.model is not None

    def follow(
        self, model: BaseAlgorithm, reward_scale: float = 1.0, stacked: Callable[[Obs], Obs] | None = None
    ) -> None:
        """Read values from `model` from now on. Call it again after restoring a saved term.

        `reward_scale` is any factor by which rewards are multiplied between the shaping and the agent.
        If the agent sees several frames, `stacked` makes its input from one.
        """
        self._estimate.model, self._estimate.reward_scale = model, reward_scale
        self._estimate.stacked = stacked
