for: [MiniGrid-ObstructedMaze-Full-*]
all:
  env.threshold: 0.9
ppo:
  steps: 20_000_000
  eval.every: 2_000_000
  env.past_actions: 4
  # With its defaults, shuffling keys pays so well that the few early successes are lost in it.
  shaping.explore: {scale: 0.001, features: 8}
  agent:
    batch_size: 512
    n_epochs: 2
    learning_rate: 1.0e-3
    ent_coef: 0.012
    policy_kwargs: {net_arch: [128, 128], activation_fn: ReLU}
