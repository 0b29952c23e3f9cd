for: [batched, envpool]
ppo:
  n_envs: 32
  steps: 1_000_000
  eval.every: 200_000
  agent: {n_steps: 64, batch_size: 256, n_epochs: 5}
