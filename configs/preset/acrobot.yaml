# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
# Its `normalize` became env.normalize_obs and a constant env.reward_scale, which keeps every guarantee.
for: [Acrobot-v1]
ppo:
  steps: 1_000_000
  n_envs: 16
  eval.every: 50_000
  env: {normalize_obs: true, reward_scale: 0.1}
  agent:
    n_steps: 256
    gae_lambda: 0.94
    n_epochs: 4
dqn:
  steps: 100_000
  agent:
    learning_rate: 6.3e-4
    batch_size: 128
    buffer_size: 50_000
    learning_starts: 0
    target_update_interval: 250
    train_freq: 4
    gradient_steps: -1
    exploration_fraction: 0.12
    exploration_final_eps: 0.1
    policy_kwargs: {net_arch: [256, 256]}
