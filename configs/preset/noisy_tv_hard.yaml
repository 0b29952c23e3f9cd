for: [NoisyTV-Hard-v0]
all:
  env.threshold: 0.8
  # Its rooms look alike, so a state is a place and not a view. The screen is still part of it.
  shaping.information_gain: {key: [position, direction, screen], outcomes: 2}
ppo:
  steps: 300_000
  env.reward_scale: 10.0
  agent: {batch_size: 256, learning_rate: 2.0e-3}
