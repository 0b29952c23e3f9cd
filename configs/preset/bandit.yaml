for: [bandit]
all:
  gamma: 1.0
  shaping.intrinsic.new_share: null
  eval: {every: 25_000, episodes: 100}
ppo:
  steps: 300_000
  n_envs: 64
  agent: {n_steps: 40, batch_size: 512, n_epochs: 4, learning_rate: 1.0e-3, decay_rate: true}
