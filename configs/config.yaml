# The defaults. The presets of the task and the agent, in preset/, are laid over them.
defaults:
  - _self_
  - env: minigrid
  - agent: ppo
  - shaping: none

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
  observe: []
  frame_stack: 1
  past_actions: 0
  rescale_actions: false
  flatten_frames: true
  processes: 0
  arrays: numpy
  position: null

shaping: {}

reward:
  terms: null
  objective_scale: 1.0
  floor: null
  form: null
  advice:
    gamma: null
    strength: 1.0
    anneal_share: 0.8

limits: {}

gamma: 0.99
seed: 0
steps: 100_000
n_envs: 1
device: auto
out: runs
label: null
resume: false
init_from: null
tensorboard: false
notes: {}

eval:
  every: 10_000
  episodes: 20
  deterministic: true
  max_steps: null

wandb:
  mode: auto
  project: shaping-lab
  entity: null

checkpoint:
  every: 250_000

audit:
  enabled: true
  levels: 3
  max_states: 200_000
  search_steps: null
  train_steps: null
  fail_on: answer
  policies: {}
