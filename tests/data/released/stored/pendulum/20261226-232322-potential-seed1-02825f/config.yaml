env:
  engine: auto
  time_limit: bootstrap
  kwargs: {}
  normalize_obs: false
  normalize_reward: false
  reward_scale: 1.0
  threshold: null
  name: gym
  id: Pendulum-v1
shaping:
  potential:
    _target_: shaping.PotentialShaping
    fn: mine.py:first
    scale: 1.0
    offset: 0.0
gamma: 0.99
seed: 1
steps: 192
n_envs: 1
device: auto
out: stored/pendulum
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
