for: [Acrobot-v1, envpool/Acrobot-v1]
dqn:
  steps: 200_000
  n_envs: 16
  env: {normalize_obs: coarse, reward_scale: 0.1}
  eval.every: 50_000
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
    exploration_final_eps: 0.02
    policy_kwargs: {net_arch: [128, 128]}
