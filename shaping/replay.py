"""Keep the rewards in a replay buffer at today's weights."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from shaping.forms import Annealed
from shaping.schedule import Scheduled, unscheduled
from shaping.wrapper import ShapedVecEnv

_REWRITTEN_PER_STEP = 2000  # Numbers. It bounds the cost of following a weight that changes on every step.


class ForgetAnnealed(BaseCallback):
    """For DQN and SAC, which would go on replaying each reward as it was collected.

    Beside each stored reward this notes its parts. When an annealed term ends, or a schedule or a limit's
    price moves, the rewards are written again, so no experience is thrown away. The notes live on the buffer,
    and are saved with it. `reward_scale` is any constant factor between `venv` and the learner.
    """

    _buffer: Any

    def __init__(self, venv: ShapedVecEnv, reward_scale: float = 1.0) -> None:
        super().__init__()
        self._venv = venv
        self._reward_scale = reward_scale

    def _on_training_start(self) -> None:
        venv = self._venv
        self._buffer = getattr(self.model, "replay_buffer", None)
        terms = list(enumerate(venv.terms.values(), start=1))
        self._annealed = {row: inner for row, it in terms if isinstance(inner := unscheduled(it), Annealed)}
        self._scheduled = {
            row: it for row, it in terms if isinstance(it, Scheduled) and row not in venv.unpaid_rows
        }
        self._limits = dict(enumerate(venv.limits.values(), len(venv.last_rewards) - len(venv.limits)))
        self._is_needed = self._buffer is not None and bool(self._annealed or self._scheduled or self._limits)
        for limit in self._limits.values():
            limit.is_replayed = self._buffer is not None
        self._seen: Any = None
        self._written: Any = None
        self._written_at = self.num_timesteps
        if self._is_needed and not hasattr(self._buffer, "shaping_parts"):
            # One layer per row of `last_rewards`; what is already stored counts as base reward.
            self._buffer.shaping_parts = np.zeros((len(venv.last_rewards), *self._buffer.rewards.shape))
            self._buffer.shaping_parts[0] = self._buffer.rewards / self._reward_scale

    def _on_step(self) -> bool:
        if self._is_needed:
            parts = self._buffer.shaping_parts[:, self._buffer.pos]
            parts[:] = self._venv.last_rewards
            for row, part in (self._scheduled | self._limits).items():
                parts[row] = part.unweighted
        return True

    def _on_rollout_end(self) -> None:
        if not self._is_needed:
            return
        ended = [row for row, term in self._annealed.items() if term.ended]
        for row in ended:
            self._buffer.shaping_parts[row] = 0.0
            del self._annealed[row]
        now: Any = [it.weight for it in self._scheduled.values()] + [it.price for it in self._limits.values()]
        parts = self._buffer.shaping_parts[:, : self._buffer.size()]
        is_affordable = (self.num_timesteps - self._written_at) * _REWRITTEN_PER_STEP >= parts.size
        if ended or (now and now != self._written and (is_affordable or now == self._seen)):
            self._buffer.rewards[: self._buffer.size()] = self._reward_scale * self._priced(parts)
            self._written, self._written_at = now, self.num_timesteps
        self._seen = now

    def _priced(self, parts: Any) -> Any:
        venv = self._venv
        paid = parts[: 1 + len(venv.terms)].copy()
        for row, term in self._scheduled.items():
            paid[row] *= term.weight
        total = paid.sum(axis=0) if venv.objective_scale == 1 else venv.sum_of(paid)
        total = total if venv.floor is None else np.maximum(total, venv.floor)
        return total + sum(limit.price * (parts[row] - limit.offset) for row, limit in self._limits.items())
