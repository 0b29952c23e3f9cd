"""Where observations recur, as on a grid: count what each action led to, and plan in that model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from scipy import sparse

from shaping.auditing.search.episodes import Weights
from shaping.auditing.search.play import Simulator, rewards_of
from shaping.auditing.search.policies import Act, Player
from shaping.intrinsic.inputs import named
from shaping.step import Array, Floats, Obs, copy_obs

_ROUNDS, _DITHER = 16, 0.1
_NEW_SHARE = 0.5  # If more of the first steps are to new places, observations do not recur.
_UNTRIED, _EXPLORING_GAMMA = 20.0, 0.95
_MOST_SWEEPS = 1000


class Planner:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self._places = simulator, dict[int, int]()
        self._n_actions = int(simulator.body.space.n)
        self._seen: list[tuple[Array, ...]] = []

    @classmethod
    def of(cls, simulator: Simulator, steps: int, seed: int) -> "Planner | None":
        """After at most `steps` of seeking what has seldom been tried. None if that is of no use."""
        length = steps // (_ROUNDS * simulator.n)
        if not (length and isinstance(simulator.body.space, spaces.Discrete)):
            return None
        planner, terms = cls(simulator), simulator.terms.fresh(simulator.n, seed)
        terms.reset(copy_obs(simulator.start(seed)), np.ones(simulator.n, bool))
        for number in range(_ROUNDS):
            act = planner._following(planner._best_actions(None), _DITHER)([seed + number] * simulator.n)
            for _ in range(length):
                planner._try(act, terms)
            if not number and len(planner._places) > _NEW_SHARE * length * simulator.n:
                return None
        return planner

    def _try(self, act: Act, terms: Any) -> None:
        simulator = self._simulator
        step, moved = simulator.step(act(simulator.obs, simulator.masks()), False)
        here, there = (self._find(obs, True) for obs in (step.obs, step.next_obs))
        choices = here * self._n_actions + step.action - simulator.body.own.start
        usual = ~moved.done | moved.terminated  # What is paid at a time limit is not paid as a rule.
        self._seen.append(
            tuple(it[..., usual] for it in (choices, there, step.terminated, rewards_of(terms, step)))
        )
        starting = moved.starting | simulator.overruns
        if starting.any():
            terms.reset(copy_obs(simulator.restart() if simulator.overruns else simulator.obs), starting)

    def _find(self, obs: Obs, adding: bool) -> Array:
        """−1 for a place that is not known."""
        keys, places = named(self._simulator.body.read(obs).view(np.uint32)).tolist(), self._places
        return np.array([places.setdefault(it, len(places)) if adding else places.get(it, -1) for it in keys])

    def plan(self, weights: Weights) -> Player:
        return self._following(self._best_actions(weights), 0.0)

    def _following(self, actions: Array, dither: float) -> Player:
        def begin(seeds: Sequence[int]) -> Act:
            rng = np.random.default_rng(seeds[0])

            def act(obs: Obs, masks: Array | None) -> Array:
                places = self._find(obs, False)
                chosen = rng.integers(self._n_actions, size=len(places))
                known = (places >= 0) & (places < len(actions)) & (rng.random(len(places)) >= dither)
                chosen[known] = actions[places[known]]
                return self._simulator.body.act(chosen, masks)

            return act

        return begin

    def _best_actions(self, weights: Weights | None) -> Array:
        """With no `weights`, an action pays for having seldom been tried."""
        if not self._seen:
            return np.zeros(0, int)
        self._seen = [tuple(map(np.hstack, zip(*self._seen, strict=True)))]
        (choices, after, ended, paid), shape = self._seen[0], (len(self._places), self._n_actions)
        counts = np.bincount(choices, minlength=shape[0] * shape[1])
        share = 1 / counts[choices]
        onward = sparse.csr_array((share * ~ended, (choices, after)), shape=(len(counts), shape[0]))
        gamma, pays = _EXPLORING_GAMMA, np.where(counts > 0, 1 / np.maximum(counts, 1), _UNTRIED)
        if weights is not None:
            gamma, total = self._simulator.subject.gamma, weights.factors @ paid + weights.floored(paid)
            pays = np.where(counts > 0, np.bincount(choices, share * total, len(counts)), -np.inf)
        values: Floats = np.zeros(shape[0])
        for _ in range(int(min(_MOST_SWEEPS, 7 / (1 - gamma + 1e-9)))):
            q = (pays + gamma * (onward @ values)).reshape(shape)
            values = np.nan_to_num(q.max(axis=1), neginf=0)
        return np.asarray(q.argmax(axis=1))
