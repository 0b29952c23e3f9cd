"""A maze with a goal, and a screen whose picture the agent can change at random."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Door, Goal, Wall
from minigrid.minigrid_env import MiniGridEnv

from experiments.envs.minigrid import rules
from experiments.envs.minigrid.task import MiniGridTask
from experiments.settings.schema import Settings
from shaping.envs.engine import Engine, Outcome
from shaping.exact.mdp import FiniteMDP
from shaping.step import Array, Obs
from shaping.terms.base import View

MAZES = {
    "NoisyTV-v0": ["##T######", "#...#...#", "#...#.#.#", "#.....#.#", "#.###.###", "#...#..G#", "#########"],
    "NoisyTV-Hard-v0": [
        "##T##############",
        "#...#.....#.....#",
        "#...#.....D.....#",
        "#...D.....#.....#",
        "#####.....#.....#",
        "##############D##",
        "#########.......#",
        "#########G......#",
        "#################",
    ],
}
"""T is the screen, D a closed door and G the goal."""
_SCREEN = 2  # Its column, in the top row of every maze.
_SIDE = 6  # A picture is this many stripes, each of this many pixels.


class NoisyTvMaze(MiniGridEnv):
    """The agent starts in the room with the screen, which is a locked door that has no key."""

    def __init__(
        self,
        max_steps: int = 200,
        render_mode: str | None = None,
        maze: str = "NoisyTV-v0",
        screen: bool = True,
    ) -> None:
        """`screen` is read by the task, which draws the pictures."""
        self._rows = MAZES[maze]
        size: dict[str, Any] = {"width": len(self._rows[0]), "height": len(self._rows)}
        super().__init__(
            MissionSpace(lambda: "get to the goal"), **size, max_steps=max_steps, render_mode=render_mode
        )

    def _gen_grid(self, width: int, height: int) -> None:
        self.grid = Grid(width, height)
        things: dict[str, Any] = {"#": Wall, "G": Goal, "T": partial(Door, "blue", is_locked=True)}
        things["D"] = partial(Door, "yellow")
        for y, row in enumerate(self._rows):
            for x, letter in enumerate(row):
                if letter in things:
                    self.put_obj(things[letter](), x, y)
        self.place_agent(top=(1, 1), size=(3, 3))  # type: ignore[no-untyped-call]


for _id in MAZES:
    gym.register(_id, f"{__name__}:NoisyTvMaze", kwargs={"maze": _id})


class _WithScreen(Engine):
    """Adds `watching`, and the `screen` while it is in view. `toggle` then draws a new picture."""

    def __init__(self, maze: Engine, replayable: bool, switched_on: bool) -> None:
        self._replayable, self._switched_on = replayable, switched_on
        self._maze = maze
        extra = {"screen": spaces.MultiBinary(_SIDE**2), "watching": spaces.Discrete(2)}
        space = spaces.Dict({**maze.observation_space, **extra})  # type: ignore[dict-item]
        super().__init__(maze.num_envs, space, maze.action_space)
        self._screens = np.zeros((maze.num_envs, _SIDE**2), dtype=np.int8)
        self._watching = np.zeros(maze.num_envs, dtype=bool)
        self._rngs: dict[int, np.random.Generator] = {}

    def start(self, index: int, seed: int) -> None:
        self._maze.start(index, seed)
        self._screens[index] = 0
        # Training meets each level many times, and must not meet the same pictures again.
        if self._replayable or index not in self._rngs:
            self._rngs[index] = np.random.default_rng([seed, 0 if self._replayable else index])

    def advance(self, actions: Array) -> Outcome:
        for index in np.flatnonzero(self._switched_on & self._watching & (actions == rules.TOGGLE)).tolist():
            self._screens[index] = np.repeat(self._rngs[index].random(_SIDE) < 0.5, _SIDE)
        return self._maze.advance(actions)

    def observe(self) -> Obs:
        obs = self._maze.observe()
        self._watching = (obs["image"][..., 2] == rules.LOCKED).any(axis=(1, 2))
        obs["watching"] = self._watching.astype(np.int64)
        obs["screen"] = self._screens * self._watching[:, None]
        return obs

    def succeeded(self, index: int, reward: float, terminated: bool) -> bool | None:
        return self._maze.succeeded(index, reward, terminated)

    def picture(self, index: int) -> Array | str | None:
        frame = self._maze.picture(index)
        if isinstance(frame, np.ndarray):
            tile = len(frame) // int(self.observation_space["position"].nvec[1])  # type: ignore[index]
            pixels = np.kron(self._screens[index].reshape(_SIDE, _SIDE), np.full((tile // _SIDE,) * 2, 255))
            frame[: len(pixels), _SCREEN * tile : _SCREEN * tile + len(pixels)] = pixels[..., None]
        return frame


def _with_screen(view: View, obs: Obs) -> Array:
    return np.concatenate([view.of(obs), obs["screen"]], axis=1)


class NoisyTvTask(MiniGridTask):
    gauges = ("watching",)
    view: View

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._switched_on = bool(settings.env.kwargs.get("screen", True))
        width = spaces.flatdim(self.view.space) + _SIDE**2
        self.view = View(spaces.MultiBinary(width), partial(_with_screen, self.view))

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return _WithScreen(super().make_engine(n, reads, training), not training, self._switched_on)

    def drawing_engine(self) -> Engine:
        return _WithScreen(super().drawing_engine(), True, self._switched_on)

    def enumerate(self, seeds: list[int], max_states: int) -> Iterator[FiniteMDP]:
        return iter(())  # The table would have to hold every picture in every pose.
