# PointMaze with no map and no potential: only arriving pays, and the bonus has to find the way.
# shaping-lab config=examples/sparse_maze.yaml
env:
  name: gym
  id: PointMaze_UMaze-v3
  kwargs: {continuing_task: false}
  success: info.success
  normalize_obs: true
agent: {n_steps: 128, batch_size: 256, n_epochs: 10, learning_rate: 2.0e-3, normalize_values: false}
shaping: explore
steps: 120_000
n_envs: 16
eval: {every: 20_000, episodes: 50}
