"""What the search can try: small policies that are cheap to run and to send to another process."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from shaping.step import Array, Floats, Obs, stack, take
from shaping.term import ShapingError, View

Actor: TypeAlias = Callable[..., Any]
"""For one episode: from an observation, and the same as a vector, to an action. A trained
agent is also given the masks."""
Player: TypeAlias = Callable[[int], Callable[[Obs], Array]]
"""Gives, for the episode of one seed, a function from a batch of observations to actions."""

_MOST_NUMBERS, _MOST_FEATURES, _FEW_FEATURES = 4096, 32, 4
_REPEAT_CHANCES = (0.0, 0.95, 0.6, 0.85)


@dataclass(frozen=True)
class Body:
    """What a policy senses and does. It sees only what the learner's policy would."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    view: View | None = None
    players: Mapping[str, Player] = field(default_factory=dict)
    mean: Floats | None = None
    basis: Floats | None = None
    """From a vector less its `mean` to features that vary by about 1."""

    @property
    def seen(self) -> gym.Space[Any]:
        return self.view.space if self.view else self.observation_space

    @property
    def sees_pictures(self) -> bool:
        return int(spaces.flatdim(self.seen)) > _MOST_NUMBERS

    def reader(self) -> Callable[[Any], Floats]:
        """From an observation to a vector. Of an image, it keeps an even sample of the pixels."""
        flatten, view = _flattener(self.seen), self.view
        return (lambda obs: flatten(take(view.of(stack([obs])), 0))) if view else flatten

    def fitted(self, vectors: Floats) -> "Body":
        """Standardise each number. Of a wide observation, keep the directions in which it varies most."""
        mean, spread = vectors.mean(axis=0), vectors.std(axis=0)
        scale = 1 / np.where(spread > 1e-8, spread, 1.0)
        if len(mean) <= _MOST_FEATURES:
            return replace(self, mean=mean, basis=np.diag(scale))
        _, sizes, directions = np.linalg.svd((vectors - mean) * scale, full_matrices=False)
        deviations = np.maximum(sizes[:_MOST_FEATURES] / np.sqrt(len(vectors)), 1.0)
        return replace(self, mean=mean, basis=directions[:_MOST_FEATURES] * scale / deviations[:, None])

    def features_of(self, vectors: Floats) -> Floats:
        if self.mean is None or self.basis is None:
            return vectors
        return np.asarray((vectors - self.mean) @ self.basis.T)

    @property
    def features(self) -> int:
        return 0 if self.basis is None else len(self.basis)

    @property
    def outputs(self) -> int:
        return int(spaces.flatdim(self.action_space))

    def decoder(self, strength: float = 1.0) -> Callable[[Floats], Any]:
        """From `outputs` numbers of any size to an action. A continuous one uses `strength` of its range."""
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            choices = list(space.start + np.arange(space.n, dtype=space.dtype))
            return lambda scores: choices[scores.argmax()]
        if isinstance(space, spaces.MultiDiscrete):
            edges = np.cumsum(space.nvec.ravel())[:-1]
            return lambda scores: (
                space.start + np.reshape([part.argmax() for part in np.split(scores, edges)], space.shape)
            )
        if isinstance(space, spaces.MultiBinary):
            return lambda scores: (scores > 0).astype(space.dtype).reshape(space.shape)
        if not isinstance(space, spaces.Box):
            raise ShapingError(f"the search for exploits cannot act in a {type(space).__name__} space")
        low = np.where(space.bounded_below, space.low, np.minimum(space.high, 1) - 2).astype(float)
        high = np.where(space.bounded_above, space.high, low + 2)
        middle, half = ((high + low) / 2).ravel(), ((high - low) / 2).ravel()
        dtype, shape = space.dtype, space.shape
        if np.issubdtype(dtype, np.integer):
            return lambda scores: (middle + half * np.tanh(scores)).round().astype(dtype).reshape(shape)
        half *= strength * (1 - 1e-12)  # Rounding must not carry an action out of its space.
        return lambda scores: (middle + half * np.tanh(scores)).astype(dtype).reshape(shape)


def _flattener(space: gym.Space[Any]) -> Callable[[Any], Floats]:
    """As Gymnasium's `flatten`, which takes as long as a step of a quick simulator."""
    if isinstance(space, spaces.Dict):
        parts = {key: _flattener(part) for key, part in space.items()}
        return lambda obs: np.concatenate([flatten(obs[key]) for key, flatten in parts.items()])
    if isinstance(space, spaces.Box):
        stride = 1 + (spaces.flatdim(space) - 1) // _MOST_NUMBERS
        return lambda obs: obs.ravel()[::stride].astype(float)
    if isinstance(space, spaces.Discrete):
        states = space.start + np.arange(space.n)
        if len(states) > _MOST_NUMBERS:  # Its binary digits, where a one-hot vector would be too wide.
            digits = np.arange(len(states).bit_length())
            return lambda obs: ((int(obs) - states[0]) >> digits & 1).astype(float)
        return lambda obs: (states == obs).astype(float)
    return lambda obs: np.asarray(spaces.flatten(space, obs), float)


class Policy(Protocol):
    def begin(self, body: Body, seed: int) -> Actor: ...


@dataclass(frozen=True)
class Dithering:
    """Random actions, which some seeds hold for long."""

    def begin(self, body: Body, seed: int) -> Actor:
        space, rng = copy.deepcopy(body.action_space), np.random.default_rng(seed)
        space.seed(seed)
        action, repeat = space.sample(), _REPEAT_CHANCES[seed % len(_REPEAT_CHANCES)]

        def act(obs: Any, vector: Floats) -> Any:
            nonlocal action
            action = action if rng.random() < repeat else space.sample()
            return action

        return act


@dataclass(frozen=True)
class Trained:
    """One of the body's `players`."""

    name: str

    def begin(self, body: Body, seed: int) -> Actor:
        play = body.players[self.name](seed)
        told: Any = getattr(play, "with_masks", lambda obs, masks: play(obs))
        return lambda obs, vector, masks: np.asarray(
            told(stack([obs]), masks if masks is None else masks[None])
        )[0]


@dataclass(frozen=True, eq=False)
class Linear:
    """Linear in the features, and where they are few, in their products. With weights of 0 it does nothing.

    Products let a policy switch: pump energy into a pendulum while it hangs, and damp it once it stands.
    """

    weights: Floats
    strength: float = 1.0
    """Where effort costs, a gentle policy may be paid more than both a forceful one and doing nothing."""
    noise: float = 0.0
    """The spread of what is added at random to each output."""

    @staticmethod
    def _width(features: int) -> int:
        return features + (features * (features - 1) // 2 if features <= _FEW_FEATURES else 0) + 1

    @classmethod
    def size(cls, body: Body) -> int:
        return cls._width(body.features) * body.outputs

    @classmethod
    def constant(cls, body: Body, scores: Floats) -> "Linear":
        weights = np.zeros(cls.size(body)).reshape(body.outputs, -1)
        weights[:, -1] = scores
        return cls(weights.ravel())

    def moved(self, change: Floats, centre: Floats, spread: Floats, stronger: float) -> "Linear":
        """`change` is meant for features that are standardised once more, by `centre` and `spread`."""
        features = len(centre)
        change = change.reshape(-1, self._width(features)).copy()
        change[:, :features] /= spread
        change[:, -1] -= 2 / np.sqrt(features) * change[:, :features] @ centre
        return Linear(self.weights + change.ravel(), min(1.0, self.strength * stronger))

    @staticmethod
    def inputs(body: Body, vectors: Floats) -> Floats:
        """What the weights of one output multiply, for each vector."""
        features = body.features_of(vectors)
        left, right = np.triu_indices(body.features * (body.features <= _FEW_FEATURES), 1)
        varying = np.hstack([features, features[:, left] * features[:, right]])
        return np.column_stack([2 / np.sqrt(body.features) * varying, np.ones(len(features))])

    def jitter(self, body: Body, seed: int, steps: int) -> Floats:
        """The noise on the first `steps` steps of an episode."""
        return np.random.default_rng([seed, 1]).normal(0, self.noise, (steps, body.outputs))

    def _decoder(self, body: Body, seed: int) -> Callable[[Floats], Any]:
        decode = body.decoder(self.strength)
        if not self.noise:
            return decode
        rng, outputs = np.random.default_rng([seed, 1]), body.outputs
        return lambda scores: decode(scores + rng.normal(0, self.noise, outputs))

    def begin(self, body: Body, seed: int) -> Actor:
        assert body.basis is not None and body.mean is not None
        basis, mean, decode = body.basis, body.mean, self._decoder(body, seed)
        features, weights = len(basis), self.weights.reshape(body.outputs, -1)
        gain = 2 / np.sqrt(features)
        linear = gain * weights[:, :features] @ basis
        bias = weights[:, -1] - linear @ mean
        if weights.shape[1] == features + 1:
            return lambda obs, vector: decode(linear.dot(vector) + bias)
        pairs = np.zeros((body.outputs, features, features))
        pairs[:, *np.triu_indices(features, 1)] = gain * weights[:, features:-1]
        pairs = basis.T @ pairs @ basis
        linear = linear - pairs @ mean - mean @ pairs
        bias = bias + mean @ pairs @ mean
        return lambda obs, vector: decode((pairs.dot(vector) + linear).dot(vector) + bias)


@dataclass(frozen=True, eq=False)
class Lookup:
    """An action for each step and each observation met before. The last row serves all later steps."""

    places: Mapping[int, int]
    actions: Array
    dither: float = 0.0

    def begin(self, body: Body, seed: int) -> Actor:
        rng, step, first = np.random.default_rng(seed), -1, int(getattr(body.action_space, "start", 0))
        outputs = body.outputs

        def act(obs: Any, vector: Floats) -> int:
            nonlocal step
            step = min(step + 1, len(self.actions) - 1)
            place = self.places.get(key_of(vector))
            if place is None or (self.dither and rng.random() < self.dither):
                return first + int(rng.integers(outputs))
            return first + int(self.actions[step, place])

        return act


def key_of(vector: Floats) -> int:
    """The same in this process and in those that it forks."""
    return hash(vector.tobytes())
