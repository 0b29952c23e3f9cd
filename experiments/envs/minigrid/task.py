"""Any MiniGrid id as a task, with its built-in potentials."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from minigrid.minigrid_env import MiniGridEnv

from experiments.envs.gym import make
from experiments.envs.minigrid import rules
from experiments.envs.minigrid.encoding import Encoder
from experiments.envs.minigrid.engines import (
    DISTANCES,
    ON_DEMAND,
    CompiledEngine,
    Levels,
    ReferenceEngine,
    is_covered,
)
from experiments.envs.minigrid.explore import explore
from experiments.envs.minigrid.planner import Planner
from experiments.envs.task import Task, evaluation_seeds
from experiments.errors import BadInput
from experiments.settings.schema import Count, Settings, checked
from shaping.envs.engine import Engine
from shaping.exact.mdp import FiniteMDP
from shaping.step import Array, Floats, Obs, Step
from shaping.terms.base import View

_LEVELS_MEASURED = 32
_DRAWS = 200
_KEY_READ = {
    "closeness": "distance",
    "closer": "distance",
    "closeness_with_turns": "actions_left",
    "discounted_goal": "actions_left",
}


def closeness(key: str, reach: int, obs: Obs) -> Floats:
    """1 − d / D, with D the longest way from a start. It stays above −1 where the goal is lost."""
    return np.asarray(1 - np.minimum(obs[key], 2 * reach) / reach)


def discounted_goal(gamma: float, obs: Obs) -> Floats:
    """γ^d: the optimal value, were the goal worth 1."""
    return np.asarray(gamma ** obs["actions_left"].astype(float))


def subgoals(obs: Obs) -> Array:
    return np.asarray(obs["subgoals"])


def closer(step: Step) -> Array:
    return np.asarray(step.next_obs["distance"] < step.obs["distance"])


class MiniGridTask(Task):
    always_ends = True
    position, axes = ("position.0", "position.1"), ("x", "y")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        env = make(self.settings)
        if not isinstance(env.unwrapped, MiniGridEnv):
            other = "mountaincar" if self.settings.id == "MountainCar-v0" else "gym"
            raise BadInput(f"env.id={self.settings.id} is not a MiniGrid task: use env={other}")
        self._covered = is_covered(env)
        self.choose_engine(self._covered)
        self._levels, self._played = Levels(env), set[int]()
        try:
            self._has_goal = bool((self._levels[0][0] & rules.TARGET).any())
        except (gym.error.Error, ImportError, OSError) as error:
            raise BadInput(f"env.id={self.settings.id} cannot make a level: {error}") from error
        world = self._levels.world
        limit = min(world.max_steps, getattr(env.spec, "max_episode_steps", None) or world.max_steps)
        checked(Count, limit, "env.kwargs.max_steps")
        self.horizon = limit if getattr(world, "fixed_max_steps", True) else None  # BabyAI's varies by level.
        for name, term in settings.shaping.items():
            if term.get("fn") == "discounted_goal" and self.gamma == 1:
                raise BadInput(f"discounted_goal is constant at gamma=1: set shaping.{name}.fn=closeness")
        encoder = Encoder(self.settings.inputs, world.agent_view_size)
        self.view = View(spaces.MultiBinary(encoder.width), encoder)
        self.grid = {"side": world.agent_view_size, "channels": encoder.channels, "frame_size": encoder.width}

    def floor_plan(self, seed: int) -> Array:
        return np.asarray(self._levels[seed][0] & 15)

    def training_seeds(self, settings: Settings, from_step: int = 0) -> Iterator[int]:
        return map(self._noted, self._allowed_seeds(settings, from_step))

    def _noted(self, seed: int) -> int:
        self._played.add(seed)
        return seed

    def trained_on(self, seeds: list[int]) -> set[int]:
        played = set(map(self._layout, self._played))
        return {seed for seed in seeds if self._layout(seed) in played}

    def _allowed_seeds(self, settings: Settings, from_step: int) -> Iterator[int]:
        """Two seeds can make the same level, so `hold_out` compares the levels themselves."""
        if not self.settings.hold_out:
            return super().training_seeds(settings, from_step)
        held = set(map(self._layout, evaluation_seeds(settings.seed, settings.eval.episodes)))
        if all(self._layout(seed) in held for seed in islice(super().training_seeds(settings), _DRAWS)):
            raise BadInput(f"env.hold_out=true leaves {self.settings.id} no levels to train on")
        return (
            seed for seed in super().training_seeds(settings, from_step) if self._layout(seed) not in held
        )

    def _layout(self, seed: int) -> bytes:
        return b"".join(map(np.ndarray.tobytes, self._levels[seed]))

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        wanted = ON_DEMAND if reads is None else {_KEY_READ.get(name, name) for name in reads}
        extra = [key for key in ON_DEMAND if key in wanted and (self._has_goal or key not in DISTANCES)]
        if self.compiled:
            return CompiledEngine(self._levels, n, extra)
        return ReferenceEngine(partial(make, self.settings), n, extra)

    def drawing_engine(self) -> Engine:
        return ReferenceEngine(partial(make, self.settings, render_mode="rgb_array"), 1, ())

    @cached_property
    def _reach(self) -> dict[str, int]:
        """D for each distance, measured on fixed levels so that it is the same in every run."""
        grids, agents = map(
            np.array, zip(*(self._levels[seed] for seed in range(_LEVELS_MEASURED)), strict=True)
        )
        costs = {key: Planner(grids.shape[1:], turn)(grids, agents) for key, turn in DISTANCES.items()}
        return {key: int(cost[cost != grids[0].size].max(initial=1)) for key, cost in costs.items()}

    def functions(self) -> dict[str, Callable[[Any], Array]]:
        if not self._has_goal:
            return {"subgoals": subgoals}
        return {
            "closeness": partial(closeness, "distance", self._reach["distance"]),
            "closeness_with_turns": partial(closeness, "actions_left", self._reach["actions_left"]),
            "discounted_goal": partial(discounted_goal, self.gamma),
            "subgoals": subgoals,
            "closer": closer,
        }

    def default_function(self, role: str) -> str | None:
        return ("closer" if role == "bonus" else "closeness") if self._has_goal else None

    def enumerate(self, seeds: list[int], max_states: int) -> Iterator[FiniteMDP]:
        # Many tasks have one layout, whatever the seed.
        layouts = {self._layout(seed): seed for seed in reversed(seeds)}
        distinct = sorted(layouts.values()) if self._covered else []
        return (explore(self._levels, seed, max_states) for seed in distinct)
