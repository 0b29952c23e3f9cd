"""What both wrappers do: call the terms on each step, add up what they pay, and keep the accounts."""

from collections.abc import Collection, Mapping
from typing import Any

import cloudpickle
import numpy as np

from shaping.ledger import Ledger
from shaping.step import Flags, Floats, Obs, Step
from shaping.term import Context, NotFinite, TermLike, as_term, one_each, require, set_up

_STATE_FORMAT = 1
_LARGEST_REWARD = float(np.finfo(np.float32).max)


class Shaper:
    """A wrapper tells it when episodes begin and end, and hands it each `Step`."""

    def _set_up(
        self, terms: Mapping[str, TermLike], context: Context, seed: int, unpaid: Collection[str]
    ) -> None:
        require(isinstance(terms, Mapping), 'terms is a dict of names, such as {"height": term}')
        require(0 <= context.gamma <= 1, f"gamma must be from 0 to 1, not {context.gamma}")
        require(set(unpaid) <= set(terms), f"unpaid must name terms, and {unpaid} does not")
        self.gamma = context.gamma
        self.terms = set_up({name: as_term(term) for name, term in terms.items()}, context, seed)
        self.steps = 0
        # Row 0 is the base reward, then one row a term.
        self.last_rewards = np.zeros((1 + len(terms), context.n_envs))
        self._unpaid = [row for row, name in enumerate(terms, start=1) if name in unpaid]
        self._ledger = Ledger(
            list(terms), [name for name in terms if name in unpaid], context.n_envs, self.gamma
        )

    def _begin(self, obs: Obs, starting: Flags) -> None:
        self._ledger.begin(starting)
        for term in self.terms.values():
            term.reset(obs, starting)

    def _pay(self, base_reward: Any, step: Step | None) -> Floats:
        """The shaped reward. With no terms, no `step` need be built."""
        self.last_rewards = booked = rewards = np.zeros_like(self.last_rewards)
        n = rewards.shape[1]
        self.steps += n
        rewards[0] = base_reward
        if step is not None:
            for row, (name, term) in enumerate(self.terms.items(), start=1):
                paid = term(step)
                rewards[row] = paid if getattr(paid, "shape", None) == (n,) else one_each(paid, n, term)
                if term.phi is not None:
                    self._ledger.add_potential(name, term.phi)
            if step.resetting is not None:
                rewards[1:, step.resetting] = 0.0
                self.steps -= int(step.resetting.sum())
        if self._unpaid:
            booked = np.concatenate([rewards, rewards[self._unpaid]])
            booked[self._unpaid] = rewards[self._unpaid] = 0.0
        total: Floats = rewards.sum(axis=0)
        if not np.abs(total).max() <= _LARGEST_REWARD:
            raise self._not_finite(rewards)
        self._ledger.add(booked)
        return total

    def _not_finite(self, rewards: Floats) -> NotFinite:
        size = np.nan_to_num(np.abs(rewards), nan=np.inf)
        row, index = np.unravel_index(size.argmax(), size.shape)
        source = f"shaping term {list(self.terms)[row - 1]!r}" if row else "the environment"
        return NotFinite(
            f"{source} gave a reward of {rewards[row, index]} at step {self.steps} (copy {index})"
        )

    def pop_metrics(self) -> dict[str, float]:
        """Means over the episodes ended, and the potentials seen, since the last call."""
        metrics = self._ledger.pop()
        for name, term in self.terms.items():
            metrics |= {f"shaping/{name}/{key}": value for key, value in term.metrics().items()}
        return metrics

    def dump_terms(self) -> bytes:
        """The terms with their tables, networks, schedules and random streams, to be saved."""
        n_envs = self.last_rewards.shape[1]
        state = {"format": _STATE_FORMAT, "n_envs": n_envs, "steps": self.steps, "terms": self.terms}
        return bytes(cloudpickle.dumps(state))

    def load_terms(self, dumped: bytes) -> None:
        """Replace the terms by dumped ones; then call `reset`. It is a pickle: load only your own."""
        state = cloudpickle.loads(dumped)
        require(state["format"] == _STATE_FORMAT, f"the terms have format {state['format']}: upgrade")
        saved, here = (list(state["terms"]), state["n_envs"]), (list(self.terms), self.last_rewards.shape[1])
        require(saved == here, f"the saved terms and number of copies are {saved}, not {here}")
        self.terms, self.steps = state["terms"], state["steps"]
