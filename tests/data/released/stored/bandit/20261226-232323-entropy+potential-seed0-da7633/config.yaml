env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: null
  name: bandit
  id: bandit
  priors:
  - - 1
    - 1
  - - 1
    - 1
  pulls: 3
shaping:
  entropy:
    scale: 0.001
    form: bampf
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: null
    bins: 20
    capacity: 1000000
    _target_: shaping.Entropy
  potential:
    _target_: shaping.PotentialShaping
    fn: null
    scale: 1.0
    offset: 0.0
gamma: 1.0
seed: 0
steps: 480
n_envs: 4
device: auto
out: stored/bandit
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
  learning_rate: 0.001
  decay_rate: true
  n_steps: 40
  batch_size: 80
  n_epochs: 4
  policy_kwargs:
    net_arch:
    - 4
