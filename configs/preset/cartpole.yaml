# PPO's are from the hyperparameters of RL Baselines3 Zoo (MIT licence). The clip range stays constant here.
for: [CartPole-v1]
all:
  env.threshold: 475
ppo:
  n_envs: 8
  gamma: 0.98
  agent:
    n_steps: 32
    batch_size: 256
    gae_lambda: 0.8
    n_epochs: 20
    learning_rate: 1.0e-3
    decay_rate: true
dqn:
  steps: 50_000
  n_envs: 16
  env: {normalize_obs: true, reward_scale: 0.1}
  agent:
    layer_norm: true
    learning_rate: 2.0e-3
    decay_rate: true
    buffer_size: 50_000
    learning_starts: 1_000
    batch_size: 128
    train_freq: 4
    gradient_steps: 4
    n_steps: 8
    tau: 0.2
    target_update_interval: 64
    exploration_fraction: 0.2
    exploration_final_eps: 0.2
