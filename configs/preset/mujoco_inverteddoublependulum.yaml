# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [InvertedDoublePendulum-v*]
ppo:
  gamma: 0.98
  agent:
    n_steps: 128
    batch_size: 128
    learning_rate: 1.55454e-4
    ent_coef: 1.05057e-6
    clip_range: 0.4
    n_epochs: 10
    gae_lambda: 0.8
    max_grad_norm: 0.5
    vf_coef: 0.695929
