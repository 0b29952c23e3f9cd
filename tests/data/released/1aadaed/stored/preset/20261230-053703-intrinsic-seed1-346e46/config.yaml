env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: 475
  objective: null
  success: info.is_success
  privileged: null
  wrappers: []
  frame_stack: 1
  processes: 0
  name: gym
  id: CartPole-v1
shaping:
  intrinsic:
    scale: 0.01
    form: anneal
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: null
    bins: 20
    capacity: 1000000
    _target_: shaping.EpisodicCount
    first_visit: true
    events: null
    event_weight: 20.0
    new_share: 0.25
gamma: 0.98
seed: 1
steps: 768
n_envs: 8
device: auto
out: stored/preset
label: null
resume: true
tensorboard: false
notes:
  trial: 3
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
  search_steps: null
  fail_on: verdict
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.001
  decay_rate: true
  n_steps: 32
  batch_size: 256
  gae_lambda: 0.8
  n_epochs: 20
  policy_kwargs:
    net_arch:
    - 4
