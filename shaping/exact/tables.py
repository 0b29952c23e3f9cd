"""From a Gymnasium environment's transition table `P` to a finite MDP, and back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit
from stable_baselines3.common.monitor import Monitor

from shaping.exact.mdp import FiniteMDP, TooLarge, start_distribution
from shaping.step import take

_HARMLESS = (TimeLimit, OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, Monitor)
_RESETS = 1000
_STEPS_CHECKED = 2000


def wrappers_of(env: gym.Env[Any, Any]) -> Iterator[gym.Env[Any, Any]]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def is_plain(env: gym.Env[Any, Any]) -> bool:
    """Whether its wrappers are all known to leave the task alone."""
    return all(type(layer) in _HARMLESS for layer in wrappers_of(env))


def time_limit_of(env: gym.Env[Any, Any]) -> int | None:
    limits = [layer._max_episode_steps for layer in wrappers_of(env) if isinstance(layer, TimeLimit)]
    return min(limits) if limits else env.spec.max_episode_steps if env.spec else None


def table_of(env: gym.Env[Any, Any], max_states: int) -> FiniteMDP | None:
    """The environment's table, or None if it has none, or if a wrapper or its own code may depart from it."""
    inner, states, actions = env.unwrapped, env.observation_space, env.action_space
    table = getattr(inner, "P", None)
    discrete = isinstance(states, spaces.Discrete) and isinstance(actions, spaces.Discrete)
    # A fickle taxi passenger changes destination outside the table, too rarely for play to show it.
    if not (discrete and isinstance(table, dict | list)) or getattr(inner, "fickle_passenger", False):
        return None
    if not is_plain(env):
        return None
    n_states, n_actions = spaces.flatdim(states), spaces.flatdim(actions)
    if n_states > max_states:
        raise TooLarge(f"the table has {n_states:,} states, more than {max_states:,}")
    start = getattr(inner, "initial_state_distrib", None)
    if start is None:
        start = (
            np.bincount([env.reset(seed=seed)[0] for seed in range(_RESETS)], minlength=n_states) / _RESETS
        )
    rows = [
        (state, action, *outcome)
        for state, row in _numbered(table)
        for action, outcomes in _numbered(row)
        for outcome in outcomes
    ]
    mdp = FiniteMDP.from_rows(rows, start_distribution(start, n_states), n_actions, time_limit_of(env))
    return replace(mdp, name=env.spec.id if env.spec else type(inner).__name__) if _agrees(env, mdp) else None


def _numbered(entries: Any) -> list[tuple[int, Any]]:
    return sorted(entries.items()) if isinstance(entries, dict) else list(enumerate(entries))


def _agrees(env: gym.Env[Any, Any], mdp: FiniteMDP) -> bool:
    """Whether random play stays inside the table and its time limit."""
    state, clock = env.reset(seed=0)[0], 0
    for action in np.random.default_rng(0).integers(mdp.n_actions, size=_STEPS_CHECKED).tolist():
        if clock == 0 and not mdp.start[state]:
            return False
        choice = state * mdp.n_actions + action
        rows = slice(mdp.offsets[choice], mdp.offsets[choice + 1])
        state, reward, terminated, truncated, _ = env.step(action)
        same_reward = np.abs(mdp.reward[rows] - float(reward)) <= 1e-6 * (1 + abs(float(reward)))
        if not ((mdp.next_state[rows] == state) & same_reward & (mdp.terminated[rows] == terminated)).any():
            return False
        clock += 1
        if truncated and not terminated and clock != mdp.horizon:
            return False
        if terminated or truncated:
            state, clock = env.reset()[0], 0
    return True


class TableEnv(gym.Env[Any, Any]):
    """A finite MDP as an environment."""

    def __init__(self, mdp: FiniteMDP) -> None:
        self._mdp = mdp
        self.observation_space, self.action_space = mdp.observation_space, spaces.Discrete(mdp.n_actions)
        self.spec = EnvSpec("Table", max_episode_steps=mdp.horizon)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._clock = self.np_random.choice(self._mdp.n_states, p=self._mdp.start), 0
        return take(self._mdp.observations, self._state), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mdp = self._mdp
        choice = self._state * mdp.n_actions + action
        row, last = mdp.offsets[choice], mdp.offsets[choice + 1] - 1
        left = self.np_random.random()
        while row < last and (left := left - mdp.probability[row]) >= 0:
            row += 1
        self._state, self._clock = mdp.next_state[row], self._clock + 1
        cut = mdp.horizon is not None and self._clock >= mdp.horizon
        reward = float(mdp.reward[row] * mdp.reward_factor(self._clock - 1))
        return take(mdp.observations, self._state), reward, bool(mdp.terminated[row]), cut, {}
