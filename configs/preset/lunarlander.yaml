# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
for: [LunarLander-v*, LunarLanderContinuous-v*]
ppo:
  steps: 1_000_000
  n_envs: 16
  gamma: 0.999
  eval.every: 100_000
  agent:
    n_steps: 1024
    gae_lambda: 0.98
    n_epochs: 4
    ent_coef: 0.01
dqn:
  steps: 100_000
  agent:
    learning_rate: 6.3e-4
    batch_size: 128
    buffer_size: 50_000
    learning_starts: 0
    target_update_interval: 250
    train_freq: 4
    gradient_steps: -1
    exploration_fraction: 0.12
    exploration_final_eps: 0.1
    policy_kwargs: {net_arch: [256, 256]}
sac:
  steps: 500_000
  eval.every: 25_000
  agent:
    learning_rate: 7.3e-4
    decay_rate: true
    tau: 0.01
    learning_starts: 10_000
    policy_kwargs: {net_arch: [400, 300]}
