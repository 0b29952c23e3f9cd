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
shaping: {}
gamma: 0.98
seed: 0
steps: 256
n_envs: 8
device: auto
out: stored/tune
label: trial 1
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
  search_steps: null
  fail_on: verdict
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.008839874534247043
  decay_rate: true
  n_steps: 32
  batch_size: 256
  gae_lambda: 0.8
  n_epochs: 20
  policy_kwargs:
    net_arch:
    - 4
