"""The one place where the search steps a simulator. It counts each step against the budget."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from shaping.auditing.blackbox import BlackBox
from shaping.auditing.search.episodes import Episodes
from shaping.auditing.search.policies import PolicySpaces
from shaping.auditing.subject import AuditedTask
from shaping.envs.env import Env
from shaping.randomness import seed_globals
from shaping.reward.spec import RewardSpec
from shaping.rollout import Policy, rollout
from shaping.step import Array, Flags, Floats, Obs, Step
from shaping.terms.base import Context, NotFinite


class BudgetSpent(Exception):
    """The budget has no room for what was asked."""


class Simulator(Env):
    """No episode is played past `longest` steps. `on_steps` is told the count."""

    def __init__(
        self,
        open_env: Callable[[], AbstractContextManager[Env]],
        subject: AuditedTask,
        spec: RewardSpec,
        longest: int,
        on_steps: Callable[[int], None],
    ) -> None:
        self._open, self._opened = open_env, ExitStack()
        self._env = env = self._opened.enter_context(open_env())
        self.subject, self.longest, self._on_steps = subject, longest, on_steps
        self.num_envs, self.steps, self.budget = env.num_envs, 0, math.inf
        spaces = env.observation_space, env.action_space
        context = Context(self.num_envs, subject.gamma, *spaces, subject.horizon, subject.view)
        self.box = BlackBox(spec, tuple(spec.names), context, subject.shared)
        self.policy_spaces = PolicySpaces(
            subject.view.space if subject.view else spaces[0], spaces[1], subject.view
        )
        self.usual = 1
        """The longest episode so far."""
        self.level: int | None = None
        """The seed of every episode, where only one level is to be played."""

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def closed(self) -> Iterator[None]:
        """For a training run, since there may be only one instance at a time."""
        self.close()
        yield
        self._env = self._opened.enter_context(self._open())

    @contextmanager
    def outside_the_budget(self) -> Iterator[None]:
        before, self.budget, self._on_steps = (
            (self.steps, self.budget, self._on_steps),
            math.inf,
            lambda _: None,
        )
        try:
            yield
        finally:
            self.steps, self.budget, self._on_steps = before

    def reset(self, seeds: Iterator[int] | None = None) -> Obs:
        """From the next of `seeds`, or of those that were given last."""
        first = next(self._seeds if seeds is None else seeds)
        seed_globals(first)
        self._seeds: Iterator[int] = (
            itertools.count(first) if self.level is None else itertools.repeat(self.level)
        )
        self._clock = np.zeros(self.num_envs, int)
        self.obs, self.starting = self._env.reset(self._seeds), np.ones(self.num_envs, bool)
        return self.obs

    def step(self, action: Array) -> tuple[Step, Obs]:
        if self.steps + self.num_envs > self.budget:
            raise BudgetSpent
        self.steps += self.num_envs
        self._on_steps(self.steps)
        step, self.obs = self._env.step(action)
        if not (is_finite := np.isfinite(step.base_reward)).all():
            raise NotFinite(f"the environment gave a reward of {step.base_reward[~is_finite][0]}")
        self.done, self.starting = self._env.done, self._env.starting
        self._clock += 1
        self._clock[self.done] = 0
        return step, self.obs

    def masks(self) -> Array | None:
        return self._env.masks()

    @property
    def overruns(self) -> bool:
        return bool(self._clock.max() >= self.longest)

    def play(self, policy: Policy, seed: int, episodes: int) -> Episodes:
        """At least so many, each to its end. The same seed gives every policy the same starts."""
        return Episodes.joined([self._play(policy, seed + at) for at in range(0, episodes, self.num_envs)])

    def _play(self, policy: Policy, seed: int) -> Episodes:
        n, rule, seeds = self.num_envs, self.subject.time_limit, seed + np.arange(self.num_envs)
        terms, n_rewards = self.box.fresh(n, seed), 1 + len(self.box.spec.terms)
        rewards, actions, closing = list[Floats](), list[Array](), np.zeros((n_rewards, n))
        costs, success = np.zeros((len(self.box.spec.constraints), n)), np.full(n, np.nan)
        lengths, (terminated, truncated) = np.zeros(n, int), np.zeros((2, n), bool)
        act = policy(seeds.tolist())

        def act_and_begin(obs: Obs, masks: Array | None) -> Array:
            if self.starting.any():
                terms.reset(obs, self.starting)
            return act(obs, masks)

        for step, running in rollout(self, act_and_begin, itertools.count(seed), self.longest):
            actions.append(step.action)
            lengths += running
            if (ending := running & self.done).any():
                terminated[ending], truncated[ending] = step.terminated[ending], step.truncated[ending]
                success[ending] = self._env.success[0][ending]
            seen = with_ends(step, step.truncated) if rule == "terminate" else step
            if (last := running & ~seen.terminated & (seen.truncated | (len(actions) == self.longest))).any():
                closing[:, last] = self.box.copy_of(terms).parts(with_ends(seen, last))[:n_rewards, last]
            parts = terms.parts(seen) * running
            rewards.append(parts[:n_rewards])
            costs += parts[n_rewards:]
        self.usual = max(self.usual, len(actions))
        stopped = ~(terminated | truncated)
        goes_on = (stopped | (truncated & (rule == "bootstrap"))) & (self.subject.gamma < 1)
        seeds[:] = seeds if self.level is None else self.level
        seeds[1:] = -1 if self.subject.is_batched else seeds[1:]
        steps = np.stack(rewards, axis=2), closing, costs, np.stack(actions, axis=1)
        return Episodes(
            float(self.subject.gamma), *steps, lengths, terminated, goes_on, stopped, success, seeds
        )


def with_ends(step: Step, ended: Flags) -> Step:
    """With these envs `terminated`."""
    return replace(step, terminated=step.terminated | ended, truncated=step.truncated & ~ended)
