"""PPO's value heads: a critic and an advantage for each, which is added to the objective's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from agents.exploration_floor import ExplorationFloor, cost_of_excess
from agents.head_network import HeadNetwork
from agents.inputs import Obs, are_tensors, as_arrays
from agents.kernels import Array, F, kernel
from agents.rollout import joined, last_observations
from agents.tensor_rollout import rows_of_steps
from agents.value_heads import Steps, ValueHeads, WithValueHeads

_MEMORY = 0.9  # Of the mean square of a head's returns, from one rollout to the next.
_MEMORY_OF_LOSSES = 0.99
# No clipped ratio holds a critic back, so it takes fewer and larger steps than the policy.
_SHARE_OF_EPOCHS, _FACTOR_ON_RATE = 0.5, 3.0


class PpoValueHeads(ValueHeads):
    """A head has no memory, even beside a recurrent policy."""

    def _new_network(self) -> HeadNetwork:
        policy = self.model.policy
        return HeadNetwork(
            policy,
            1,
            policy.activation_fn,
            getattr(self.model, "tuned", False) and not self.model.sees_tensors,
        )

    def _on_training_start(self) -> None:
        super()._on_training_start()
        if self.advice_name and not (self.model.num_timesteps or self.model._n_updates):
            with torch.no_grad():  # The objective then gives no advantage before its first reward.
                for weight in self.model.policy.value_net.parameters():
                    weight.zero_()

    def _on_rollout_start(self) -> None:
        super()._on_rollout_start()
        self._last_obs: list[Obs] = []

    def _on_step(self) -> bool:
        dones = self.locals["dones"]
        if self.live and (are_tensors(dones) or dones.any()):
            self._last_obs.append(last_observations(dones, self.locals["infos"]))
        return super()._on_step()

    def _on_rollout_end(self) -> None:
        if not self.live:
            return
        steps, buffer = self._rollout(), self.model.rollout_buffer
        advantages = {name: self._advantages(name, steps) for name in self.live}
        hint = advantages.pop(self.advice_name or "", None)
        added = {name: self.weight(name) / self.reward_unit * x for name, x in advantages.items()}
        total = sum(added.values(), buffer.advantages.astype(float))
        sizes = {name: x[steps.real].std() for name, x in added.items()}
        of_objective = buffer.advantages[steps.real].std()
        if self.advice_name and hint is not None:
            is_informative = self.progress.is_informative or bool(added)
            total = total - total[steps.real].mean()
            factor = is_informative / (self._spread_of_objective(total[steps.real]) or 1.0)
            hint = hint - hint[steps.real].mean()
            hint *= self.weight(self.advice_name) / (hint[steps.real].std() or 1.0)
            total = factor * total + hint
            total /= total[steps.real].std() or 1.0
            total -= cost_of_excess(as_arrays(buffer.actions), self.model.action_space)
            sizes = {name: factor * size for name, size in sizes.items()}
            sizes[self.advice_name], of_objective = hint[steps.real].std(), factor * of_objective
        buffer.advantages[:] = total
        self.log_shares(sizes, of_objective)

    def _spread_of_objective(self, advantages: Array) -> float:
        """The standard deviation, but no less than the size that losses had of late.

        Once a policy has learned to avoid a penalty, what is left of that risk would be magnified until it
        outweighed any hint: a lander would hover for ever. A rare gain is still magnified.
        """
        losses = float(np.sqrt(np.mean(np.minimum(advantages, 0) ** 2)))
        self.figures["losses"] = max(losses, _MEMORY_OF_LOSSES * self.figures.get("losses", 0.0))
        return max(float(advantages.std()), self.figures["losses"])

    def _advantages(self, name: str, steps: Steps) -> Array:
        """GAE, in the unit of the head's reward. The head's critic then learns from the rollout."""
        model, head, network = self.model, self.source.heads[name], self.networks[name]
        rewards = steps.head_rewards[:, list(self.networks).index(name)]
        if head.is_advice:
            rewards = (rewards - self.advice.mean) * bool(self.advice.spread)
        inputs = network.inputs(model.rollout_buffer.observations)
        values = network.values(inputs).reshape(rewards.shape)
        next_values = np.vstack([values[1:], network.values(network.inputs(self.locals["new_obs"])).T])
        ends = (steps.terminated | steps.truncated | ~steps.real) & (head.episodic or head.is_advice)
        if ends.any():
            if are_tensors(self._last_obs[0]):
                last_obs = rows_of_steps(self._last_obs, np.nonzero(ends))
            else:
                last_obs = joined(np.concatenate, self._last_obs)
            next_values[ends] = network.values(network.inputs(last_obs))[:, 0]
        if head.is_advice:
            failed = steps.terminated & self.progress.is_silent_failure(steps.rewards, model.gamma)
            next_values[failed] = np.minimum(next_values[failed], self.advice.failure_value(head.gamma))
        elif head.episodic:
            next_values[steps.terminated] = 0
        errors = rewards + head.gamma * next_values - values
        advantages = _discounted_sums(errors, head.gamma * model.gae_lambda * ~ends)
        self._fit(name, inputs, (advantages + values).ravel(), np.flatnonzero(steps.real))
        return advantages

    def _fit(self, name: str, inputs: Any, returns: Array, rows: Array) -> None:
        model, network = self.model, self.networks[name]
        now = float(np.mean(returns[rows] ** 2))
        if not (unit := max(now, _MEMORY * network.unit**2 + (1 - _MEMORY) * now) ** 0.5):
            return
        network.change_unit(unit)
        targets, size, losses = (returns / unit).astype(F), model.batch_size or len(rows), []
        with network.learning(_FACTOR_ON_RATE * model.lr_schedule(model._current_progress_remaining)):
            for _ in range(max(1, round(_SHARE_OF_EPOCHS * model.n_epochs))):
                for batch in np.split(np.random.permutation(rows), range(size, len(rows), size)):
                    losses.append(network.fit(inputs[batch], np.zeros_like(batch), targets[batch]))
        self.log(name, value_loss=float(np.mean(losses)))

    @contextmanager
    def updating(self) -> Iterator[None]:
        if not self.is_advising:
            yield
            return
        advantages = self.model.rollout_buffer.advantages
        advantages /= advantages.std() or 1.0  # `NormalizeValues` took them for the objective's.
        floor = ExplorationFloor(self.figures.get("entropy_integral", 0.0))
        with floor.held(self.model, self.advice):
            yield
        self.figures["entropy_integral"] = floor.integral


class OnPolicyValueHeads(WithValueHeads):
    """Put it before a class of PPO."""

    _heads_class = PpoValueHeads

    def train(self) -> None:
        if self.value_heads is None:
            return self._update()
        with self.value_heads.updating():
            self._update()

    def _update(self) -> None:
        super().train()  # type: ignore[misc]


@kernel
def _discounted_sums(errors: Array, decays: Array) -> Array:
    """x_t = error_t + decay_t x_(t+1), over [steps, envs]."""
    sums = errors.copy()
    for step in range(len(sums) - 2, -1, -1):
        for env in range(sums.shape[1]):
            sums[step, env] += decays[step, env] * sums[step + 1, env]
    return sums
