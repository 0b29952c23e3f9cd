env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: auto
  normalize_reward: false
  reward_scale: 1.0
  threshold: null
  objective: info.sales
  success: info.is_success
  privileged: null
  wrappers: []
  observe: []
  frame_stack: 1
  past_actions: 0
  processes: 0
  name: gym
  id: shop.py:Shop
shaping:
  waste:
    scale: -0.5
    form: anneal
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.FunctionTerm
    fn: info.waste
reward:
  terms: null
  objective_scale: 1.0
  floor: null
limits: {}
gamma: 0.99
seed: 0
steps: 768
n_envs: 4
device: auto
out: stored/optuna_reward
label: trial 2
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
  enabled: false
  levels: 3
  max_states: 200000
  search_steps: 600
  fail_on: answer
  policies: {}
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: auto
  decay_rate: true
  n_steps: 32
  batch_size: auto
  n_epochs: auto
  normalize_values: true
  policy_kwargs:
    net_arch:
    - 4
