for: [HalfCheetah-v*, Hopper-v*, Walker2d-v*, envpool/HalfCheetah-v5, envpool/Hopper-v5, envpool/Walker2d-v5]
all:
  eval: {every: 200_000, episodes: 10}
ppo:
  steps: 1_000_000
  n_envs: 32
  env.normalize_obs: true
  agent:
    n_steps: 64
    batch_size: 256
    n_epochs: 5
    learning_rate: 1.0e-3
    decay_rate: true
    normalize_values: true
    policy_kwargs: {log_std_init: -1, activation_fn: ReLU, net_arch: [128, 128]}
