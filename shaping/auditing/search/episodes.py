"""Play one episode, and value it on the objective and on each term."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from shaping.auditing.blackbox import BlackBox, Sum
from shaping.auditing.probes import copied
from shaping.auditing.search.policies import Body, Policy
from shaping.auditing.subject import TimeLimit
from shaping.randomness import private_randomness
from shaping.step import Array, Floats, Infos, Step, stack
from shaping.term import ShapingError

_BATCH = 64


@dataclass(frozen=True)
class Job:
    policy: Policy
    seed: int
    length: int
    faithful: bool = False
    """Call the terms step by step, as training does, even if they seem to keep no state."""
    traced: bool = False


@dataclass(frozen=True)
class Trace:
    actions: list[Any]
    rewards: Floats
    vectors: Floats
    """Empty unless the job is traced."""


@dataclass(frozen=True)
class Outcome:
    """Each array has the base reward first, and then one entry for each term."""

    values: Floats
    """Discounted, with what would follow a cut: the episode's late part, closed into a loop."""
    straight: Floats
    """The same, if the late part's mean rewards simply went on."""
    lingering: Floats
    """As `values`, if the terms went on paying after the end. It guides the search to a goal."""
    base_return: float
    length: int
    terminated: bool
    success: bool | None
    motion: float
    """How much the observation changes in a step, in the episode's second half."""
    centre: Floats
    spread: Floats
    """The mean and the standard deviation of each feature."""
    trace: Trace | None
    """Kept only for a faithful or a traced job."""


class _Record:
    """An episode so far. Step t leads from `seen[t]` to `seen[t + 1]`."""

    def __init__(self, space: gym.Space[Any], obs: Any) -> None:
        self._space = space
        self.seen = [self.own(obs)]
        self.actions: list[Any] = []
        self.base: list[Any] = []
        self.infos: list[dict[str, Any]] = []
        self.terminated = self.truncated = False

    def own(self, obs: Any) -> Any:
        """A copy, since an environment may reuse its buffers."""
        if isinstance(self._space, gym.spaces.Dict):
            return {key: np.array(obs[key], part.dtype) for key, part in self._space.items()}
        return np.array(obs, self._space.dtype)

    def step(self, rows: Array, origins: Array | None = None) -> Step:
        """The steps `rows` as a batch. With `origins` they are made up: they set out from there instead."""
        last = (rows == len(self.actions) - 1) & (origins is None)
        numbers = rows.tolist()
        return Step(
            stack([self.seen[row] for row in (numbers if origins is None else origins.tolist())]),
            np.array([self.actions[row] for row in numbers]),
            np.array([self.base[row] for row in numbers]),
            stack([self.seen[row + 1] for row in numbers]),
            last & self.terminated,
            last & self.truncated,
            Infos([self.infos[row] for row in numbers]),
        )


class Stage:
    """One simulator, with the terms and the rule for time limits under which its episodes are valued."""

    def __init__(
        self, env: gym.Env[Any, Any], box: BlackBox, body: Body, time_limit: TimeLimit, stateless: bool
    ) -> None:
        self._env, self._box, self._body, self._time_limit = env, box, body, time_limit
        self._batched = box.fresh(_BATCH) if stateless else None

    def play(self, job: Job) -> Outcome:
        with private_randomness(job.seed):
            return self._play(job)

    def _play(self, job: Job) -> Outcome:
        env, body, horizon = self._env, self._body, self._box.context.horizon
        batched = None if job.faithful else self._batched
        terms, act = batched or self._box.fresh(1, job.seed), job.policy.begin(body, job.seed)
        record = _Record(env.observation_space, env.reset(seed=job.seed)[0])
        seen, paid, cut = record.seen, [], False
        vectors = [body.vector(seen[0])]
        if batched is None:
            terms.reset(stack(seen), np.ones(1, bool))
        for step in range(job.length):
            action = act(seen[-1], vectors[-1])
            obs, reward, terminated, truncated, info = env.step(action)
            seen.append(record.own(obs))
            vectors.append(body.vector(seen[-1]))
            record.actions.append(action)
            record.base.append(reward if type(reward) is float else np.asarray(reward, float).item())
            record.infos.append(copied(info))
            if over := terminated or truncated or step + 1 == horizon:
                cut = not terminated
                record.terminated = bool(terminated) or self._time_limit == "terminate"
                record.truncated = not record.terminated
            if batched is None:
                paid.append(terms.each(record.step(np.array([step]))))
            if over:
                break
        length = len(record.actions)
        if batched is not None:
            rows = np.minimum(np.arange(length + -length % _BATCH), length - 1).reshape(-1, _BATCH)
            paid = [terms.each(record.step(part)) for part in rows]
        rewards = np.vstack([record.base, np.hstack(paid)[:, :length]])
        if not np.isfinite(rewards[0]).all():
            raise ShapingError("the environment gave a reward that is not finite")
        goes_on = not record.terminated and not (cut and self._time_limit == "truncate")
        ended = record.terminated and not cut
        return self._valued(job, record, np.array(vectors), rewards, terms, goes_on, ended)

    def _valued(
        self,
        job: Job,
        record: _Record,
        vectors: Floats,
        rewards: Floats,
        terms: Sum,
        goes_on: bool,
        ended: bool,
    ) -> Outcome:
        gamma, length = self._box.context.gamma, rewards.shape[1]
        values = straight = lingering = rewards @ gamma ** np.arange(length)
        if goes_on and gamma < 1:
            rate = rewards[:, length // 2 :].mean(axis=1)
            straight = values + gamma**length * rate / (1 - gamma)
            loop = self._loop_value(record, vectors, rewards, terms)
            values = lingering = straight if loop is None else values + gamma**length * loop
        elif ended:
            steps = job.length - length if gamma == 1 else gamma**length / (1 - gamma)
            lingering = values + steps * np.r_[0, rewards[1:, max(length - 2, 0)]]
        features = self._body.features_of(vectors)
        flags = [record.infos[-1][key] for key in ("is_success", "success") if key in record.infos[-1]]
        trace = Trace(record.actions, rewards, vectors if job.traced else np.zeros(0))
        return Outcome(
            values,
            straight,
            lingering,
            float(rewards[0].sum()),
            length,
            ended,
            bool(np.all(flags[0])) if flags and flags[0] is not None else None,
            float(np.abs(np.diff(features[length // 2 :], axis=0)).mean()),
            features.mean(axis=0),
            features.std(axis=0),
            trace if job.faithful or job.traced else None,
        )

    def _loop_value(self, record: _Record, vectors: Floats, rewards: Floats, terms: Sum) -> Floats | None:
        """The value of what would follow, were the episode to go round its late part for ever.

        The environment is never stepped past its limit. Instead the terms are shown one made-up step, from
        the last observation to the most similar one in the episode's middle. That closes the loop, so a
        potential that is written as a bonus is valued at exactly −Φ(s_T), however large it is.
        """
        gamma, length = self._box.context.gamma, rewards.shape[1]
        middle = np.arange(max(1, length // 3), max(1, 2 * length // 3) + 1)
        distances = np.abs(vectors[middle] - vectors[-1]) @ (1 / (vectors.std(axis=0) + 1e-12))
        again, size = int(middle[distances.argmin()]), _BATCH if terms is self._batched else 1
        try:
            closing = terms.each(record.step(np.full(size, again - 1), np.full(size, length)))[:, 0]
        except ShapingError:
            return None
        lap = np.column_stack([np.r_[rewards[0, again - 1], closing], rewards[:, again:]])
        if distances.min() == 0 and again < length:  # The episode came round by itself.
            lap = lap[:, 1:]
        return np.asarray(lap @ gamma ** np.arange(lap.shape[1]) / (1 - gamma ** lap.shape[1]))
