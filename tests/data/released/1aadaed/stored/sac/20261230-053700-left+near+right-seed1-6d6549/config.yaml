env:
  engine: auto
  time_limit: bootstrap
  kwargs:
    continuous: true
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
    scale: 0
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
    scale: 1.0
    offset: 0.0
  right:
    scale: 0.05
    form: anneal
    anneal_share: 0.8
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.FunctionTerm
    fn: info.right
gamma: 0.99
seed: 1
steps: 64
n_envs: 1
device: auto
out: stored/sac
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
  name: sac
  learner: tuned
  policy: auto
  learning_rate: 0.0003
  decay_rate: false
  learning_starts: 16
  buffer_size: 200
  batch_size: 8
  policy_kwargs:
    net_arch:
    - 4
