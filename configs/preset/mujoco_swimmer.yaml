# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [Swimmer-v*]
ppo:
  gamma: 0.9999
  n_envs: 4
  agent:
    n_steps: 1024
    batch_size: 256
    learning_rate: 6.0e-4
    gae_lambda: 0.98
sac:
  gamma: 0.999
