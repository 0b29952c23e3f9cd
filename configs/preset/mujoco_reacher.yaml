# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [Reacher-v*]
ppo:
  gamma: 0.9
  agent:
    n_steps: 512
    batch_size: 32
    learning_rate: 1.04019e-4
    ent_coef: 7.52585e-8
    clip_range: 0.3
    n_epochs: 5
    gae_lambda: 1.0
    max_grad_norm: 0.9
    vf_coef: 0.950368
