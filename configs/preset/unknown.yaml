# For a simulator that has no preset of its own. experiments/training/fitting.py chooses each `auto`.
for: [gym, batched, envpool]
ppo:
  n_envs: auto
  env.normalize_obs: auto
  agent:
    n_steps: auto
    batch_size: auto
    n_epochs: auto
    learning_rate: auto
    decay_rate: true
    normalize_values: true
