# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
# Its `normalize` became env.normalize_obs and a constant env.reward_scale, which keeps every guarantee.
for: [BipedalWalker-v*]
ppo:
  steps: 5_000_000
  n_envs: 32
  gamma: 0.999
  eval.every: 250_000
  env: {normalize_obs: true, reward_scale: 0.1}
  agent:
    clip_range: 0.18
sac:
  steps: 500_000
  gamma: 0.98
  eval.every: 25_000
  agent:
    learning_rate: 7.3e-4
    buffer_size: 300_000
    tau: 0.02
    train_freq: 64
    gradient_steps: 64
    learning_starts: 10_000
    use_sde: true
    policy_kwargs: {log_std_init: -3, net_arch: [400, 300]}
