for: [hint_bandit]
all:
  gamma: 1.0
  env.threshold: 3.92
  shaping: {intrinsic.new_share: null, potential.scale: 2.0, progress.scale: 2.0}
  eval: {every: 5_000, episodes: 100}
ppo:
  steps: 100_000
  n_envs: 128
  agent: {n_steps: 5, batch_size: 640, n_epochs: 4, learning_rate: 5.0e-3, ent_coef: 0.05}
recurrent_ppo:
  steps: 80_000
  eval.every: 10_000
  agent.gae_lambda: 0.5  # Nearer 1, the potential's repayment at the end cancels its lesson.
  agent.policy_kwargs: {lstm_hidden_size: 32, net_arch: []}
