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
