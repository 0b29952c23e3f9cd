env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: coarse
  normalize_reward: false
  reward_scale: 1.0
  threshold: null
  objective: null
  success: info.is_success
  privileged: null
  wrappers: []
  observe: []
  frame_stack: 1
  past_actions: 0
  processes: 0
  name: gym
  id: shop.py:Window
shaping: {}
reward:
  terms: null
  objective_scale: 1.0
  floor: null
limits: {}
gamma: 0.99
seed: 0
steps: 192
n_envs: 2
device: auto
out: stored/grey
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
  fail_on: answer
  policies: {}
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.003
  decay_rate: true
  n_steps: 32
  batch_size: 64
  n_epochs: 10
  normalize_values: true
  policy_kwargs:
    net_arch:
    - 4
