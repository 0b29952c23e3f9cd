"""For point_maze.yaml: the length of the way to the goal, which needs the map that the policy lacks."""

from functools import cache

import numpy as np


@cache
def _next_cells(walls, goal):
    """For each free cell, its neighbour on a shortest way to the goal's cell."""
    towards, frontier = {goal: goal}, [goal]
    for row, column in frontier:
        for cell in ((row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)):
            if cell not in towards and walls[cell[0]][cell[1]] != 1:
                towards[cell] = row, column
                frontier.append(cell)
    return towards


def state(env):
    maze, position = env.maze, env.point_env.data.qpos[:2]
    cell, goal = (tuple(maze.cell_xy_to_rowcol(xy).astype(int).tolist()) for xy in (position, env.goal))
    towards, way = _next_cells(tuple(map(tuple, maze.maze_map)), goal), [position]
    while (cell := towards.get(cell, goal)) != goal:
        way.append(maze.cell_rowcol_to_xy(cell))
    return {"way": np.linalg.norm(np.diff([*way, env.goal], axis=0), axis=1).sum()}


def nearness(obs):
    return -obs["way"]
