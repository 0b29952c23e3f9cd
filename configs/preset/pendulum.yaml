# From the hyperparameters of RL Baselines3 Zoo (MIT licence). The layers are a quarter as wide, which is
# enough here, and several times as fast.
for: [Pendulum-v1]
sac:
  steps: 20_000
  eval.every: 2_000
  agent:
    learning_rate: 1.0e-3
    policy_kwargs: {net_arch: [64, 64]}
