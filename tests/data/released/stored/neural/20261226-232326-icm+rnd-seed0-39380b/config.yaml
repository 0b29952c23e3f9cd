env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: true
  normalize_reward: false
  reward_scale: 0.05
  threshold: -110
  name: mountaincar
  id: MountainCar-v0
shaping:
  icm:
    scale: 0.001
    form: grm
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: null
    learning_rate: 0.001
    width: 4
    features: 2
    update_every: 16
    batch_size: 128
    normalize: true
    _target_: shaping.ICM
  rnd:
    scale: 0.001
    form: grm
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: null
    learning_rate: 0.001
    width: 4
    features: 2
    update_every: 16
    batch_size: 128
    normalize: true
    _target_: shaping.RND
gamma: 0.99
seed: 0
steps: 768
n_envs: 2
device: auto
out: stored/neural
label: null
resume: true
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
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.003
  decay_rate: true
  n_steps: 128
  batch_size: 128
  n_epochs: 10
  gae_lambda: 0.98
  ent_coef: 0.01
  policy_kwargs:
    net_arch:
    - 4
