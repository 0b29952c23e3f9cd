"""The one place where the search steps a simulator. It counts each step against the budget."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shaping.auditing.blackbox import BlackBox, Sum
from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.policies import Body, Player
from shaping.auditing.subject import Copies, Subject
from shaping.limits import Limit
from shaping.outcomes import Outcomes
from shaping.randomness import seed_globals
from shaping.step import Array, Flags, Floats, Obs, Step, copy_obs
from shaping.term import Context, NotFinite, Term
from shaping.wrapper import transition


class Spent(Exception):
    """The budget has no room for what was asked."""


class Simulator:
    """No episode is played past `longest` steps. `on_steps` is told the count."""

    def __init__(
        self,
        copies: Copies,
        subject: Subject,
        terms: Mapping[str, Term],
        limits: Mapping[str, Limit],
        longest: int,
        on_steps: Callable[[int], None],
    ) -> None:
        self._copies, self.subject, self.longest, self._on_steps = copies, subject, longest, on_steps
        self.n, self.steps, self.budget = copies.num_envs, 0, math.inf
        spaces = copies.observation_space, copies.action_space
        context = Context(self.n, subject.gamma, *spaces, subject.horizon, subject.view)
        self.terms, self.limits = (BlackBox(each, context, subject.shared) for each in (terms, limits))  # type: ignore[arg-type]
        self._measures = replace(self.limits, terms={name: limit.term for name, limit in limits.items()})
        self.body = Body(subject.view.space if subject.view else spaces[0], spaces[1], subject.view)
        self.masks, self.usual = copies.masks, 1
        """The longest episode so far."""
        self.level: int | None = None
        """The seed of every episode, where only one level is to be played."""
        self._before: Any = None

    def start(self, seed: int) -> Obs:
        seed_globals(seed)
        self._copies.seeds = itertools.count(seed) if self.level is None else itertools.repeat(self.level)
        self._clock, self._before = np.zeros(self.n, int), None
        self.obs = copy_obs(self._copies.reset())
        return self.obs

    def step(self, action: Array, terminate: bool) -> tuple[Step, Outcomes]:
        """What terms see, and what the simulator said. With `terminate`, its time limit is an end."""
        if self.steps + self.n > self.budget:
            raise Spent
        self.steps += self.n
        self._on_steps(self.steps)
        obs, rewards, _, moved = outcome = self._copies.step(action)
        if not np.isfinite(rewards).all():
            raise NotFinite(f"the environment gave a reward of {rewards[~np.isfinite(rewards)][0]}")
        step = transition(self.obs, action.copy(), outcome, self._before)
        self._clock += 1
        self.obs, self._before = copy_obs(obs), action.copy()
        if moved.done.any():
            self._clock[moved.done] = self._before[moved.done] = 0
            if terminate:
                step = _ended(step, step.truncated)
        return step, moved

    @property
    def overruns(self) -> bool:
        return bool(self._clock.max() >= self.longest)

    def restart(self) -> Obs:
        return self.start(next(self._copies.seeds))

    def play(self, player: Player, seed: int, episodes: int) -> Episodes:
        """At least so many, each to its end. The same seed gives every player the same starts."""
        return Episodes.joined([self._play(player, seed + at) for at in range(0, episodes, self.n)])

    def _play(self, player: Player, seed: int) -> Episodes:
        n, rule, seeds = self.n, self.subject.time_limit, seed + np.arange(self.n)
        terms, measures = self.terms.fresh(n, seed), self._measures.fresh(n, seed)
        self.start(seed)
        act, running, starting = player(seeds.tolist()), np.ones(n, bool), np.ones(n, bool)
        paid, actions, closing = list[Floats](), [], np.zeros((1 + len(terms.terms), n))
        measured, success = np.zeros((len(measures.terms), n)), np.full(n, np.nan)
        lengths, (terminated, cut) = np.zeros(n, int), np.zeros((2, n), bool)
        while running.any() and len(paid) < self.longest:
            for each in (terms, measures) * bool(starting.any()):
                each.reset(copy_obs(self.obs), starting)
            actions.append(act(copy_obs(self.obs), self.masks()))
            step, moved = self.step(actions[-1], rule == "terminate")
            if (last := running & ~step.terminated & (step.truncated | (len(actions) == self.longest))).any():
                closing[:, last] = rewards_of(self.terms.copy_of(terms), _ended(step, last))[:, last]
            paid.append(rewards_of(terms, step) * running)
            measured += measures.each(step) * running
            lengths += running
            if (ending := running & moved.done).any():
                terminated[ending], cut[ending] = moved.terminated[ending], moved.truncated[ending]
                success[ending] = moved.success[0][ending] if moved.success else np.nan
            running, starting = running & ~moved.done, moved.starting
        self.usual = max(self.usual, len(paid))
        goes_on = (running | (cut & (rule == "bootstrap"))) & (self.subject.gamma < 1)
        seeds[:] = seeds if self.level is None else self.level
        seeds[1:] = -1 if self.subject.is_batched else seeds[1:]
        steps = np.stack(paid, axis=2), closing, measured, np.stack(actions, axis=1)
        return Episodes(
            float(self.subject.gamma), *steps, lengths, terminated, goes_on, running, success, seeds
        )


def rewards_of(terms: Sum, step: Step) -> Floats:
    """A row for the objective, and one for each term."""
    return np.concatenate([step.base_reward[None].copy(), terms.each(step)])


def _ended(step: Step, copies: Flags) -> Step:
    return replace(step, terminated=step.terminated | copies, truncated=step.truncated & ~copies)
