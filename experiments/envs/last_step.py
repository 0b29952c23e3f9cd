"""A Bayes-adaptive task as meta-RL poses it: the policy sees its state, last action and last reward."""

from dataclasses import replace

import numpy as np
from gymnasium import spaces

from shaping.exact.mdp import FiniteMDP
from shaping.step import Array, Obs, take


def outcomes_of(mdp: FiniteMDP, choices: Array) -> tuple[Array, Array]:
    """Each transition that these choices may lead to: which of them it is of, and its row in `mdp`."""
    counts = np.diff(mdp.offsets)[choices]
    owners = np.repeat(np.arange(len(choices)), counts)
    return owners, np.arange(len(owners)) + (mdp.offsets[choices] - np.cumsum(counts) + counts)[owners]


def with_last_step(mdp: FiniteMDP) -> FiniteMDP:
    """The same task, whose observations also hold `last_action` and `last_reward`.

    Before the first step, the action is one past the last, and the reward is 0.
    """
    n, starts = mdp.n_actions, np.flatnonzero(mdp.start)
    arrivals, arrival_of = np.unique(
        np.column_stack([mdp.next_state, mdp.choice % n, mdp.reward]), axis=0, return_inverse=True
    )
    nodes = np.vstack([np.column_stack([starts, np.full(len(starts), n), np.zeros(len(starts))]), arrivals])
    states, actions = nodes[:, :2].T.astype(np.int64)
    choice, rows = outcomes_of(mdp, (states[:, None] * n + np.arange(n)).ravel())
    added = {
        "last_action": spaces.Discrete(n + 1),
        "last_reward": spaces.Box(-np.inf, np.inf, (), np.float64),
    }
    return replace(
        mdp,
        start=np.pad(mdp.start[starts], (0, len(arrivals))),
        choice=choice,
        next_state=len(starts) + arrival_of[rows],
        probability=mdp.probability[rows],
        reward=mdp.reward[rows],
        terminated=mdp.terminated[rows],
        observations=take(mdp.observations, states) | {"last_action": actions, "last_reward": nodes[:, 2]},
        observation_space=spaces.Dict({**mdp.observation_space, **added}),  # type: ignore[dict-item]
        state_names=mdp.state_names and [mdp.state_names[state] for state in states],
    )


class LastStep:
    """The policy's input: the state and the last action one-hot, and the last reward over the largest."""

    def __init__(self, mdp: FiniteMDP) -> None:
        self._states = np.arange(mdp.observations["state"].max() + 1)
        self._actions = np.arange(mdp.n_actions)
        self._largest = np.abs(mdp.reward).max() or 1.0

    def __call__(self, obs: Obs) -> Array:
        state, action, reward = (obs[key][:, None] for key in ("state", "last_action", "last_reward"))
        return np.hstack([state == self._states, action == self._actions, reward / self._largest], dtype="f4")
