env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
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
  habit:
    scale: 0.1
    form: raw
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.FunctionTerm
    fn: shop.py:Habit
  waste:
    scale: -0.5
    form: raw
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.FunctionTerm
    fn: info.waste
    schedule:
      0: 0
      200: 1
reward:
  terms: null
  objective_scale: 1.0
  floor: -0.5
limits:
  waste:
    fn: info.waste
    max: 0.1
gamma: 0.99
seed: 0
steps: 480
n_envs: 1
device: auto
out: stored/shop_dqn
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
  name: dqn
  learner: tuned
  policy: auto
  learning_rate: 0.0001
  decay_rate: false
  buffer_size: 300
  policy_kwargs:
    net_arch:
    - 4
