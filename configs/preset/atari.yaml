# Both emulators stack four grey frames of 84 × 84, and repeat each action four times.
# Sticky actions follow Machado et al. (2018), and PPO's settings are near those of RND (Burda et al. 2019).
for: [atari, envpool/*-v5]
except:
  - envpool/Ant-v5
  - envpool/HalfCheetah-v5
  - envpool/Hopper-v5
  - envpool/Humanoid*-v5
  - envpool/Inverted*Pendulum-v5
  - envpool/Pusher-v5
  - envpool/Reacher-v5
  - envpool/Swimmer-v5
  - envpool/Walker2d-v5
all:
  steps: 10_000_000
  env.kwargs: {repeat_action_probability: 0.25, num_threads: 0}
  shaping: {rnd.on_images: paper, noveld.on_images: paper, icm.on_images: paper, ride.on_images: paper, e3b.on_images: paper}
  # Eight games of the full 27,000 steps are under a tenth of the training between two evaluations.
  eval: {every: 2_500_000, episodes: 8, deterministic: false}
envpool:
  env.kwargs.reward_clip: true  # In training only.
ppo:
  n_envs: 128
  agent:
    n_steps: 64
    batch_size: 1024
    n_epochs: 4
    learning_rate: 2.5e-4
    decay_rate: true
    clip_range: 0.1
    ent_coef: 0.01
dqn:
  n_envs: 16
  agent:
    learning_rate: 1.0e-4
    buffer_size: 100_000
    learning_starts: 20_000
    batch_size: 128
    train_freq: 1
    gradient_steps: 1
    n_steps: 3
    target_update_interval: 8_000
    exploration_final_eps: 0.01
