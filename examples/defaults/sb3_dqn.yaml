# Stable-Baselines3's own defaults for DQN.
n_envs: 1
env: {normalize_obs: false}
agent:
  name: dqn
  layer_norm: false
  normalize_values: false
  learning_rate: 1.0e-4
  decay_rate: false
  buffer_size: 1_000_000
  learning_starts: 100
  batch_size: 32
  train_freq: 4
  gradient_steps: 1
  n_steps: 1
  tau: 1.0
  target_update_interval: 10_000
  exploration_fraction: 0.1
  exploration_final_eps: 0.05
  policy_kwargs: {net_arch: [64, 64]}
