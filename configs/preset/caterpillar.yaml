for: [caterpillar]
all:
  gamma: 0.95
  env.reward_scale: 0.01
  eval: {every: 50_000, deterministic: false}
  shaping: {potential.scale: 300.0, arbitrary.scale: 20.0, coverage.scale: 100.0, intrinsic.new_share: null}
ppo:
  steps: 600_000
  n_envs: 64
  # With less entropy the agent settles on the weed before it has seen a good bush.
  agent:
    n_steps: 32
    batch_size: 512
    n_epochs: 4
    learning_rate: 3.0e-3
    decay_rate: true
    gae_lambda: 0.8
    ent_coef: 0.12
    normalize_advantage: false
