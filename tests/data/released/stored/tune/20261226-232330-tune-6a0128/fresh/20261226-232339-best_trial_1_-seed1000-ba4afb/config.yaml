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
shaping: {}
gamma: 0.99
seed: 1000
steps: 128
n_envs: 1
device: auto
out: stored/tune
label: best (trial 1)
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
  enabled: false
  levels: 3
  max_states: 200000
agent:
  name: ppo
  learner: tuned
  policy: auto
  learning_rate: 0.0026938830192854116
  decay_rate: false
  n_steps: 64
  policy_kwargs:
    net_arch:
    - 4
