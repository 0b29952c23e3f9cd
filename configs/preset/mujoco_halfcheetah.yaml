for: [HalfCheetah-v*, envpool/HalfCheetah-v5]
ppo:
  steps: 1_500_000
  gamma: 0.98
  agent.gae_lambda: 0.9
