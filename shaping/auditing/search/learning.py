"""A short run of PPO on one weighting of the terms."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.running_mean_std import RunningMeanStd

from agents import PPO
from agents.value_units import NormalizeValues
from shaping.auditing.search.play import Simulator, with_ends
from shaping.auditing.search.policies import PolicySpaces
from shaping.envs.outcomes import Outcomes
from shaping.envs.sb3 import Lockstep
from shaping.reward.weights import Weights
from shaping.rollout import Act
from shaping.step import Array, Flags, Floats, Obs, Step

_UPDATES, _SHORTEST_ROLLOUT, _LONGEST_ROLLOUT = 40, 64, 2048
_RATE, _ENTROPY = 3e-3, 0.02
_LEAST_LOG_STD = -1.0  # A policy that is trained again must explore again.
_CURIOSITY, _CURIOUS_SHARE = 0.3, 0.7
_HOLDS_IN_AN_EPISODE, _LONGEST_HOLD = 40, 4
_CLIP, _MEMORY = 5.0, 0.002


@dataclass(frozen=True, eq=False)
class Goal:
    weights: Weights
    centred: bool = False
    """Take the terms' running mean off, so that merely lasting is neither rewarded nor penalised."""
    curious: bool = False
    """Add a fading bonus for unusual observations."""
    holds: bool = True
    """If curious, repeat each action. Chance then reaches further, but never an exact sequence of actions."""
    terminate: bool = False


@dataclass(frozen=True, eq=False)
class Learned:
    """It is a `Policy`."""

    policy_spaces: PolicySpaces
    network: Any
    moments: RunningMeanStd
    limits: dict[str, Any]
    """With the multipliers that they came to."""
    hold: int
    greedy: bool = True

    def __call__(self, seeds: Sequence[int]) -> Act:
        steps, chosen = itertools.count(), np.zeros(0)

        def act(obs: Obs, masks: Array | None) -> Array:
            nonlocal chosen
            if next(steps) % self.hold == 0:
                seen = _standardised(self.policy_spaces.read(obs), self.moments)
                chosen = self.network.predict(seen, deterministic=self.greedy)[0]
            return self.policy_spaces.act(chosen, masks)

        return act


def learn(simulator: Simulator, goal: Goal, steps: int, seed: int, start: Learned | None) -> Learned:
    """It takes at most `steps`, and goes on from a copy of `start`."""
    hold = int(
        np.clip((goal.curious and goal.holds) * simulator.usual // _HOLDS_IN_AN_EPISODE, 1, _LONGEST_HOLD)
    )
    n, steps = simulator.num_envs, steps // hold
    length = max(8, int(np.clip(steps / _UPDATES, _SHORTEST_ROLLOUT, _LONGEST_ROLLOUT)) // (8 * n) * 8)
    steps -= steps % (n * length)
    env = _SearchVecEnv(simulator, goal, steps, n * length, hold, seed, start)
    is_continuous = isinstance(env.action_space, spaces.Box)
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=lambda left: _RATE * (max(left, 0) + 1 / _UPDATES) / (2 if start else 1),
        n_steps=length,
        batch_size=n * length // (8 if n * length >= 256 else 2),
        n_epochs=5,
        gamma=simulator.subject.gamma**hold,
        ent_coef=0.0 if is_continuous else _ENTROPY,
        seed=seed,
        device="cpu",
    )
    policy: Any = model.policy
    if start:
        policy.load_state_dict(start.network.state_dict())
        if is_continuous:
            policy.log_std.data.clamp_(min=_LEAST_LOG_STD)
    model.set_logger(Logger(None, []))
    model.learn(steps, NormalizeValues())
    policy.optimizer = None
    return Learned(simulator.policy_spaces, policy, env.moments, env.limits, hold)


def _standardised(rows: Array, moments: RunningMeanStd) -> Array:
    rows = (rows - moments.mean) / np.sqrt(moments.var + 1e-8)
    return np.asarray(np.minimum(np.maximum(rows, -_CLIP), _CLIP), np.float32)


class _SearchVecEnv(Lockstep):
    """The simulator as PPO meets it. Only terms that have a weight are called."""

    def __init__(
        self,
        simulator: Simulator,
        goal: Goal,
        steps: int,
        rollout: int,
        hold: int,
        seed: int,
        start: Learned | None,
    ) -> None:
        self._simulator, self._goal, self._seed, n = simulator, goal, seed, simulator.num_envs
        # A reward's spec takes no negative factor on the objective, so that is applied here.
        self._against = min(float(goal.weights.factors[0]), 0.0)
        weights = goal.weights.times([0], 0) if self._against else goal.weights
        self._body, box, spec = simulator.policy_spaces, simulator.box, simulator.box.spec.at(weights)
        spec = spec.only([name for name, scale in spec.scales.items() if scale])
        self._trial = replace(box, spec=spec, names=tuple(spec.names)).fresh(n, seed)
        manager = self._trial.manager
        if start:
            manager.use(replace(manager.spec, constraints=box.copy_of(start.limits)))
        self.limits = dict(manager.constraints)
        for limit in self.limits.values():
            limit.every = rollout * hold
        seen = spaces.Box(-_CLIP, _CLIP, self._body.read(simulator.reset(itertools.count(seed))).shape[1:])
        super().__init__(n, seen, self._body.space)
        self.moments = copy.deepcopy(start.moments) if start else RunningMeanStd(shape=seen.shape)
        self._curious_until, self._calls = goal.curious * _CURIOUS_SHARE * steps / n, 0
        self._hold, self._mean, self._size = hold, 0.0, 0.0

    def _begin(self, starting: Flags) -> None:
        self._trial.reset(self._simulator.obs, starting)

    def _see(self, obs: Obs, learning: bool = False) -> Array:
        rows = self._body.read(obs)
        if learning:
            self.moments.update(rows)
        return _standardised(rows, self.moments)

    def reset(self) -> Array:
        self._begin(np.ones(self.num_envs, bool))
        return self._see(self._simulator.obs, learning=True)

    def step_wait(self) -> Any:
        """An action is held for several steps. What follows an end within them is not counted."""
        simulator, n, self._calls = self._simulator, self.num_envs, self._calls + 1
        rewards, (ended, done), after = np.zeros(n), np.zeros((2, n), bool), None
        for _ in range(self._hold):
            step, reward_parts, has_ended, is_done = self._step()
            rewards += reward_parts * ~done
            if (ending := is_done & ~done).any():
                rows = self._see(step.next_obs)
                after = rows if after is None else np.where(ending[:, None], rows, after)
                ended, done = ended | (has_ended & ending), done | ending
        seen = self._see(simulator.obs, self._calls * self._hold % 4 == 0)
        after = seen if after is None else np.where(done[:, None], after, seen)
        if self._goal.curious:  # The reward's size is known only once it has come.
            self._size = max(self._size, float(np.abs(rewards).max()))
            rewards /= self._size or 1
            if (left := 1 - self._calls / self._curious_until) > 0:
                rewards += _CURIOSITY * left * (np.sqrt(np.square(after).mean(axis=1)) - 1)
        return (
            seen,
            rewards,
            done,
            Outcomes(done, done & ~ended, after[done], done),
        )

    def _step(self) -> tuple[Step, Floats, Flags, Flags]:
        """With its reward, whether it is an end for good, and whether the episode is over."""
        simulator, rule = self._simulator, self._simulator.subject.time_limit
        action = self._body.act(self._actions, simulator.masks())
        step, _ = simulator.step(action)
        if self._goal.terminate or rule == "terminate":
            step = with_ends(step, step.truncated)
        rewards, done, starting = self._reward(step), simulator.done, simulator.starting
        ended = step.terminated | (step.truncated & (rule == "truncate"))
        if step.resetting is not None:  # A late reset is an episode that is worth what its state is.
            rewards[step.resetting] = 0
        if simulator.overruns:
            simulator.reset()
            done = starting = np.ones(self.num_envs, bool)
        if starting.any():
            self._begin(starting)
        return step, rewards, ended, done

    def _reward(self, step: Step) -> Floats:
        reward, manager = self._trial.reward(step), self._trial.manager
        if self._against:
            reward = reward + self._against * step.base_reward
        if self._goal.centred:
            added = float(manager.last_rewards[1 : 1 + len(manager.spec.names)].sum(axis=0).mean())
            self._mean += (added - self._mean) * max(_MEMORY, 1 / self._calls)
            reward -= self._mean
        return reward
