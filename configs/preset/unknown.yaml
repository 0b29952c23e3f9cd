# For a simulator that has no preset of its own. experiments/training/fitting.py chooses each `auto`.
for: [gym, batched, envpool]
all:
  env.flatten_frames: auto
  shaping: {rnd.on_images: auto, noveld.on_images: auto, icm.on_images: auto, ride.on_images: auto, e3b.on_images: auto}
ppo:
  n_envs: auto
  env.normalize_obs: auto
  env.rescale_actions: auto
  agent:
    n_steps: auto
    batch_size: auto
    n_epochs: auto
    learning_rate: auto
    decay_rate: true
    normalize_values: true
dqn:
  n_envs: auto
  env.normalize_obs: auto
  agent:
    layer_norm: auto
    normalize_values: auto
    learning_rate: auto
    decay_rate: true
    buffer_size: auto
    learning_starts: auto
    batch_size: auto
    train_freq: auto
    gradient_steps: auto
    n_steps: auto
    tau: auto
    target_update_interval: auto
    exploration_fraction: 0.2
    policy_kwargs.net_arch: auto
