"""DQN's value heads: a Q-network for each, which steers the agent while it collects experience."""

from typing import Any

import numpy as np

from agents import replay
from agents.head_network import HeadNetwork
from agents.inputs import Obs
from agents.kernels import Array, F, kernel
from agents.q_layers import with_layer_norm
from agents.value_heads import ValueHeads

_SHARE_OF_UPDATES = 0.35
_UPDATES_AT_ONCE = 16  # They share the fixed costs of sampling, and of handing the weights over.
_FACTOR_ON_ADVICE = 2.0  # Until the objective is found, the spread of its Q is all error.
_TEMPERATURE = 0.3  # While the agent searches, in spreads of the Q that it acts on.
_MEMORY = 0.99  # Of the spread of Q over actions, from one step to the next.
_LONGEST_HORIZON = 1000
_UNIT_TOLERANCE = 1.5


class DqnValueHeads(ValueHeads):
    """The objective's Q learns from the summed reward alone. It alone is the policy that is evaluated.

    A head's rewards lie beside the replay buffer's own, as its `head_rewards`, [heads, rows, envs].
    Its network has LayerNorm, and so needs no target network (Gallici et al. 2025).
    """

    _sizes: tuple[dict[str, float], float] = ({}, 0.0)
    """Of each head's part in the last choice of actions, and of the objective's."""

    def _new_network(self) -> HeadNetwork:
        model = self.model
        activation = with_layer_norm({})["activation_fn"]
        return HeadNetwork(model.policy, int(model.action_space.n), activation, model.tuned)

    def _on_training_start(self) -> None:
        super()._on_training_start()
        buffer = self.model.replay_buffer
        if not replay.is_plain_buffer(buffer):
            raise ValueError(
                "advice and value heads need Stable-Baselines3's own replay buffer, without "
                "optimize_memory_usage"
            )
        shape = len(self.networks), *buffer.rewards.shape
        if getattr(buffer, "head_rewards", np.zeros(0)).shape != shape:
            buffer.head_rewards = np.zeros(shape)

    def weight(self, name: str) -> float:
        return super().weight(name) * (_FACTOR_ON_ADVICE if name == self.advice_name else 1.0)

    def _on_step(self) -> bool:
        super()._on_step()
        if self.live:
            buffer = self.model.replay_buffer
            buffer.head_rewards[:, buffer.pos] = self.source.rewards
        return True

    def _on_rollout_end(self) -> None:
        if not self.live:
            return
        steps = self._rollout()
        for row, (name, head) in enumerate(self.source.heads.items()):
            horizon = 1 / max(1 - head.gamma, 1 / _LONGEST_HORIZON)
            size = self.advice.spread if head.is_advice else np.sqrt(np.mean(steps.head_rewards[:, row] ** 2))
            if (unit := float(size * horizon**0.5)) > _UNIT_TOLERANCE * self.networks[name].unit:
                self.networks[name].change_unit(unit)

    def greedy_actions(self, obs: Obs, q: Array) -> Array:
        """`q` is the objective's, in the unit of the rewards that it learned from."""
        total, sizes = q.astype(float), {}
        of_objective = self._spread("objective", total)
        values = {name: self.networks[name].values(self.networks[name].inputs(obs)) for name in self.live}
        hint = values.pop(self.advice_name or "", None)
        for name, value in values.items():
            total += (added := self.weight(name) / self.reward_unit * value)
            sizes[name] = self._spread(f"head {name}", added)
        if self.advice_name and hint is not None:
            spread = self._spread("total", total) if values else of_objective
            size = sizes[self.advice_name] = self.weight(self.advice_name) * spread
            total += size / (self._spread("hint", hint) or 1.0) * hint
            # A softmax, by the Gumbel-max trick. A greedy agent would stay in the hint's first loop.
            total += _TEMPERATURE * self.advice.searching * (size + spread) * np.random.gumbel(size=q.shape)
        self._sizes = sizes, of_objective
        actions: Array = total.argmax(axis=1)
        return actions

    def _spread(self, key: str, q: Array) -> float:
        """The running mean of the gap between the best action's Q and the mean action's."""
        now = _lead_of_the_best(q)
        self.figures[key] = now + _MEMORY * ((self.figures.get(key) or now) - now)
        return self.figures[key]

    def train(self, gradient_steps: int, batch_size: int) -> None:
        model = self.model
        owed = self.figures.get("owed", 0) + _SHARE_OF_UPDATES * gradient_steps
        count = int(owed) if owed >= _UPDATES_AT_ONCE else 0
        self.figures["owed"] = owed - count
        sizes, of_objective = self._sizes
        self.log_shares({name: size for name, size in sizes.items() if name in self.live}, of_objective)
        for name in self.live:
            if not (count and (network := self.networks[name]).unit):
                continue
            inputs, actions, targets = self._batches(name, count * batch_size)
            with network.learning(model.lr_schedule(model._current_progress_remaining)):
                batches = [slice(start, start + batch_size) for start in range(0, len(actions), batch_size)]
                losses = [network.fit(inputs[rows], actions[rows], targets[rows]) for rows in batches]
            self.log(name, value_loss=sum(losses) / len(losses))

    def _batches(self, name: str, size: int) -> tuple[Any, Array, Array]:
        """Inputs, actions and n-step targets. Unless episodic, a return goes on from the last observation."""
        model, head, network = self.model, self.source.heads[name], self.networks[name]
        buffer = model.replay_buffer
        rewards = buffer.head_rewards[list(self.networks).index(name)]
        batch, lasts = replay.sample_through_endings(
            buffer, rewards, size, head.gamma, model._vec_normalize_env
        )
        terminated = buffer.dones.ravel()[lasts] > buffer.timeouts.ravel()[lasts]
        returns, future = batch.rewards, network.values(network.inputs(batch.next_obs)).max(axis=1)
        if head.is_advice:
            returns = returns - self.advice.mean * (1 - batch.discounts) / (1 - head.gamma)
            failed = terminated & self.progress.is_silent_failure(buffer.rewards.ravel()[lasts], model.gamma)
            future[failed] = np.minimum(future[failed], self.advice.failure_value(head.gamma))
        elif head.episodic:
            future[terminated] = 0
        targets = (returns + batch.discounts * future) / network.unit
        return network.inputs(batch.obs), batch.actions.ravel().astype(np.int64), targets.astype(F)


@kernel
def _lead_of_the_best(q: Array) -> float:
    """The mean over rows of the greatest Q less the mean Q."""
    total = 0.0
    for row in q:
        total += row.max() - row.mean()
    return total / len(q)
