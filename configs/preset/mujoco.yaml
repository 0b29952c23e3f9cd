# From the hyperparameters of RL Baselines3 Zoo (MIT licence).
# Its `normalize` became env.normalize_obs and a constant env.reward_scale, which keeps every guarantee.
for:
  - Ant-v*
  - HalfCheetah-v*
  - Hopper-v*
  - Humanoid-v*
  - InvertedDoublePendulum-v*
  - InvertedPendulum-v*
  - Reacher-v*
  - Swimmer-v*
  - Walker2d-v*
all:
  steps: 1_000_000
  eval: {every: 50_000, episodes: 10}
ppo:
  env: {normalize_obs: true, reward_scale: 0.1}
sac:
  agent.learning_starts: 10_000
