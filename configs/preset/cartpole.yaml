# From the hyperparameters of RL Baselines3 Zoo (MIT licence). The clip range stays constant here.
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
  agent:
    learning_rate: 2.3e-3
    batch_size: 64
    buffer_size: 100_000
    learning_starts: 1_000
    target_update_interval: 10
    train_freq: 256
    gradient_steps: 128
    exploration_fraction: 0.16
    exploration_final_eps: 0.04
    policy_kwargs: {net_arch: [256, 256]}
