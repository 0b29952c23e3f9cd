# LunarLander where only the landing counts, with a reward that needs tuning.
# shaping-lab tune search=reward config=examples/tuning/lander.yaml
env:
  name: gym
  id: LunarLander-v3
  kwargs: {max_episode_steps: 400}
  objective: ../lunar_lander.py:landing
agent: {learning_rate: 5.0e-3, gae_lambda: 0.97, n_epochs: 8, policy_kwargs: {net_arch: [32, 32]}}
n_envs: 16
gamma: 0.995
steps: 327_680
eval: {every: 0, episodes: 20}
audit: {search_steps: 300_000}
shaping:
  distance: {fn: ../lunar_lander.py:nearer, scale: 100}
  speed: {fn: ../lunar_lander.py:slower, scale: 100}
  tilt: {fn: ../lunar_lander.py:straighter, scale: 100}
  legs: {fn: ../lunar_lander.py:touching, scale: 10}
  fuel: {fn: ../lunar_lander.py:main_engine, scale: 0.3}
  hurry: {fn: lander.py:hurry, scale: 5}
  astray: {fn: lander.py:astray}
