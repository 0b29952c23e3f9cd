"""What both wrappers do: call the terms on each step, add up what they pay, and keep the accounts."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import cloudpickle
import numpy as np

from shaping.floor import FLOOR
from shaping.ledger import Ledger
from shaping.limits import Limit
from shaping.step import Flags, Floats, Obs, Step, real_steps
from shaping.term import Context, NotFinite, ShapingError, TermLike, as_term, one_each, require, set_up

_STATE_FORMAT = 1
_LARGEST_REWARD = float(np.finfo(np.float32).max)


class Shaper:
    """A wrapper tells it when episodes begin and end, and hands it each `Step`.

    A step pays max(floor, objective_scale · base reward + the terms) + the limits' charges. Those come last,
    or the floor would cap what a limit can charge.
    """

    def _set_up(
        self,
        terms: Mapping[str, TermLike],
        context: Context,
        seed: int,
        unpaid: Collection[str],
        objective_scale: float,
        floor: float | None,
        limits: Mapping[str, Limit] | None,
    ) -> None:
        require(isinstance(terms, Mapping), 'terms is a dict of names, such as {"height": term}')
        require(0 <= context.gamma <= 1, f"gamma must be from 0 to 1, not {context.gamma}")
        require(set(unpaid) <= set(terms), f"unpaid must name terms, and {unpaid} does not")
        require(0 <= objective_scale < math.inf, f"objective_scale must be 0 or more, not {objective_scale}")
        require(
            floor is None or FLOOR not in terms, "the floor is logged as a term named floor: rename yours"
        )
        self.gamma, self.objective_scale, self.floor = context.gamma, objective_scale, floor
        self.terms = set_up({name: as_term(term) for name, term in terms.items()}, context, seed)
        self.limits = set_up(limits or {}, context, seed)
        self.steps = self._floored = self._logged_at = 0
        paid = [f"shaping/{name}" for name in [*terms, *[FLOOR] * (floor is not None)]]
        paid += [f"limits/{name}" for name in self.limits]
        # Row 0 is the base reward, then one row for each term, the floor and each limit.
        self.last_rewards = np.zeros((1 + len(paid), context.n_envs))
        self.unpaid_rows = [row for row, name in enumerate(terms, start=1) if name in unpaid]
        watched = [name for name in terms if name in unpaid]
        self._ledger = Ledger(paid, watched, context.n_envs, self.gamma, objective_scale)
        self._before: Any = None

    @property
    def _reads_steps(self) -> bool:
        return len(self.last_rewards) > 1

    def _begin(self, obs: Obs, starting: Flags) -> None:
        self._ledger.begin(starting)
        for term in self.terms.values():
            term.reset(obs, starting)
        for limit in self.limits.values():
            limit.reset(obs, starting)
        if self._before is not None:
            self._before[starting] = 0

    def _pay(self, base_reward: Any, step: Step | None) -> Floats:
        """The shaped reward. Unless it `_reads_steps`, no `step` need be built."""
        self.last_rewards = rewards = np.zeros(self.last_rewards.shape)
        n, row = rewards.shape[1], 0
        self.steps += n if step is None else real_steps(step)
        rewards[0] = base_reward
        if step is not None:
            for row, (name, term) in enumerate(self.terms.items(), start=1):
                paid = term(step)
                rewards[row] = paid if getattr(paid, "shape", None) == (n,) else one_each(paid, n, term)
                if term.phi is not None:
                    self._ledger.add_potential(name, term.phi)
        if self.unpaid_rows:
            watched = rewards[self.unpaid_rows]
            rewards[self.unpaid_rows] = 0.0
        total: Floats = rewards.sum(axis=0) if self.objective_scale == 1 else self.sum_of(rewards)
        if self.floor is not None:
            row += 1
            rewards[row] = np.maximum(self.floor - total, 0)
            total = np.maximum(total, self.floor)
        if step is not None and self.limits:
            rewards[row + 1 :] = [limit.charge(step, total) for limit in self.limits.values()]
            total = total + rewards[row + 1 :].sum(axis=0)
        if step is not None and step.resetting is not None:
            rewards[1:, step.resetting], total[step.resetting] = 0.0, rewards[0, step.resetting]
        if not np.abs(total).max() <= _LARGEST_REWARD or (self.floor is not None and np.isinf(rewards).any()):
            raise self._not_finite(rewards)
        if self.floor is not None:
            self._floored += int(np.count_nonzero(rewards[row]))
        self._ledger.add(np.concatenate([rewards, watched]) if self.unpaid_rows else rewards)
        return total

    def sum_of(self, rewards: Floats) -> Floats:
        """Of rows that begin with the base reward."""
        return np.asarray(self.objective_scale * rewards[0] + rewards[1:].sum(axis=0))

    def _not_finite(self, rewards: Floats) -> NotFinite:
        size = np.nan_to_num(np.abs(rewards[: 1 + len(self.terms)]), nan=np.inf)
        row, index = np.unravel_index(size.argmax(), size.shape)
        source = f"shaping term {list(self.terms)[row - 1]!r}" if row else "the environment"
        return NotFinite(
            f"{source} gave a reward of {rewards[row, index]} at step {self.steps} (copy {index})"
        )

    def pop_metrics(self) -> dict[str, float]:
        """Means over each env's latest episodes, if any ended since the last call, and of the potentials."""
        metrics = self._ledger.pop()
        for kind, parts in ("shaping", self.terms), ("limits", self.limits):
            for name, part in parts.items():
                for key, value in part.metrics().items():
                    metrics[f"{kind}/{name}/{key}"] = _one_number(value, f"{kind}.{name}: its metric {key!r}")
        if self.floor is not None and self.steps > self._logged_at:
            metrics[f"shaping/{FLOOR}/share"] = self._floored / (self.steps - self._logged_at)
        self._floored, self._logged_at = 0, self.steps
        return metrics

    def count_from(self, steps: int) -> None:
        self.steps = self._logged_at = steps

    def dump_terms(self) -> bytes:
        """The terms and limits with their tables, networks, schedules and random streams, to be saved."""
        n_envs = self.last_rewards.shape[1]
        state = {"format": _STATE_FORMAT, "n_envs": n_envs, "steps": self.steps, "terms": self.terms}
        return bytes(cloudpickle.dumps(state | {"limits": self.limits}))

    def load_terms(self, dumped: bytes) -> None:
        """Replace the terms by dumped ones; then call `reset`. It is a pickle: load only your own."""
        state = cloudpickle.loads(dumped)
        require(state["format"] == _STATE_FORMAT, f"the terms have format {state['format']}: upgrade")
        saved = [*state["terms"], *state.get("limits", ())], state["n_envs"]
        here = [*self.terms, *self.limits], self.last_rewards.shape[1]
        require(saved == here, f"the saved terms and number of copies are {saved}, not {here}")
        self.terms, self.limits = state["terms"], state.get("limits", {})
        self.count_from(state["steps"])


def _one_number(value: Any, what: str) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        raise ShapingError(f"{what} must be one number, and is {' '.join(repr(value).split()):.60}") from None
