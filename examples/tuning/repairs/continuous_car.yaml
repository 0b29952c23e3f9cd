env: {name: gym, id: MountainCarContinuous-v0, kwargs: {max_episode_steps: 300}, normalize_obs: true, reward_scale: 0.1}
agent:
  n_steps: 64
  batch_size: 128
  n_epochs: 6
  learning_rate: 6.0e-3
  decay_rate: true
  normalize_values: false
  ent_coef: 0.00429
  gae_lambda: 0.9
  max_grad_norm: 5
  vf_coef: 0.19
  policy_kwargs: {net_arch: [32, 32], log_std_init: -0.5, ortho_init: true}
gamma: 0.99
n_envs: 16
steps: 12_288
eval: {every: 0, episodes: 8}
shaping:
  helpful: {fn: "terms.py:speed", scale: 20}
  harmful: {fn: "terms.py:throttle", scale: 2}
