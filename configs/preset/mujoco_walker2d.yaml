# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [Walker2d-v*]
ppo:
  gamma: 0.99
  agent:
    n_steps: 512
    batch_size: 32
    learning_rate: 5.05041e-5
    ent_coef: 5.85045e-4
    clip_range: 0.1
    n_epochs: 20
    gae_lambda: 0.95
    max_grad_norm: 1
    vf_coef: 0.871923
    policy_kwargs: {log_std_init: -2, ortho_init: false, activation_fn: ReLU, net_arch: [256, 256]}
