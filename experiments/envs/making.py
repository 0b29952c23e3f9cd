"""Make one env of a Gymnasium task. Worker processes import this, so it stays clear of torch."""

import copy
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from experiments.errors import BadInput
from experiments.settings.schema import Env
from experiments.settings.user_code import blamed_on, load_class, load_function, load_module

# The optional simulators that register their own ids: each one's module, and the ids that it brings.
_REGISTERED_BY = {
    "gymnasium_robotics": r"(PointMaze|AntMaze|Fetch|Hand[A-Z]|Adroit|FrankaKitchen)",
    "highway_env": r"(highway|merge|roundabout|parking|intersection|racetrack|two-way|u-turn|exit)-",
}
_EXTRAS = {"gymnasium_robotics": "robotics", "highway_env": "highway", "box2d": "box2d", "mujoco": "mujoco"}


def make(settings: Env, spec: EnvSpec | None = None, **more: Any) -> gym.Env[Any, Any]:
    """The environment itself, with `env.kwargs` as a copy of its own. `spec` stands for its registration."""
    given = f" with env.kwargs={settings.kwargs}" if settings.kwargs else ""
    try:
        with blamed_on(f"env.id={settings.id}{given}", "making it"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")  # Published figures use the old versions.
            kwargs = copy.deepcopy(settings.kwargs) | more
            return gym.make(spec or _registered(settings.id), **{"disable_env_checker": True, **kwargs})
    except BadInput as error:
        if isinstance(error.__cause__, ImportError | gym.error.DependencyNotInstalled):
            entry_point = str(getattr(spec or gym.registry.get(settings.id), "entry_point", ""))
            home = _home_of(settings.id) or entry_point.removeprefix("gymnasium.envs.").split(".")[0]
            if extra := _EXTRAS.get(home.partition(":")[0]):
                advice = f"needs the extra: pip install 'shaping-lab[{extra}]'"
                raise BadInput(f"env.id={settings.id} {advice}") from None
        raise


def _home_of(name: str) -> str:
    return next((module for module, ids in _REGISTERED_BY.items() if re.match(ids, name)), "")


def _registered(reference: str) -> str | EnvSpec:
    """`Id`, or after `module:` or `file.py:` an id that it registers or a class that it holds."""
    location, _, name = reference.rpartition(":")
    if not location and name not in gym.registry:
        location = _home_of(name)
    kind = getattr(load_module(location, f"env.id={reference}"), name, None) if location else None
    if not isinstance(kind, type):
        return name
    # Its own registration brings its time limit. Another's of the same name, such as Hopper, is not meant.
    points = (spec.entry_point for spec in gym.registry.values() if spec.name == name)
    homes = {
        point.partition(":")[0] if isinstance(point, str) else getattr(point, "__module__", "")
        for point in points
    }
    return (
        name if homes & {kind.__module__, location, Path(location).stem} else EnvSpec(name, cast(Any, kind))
    )


def wrapped(env: Any, wrappers: Sequence[Any]) -> Any:
    """A single environment or a vectorized one, inside the user's wrappers of its kind."""
    kind = gym.vector.VectorEnv if isinstance(env, gym.vector.VectorEnv) else gym.Env
    for entry in wrappers:
        for name, arguments in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            with blamed_on(f"env.wrappers: {name}", "wrapping the environment"):
                env = load_class(name, "env.wrappers")(env, **copy.deepcopy(arguments or {}))
            if not isinstance(env, kind):
                raise BadInput(f"env.wrappers: {name} gave {type(env).__name__}, which is no environment")
    return env


class Maker:
    """Makes the env as terms and agents meet it: with the user's wrappers and privileged state."""

    def __init__(self, settings: Env, space: spaces.Dict | None = None, **more: Any) -> None:
        """`space` is that of an earlier instance with privileged state, which spares a reset to find it."""
        self._settings, self._space, self._more = settings, space, more
        self._spec = gym.registry.get(settings.id)  # A worker lacks what was registered in this process.
        self._read: Callable[..., Any] | None = None

    def plain(self) -> gym.Env[Any, Any]:
        env: gym.Env[Any, Any] = wrapped(
            make(self._settings, self._spec, **self._more), self._settings.wrappers
        )
        space = getattr(env, "observation_space", None)
        if isinstance(space, spaces.Tuple) and all(isinstance(part, spaces.Discrete) for part in space):
            flat = spaces.MultiDiscrete([part.n for part in space], start=[part.start for part in space])
            return gym.wrappers.TransformObservation(env, np.array, flat)
        return env

    def __call__(self) -> gym.Env[Any, Any]:
        if self._settings.privileged is None or self._space is None:
            return self.plain()
        self._read = self._read or load_function(self._settings.privileged, "env.privileged")
        return _Privileged(self.plain(), self._read, self._space)


def privileged_space(env: gym.Env[Any, Any], reference: str) -> spaces.Dict:
    """What terms observe, from one reading of an environment that has been reset. Numbers become float64."""
    space = env.observation_space
    parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}
    with blamed_on(f"env.privileged={reference}", "it"):
        state = load_function(reference, "env.privileged")(env.unwrapped)
    if not isinstance(state, Mapping):
        raise BadInput(
            f"env.privileged={reference} must return a dict of numbers or arrays, not {state!r:.80}"
        )
    for key, value in state.items():
        with blamed_on(f"env.privileged={reference}", f"reading {key!r} as numbers"):
            numbers = np.array(value, dtype=float)
        if key in parts or value is None:
            cause = "is None" if value is None else "is a key of the observation already"
            raise BadInput(f"env.privileged={reference}: {key!r} {cause}")
        is_flag = np.asarray(value).dtype == bool
        low, high, dtype = (0, 1, bool) if is_flag else (-np.inf, np.inf, np.float64)
        parts[key] = spaces.Box(low, high, numbers.shape, cast(Any, dtype))
    return spaces.Dict(parts)


class _Privileged(gym.ObservationWrapper[Any, Any, Any]):
    """The state is read, and copied, before any reset can replace it."""

    def __init__(self, env: gym.Env[Any, Any], read: Callable[..., Any], space: spaces.Dict) -> None:
        super().__init__(env)
        self._read, self.observation_space = read, space
        self._is_dict = isinstance(env.observation_space, spaces.Dict)
        own = (
            env.observation_space.keys()
            if isinstance(env.observation_space, spaces.Dict)
            else ["observation"]
        )
        self._forms = {key: (part.shape, part.dtype) for key, part in space.items() if key not in own}

    def observation(self, observation: Any) -> dict[str, Any]:
        state = {key: np.array(value) for key, value in self._read(self.unwrapped).items()}
        forms = {
            key: (value.shape, bool if value.dtype == bool else np.float64) for key, value in state.items()
        }
        # A number may turn out as a flag, but a flag that turned into a number would be cut to 0 or 1.
        if forms.keys() != self._forms.keys() or any(
            forms[key] not in (form, (form[0], bool)) for key, form in self._forms.items()
        ):
            raise ValueError(
                f"env.privileged must keep its keys, shapes and flags: first {self._forms}, now {forms}"
            )
        return (dict(observation) if self._is_dict else {"observation": observation}) | state
