# PointMaze with a far goal, no map and no potential: only arriving pays, and the bonus has to find the way.
# shaping-lab config=examples/sparse_maze.yaml
# It needs `pip install '.[robotics]'`.
env: {name: gym, id: "sparse_maze.py:PointMazeMedium", success: info.success, normalize_obs: true}
shaping: explore
agent: {name: ppo, learning_rate: 1.0e-3}
steps: 60_000
n_envs: 16
eval: {every: 10_000, episodes: 20}
