env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: true
  normalize_reward: false
  reward_scale: 0.05
  threshold: -110
  objective: null
  success: info.is_success
  privileged: null
  wrappers: []
  frame_stack: 1
  processes: 0
  name: mountaincar
  id: MountainCar-v0
shaping:
  explore:
    scale: 0.003
    form: anneal
    anneal_share: 0.8
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.Explore
    key: null
    features: 32
    memory: 256
gamma: 0.99
seed: 0
steps: 384
n_envs: 2
device: auto
out: stored/explore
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
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.003
  decay_rate: true
  n_steps: 64
  batch_size: 128
  n_epochs: 10
  gae_lambda: 0.98
  ent_coef: 0.01
  policy_kwargs:
    net_arch:
    - 4
