env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: true
  normalize_reward: false
  reward_scale: 0.1
  threshold: -110
  name: mountaincar
  id: MountainCar-v0
shaping:
  best_so_far:
    scale: 10.0
    form: bampf
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.BestSoFar
    fn: null
    limit: 100.0
  guided:
    scale: 20.0
    form: anneal
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.Progress
    fn: null
    offset: 0.0
  learned:
    _target_: shaping.LearnedPotential
    scale: 0.5
gamma: 0.99
seed: 1
steps: 64
n_envs: 8
device: auto
out: stored/dqn
label: null
resume: true
eval:
  every: 0
  episodes: 2
  deterministic: true
  max_steps: 10000
wandb:
  mode: disabled
  project: shaping-lab
  entity: null
checkpoint:
  every: 250000
audit:
  enabled: true
  levels: 3
  max_states: 200000
agent:
  name: dqn
  learner: tuned
  policy: auto
  learning_rate: 0.004
  decay_rate: true
  buffer_size: 64
  learning_starts: 16
  batch_size: 8
  train_freq: 2
  gradient_steps: 4
  n_steps: 6
  target_update_interval: 600
  exploration_fraction: 0.2
  exploration_final_eps: 0.01
  policy_kwargs:
    net_arch:
    - 4
