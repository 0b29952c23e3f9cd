# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [InvertedPendulum-v*]
ppo:
  gamma: 0.999
  agent:
    n_steps: 32
    batch_size: 32
    learning_rate: 2.22425e-4
    ent_coef: 1.37976e-7
    clip_range: 0.4
    n_epochs: 5
    gae_lambda: 0.9
    max_grad_norm: 0.3
    vf_coef: 0.19816
