"""For pixel_maze.yaml: a MiniGrid maze that is seen only as a picture, under a screen that can show noise."""

import gymnasium as gym
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj

TILE, SIDE, SCREEN, DOT = 4, 28, 4, 2  # pixels


def _tiles(heading):
    """The picture of every cell, by its kind, colour and state. The kind 0 is out of sight."""
    cells = np.ndindex(shape := (10, 6, 3))
    drawn = [Grid.render_tile(WorldObj.decode(*cell), heading, bool(cell[0]), TILE) for cell in cells]
    return np.array(drawn, np.uint8).reshape(*shape, TILE, TILE, 3)


CELLS, UNDER_AGENT = _tiles(None), _tiles(3)


class Pixels(gym.vector.VectorWrapper):
    """The view has the pixels of MiniGrid's `RGBImgPartialObsWrapper`, drawn for all copies at once."""

    buttons = ()

    def __init__(self, env):
        super().__init__(env)
        self.single_observation_space = gym.spaces.Box(0, 255, (SCREEN + SIDE, SIDE, 3), np.uint8)
        self.observation_space = gym.vector.utils.batch_space(self.single_observation_space, env.num_envs)
        self._dots = np.zeros((env.num_envs, SCREEN // DOT, SIDE // DOT, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        obs, info = self.env.reset(seed=seed, options=options)
        self._rng = self._rng if options else np.random.default_rng(seed)
        self._dots[options["reset_mask"] if options else slice(None)] = 0
        return self._pictures(obs["image"]), info

    def step(self, actions):
        obs, *rest = self.env.step(actions)
        changes = np.isin(actions, self.buttons)
        self._dots[changes] = self._rng.integers(256, size=self._dots[changes].shape)
        return self._pictures(obs["image"]), *rest

    def _pictures(self, cells):
        tiles = CELLS[*cells.transpose(3, 0, 2, 1)]
        tiles[:, 6, 3] = UNDER_AGENT[*cells[:, 3, 6].T]
        views = tiles.swapaxes(2, 3).reshape(-1, SIDE, SIDE, 3)
        return np.concatenate([self._dots.repeat(DOT, 1).repeat(DOT, 2), views], axis=1)


class Static(Pixels):
    """The screen shows new dots on every step."""

    buttons = tuple(Actions)


class Remote(Pixels):
    """The action `done` is a remote control. Each press shows new dots, which stay until the next."""

    buttons = (Actions.done,)
