"""Where observations recur, as on a grid, or have few continuous features: plan in a counted model."""

import itertools
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from scipy import sparse

from shaping.auditing.blackbox import Trial
from shaping.auditing.search.play import Simulator
from shaping.reward.weights import Weights
from shaping.rollout import Act, Policy, play
from shaping.step import Array, Floats, Obs, Step
from shaping.terms.intrinsic.inputs import named

_ROUNDS, _DITHER = 16, 0.1
_NEW_SHARE = 0.5  # If more of the first steps are to new places, observations do not recur.
_UNTRIED, _EXPLORING_GAMMA = 20.0, 0.95
_MOST_SWEEPS = 1000
_FEW_VALUES, _NOISE = (
    32,
    0.2,
)  # A feature with more values is noise if it hardly correlates with its last one.
_BINS = {0: 1, 1: 24, 2: 12, 3: 6}  # By the number of continuous features.


class Planner:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self._places = simulator, dict[int, int]()
        self._n_actions = int(simulator.policy_spaces.space.n)
        self._seen: list[tuple[Array, ...]] = []
        self._widths = np.zeros(0)
        """Of each feature's bins: 0 where it is taken exactly, and infinite for noise."""

    @classmethod
    def of(cls, simulator: Simulator, steps: int, seed: int) -> "Planner | None":
        """After at most `steps` of seeking what has seldom been tried. None if that is of no use."""
        length = steps // (_ROUNDS * simulator.num_envs)
        if not (length and isinstance(simulator.policy_spaces.space, spaces.Discrete)):
            return None
        planner, terms = cls(simulator), simulator.box.fresh(simulator.num_envs, seed)
        if not planner._choose_bins(seed, length):
            return None
        terms.reset(simulator.reset(), np.ones(simulator.num_envs, bool))
        for number in range(1, _ROUNDS):
            act = planner._following(planner._best_actions(None), _DITHER)(
                [seed + number] * simulator.num_envs
            )
            for step in itertools.islice(play(simulator, act), length):
                planner._note(step, terms)
        return planner

    def _choose_bins(self, seed: int, length: int) -> bool:
        """From random play. False if observations do not recur even so."""
        simulator, read = self._simulator, self._simulator.policy_spaces.read
        simulator.reset(itertools.count(seed))
        steps = itertools.islice(
            play(simulator, simulator.policy_spaces.random([seed] * simulator.num_envs)), length
        )
        pairs = []
        for step in steps:
            pairs.append((read(step.obs), read(step.next_obs)))
            if simulator.overruns:
                simulator.reset()
        before, after = (np.vstack(rows) for rows in zip(*pairs, strict=True))
        self._widths = np.zeros(after.shape[1])
        varied = [index for index, column in enumerate(after.T) if len(np.unique(column)) > _FEW_VALUES]
        noise = [
            index for index in varied if abs(np.corrcoef(before[:, index], after[:, index])[0, 1]) < _NOISE
        ]
        smooth = [index for index in varied if index not in noise]
        if len(smooth) in _BINS and 2 * len(noise) <= after.shape[1]:
            self._widths[noise] = np.inf
            self._widths[smooth] = np.ptp(after[:, smooth], axis=0) / _BINS[len(smooth)]
        return len(set(self._names(after))) <= _NEW_SHARE * len(after)

    def _names(self, rows: Array) -> list[int]:
        binned = np.where(self._widths > 0, np.floor(rows / np.where(self._widths, self._widths, 1)), rows)
        return list(named((binned + 0.0).astype(np.float32).view(np.uint32)).tolist())

    def _note(self, step: Step, terms: Trial) -> None:
        simulator = self._simulator
        here, there = (self._find(obs, True) for obs in (step.obs, step.next_obs))
        choices = here * self._n_actions + step.action - simulator.policy_spaces.own.start
        usual = ~simulator.done | step.terminated  # A reward at a time limit may not come at other times.
        self._seen.append(
            tuple(
                array[..., usual]
                for array in (
                    choices,
                    there,
                    step.terminated,
                    terms.parts(step)[: 1 + len(terms.manager.terms)],
                )
            )
        )
        starting = simulator.starting | simulator.overruns
        if starting.any():
            terms.reset(simulator.reset() if simulator.overruns else simulator.obs, starting)

    def _find(self, obs: Obs, adding: bool) -> Array:
        """−1 for a place that is not known."""
        keys, places = self._names(self._simulator.policy_spaces.read(obs)), self._places
        return np.array(
            [places.setdefault(key, len(places)) if adding else places.get(key, -1) for key in keys]
        )

    def plan(self, weights: Weights) -> Policy:
        return self._following(self._best_actions(weights), 0.0)

    def _following(self, actions: Array, dither: float) -> Policy:
        def begin(seeds: Sequence[int]) -> Act:
            rng = np.random.default_rng(seeds[0])

            def act(obs: Obs, masks: Array | None) -> Array:
                places = self._find(obs, False)
                chosen = rng.integers(self._n_actions, size=len(places))
                known = (places >= 0) & (places < len(actions)) & (rng.random(len(places)) >= dither)
                chosen[known] = actions[places[known]]
                return self._simulator.policy_spaces.act(chosen, masks)

            return act

        return begin

    def _best_actions(self, weights: Weights | None) -> Array:
        """With no `weights`, an action is rewarded for having seldom been tried."""
        if not self._seen:
            return np.zeros(0, int)
        self._seen = [tuple(map(np.hstack, zip(*self._seen, strict=True)))]
        (choices, after, ended, rewards), shape = self._seen[0], (len(self._places), self._n_actions)
        counts = np.bincount(choices, minlength=shape[0] * shape[1])
        share = 1 / counts[choices]
        onward = sparse.csr_array((share * ~ended, (choices, after)), shape=(len(counts), shape[0]))
        gamma, gains = _EXPLORING_GAMMA, np.where(counts > 0, 1 / np.maximum(counts, 1), _UNTRIED)
        if weights is not None:
            gamma, total = self._simulator.subject.gamma, weights.combine(rewards)
            gains = np.where(counts > 0, np.bincount(choices, share * total, len(counts)), -np.inf)
        values: Floats = np.zeros(shape[0])
        for _ in range(int(min(_MOST_SWEEPS, 7 / (1 - gamma + 1e-9)))):
            q = (gains + gamma * (onward @ values)).reshape(shape)
            values = np.nan_to_num(q.max(axis=1), neginf=0)
        return np.asarray(q.argmax(axis=1))
