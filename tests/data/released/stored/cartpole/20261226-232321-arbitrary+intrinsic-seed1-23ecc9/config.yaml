env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: null
  name: gym
  id: CartPole-v1
shaping:
  arbitrary:
    scale: 1.0
    form: pbim
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    _target_: shaping.FunctionTerm
    fn: mine.py:lean
  intrinsic:
    scale: 0.01
    form: anneal
    anneal_share: 0.5
    last: zero
    bound: 1.0
    delay: 10
    center: true
    key: null
    bins: 20
    capacity: 1000000
    _target_: shaping.EpisodicCount
    first_visit: true
    events: null
    event_weight: 20.0
gamma: 0.995
seed: 1
steps: 192
n_envs: 1
device: auto
out: stored/cartpole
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
  learning_rate: 0.0003
  decay_rate: false
  n_steps: 64
  policy_kwargs:
    net_arch:
    - 4
