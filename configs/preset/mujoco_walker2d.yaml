for: [Walker2d-v*, envpool/Walker2d-v5]
ppo:
  steps: 2_000_000
