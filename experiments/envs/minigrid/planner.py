"""Steps to the goal, by way of keys and doors.

A backward search gives the cost from every pose of one world. Worlds change rarely, so the results
are cached by the world's hash. Costs are exact while no object has to be moved or put down; an
object in the way is charged `_OBSTACLE` steps, and emptying the hands one.
"""

import numpy as np

from experiments.envs.minigrid.rules import (
    BOX,
    CARRYING,
    DIRECTION,
    DOOR,
    DX,
    DY,
    GOAL,
    KEY,
    LAVA,
    LOCKED,
    OPEN,
    TARGET,
    WALL,
    WORLD,
    X,
    Y,
    color_of,
    is_portable,
    key_inside,
    kind_of,
    mix,
    state_of,
)
from shaping.numba_cache import njit
from shaping.step import Array

_FAR = 30_000
_OBSTACLE = 5
_CACHE_BYTES = 2**24


class Planner:
    """Counts moves, pick-ups and toggles, and `turn` (0 or 1) for each turn.

    Where the goal cannot be reached, the answer is the number of cells in the grid.
    """

    def __init__(self, shape: tuple[int, ...], turn: int) -> None:
        poses = 4 * shape[0] * shape[1]
        entries = max(1, _CACHE_BYTES // (2 * poses))
        self._turn = turn
        self._tags = np.full((entries, 2), -1, dtype=np.int64)  # The world, and whether keys were tried.
        self._costs = np.empty((entries, poses), dtype=np.int16)

    def __call__(self, grids: Array, agents: Array) -> Array:
        return _look_up(grids, agents, self._turn, self._tags, self._costs)


@njit(cache=True)
def _look_up(grids: Array, agents: Array, turn: int, tags: Array, costs: Array) -> Array:
    n, width, height = grids.shape
    answers = np.empty(n, dtype=np.int64)
    for i in range(n):
        carrying = agents[i, CARRYING]
        world = agents[i, WORLD] ^ mix(carrying, 1 << 20)
        entry, pose = world % len(tags), 4 * (agents[i, X] * height + agents[i, Y]) + agents[i, DIRECTION]
        if tags[entry, 0] != world:
            tags[entry, 0], tags[entry, 1] = world, False
            costs[entry] = _to_target(grids[i].ravel(), height, carrying, turn, -1, -1)
        if costs[entry, pose] == _FAR and not tags[entry, 1]:
            tags[entry, 1] = True
            _add_key_routes(costs[entry], grids[i].ravel(), height, carrying, turn)
        answers[i] = width * height if costs[entry, pose] == _FAR else costs[entry, pose]
    return answers


@njit(cache=True)
def _to_target(cells: Array, height: int, carrying: int, turn: int, key: int, taken: int) -> Array:
    """Costs with doors of colour `key` unlockable, and the object at `taken` already picked up."""
    costs = np.full(4 * len(cells), 0 if carrying & TARGET else _FAR, dtype=np.int16)
    for place in range(len(cells)):
        here = cells[place]
        if not here & TARGET:
            continue
        if kind_of(here) == GOAL:
            costs[4 * place : 4 * place + 4] = 0
        elif kind_of(here) == DOOR and state_of(here) == OPEN:
            costs[:] = 0
        elif state_of(here) != LOCKED or color_of(here) == key:
            for direction in range(4):
                costs[_facing(place, direction, height)] = 1 + (is_portable(here) and carrying != 0)
    _spread(costs, cells, height, turn, key, taken)
    return costs


@njit(cache=True)
def _add_key_routes(costs: Array, cells: Array, height: int, carrying: int, turn: int) -> None:
    """For poses with no open route: the best over the locked doors next to the target's region."""
    best = np.full_like(costs, _FAR)
    for door in range(len(cells)):
        locked = kind_of(cells[door]) == DOOR and state_of(cells[door]) == LOCKED
        if not (locked and (costs[4 * door] < _FAR or cells[door] & TARGET)):
            continue
        color = color_of(cells[door])
        key = KEY | color << 4
        if carrying == key:
            best = np.minimum(best, _to_target(cells, height, key, turn, color, -1))
            continue
        for place in range(len(cells)):
            boxed = kind_of(cells[place]) == BOX and key_inside(cells[place]) == color + 1
            if cells[place] == key or boxed:
                onward = _to_target(cells, height, key, turn, color, place)
                route = np.full_like(costs, _FAR)
                for direction in range(4):
                    pose = _facing(place, direction, height)
                    route[pose] = min(onward[pose] + 1 + boxed + (carrying != 0), _FAR)
                _spread(route, cells, height, turn, -1, -1)
                best = np.minimum(best, route)
        if key_inside(carrying) == color + 1:  # Put the box down, open it, and take the key.
            onward = _to_target(cells, height, key, turn, color, -1)
            best = np.minimum(best, np.minimum(onward + 3, _FAR).astype(np.int16))
    costs[:] = np.where(costs == _FAR, best, costs)


@njit(cache=True, inline="always")
def _facing(place: int, direction: int, height: int) -> int:
    return 4 * (place - DX[direction] * height - DY[direction]) + direction


@njit(cache=True)
def _spread(costs: Array, cells: Array, height: int, turn: int, key: int, taken: int) -> None:
    """Relax costs backwards from the poses that have one. The outer wall keeps it inside the grid."""
    queue, queued = np.empty(len(costs) + 1, dtype=np.int32), np.zeros(len(costs), dtype=np.bool_)
    head = tail = 0
    for pose in range(len(costs)):
        if costs[pose] < _FAR and kind_of(cells[pose >> 2]) != WALL:
            queue[tail], queued[pose] = pose, True
            tail += 1
    while head != tail:
        pose = queue[head]
        head, queued[pose] = head + 1 if head < len(costs) else 0, False
        place, direction = pose >> 2, pose & 3
        here = cells[place]
        if kind_of(here) == LAVA or (state_of(here) == LOCKED and color_of(here) != key):
            entry = _FAR
        else:
            entry = 1 + (state_of(here) != OPEN) + _OBSTACLE * (is_portable(here) and place != taken)
        for before, cost in (
            (4 * place + (direction + 1 & 3), turn),
            (4 * place + (direction + 3 & 3), turn),
            (_facing(place, direction, height), entry),
        ):
            if cost < _FAR and costs[pose] + cost < costs[before] and kind_of(cells[before >> 2]) != WALL:
                costs[before] = costs[pose] + cost
                if not queued[before]:
                    queue[tail], queued[before] = before, True
                    tail = tail + 1 if tail < len(costs) else 0
