for: [MountainCar-v0]
all:
  steps: 120_000
  env.threshold: -110
  env.normalize_obs: true
  eval.episodes: 100
  agent.decay_rate: true
  shaping:
    potential.scale: 20.0
    subgoal.scale: 5.0
    progress.scale: 20.0
    guided.scale: 20.0
    terminal_mismatch.scale: 20.0
    discount_mismatch.scale: 20.0
    stale_potential.scale: 20.0
    arbitrary.scale: 5.0
    best_so_far.scale: 10.0
    intrinsic.scale: 1.0
    count.scale: 1.0
ppo:
  steps: 200_000
  n_envs: 16
  env.reward_scale: 0.05
  agent: {n_steps: 128, batch_size: 128, n_epochs: 10, learning_rate: 3.0e-3, gae_lambda: 0.98, ent_coef: 0.01}
dqn:
  n_envs: 16
  env.reward_scale: 0.1
  agent:
    layer_norm: true
    learning_rate: 2.0e-3
    buffer_size: 50_000
    learning_starts: 1_000
    batch_size: 128
    train_freq: 4
    gradient_steps: 8
    n_steps: 6
    tau: 0.2  # With more, the first optimistic values fade before the flag is found.
    target_update_interval: 64
    exploration_fraction: 0.05
    exploration_final_eps: 0.01
