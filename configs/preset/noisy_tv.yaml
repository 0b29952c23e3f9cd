for: [NoisyTV-v0, NoisyTV-Hard-v0]
ppo:
  steps: 250_000
  env.reward_scale: 1.0
  agent: {normalize_advantage: true, batch_size: 512, learning_rate: 1.0e-3, ent_coef: 0.03}
all:
  # ICM is drawn to the screen only once it has learned the maze, so it is given time to learn.
  shaping.icm: {scale: 0.01, update_every: 128, learning_rate: 4.0e-3}
  # The tables count what the policy sees: MiniGrid's `image` leaves the screen out.
  shaping:
    intrinsic: {key: null, events: null, scale: 0.01}
    count.key: null
    episodic_count.key: null
    information_gain: {key: null, ignore_noise: true}
    entropy.key: null
    negative_surprise.key: null
