# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
# Its `normalize` became env.normalize_obs and a constant env.reward_scale, which keeps every guarantee.
for: [MountainCarContinuous-v0]
all:
  gamma: 0.9999
  eval.every: 5_000
ppo:
  steps: 20_000
  env: {normalize_obs: true, reward_scale: 0.1}
  agent:
    n_steps: 8
    batch_size: 8
    learning_rate: 7.77e-5
    ent_coef: 0.00429
    clip_range: 0.1
    gae_lambda: 0.9
    max_grad_norm: 5
    vf_coef: 0.19
    use_sde: true
    policy_kwargs: {log_std_init: -3.29, ortho_init: false}
sac:
  steps: 50_000
  agent:
    buffer_size: 50_000
    batch_size: 512
    ent_coef: 0.1
    train_freq: 32
    gradient_steps: 32
    tau: 0.01
    learning_starts: 0
    use_sde: true
    policy_kwargs: {log_std_init: -3.67, net_arch: [64, 64]}
