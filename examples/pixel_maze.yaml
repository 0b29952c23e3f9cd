# DoorKey-8x8 from RGB pixels, where only the goal pays. The wrappers Static and Remote add noise.
# shaping-lab config=examples/pixel_maze.yaml
# It needs `pip install '.[envpool]'`.
env:
  name: envpool
  id: MiniGrid-DoorKey-8x8-v0
  wrappers: ["pixel_maze.py:Pixels"]
  normalize_obs: true
  reward_scale: 30.0
agent:
  policy: MlpPolicy
  n_steps: 32
  batch_size: 256
  n_epochs: 4
  learning_rate: 3.0e-4
  policy_kwargs: {activation_fn: ReLU}
  ent_coef: 0.01
  normalize_advantage: false
  normalize_values: false
shaping: explore
steps: 300_000
n_envs: 32
eval: {every: 0, episodes: 50, deterministic: false}
