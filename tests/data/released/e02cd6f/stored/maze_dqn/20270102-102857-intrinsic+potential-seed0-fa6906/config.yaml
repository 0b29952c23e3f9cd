env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: 0.9
  objective: null
  success: info.is_success
  privileged: null
  wrappers: []
  observe: []
  frame_stack: 1
  past_actions: 0
  processes: 0
  name: minigrid
  id: MiniGrid-Empty-5x5-v0
  levels: 2000
  hold_out: false
  inputs:
  - view
shaping:
  intrinsic:
    scale: 0.003
    form: anneal
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: image
    bins: 20
    capacity: 1000000
    _target_: shaping.EpisodicCount
    first_visit: true
    events: sights
    event_weight: 20.0
    new_share: null
  potential:
    _target_: shaping.PotentialShaping
    fn: null
    scale: 0.2
    offset: 0.0
reward:
  terms: null
  objective_scale: 1.0
  floor: null
limits: {}
gamma: 0.9
seed: 0
steps: 480
n_envs: 8
device: auto
out: stored/maze_dqn
label: null
resume: true
tensorboard: false
notes: {}
eval:
  every: 0
  episodes: 2
  deterministic: false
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
  search_steps: null
  fail_on: answer
  policies: {}
agent:
  name: dqn
  learner: tuned
  policy: auto
  learning_rate: 0.0005
  decay_rate: true
  buffer_size: 160
  learning_starts: 64
  batch_size: 64
  train_freq: 1
  gradient_steps: 1
  n_steps: 3
  target_update_interval: 64
  exploration_fraction: 0.4
  exploration_final_eps: 0.05
  policy_kwargs:
    net_arch:
    - 4
