"""Play one episode, and value it on the objective and on each term."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np

from shaping.auditing.blackbox import BlackBox, Sum
from shaping.auditing.search.policies import Body, Policy, Trained
from shaping.auditing.subject import Subject
from shaping.info import as_flag, copied
from shaping.masks import allowed, masks_of
from shaping.randomness import private_randomness, seed_globals
from shaping.step import Array, Floats, Infos, Obs, Step, stack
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
    settled: Floats
    """With no tail: a cut is followed by a made-up end, at which a potential of history is zeroed too."""
    largest: Floats
    """The size of the value, or of the largest reward, by which rounding is judged."""
    base_return: float
    length: int
    terminated: bool
    arrived: bool
    """Whether it ended with most of what the objective paid it, as at a goal."""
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
        self._dtypes = (
            {key: part.dtype for key, part in space.items()}
            if isinstance(space, gym.spaces.Dict)
            else space.dtype
        )
        self.seen = [self.own(obs)]
        self.actions: list[Any] = []
        self.base: list[Any] = []
        self.infos: list[dict[str, Any]] = []
        self.terminated = self.truncated = False

    def own(self, obs: Any) -> Any:
        """A copy, since an environment may reuse its buffers."""
        if isinstance(self._dtypes, dict):
            return {key: np.array(obs[key], dtype) for key, dtype in self._dtypes.items()}
        return np.array(obs, self._dtypes)

    def _batch(self, rows: list[int]) -> Obs:
        if isinstance(self._dtypes, dict):
            return {key: np.array([self.seen[row][key] for row in rows]) for key in self._dtypes}
        return np.array([self.seen[row] for row in rows])

    def step(self, rows: Array, origins: Array | None = None) -> Step:
        """The steps `rows` as a batch. With `origins` they are made up: they set out from there instead."""
        last = (rows == len(self.actions) - 1) & (origins is None)
        numbers = rows.tolist()
        return Step(
            self._batch(numbers if origins is None else origins.tolist()),
            np.array([self.actions[row] for row in numbers]),
            np.array([self.base[row] for row in numbers]),
            self._batch((rows + 1).tolist()),
            last & self.terminated,
            last & self.truncated,
            Infos([self.infos[row] for row in numbers]),
            prev_action=np.array([self.actions[row - 1] * (row > 0) for row in numbers]),
        )


class Stage:
    """One simulator, with the terms and the rule for time limits under which its episodes are valued."""

    def __init__(self, env: gym.Env[Any, Any], box: BlackBox, body: Body, subject: Subject) -> None:
        self._env, self._box, self._body, self._read = env, box, body, body.reader()
        self._time_limit, self._success = subject.time_limit, subject.success
        self._masked = env.has_wrapper_attr("action_masks")

    def play(self, jobs: Sequence[Job], in_batches: bool) -> list[Outcome] | None:
        """Terms with no state can be called `in_batches` of steps. None if they turn out to have some."""
        outcomes = []
        with private_randomness(0):
            self._batched = batched = self._box.fresh(_BATCH) if in_batches else None
            untouched = batched and batched.memory()
            for job in jobs:
                seed_globals(job.seed)
                outcomes.append(self._play(job))
        return outcomes if untouched == (batched and batched.memory()) else None

    def _play(self, job: Job) -> Outcome:
        env, body, read, horizon = self._env, self._body, self._read, self._box.context.horizon
        batched = None if job.faithful else self._batched
        terms, act = batched or self._box.fresh(1, job.seed), job.policy.begin(body, job.seed)
        record = _Record(env.observation_space, env.reset(seed=job.seed)[0])
        seen, paid, cut, knows_masks = record.seen, [], False, isinstance(job.policy, Trained)
        vectors = [read(seen[0])]
        if batched is None:
            terms.reset(stack(seen), np.ones(1, bool))
        for step in range(job.length):
            masks = masks_of(env) if self._masked else None
            action = allowed(env.action_space, masks, act(seen[-1], vectors[-1], *[masks] * knows_masks))
            record.actions.append(action.copy() if type(action) is np.ndarray else action)
            obs, reward, terminated, truncated, info = env.step(action)
            seen.append(record.own(obs))
            vectors.append(read(seen[-1]))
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
        sensed = np.array(vectors)
        for name, numbers in (("a reward", rewards[0]), ("an observation", sensed)):
            if not np.isfinite(numbers).all():
                raise ShapingError(f"the environment gave {name} that is not finite, with seed {job.seed}")
        goes_on = not record.terminated and not (cut and self._time_limit == "truncate")
        ended = record.terminated and not cut
        return self._valued(job, record, sensed, rewards, terms, goes_on, ended)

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
        values = straight = lingering = settled = rewards @ gamma ** np.arange(length)
        if goes_on and gamma < 1:
            rate = rewards[:, length // 2 :].mean(axis=1)
            straight = values + gamma**length * rate / (1 - gamma)
            try:
                loop, end = self._tails(record, vectors, rewards, terms)
                values, settled = values + gamma**length * loop, values + gamma**length * end
            except ShapingError:  # A term may refuse a step that no environment takes.
                values = straight
            lingering = values
        elif ended:
            steps = job.length - length if gamma == 1 else gamma**length / (1 - gamma)
            lingering = values + steps * np.r_[0, rewards[1:, max(length - 2, 0)]]
        features = self._body.features_of(vectors)
        flags = [as_flag(record.infos[-1][key], key) for key in self._success if key in record.infos[-1]]
        trace = Trace(record.actions, rewards, vectors if job.traced else np.zeros(0))
        return Outcome(
            values,
            straight,
            lingering,
            settled,
            np.maximum(np.abs(values), np.abs(rewards).max(axis=1)),
            float(rewards[0].sum()),
            length,
            ended,
            ended and rewards[0, -1] > np.abs(rewards[0, :-1]).sum(),
            flags[0] if flags else None,
            float(np.abs(np.diff(features[length // 2 :], axis=0)).mean()),
            features.mean(axis=0),
            features.std(axis=0),
            trace if job.faithful or job.traced else None,
        )

    def _tails(self, record: _Record, vectors: Floats, rewards: Floats, terms: Sum) -> tuple[Floats, Floats]:
        """The value of what would follow a cut: going round the episode's late part for ever, or ending.

        The environment is never stepped past its limit. Instead the terms are shown one made-up step, from
        the last observation to the most similar one in the episode's middle. That closes the loop, so a
        potential that is written as a bonus is valued at exactly −Φ(s_T), however large it is.
        """
        gamma, length = self._box.context.gamma, rewards.shape[1]
        middle = np.arange(max(1, length // 3), max(1, 2 * length // 3) + 1)
        distances = np.abs(vectors[middle] - vectors[-1]) @ (1 / (vectors.std(axis=0) + 1e-12))
        again, size = int(middle[distances.argmin()]), _BATCH if terms is self._batched else 1
        rows = np.full(size, again - 1)
        closing = np.r_[rewards[0, again - 1], terms.each(record.step(rows, np.full(size, length)))[:, 0]]
        ending = terms.each(replace(record.step(rows, rows + 1), terminated=np.ones(size, bool)))[:, 0]
        came_round = distances.min() == 0 and again < length
        lap = rewards[:, again:] if came_round else np.column_stack([closing, rewards[:, again:]])
        loop = lap @ gamma ** np.arange(lap.shape[1]) / (1 - gamma ** lap.shape[1])
        # A debt that is collected only at termination is not collected at a cut.
        debts = [term.promise(True) == "no_guarantee" for term in terms.terms.values()]
        return loop, np.where([True, *debts], loop, closing + gamma * np.r_[0, ending])
