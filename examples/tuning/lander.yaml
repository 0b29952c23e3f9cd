# LunarLander where only the landing counts, with a reward that needs tuning.
# shaping-lab tune search=reward config=examples/tuning/lander.yaml
env:
  name: gym
  id: LunarLander-v3
  kwargs: {max_episode_steps: 500}
  objective: ../lunar_lander.py:landing
  normalize_obs: true
  reward_scale: 0.05
agent:
  n_steps: 32
  batch_size: 128
  n_epochs: 8
  learning_rate: 3.0e-3
  decay_rate: true
  gae_lambda: 0.9
  ent_coef: 0
  policy_kwargs: {net_arch: [32, 32]}
gamma: 0.99
steps: 36_864
eval: {every: 0, episodes: 10}
audit: {search_steps: 100_000}
shaping:
  distance: {fn: ../lunar_lander.py:nearer, scale: 100}
  speed: {fn: ../lunar_lander.py:slower, scale: 100}
  tilt: {fn: ../lunar_lander.py:straighter, scale: 100}
  fuel: {fn: ../lunar_lander.py:main_engine, scale: 0.3}
  hurry: {fn: lander.py:hurry, scale: 5}
  astray: {fn: lander.py:astray}
