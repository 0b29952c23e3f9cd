for: [minigrid, noisy_tv]
all:
  env.threshold: 0.9
  eval: {every: 25_000, episodes: 100, deterministic: false}  # A greedy policy often loops.
  shaping:
    arbitrary.scale: 0.1
    # Offsets at which each flaw matters.
    terminal_mismatch.offset: -6.0
    discount_mismatch.offset: -2.0
    stale_potential.offset: 5.0
    count.key: image
    intrinsic: {key: image, events: sights, scale: 0.003, new_share: null}
    episodic_count.key: image
    information_gain.key: image
    entropy.key: image
    negative_surprise.key: image
ppo:
  steps: 500_000
  n_envs: 64
  # Before the first reward, normalised advantages are the critic's noise, and the policy collapses on it.
  # A constant factor on the reward gives real advantages their size without that.
  env.reward_scale: 30.0
  agent:
    normalize_advantage: false
    n_steps: 32
    batch_size: 256
    n_epochs: 4
    learning_rate: 2.0e-3
    gae_lambda: 0.95
    ent_coef: 0.01
dqn:
  steps: 400_000
  n_envs: 32
  eval.every: 50_000
  env.reward_scale: 10.0
  env.past_actions: 2  # Without a memory, a greedy policy goes round in circles.
  agent:
    layer_norm: true
    learning_rate: 2.0e-3
    decay_rate: true
    buffer_size: 65_536
    learning_starts: 1_000
    batch_size: 256
    train_freq: 4
    gradient_steps: 4
    n_steps: 5
    tau: 0.3
    target_update_interval: 128
    exploration_fraction: 0.2
    exploration_final_eps: 0.03
    policy_kwargs: {net_arch: [128, 128]}
