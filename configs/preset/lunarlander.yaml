for: [LunarLander-v*, envpool/LunarLander-v3]
ppo:
  steps: 600_000
  n_envs: 32
  gamma: 0.999
  env.normalize_obs: true
  eval.every: 200_000
  agent:
    n_steps: 64
    batch_size: 256
    n_epochs: 5
    gae_lambda: 0.98
    learning_rate: 1.5e-3
    decay_rate: true
    normalize_values: true
dqn:
  steps: 100_000
  n_envs: 16
  env: {normalize_obs: coarse, reward_scale: 0.03}
  eval.every: 25_000
  agent:
    layer_norm: true
    learning_rate: 2.0e-3
    decay_rate: true
    buffer_size: 100_000
    learning_starts: 1_000
    batch_size: 128
    train_freq: 4
    gradient_steps: 8
    n_steps: 3
    tau: 0.2
    target_update_interval: 64
    exploration_fraction: 0.2
    exploration_final_eps: 0.05
    policy_kwargs: {net_arch: [128, 128]}
