# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [Hopper-v*]
ppo:
  gamma: 0.999
  agent:
    n_steps: 512
    batch_size: 32
    learning_rate: 9.80828e-5
    ent_coef: 2.29519e-3
    clip_range: 0.2
    n_epochs: 5
    gae_lambda: 0.99
    max_grad_norm: 0.7
    vf_coef: 0.835671
    policy_kwargs: {log_std_init: -2, ortho_init: false, activation_fn: ReLU, net_arch: [256, 256]}
