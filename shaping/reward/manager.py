"""The one loop that calls the terms on a step."""

from dataclasses import replace

import numpy as np

from shaping.arrays import as_floats, as_numpy, copy_of, is_tensor, like, namespace, zeros
from shaping.reward.heads import HeadRewards, gamma_of
from shaping.reward.spec import RewardSpec
from shaping.reward.weights import Weights
from shaping.step import (
    Flags,
    Floats,
    Obs,
    Step,
    copy_obs,
    copy_step,
    each,
    on_host,
    real_steps,
    without_resets,
)
from shaping.terms.base import Context, Term, has_user_class, one_each, set_up
from shaping.terms.potential import PotentialShaping


class RewardManager:
    """The terms and constraints of a `RewardSpec`, set up for some envs.

    A user's class gets its own copy of each step, so that no term can disturb another.
    A step may hold tensors. The sums then stay on their device, and only terms that need NumPy leave it.
    """

    def __init__(self, spec: RewardSpec, context: Context, seed: int = 0, has_heads: bool = False) -> None:
        """Unless a learner `has_heads` for them, the terms of value heads are summed with the rest."""
        if not has_heads:
            spec = replace(
                spec, terms={name: replace(entry, head=None) for name, entry in spec.terms.items()}
            )
        self.num_envs, self.steps = context.n_envs, 0
        self.calling = ""
        """The name of the last term that was called, and so of any that raised."""
        specs = {}
        for name, entry in spec.terms.items():
            # A potential's difference must have the discount of the head that sums it.
            gamma = (
                gamma_of(entry.head, context.gamma) if entry.head and not entry.is_advice else context.gamma
            )
            term = set_up({name: entry.term}, replace(context, gamma=gamma), seed)[name]
            specs[name] = replace(entry, term=term)
        self.value_heads = HeadRewards(spec, context.gamma, self.num_envs)
        self.use(replace(spec, terms=specs, constraints=set_up(spec.constraints, context, seed)))

    def use(self, spec: RewardSpec) -> None:
        """Go on with a spec whose terms are set up already. A `reset` must follow."""
        self.spec, self.constraints = spec, spec.constraints
        self.terms = {name: entry.term for name, entry in spec.terms.items()}
        measures = [(name, limit.term) for name, limit in self.constraints.items()]
        self._calls = [
            (name, term, has_user_class(term), term.takes_tensors)
            for name, term in (*self.terms.items(), *measures)
        ]
        self._needs_numpy = not all(takes_tensors for *_, takes_tensors in self._calls)
        rows = list(enumerate(spec.terms.values(), start=1))
        turns = [schedule.steps[-1] for _, entry in rows for schedule in entry.schedules]
        self._final_from = max(turns, default=0)
        self.moving = [name for name, entry in spec.terms.items() if entry.schedules and not entry.head]
        """The terms and constraints whose weights in the summed reward change."""
        self.moving += self.constraints
        self._ends = {row: entry.zero_from for row, entry in rows if entry.zero_from is not None}
        self._potentials = {
            row: entry.term
            for row, entry in rows
            if entry.schedule
            and not (entry.anneal or entry.head)
            and isinstance(entry.term, PotentialShaping)
        }
        self._issued = {row: np.zeros(self.num_envs) for row in self._potentials}
        self._unweighted = [row for row, entry in rows if not entry.scale]
        summed = [0, *(row for row, entry in rows if entry.head is None)]
        self._summed = np.array(summed) if self.value_heads.heads else None
        self.last_weights = self.weights
        self.last_parts = np.zeros((1 + len(self._calls), self.num_envs))
        """Unweighted, [objective + terms + constraints, num_envs]. 0 for a term that is only logged."""
        self.last_logged = np.zeros((len(self._unweighted), self.num_envs))
        """What the terms at scale 0 would have added at scale 1."""
        self.last_rewards = np.zeros((1 + len(spec.names) + len(measures), self.num_envs))
        """The base reward, and what each term, the floor and each constraint added."""

    @property
    def reads_steps(self) -> bool:
        return bool(self._calls)

    @property
    def weights(self) -> Weights:
        """Those of the next step."""
        weights = (
            self.spec.weights_at(self.steps) if self.steps < self._final_from else self.spec.final_weights
        )
        if self._summed is not None:
            weights = Weights(weights.factors, weights.floor, summed=self._summed)
        if not self.constraints:
            return weights
        multipliers = np.array([limit.price for limit in self.constraints.values()])
        offsets = np.array([limit.offset for limit in self.constraints.values()])
        return Weights(weights.factors, weights.floor, multipliers, offsets, self._summed)

    def reset(self, obs: Obs, starting: Flags) -> None:
        """Begin an episode in the envs marked `starting`."""
        is_native = is_tensor(starting)
        if (self._needs_numpy or not is_native) and not starting.any():
            return
        for row, (name, term, is_users, takes_tensors) in enumerate(self._calls, start=1):
            self.calling = name
            if self._has_ended(row):
                continue
            if is_native and takes_tensors:
                term.reset(copy_obs(obs) if is_users else obs, starting)
            elif is_native or is_users:
                term.reset(each(as_numpy, obs), as_numpy(starting))
            else:
                term.reset(obs, starting)
        for limit in self.constraints.values():
            limit.begin(starting)
        for row, issued in self._issued.items():
            weight = float(self.weights.factors[row])
            self._issued[row] = namespace(starting).where(starting, weight, like(starting, issued))

    def parts(self, step: Step) -> Floats:
        """Unweighted, [objective + terms + constraints, num_envs]. It advances the terms by one step."""
        parts: Floats = zeros(step.base_reward, self.last_parts.shape)
        parts[0], step = step.base_reward, without_resets(step)
        numpy_step = on_host(step) if self._needs_numpy and is_tensor(parts) else step
        for row, (name, term, is_users, takes_tensors) in enumerate(self._calls, start=1):
            self.calling = name
            if self._ends and self._has_ended(row):
                continue
            given = step if takes_tensors else numpy_step
            if is_users:
                parts[row] = one_each(term(copy_step(given)), self.num_envs, term, parts)
            else:
                parts[row] = term(given) if given is step else like(parts, term(given))
        return parts

    def reward(self, step: Step) -> Floats:
        """The reward that is trained on, [num_envs]. An env that spends the step on its reset gets none."""
        for limit in self.constraints.values():
            limit.revise_if_due()
        weights = self.weights
        shifts = {
            row: term.reweigh(self._issued[row], float(weights.factors[row]))
            for row, term in self._potentials.items()
        }
        reward, unconstrained = self._combine(self.parts(step), weights, shifts)
        for row, limit in enumerate(self.constraints.values(), start=len(weights.factors)):
            limit.record(step, self.last_parts[row], unconstrained)
        if step.resetting is not None:
            self.last_rewards[:, step.resetting] = reward[step.resetting] = 0.0
        if self._summed is not None:
            self.value_heads.record(self.last_parts[1 : len(weights.factors)])
        self.steps = self.value_heads.steps = self.steps + real_steps(step)
        return reward

    def reward_without_terms(self, base_reward: Floats) -> Floats:
        """Where it never `reads_steps`, this saves building one."""
        self.steps += self.num_envs
        if self.spec.objective_scale == 1 and self.spec.floor is None:
            self.last_parts = self.last_rewards = as_floats(base_reward)[None]
            return copy_of(self.last_rewards[0])  # type: ignore[no-any-return]
        return self._combine(as_floats(base_reward)[None], self.weights, {})[0]

    def _combine(self, parts: Floats, weights: Weights, shifts: dict[int, Floats]) -> tuple[Floats, Floats]:
        """The reward, and the same before the constraints."""
        if self._unweighted:  # 0 times a NaN would spoil the sum.
            entries = list(self.spec.terms.values())
            factors = np.array([[entries[row - 1].factor_at(self.steps)] for row in self._unweighted])
            rows = like(parts, np.array(self._unweighted))
            self.last_logged, parts[rows] = like(parts, factors) * parts[rows], like(parts, 0.0)
        reward, unconstrained, self.last_rewards = weights.itemise(parts, shifts)
        self.last_rewards[0] = parts[0]
        self.last_weights, self.last_parts = weights, parts
        return reward, unconstrained

    def _has_ended(self, row: int) -> bool:
        """A term whose weight is 0 for good is no longer called."""
        return row in self._ends and self.steps >= self._ends[row]

    def potentials(self, weights: Weights) -> dict[str, Floats]:
        """Each weighted Φ. That of a term which is only logged is at scale 1."""
        return {
            name: (float(weights.factors[row]) if entry.scale else entry.factor_at(self.steps))
            * entry.term.phi
            for row, (name, entry) in enumerate(self.spec.terms.items(), start=1)
            if entry.term.phi is not None and not self._has_ended(row)
        }


def unweighted(terms: dict[str, Term], context: Context, seed: int = 0) -> RewardManager:
    """A manager for terms that only look on."""
    return RewardManager(RewardSpec.of(terms), context, seed)
