"""For sparse_maze.yaml: PointMaze, with the start and the goal in opposite corners."""

import gymnasium as gym
from gymnasium_robotics.envs.maze import maps

for size, walls in {"Medium": maps.MEDIUM_MAZE, "Large": maps.LARGE_MAZE}.items():
    cells, maze = [list(row) for row in walls], gym.spec(f"PointMaze_{size}-v3")
    cells[1][1], cells[-2][-2] = maps.RESET, maps.GOAL
    options = maze.kwargs | {"maze_map": cells, "continuing_task": False}
    gym.register(
        f"PointMaze{size}", maze.entry_point, max_episode_steps=maze.max_episode_steps, kwargs=options
    )
