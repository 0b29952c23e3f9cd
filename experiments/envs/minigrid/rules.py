"""MiniGrid's rules and its partial view, compiled.

A grid is an array `[x, y]` of cells, and a cell is a number: see `cell`. Everything else about one
env is a row of integers, the agent, whose columns are named below.
"""

from typing import Any

import numpy as np

from shaping.numba_cache import njit
from shaping.step import Array, Flags, Floats

EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA = range(1, 10)  # MiniGrid's own numbers
OPEN, CLOSED, LOCKED = range(3)
LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE, DONE = range(7)
TARGET = 1 << 12  # Marks the goal to enter, the object to pick up or the door to open.
DX, DY = (1, 0, -1, 0), (0, 1, 0, -1)
CLOCK_COST = 0.9
VIEW = 7

# WORLD is a hash of the grid, and MISSION begins five columns.
X, Y, DIRECTION, CARRYING, CLOCK, WORLD, OPEN_DOORS, MISSION = range(8)
AGENT_COLUMNS = MISSION + 5

inline = njit(cache=True, inline="always")


@inline
def cell(kind: int, color: int, state: int, key_inside: int) -> int:
    """`key_inside` is 1 + the colour of the key that a box holds, or 0."""
    return kind | color << 4 | state << 7 | key_inside << 9


@inline
def kind_of(cell: int) -> int:
    return cell & 15


@inline
def color_of(cell: int) -> int:
    return cell >> 4 & 7


@inline
def state_of(cell: int) -> int:
    return cell >> 7 & 3


@inline
def key_inside(cell: int) -> int:
    return cell >> 9 & 7


@inline
def is_portable(cell: int) -> bool:
    return KEY <= cell & 15 <= BOX


@inline
def mix(value: int, place: int) -> int:
    """A 56-bit hash, so that sums of a few of them cannot overflow."""
    mixed = np.uint64(value + (place << 16) + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64((mixed ^ (mixed >> np.uint64(29))) >> np.uint64(8))  # type: ignore[return-value]


@njit(cache=True)
def summarize(grid: Array, agent: Array) -> None:
    """Fill in the agent's columns that follow from the grid."""
    agent[WORLD] = agent[OPEN_DOORS] = 0
    for place, here in enumerate(grid.ravel()):
        agent[WORLD] ^= mix(here, place)
        agent[OPEN_DOORS] += kind_of(here) == DOOR and state_of(here) == OPEN


@njit(cache=True)
def advance(grids: Array, agents: Array, actions: Array, horizon: int) -> tuple[Floats, Flags, Flags]:
    n = len(grids)
    rewards, terminated, truncated = np.zeros(n), np.zeros(n, np.bool_), np.zeros(n, np.bool_)
    for i in range(n):
        action, direction, carrying = actions[i], agents[i, DIRECTION], agents[i, CARRYING]
        x, y = agents[i, X] + DX[direction], agents[i, Y] + DY[direction]
        front: Any = np.int64(grids[i, x, y])
        new = front
        kind, won = kind_of(front), False
        if action == LEFT:
            agents[i, DIRECTION] = (direction + 3) & 3
        elif action == RIGHT:
            agents[i, DIRECTION] = (direction + 1) & 3
        elif action == FORWARD:
            if kind in (EMPTY, FLOOR, GOAL, LAVA) or (kind == DOOR and state_of(front) == OPEN):
                agents[i, X], agents[i, Y] = x, y
            won, terminated[i] = kind == GOAL, kind == LAVA
        elif action == PICKUP and is_portable(front) and not carrying:
            agents[i, CARRYING], new, won = front, EMPTY, front & TARGET != 0
        elif action == DROP and kind == EMPTY and carrying:
            agents[i, CARRYING], new = 0, carrying
        elif action == TOGGLE and kind == BOX:
            new = cell(KEY, key_inside(front) - 1, 0, 0) if key_inside(front) else EMPTY
        elif action == TOGGLE and kind == DOOR:
            state = state_of(front)
            if state != LOCKED or (kind_of(carrying) == KEY and color_of(carrying) == color_of(front)):
                new = cell(DOOR, color_of(front), CLOSED if state == OPEN else OPEN, 0) | front & TARGET
                agents[i, OPEN_DOORS] += -1 if state == OPEN else 1
                won = front & TARGET != 0
        if new != front:
            grids[i, x, y] = new
            place = x * grids.shape[2] + y
            agents[i, WORLD] ^= mix(front, place) ^ mix(new, place)
        agents[i, CLOCK] += 1
        truncated[i] = agents[i, CLOCK] >= horizon
        if won:
            rewards[i], terminated[i] = 1 - CLOCK_COST * (agents[i, CLOCK] / horizon), True
    return rewards, terminated, truncated


@njit(cache=True)
def _light_table() -> Array:
    """For the lit and the clear cells of a row, as bits: the cells lit in the end, and in the next row."""
    table = np.zeros((1 << VIEW, 1 << VIEW, 2), dtype=np.uint8)
    for first in range(1 << VIEW):
        for clear in range(1 << VIEW):
            lit, ahead = first, 0
            for column in range(VIEW - 1):
                if (lit & clear) >> column & 1:
                    lit, ahead = lit | 2 << column, ahead | 3 << column
            for column in range(VIEW - 1, 0, -1):
                if (lit & clear) >> column & 1:
                    lit, ahead = lit | 1 << column - 1, ahead | 3 << column - 1
            table[first, clear, 0], table[first, clear, 1] = lit, ahead
    return table


LIGHT = _light_table()


@njit(cache=True)
def views(grids: Array, agents: Array, see_through_walls: bool, light: Array) -> Array:
    """MiniGrid's `image`: 7 × 7 cells of kind, colour and state, the agent at [3, 6] facing up."""
    n, width, height = grids.shape
    images = np.zeros((n, VIEW, VIEW, 3), dtype=np.uint8)
    row_cells = np.empty(VIEW, dtype=np.int64)
    outside = cell(WALL, 5, 0, 0)
    for i in range(n):
        dx, dy = DX[agents[i, DIRECTION]], DY[agents[i, DIRECTION]]
        ahead = 1 << VIEW // 2
        for depth in range(VIEW):
            x, y = agents[i, X] + dx * depth + 3 * dy, agents[i, Y] + dy * depth - 3 * dx
            clear = 0
            for column in range(VIEW):
                inside = (np.uint64(x) < np.uint64(width)) & (np.uint64(y) < np.uint64(height))
                here = row_cells[column] = grids[i, np.uint64(x), np.uint64(y)] if inside else outside
                clear |= ((kind_of(here) != WALL) & (state_of(here) == OPEN)) << column
                x, y = x - dy, y + dx
            lit = (1 << VIEW) - 1
            if not see_through_walls:
                lit, ahead = light[ahead, clear, 0], light[ahead, clear, 1]
            if depth == 0:
                row_cells[VIEW // 2] = agents[i, CARRYING] or EMPTY
            for column in range(VIEW):
                here = row_cells[column] * (lit >> column & 1)
                images[i, column, VIEW - 1 - depth, 0] = kind_of(here)
                images[i, column, VIEW - 1 - depth, 1] = color_of(here)
                images[i, column, VIEW - 1 - depth, 2] = state_of(here)
            if not ahead:
                break
    return images


@njit(cache=True)
def states_and_subgoals(agents: Array) -> tuple[Array, Array]:
    """A hash of each whole state, clock aside; and the doors open plus one for a key in hand."""
    states, subgoals = np.empty(len(agents), np.int64), np.empty(len(agents), np.int64)
    for i in range(len(agents)):
        pose = ((agents[i, X] << 10 | agents[i, Y]) << 2 | agents[i, DIRECTION]) + (1 << 24)
        states[i] = agents[i, WORLD] ^ mix(agents[i, CARRYING], pose)
        subgoals[i] = agents[i, OPEN_DOORS] + (kind_of(agents[i, CARRYING]) == KEY)
    return states, subgoals
