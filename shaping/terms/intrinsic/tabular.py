"""Bonuses computed from tables of counts."""

import math

import numpy as np
from gymnasium import spaces
from scipy.special import digamma, xlogy

from shaping.history import Bonus, Latest, Tally, of_real_steps
from shaping.step import Array, Flags, Floats, Obs, Step
from shaping.terms.base import Context, ShapingError, require
from shaping.terms.intrinsic.coarse import CoarseCells
from shaping.terms.intrinsic.inputs import Cells, Key, Selection, joined, named
from shaping.terms.intrinsic.noise import Noise
from shaping.terms.intrinsic.table import Table
from shaping.terms.potential import Potential

_BINS = 20
_MEMORY = 2000  # The number of steps of each env over which a mean bonus is taken.
_CAPACITY = 1_000_000


class _Tabular(Bonus):
    """A state is the entries `key` of the observation, floats in `bins`. A table holds `capacity`."""

    def __init__(
        self, scale: float = 1.0, key: Key = None, bins: int = _BINS, capacity: int = _CAPACITY
    ) -> None:
        super().__init__(scale)
        self.key = key
        self.bins = bins
        self.capacity = capacity

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._select = Selection(context, self.key)
        self._states = Cells(self._select.spaces, self.bins)
        self._actions = Cells([context.action_space], self.bins)
        self._visits = Table(self.capacity)
        self.only_change = False

    def _state(self, obs: Obs) -> Array:
        return self._states(self._select(obs))

    def _choice(self, state: Array, step: Step) -> Array:
        return joined(state, self._actions([step.action]))

    @staticmethod
    def _ceiling(only_first_visits: bool) -> float:
        """A count that stops at 2 has finitely many states, so that the term can be solved exactly."""
        return 2.0 if only_first_visits else np.inf

    def metrics(self) -> dict[str, float]:
        return {"table_size": len(self._visits)}


class Count(_Tabular, Tally):
    """B = 1 / √N(s′), with N counted over all envs and all training. φ = the states covered."""

    bounded_monotone = True

    @of_real_steps
    def signal(self, step: Step) -> Floats:
        visits = self._visits.add(self._state(step.next_obs), ceiling=self._ceiling(self.only_change))
        self.change = ((visits == 1) & ~self._visits.refused).astype(float)
        return 1 / np.sqrt(visits)


class EpisodicCount(_Tabular, Tally):
    """B = 1 / √N(s′) with N counted in this episode; with `first_visit`, B = 1 where N = 1, else 0.

    `events` names a MultiBinary entry of the observation. Each of its bits adds `event_weight` to B
    on the step that first sets it in an episode. φ = the states covered in this episode, plus those weights.

    With `new_share`, a state of more than two numbers falls in a cell so coarse that about that share of the
    steps are first visits, and B is less its recent mean. It then gives nothing for merely staying alive.
    With `from_start`, the episode's first state counts as visited.
    """

    # For a term saved without them.
    events: str | None = None
    from_start = False
    _coarse: CoarseCells | None = None

    def __init__(
        self,
        scale: float = 1.0,
        key: Key = None,
        bins: int = _BINS,
        capacity: int = _CAPACITY,
        first_visit: bool = False,
        events: str | None = None,
        event_weight: float = 20.0,
        new_share: float | None = None,
        from_start: bool = False,
    ) -> None:
        require(new_share is None or 0 < new_share < 1, f"new_share must be between 0 and 1, not {new_share}")
        super().__init__(scale, key, bins, capacity)
        self.first_visit = first_visit
        self.events = events
        self.event_weight = event_weight
        self.new_share = new_share
        self.from_start = from_start

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._visits = Table(self.capacity, context.n_envs)
        numbers = sum(math.prod(space.shape or ()) for space in self._select.spaces)
        if self.new_share is not None and numbers > 2:
            self._coarse = CoarseCells(self._select.spaces, self.new_share, context)
            self._mean, self._steps = 0.0, 0
        if self.events is not None:
            space = context.observation_space
            entries = space.spaces if isinstance(space, spaces.Dict) else {}
            offered = [key for key, part in entries.items() if isinstance(part, spaces.MultiBinary)]
            require(
                self.events in offered,
                f"events={self.events!r} is not a MultiBinary entry of the observation"
                + (f"; choose from {', '.join(offered)}" if offered else ""),
            )
            self._happened = np.zeros((context.n_envs, spaces.flatdim(entries[self.events])), dtype=bool)

    def _set_bits(self, obs: Obs) -> Flags:
        return np.asarray(obs[self.events].reshape(self._happened.shape) != 0)

    def _cell(self, obs: Obs) -> Array:
        return (self._coarse or self._states)(self._select(obs))

    def reset(self, obs: Obs, starting: Flags) -> None:
        self._visits.clear(starting)
        if self._coarse:
            self._coarse.reset(starting)
        if self.from_start:
            self._visits.add(self._cell(obs), starting.astype(float))
        if self.events is not None:
            self._happened[starting] = self._set_bits(obs)[starting]

    def signal(self, step: Step) -> Floats:
        visits = self._visits.add(
            self._cell(step.next_obs), ceiling=self._ceiling(self.first_visit or self.only_change)
        )
        first = visits == 1
        self.change = (first & ~self._visits.refused).astype(float)
        bonus: Floats = first.astype(float) if self.first_visit else 1 / np.sqrt(visits)
        if self._coarse:
            self._coarse.adapt(first)
            self._steps += 1
            self._mean += (float(bonus.mean()) - self._mean) / min(self._steps, _MEMORY)
            bonus -= self._mean
        if self.events is not None:
            new = self._set_bits(step.next_obs) > self._happened
            self._happened |= new
            weights = self.event_weight * new.sum(axis=1)
            self.change += weights
            bonus += weights
        return bonus

    def history(self, lifetime: bool) -> Potential | None:
        # Its coverage restarts with each episode, so over all training only the record can settle.
        return None if lifetime else super().history(lifetime)


class InformationGain(_Tabular, Tally):
    """B = H_before − H_after, for the Dirichlet posterior over what follows (s, a). φ = −H.

    Next states are hashed into `outcomes` classes, each with a prior count of 1. With a the count
    of the class seen and n the total, both before the step, the fall in differential entropy is
    ψ(a) − ln a + ln n − ψ(n) + (outcomes − 1) / n.

    Each s has a prior of its own, so noise that is part of s is never learned. With `ignore_noise`, the
    entries that an action is seen to set at random are left out of s, and stay part of what follows.
    """

    ignore_noise = False  # For a term saved without it.

    def __init__(
        self,
        scale: float = 1.0,
        key: Key = None,
        bins: int = _BINS,
        capacity: int = _CAPACITY,
        outcomes: int = 16,
        ignore_noise: bool = False,
    ) -> None:
        require(outcomes >= 2, f"outcomes must be at least 2, not {outcomes}")
        super().__init__(scale, key, bins, capacity)
        self.outcomes = outcomes
        self.ignore_noise = ignore_noise

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._seen = Table(self.capacity)
        if self.ignore_noise:
            actions = context.action_space
            if not isinstance(actions, spaces.Discrete):
                raise ShapingError(f"ignore_noise needs discrete actions, and these are {actions}")
            blank = [np.zeros((1, *(space.shape or ())), space.dtype) for space in self._select.spaces]
            self._noise = Noise(np.hstack(list(self._states.integers(blank))), int(actions.n))
            self._first_action = int(actions.start)

    def _quiet_choice(self, step: Step) -> Array:
        rows, next_rows = (
            np.hstack(list(self._states.integers(self._select(obs)))) for obs in (step.obs, step.next_obs)
        )
        choice = self._choice(named(rows * ~self._noise.entries), step)
        # Whole states are compared: leaving an entry out would make those that follow from it look random.
        self._noise.learn(self._choice(named(rows), step), step.action - self._first_action, rows, next_rows)
        return choice

    def metrics(self) -> dict[str, float]:
        return super().metrics() | (
            {"noisy_entries": int(self._noise.entries.sum())} if self.ignore_noise else {}
        )

    @of_real_steps
    def signal(self, step: Step) -> Floats:
        choice = self._quiet_choice(step) if self.ignore_noise else self._choice(self._state(step.obs), step)
        outcome = self._state(step.next_obs) % np.uint64(self.outcomes)
        total = self._visits.add(choice) + (self.outcomes - 1)
        count = self._seen.add(joined(choice, outcome))
        self.change = digamma(count) - digamma(total) + np.log(total / count) + (self.outcomes - 1) / total
        return self.change


class Entropy(_Tabular, Tally):
    """B = H(a | s), from the frequencies of the actions tried in s. φ = Σ_s H(a | s)."""

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._tries = Table(self.capacity)
        self._n_log_n = Table(self.capacity)

    @of_real_steps
    def signal(self, step: Step) -> Floats:
        # H = ln N − (Σ_a n ln n) / N, and one step changes one n.
        state = self._state(step.obs)
        visits = self._visits.add(state)
        tries = self._tries.add(self._choice(state, step))
        growth = xlogy(tries, tries) - xlogy(tries - 1, tries - 1)
        n_log_n = self._n_log_n.add(state, growth)
        earlier = np.maximum(visits - 1, 1)
        entropy: Floats = np.log(visits) - n_log_n / visits
        self.change = entropy - (np.log(earlier) - (n_log_n - growth) / earlier)
        return entropy


class NegativeSurprise(_Tabular):
    """B = φ = −‖p − e‖², where e is s′ one-hot and p the frequencies of what followed (s, a) before."""

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._seen = Table(self.capacity)
        self._squares = Table(self.capacity)

    @of_real_steps
    def signal(self, step: Step) -> Floats:
        choice = self._choice(self._state(step.obs), step)
        total = np.maximum(self._visits.add(choice) - 1, 1)
        count = self._seen.add(joined(choice, self._state(step.next_obs))) - 1
        squares = self._squares.add(choice, 2 * count + 1) - (2 * count + 1)
        return np.asarray(2 * count / total - squares / total**2 - 1)

    def history(self, lifetime: bool) -> Potential | None:
        return Latest(self)
