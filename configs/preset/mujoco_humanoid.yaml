# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [Humanoid-v*]
ppo:
  steps: 10_000_000
  gamma: 0.95
  agent:
    n_steps: 512
    batch_size: 256
    learning_rate: 3.56987e-5
    ent_coef: 2.38306e-3
    clip_range: 0.3
    n_epochs: 5
    gae_lambda: 0.9
    max_grad_norm: 2
    vf_coef: 0.431892
    policy_kwargs: {log_std_init: -2, ortho_init: false, activation_fn: ReLU, net_arch: [256, 256]}
sac:
  steps: 2_000_000
