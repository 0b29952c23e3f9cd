# The benchmark's baseline: RL Baselines3 Zoo's settings (MIT licence), and the return that it reports after `steps`,
# in places on earlier versions of these tasks. `normalize` is VecNormalize, and the rest are the agent's arguments.
ppo:
  LunarLander-v3:
    steps: 1_000_000
    return: 242
    n_envs: 16
    normalize: false
    n_steps: 1024
    gamma: 0.999
    gae_lambda: 0.98
    n_epochs: 4
    ent_coef: 0.01
  Hopper-v5:
    <<: &mujoco
      steps: 1_000_000
      n_envs: 1
      normalize: true
      n_steps: 512
      policy_kwargs: {log_std_init: -2, ortho_init: false, activation_fn: ReLU, net_arch: [256, 256]}
    return: 2410
    gamma: 0.999
    batch_size: 32
    learning_rate: 9.80828e-5
    ent_coef: 2.29519e-3
    n_epochs: 5
    gae_lambda: 0.99
    max_grad_norm: 0.7
    vf_coef: 0.835671
  HalfCheetah-v5:
    <<: *mujoco
    return: 5819
    gamma: 0.98
    learning_rate: 2.0633e-5
    ent_coef: 4.01762e-4
    clip_range: 0.1
    n_epochs: 20
    gae_lambda: 0.92
    max_grad_norm: 0.8
    vf_coef: 0.58096
  Walker2d-v5:
    <<: *mujoco
    return: 3479
    batch_size: 32
    learning_rate: 5.05041e-5
    ent_coef: 5.85045e-4
    clip_range: 0.1
    n_epochs: 20
    max_grad_norm: 1
    vf_coef: 0.871923
dqn:
  CartPole-v1:
    <<: &dqn
      n_envs: 1
      normalize: false
      policy_kwargs: {activation_fn: ReLU, net_arch: [256, 256]}
    return: 500
    steps: 50_000
    learning_rate: 2.3e-3
    batch_size: 64
    buffer_size: 100_000
    learning_starts: 1_000
    target_update_interval: 10
    train_freq: 256
    gradient_steps: 128
    exploration_fraction: 0.16
    exploration_final_eps: 0.04
  Acrobot-v1: &acrobot
    <<: *dqn
    return: -76.6
    steps: 100_000
    learning_rate: 6.3e-4
    batch_size: 128
    buffer_size: 50_000
    learning_starts: 0
    target_update_interval: 250
    train_freq: 4
    gradient_steps: -1
    exploration_fraction: 0.12
    exploration_final_eps: 0.1
  MountainCar-v0:
    <<: *dqn
    return: -100.8
    steps: 120_000
    gamma: 0.98
    learning_rate: 4.0e-3
    batch_size: 128
    buffer_size: 10_000
    learning_starts: 1_000
    target_update_interval: 600
    train_freq: 16
    gradient_steps: 8
    exploration_fraction: 0.2
    exploration_final_eps: 0.07
  LunarLander-v3:
    <<: *acrobot
    return: 154
