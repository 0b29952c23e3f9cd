env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: 0.9
  name: noisy_tv
  id: NoisyTV-v0
  levels: 200
  inputs:
  - view
shaping:
  count:
    scale: 0.01
    form: bampf
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: null
    bins: 20
    capacity: 1000000
    _target_: shaping.Count
  information_gain:
    scale: 0.01
    form: grm
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: null
    bins: 20
    capacity: 1000000
    _target_: shaping.InformationGain
    outcomes: 16
gamma: 0.99
seed: 1
steps: 1536
n_envs: 16
device: auto
out: stored/noisy_tv
label: null
resume: true
eval:
  every: 0
  episodes: 2
  deterministic: false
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
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.001
  decay_rate: false
  normalize_advantage: true
  n_steps: 32
  batch_size: 512
  n_epochs: 4
  gae_lambda: 0.95
  ent_coef: 0.03
  policy_kwargs:
    net_arch:
    - 4
