# A ball must reach a goal in a U-shaped maze, and only arriving pays. The potential knows the way there.
# shaping-lab config=examples/point_maze.yaml
env:
  name: gym
  id: PointMaze_UMaze-v3
  kwargs: {continuing_task: false}
  success: info.success
  privileged: point_maze.py:state
agent:
  name: sac
  learning_rate: 2.0e-3
  learning_starts: 1_000
  batch_size: 128
  policy_kwargs: {net_arch: [64, 64]}
shaping:
  way: {potential: point_maze.py:nearness, scale: 1}
gamma: 0.98
steps: 32_000
n_envs: 4
eval: {every: 8_000, episodes: 30}
