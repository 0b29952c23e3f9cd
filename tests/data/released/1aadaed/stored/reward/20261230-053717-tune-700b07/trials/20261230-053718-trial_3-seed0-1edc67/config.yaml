env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: null
  objective: info.arrived
  success: info.is_success
  privileged: track.py:state
  wrappers:
  - gymnasium.wrappers.TimeLimit:
      max_episode_steps: 20
  frame_stack: 1
  processes: 0
  name: gym
  id: track.py:Track
shaping:
  left:
    scale: 0.0
    form: raw
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.FunctionTerm
    fn: info.left
  near:
    _target_: shaping.PotentialShaping
    potential: track.py:near
    scale: 0.0
    offset: 0.0
  right:
    scale: 0.05
    form: raw
    anneal_share: 0.8
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.FunctionTerm
    fn: info.right
gamma: 0.99
seed: 0
steps: 768
n_envs: 4
device: auto
out: stored/reward
label: trial 3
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
  fail_on: verdict
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.02
  decay_rate: false
  n_steps: 32
  policy_kwargs:
    net_arch:
    - 4
