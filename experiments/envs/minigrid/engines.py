"""The compiled and the reference engine, which give the same observations and privileged keys."""

import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

import numpy as np
from gymnasium import spaces
from minigrid.core.constants import COLOR_TO_IDX
from minigrid.core.world_object import Wall

from experiments.envs.minigrid import rules
from experiments.envs.minigrid.encoding import MISSION, SIGHTS, sights
from experiments.envs.minigrid.planner import Planner
from experiments.errors import BadInput
from shaping.envs.engine import Engine, GymEngine, Outcome
from shaping.envs.group import EnvGroup
from shaping.step import Array, Obs

DISTANCES = {"distance": 0, "actions_left": 1}
"""The keys that need a search, with what each charges for a turn."""

ON_DEMAND = (*DISTANCES, "sights")
"""The keys that cost time, and are computed only when asked for."""

_PICKUP_TASKS = ("UnlockPickupEnv", "BlockedUnlockPickupEnv", "KeyCorridorEnv", "ObstructedMaze")
_GOAL_TASKS = (
    "EmptyEnv",
    "DoorKeyEnv",
    "FourRoomsEnv",
    "MultiRoomEnv",
    "LavaGapEnv",
    "CrossingEnv",
    "DistShiftEnv",
    "LockedRoomEnv",
    "NoisyTvMaze",
)
_GREY_WALL = int(rules.cell.py_func(rules.WALL, COLOR_TO_IDX["grey"], 0, 0))
_MISSION_OBJECTS = ("door", "key", "ball", "box")


def _is_a(world: Any, names: tuple[str, ...]) -> bool:
    # Not `isinstance`: a user's subclass may have rules of its own.
    kind = type(world)
    return kind.__module__.startswith(("minigrid.envs", "experiments.")) and kind.__name__.startswith(names)


def is_covered(env: Any) -> bool:
    """Whether the compiled rules are this environment's rules."""
    world, spec = env.unwrapped, env.spec
    plain = (
        world.agent_view_size == rules.VIEW and not spec.max_episode_steps and not spec.additional_wrappers
    )
    return plain and _is_a(world, (*_GOAL_TASKS, *_PICKUP_TASKS, "UnlockEnv"))


def snapshot(world: Any) -> tuple[Array, Array]:
    """The grid and the agent of an upstream environment."""
    target = (
        world.obj if _is_a(world, _PICKUP_TASKS) else world.door if _is_a(world, ("UnlockEnv",)) else None
    )

    def number(thing: Any) -> int:
        if type(thing) is Wall and thing.color == "grey":  # Most of a level's objects.
            return _GREY_WALL
        inside = thing.contains
        key = 1 + COLOR_TO_IDX[inside.color] if inside is not None and inside.type == "key" else 0
        kind, color, state = thing.encode()
        marked = thing is target or kind == rules.GOAL
        return int(rules.cell.py_func(kind, color, state, key)) | rules.TARGET * marked

    cells = [rules.EMPTY if thing is None else number(thing) for thing in world.grid.grid]
    grid = np.array(cells, dtype=np.uint16).reshape(world.height, world.width).T.copy()
    carrying = 0 if world.carrying is None else number(world.carrying)
    agent = np.array(
        [*world.agent_pos, world.agent_dir, carrying, world.step_count, 0, 0, *_words(world.mission)]
    )
    rules.summarize(grid, agent)
    return grid, agent


@cache
def _words(mission: str) -> list[int]:
    """The first three colours and two objects that a mission names, counted from 1; 0 for none."""
    overrides = re.findall(r"\w+", mission)
    colors = [1 + COLOR_TO_IDX[word] for word in overrides if word in COLOR_TO_IDX]
    objects = [1 + _MISSION_OBJECTS.index(word) for word in overrides if word in _MISSION_OBJECTS]
    return [*colors, 0, 0, 0][:3] + [*objects, 0, 0][:2]


class Observer:
    """Builds the observation: MiniGrid's `image`, `direction` and `mission`, and the privileged keys."""

    def __init__(self, world: Any, extra: Collection[str]) -> None:
        shape = world.width, world.height
        self._planners = {key: Planner(shape, DISTANCES[key]) for key in DISTANCES if key in extra}
        self._sights = "sights" in extra

        def integers(high: int, *shape: int) -> spaces.Box:
            return spaces.Box(0, high, shape, np.int64)

        parts: dict[str, Any] = {
            "image": world.observation_space["image"],
            "direction": spaces.Discrete(4),
            "mission": spaces.MultiDiscrete(MISSION),
            "position": spaces.MultiDiscrete(list(shape)),
            "carrying": spaces.Discrete(rules.LAVA + 1),
            "subgoals": integers(2**15),
            "state": integers(2**56),
        }
        if self._sights:
            parts["sights"] = spaces.MultiBinary(SIGHTS)
        self.space = spaces.Dict(parts | {key: integers(2**15) for key in self._planners})

    def __call__(self, images: Array, grids: Array, agents: Array) -> Obs:
        agents = agents.copy()
        state, subgoals = rules.states_and_subgoals(agents)
        obs = {
            "image": images,
            "direction": agents[:, rules.DIRECTION],
            "mission": agents[:, rules.MISSION :],
            "position": agents[:, : rules.DIRECTION],
            "carrying": agents[:, rules.CARRYING] & 15,
            "subgoals": subgoals,
            "state": state,
        }
        if self._sights:
            obs["sights"] = sights(images)
        for key, planner in self._planners.items():
            obs[key] = planner(grids, agents)
        return obs


class Levels:
    """Layouts from MiniGrid's own generator, each made on first use and kept."""

    def __init__(self, env: Any) -> None:
        self.world = env.unwrapped
        if is_covered(env):  # Half of a reset's time goes into a first view that nothing here reads.
            self.world.gen_obs = dict
        self._made: dict[int, tuple[Array, Array]] = {}

    def __getitem__(self, seed: int) -> tuple[Array, Array]:
        if seed not in self._made:
            self.world.reset(seed=seed)
            self._made[seed] = snapshot(self.world)
        return self._made[seed]


class CompiledEngine(Engine):
    def __init__(self, levels: Levels, n: int, extra: Collection[str]) -> None:
        self._levels = levels
        self._world = world = levels.world
        self._observer = Observer(world, extra)
        super().__init__(n, self._observer.space, spaces.Discrete(7))
        self.grids = np.zeros((n, world.width, world.height), dtype=np.uint16)
        self.agents = np.zeros((n, rules.AGENT_COLUMNS), dtype=np.int64)

    def start(self, index: int, seed: int) -> None:
        self.grids[index], self.agents[index] = self._levels[seed]

    def advance(self, actions: Array) -> Outcome:
        return rules.advance(self.grids, self.agents, actions, self._world.max_steps)

    def observe(self) -> Obs:
        images = rules.views(self.grids, self.agents, self._world.see_through_walls, rules.LIGHT)
        return self._observer(images, self.grids, self.agents)

    def succeeded(self, index: int, reward: float, terminated: bool) -> bool:
        return bool(reward > 0)


class ReferenceEngine(GymEngine):
    def __init__(self, make: Callable[[], Any], n: int, extra: Collection[str]) -> None:
        super().__init__(EnvGroup.of(make, n), n)
        self._observer = Observer(self.envs[0].unwrapped, extra)
        self.observation_space = self._observer.space

    def observe(self) -> Obs:
        grids, agents = zip(*(snapshot(env.unwrapped) for env in self.envs), strict=True)
        images = np.array([obs["image"] for obs in self._observations])
        kinds, colors, states = images.reshape(-1, 3).T
        if ((kinds > rules.LAVA) | (colors > 5) | (states > 2 * (kinds == rules.DOOR))).any():
            raise BadInput("the view holds an object, colour or state that MiniGrid lacks: use env=gym")
        return self._observer(images, np.array(grids), np.array(agents))

    def succeeded(self, index: int, reward: float, terminated: bool) -> bool:
        return bool(reward > 0)
