env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: null
  objective: null
  success: info.is_success
  privileged: null
  wrappers: []
  frame_stack: 1
  processes: 0
  name: bandit
  id: bandit
  priors:
  - - 1
    - 1
  - - 1
    - 1
  pulls: 3
  show_belief: false
shaping:
  coverage:
    scale: 0.01
    form: bampf
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key:
    - state
    - belief
    bins: 20
    capacity: 1000000
    _target_: shaping.EpisodicCount
    first_visit: true
    from_start: true
gamma: 1.0
seed: 0
steps: 240
n_envs: 2
device: auto
out: stored/recurrent
label: null
resume: true
tensorboard: false
notes: {}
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
  name: recurrent_ppo
  learner: stock
  policy: auto
  learning_rate: 0.001
  decay_rate: true
  n_steps: 40
  batch_size: 80
  n_epochs: 4
  policy_kwargs:
    lstm_hidden_size: 4
    net_arch:
    - 4
