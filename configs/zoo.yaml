# The benchmark's baseline: RL Baselines3 Zoo's settings for PPO (MIT licence), and the return that it reports after
# 1,000,000 steps, on earlier versions of these tasks. `normalize` is VecNormalize, and the rest are PPO's arguments.
LunarLander-v3:
  return: 242
  n_envs: 16
  normalize: false
  n_steps: 1024
  gamma: 0.999
  gae_lambda: 0.98
  n_epochs: 4
  ent_coef: 0.01
Hopper-v5:
  <<: &mujoco
    n_envs: 1
    normalize: true
    n_steps: 512
    policy_kwargs: {log_std_init: -2, ortho_init: false, activation_fn: ReLU, net_arch: [256, 256]}
  return: 2410
  gamma: 0.999
  batch_size: 32
  learning_rate: 9.80828e-5
  ent_coef: 2.29519e-3
  n_epochs: 5
  gae_lambda: 0.99
  max_grad_norm: 0.7
  vf_coef: 0.835671
HalfCheetah-v5:
  <<: *mujoco
  return: 5819
  gamma: 0.98
  learning_rate: 2.0633e-5
  ent_coef: 4.01762e-4
  clip_range: 0.1
  n_epochs: 20
  gae_lambda: 0.92
  max_grad_norm: 0.8
  vf_coef: 0.58096
Walker2d-v5:
  <<: *mujoco
  return: 3479
  batch_size: 32
  learning_rate: 5.05041e-5
  ent_coef: 5.85045e-4
  clip_range: 0.1
  n_epochs: 20
  max_grad_norm: 1
  vf_coef: 0.871923
