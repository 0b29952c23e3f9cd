env: {name: gym, id: InvertedPendulum-v5, kwargs: {max_episode_steps: 200}, normalize_obs: true, reward_scale: 0.1}
agent:
  n_steps: 32
  batch_size: 64
  n_epochs: 6
  learning_rate: 3.0e-3
  decay_rate: true
  normalize_values: false
  ent_coef: 1.37976e-7
  gae_lambda: 0.9
  max_grad_norm: 0.3
  vf_coef: 0.19816
  policy_kwargs: {net_arch: [32, 32]}
gamma: 0.99
n_envs: 8
steps: 4_096
eval: {every: 0, episodes: 8, deterministic: false}
shaping:
  harmful: {fn: "terms.py:hurry", scale: 2}
