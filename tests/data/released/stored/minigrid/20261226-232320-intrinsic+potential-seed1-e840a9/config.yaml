env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 30.0
  threshold: 0.9
  name: minigrid
  id: MiniGrid-Empty-5x5-v0
  levels: 2000
  hold_out: false
  inputs:
  - view
shaping:
  intrinsic:
    scale: 0.003
    form: anneal
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: image
    bins: 20
    capacity: 1000000
    _target_: shaping.EpisodicCount
    first_visit: true
    events: sights
    event_weight: 20.0
  potential:
    _target_: shaping.PotentialShaping
    fn: null
    scale: 1.0
    offset: 0.0
gamma: 0.99
seed: 1
steps: 768
n_envs: 8
device: auto
out: stored/minigrid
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
  learning_rate: 0.002
  decay_rate: true
  normalize_advantage: false
  n_steps: 32
  batch_size: 256
  n_epochs: 4
  gae_lambda: 0.95
  ent_coef: 0.01
  policy_kwargs:
    net_arch:
    - 4
