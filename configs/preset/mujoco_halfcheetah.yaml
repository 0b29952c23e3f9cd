# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [HalfCheetah-v*]
ppo:
  gamma: 0.98
  agent:
    n_steps: 512
    batch_size: 64
    learning_rate: 2.0633e-5
    ent_coef: 4.01762e-4
    clip_range: 0.1
    n_epochs: 20
    gae_lambda: 0.92
    max_grad_norm: 0.8
    vf_coef: 0.58096
    policy_kwargs: {log_std_init: -2, ortho_init: false, activation_fn: ReLU, net_arch: [256, 256]}
